/* Call paths share their outer steps as a tree: each node names its parent and its step. */
#include "base/intern.h"
#include "render/call_path.h"
#include "render/html/page_data.h"

enum { MOST_NODES = 20000, MOST_STEPS = 2500, MOST_LEAVES = 4000, MOST_SOURCE_LINES = 300 };

struct tree_node {
    size_t parent, step; /* the parent counts from 1, and is 0 below the root */
};

struct tree {
    VECTOR(struct step) steps;
    VECTOR(struct tree_node) nodes;
    VECTOR(const char *) names; /* interned: what the rest of the page calls holders and frames */
    struct table step_places, node_places, name_places; /* from 1 */
};

static size_t add_node(struct tree *tree, size_t parent, const struct step *step)
{
    size_t *step_place = table_at(&tree->step_places, step_key(step));
    if (!*step_place) {
        vector_push(&tree->steps, *step);
        *step_place = tree->steps.count;
    }
    size_t *node_place = table_at(&tree->node_places, hash_pair(parent, *step_place) | 1);
    if (!*node_place) {
        vector_push(&tree->nodes, (struct tree_node){parent, *step_place - 1});
        *node_place = tree->nodes.count;
    }
    return *node_place;
}

/* Counts from 1, and is 0 for NULL. */
static size_t add_name(struct tree *tree, const char *name)
{
    if (!name)
        return 0;
    size_t *place = table_at(&tree->name_places, hash_text(0, name) | 1);
    if (!*place) {
        vector_push(&tree->names, intern_text(name));
        *place = tree->names.count;
    }
    return *place;
}

/* "numpy/core/_multiarray_umath.so", for a frame whose place does not say what it belongs to. */
static const char *path_in_package(const struct frame *frame)
{
    const char *found = frame->module ? strstr(frame->module, "-packages/") : NULL;
    return found ? found + strlen("-packages/") : NULL;
}

struct leaf {
    size_t node;
    uint64_t resident_bytes, claim_bytes;
    bool has_crossed;
    size_t label, call; /* places among the names */
};

static void write_leaf(struct json *json, struct leaf leaf)
{
    json_open(json, NULL, '[');
    json_number(json, NULL, leaf.node);
    json_number(json, NULL, leaf.resident_bytes);
    json_number(json, NULL, leaf.claim_bytes);
    json_number(json, NULL, leaf.has_crossed);
    json_number(json, NULL, leaf.label);
    json_number(json, NULL, leaf.call);
    json_close(json, ']');
}

static bool has_crossed(const struct report *report, const struct holder *holder)
{
    const struct crossing *crossing = &report->crossing;
    return crossing->is_found && !crossing->is_refusal && holder_key(holder) == holder_key(&crossing->holder);
}

/* Holders come largest first. Once the tree is full, it takes only those that are wide in one of the two views. */
static void write_leaves(struct json *json, const struct report *report, struct tree *tree)
{
    holder_list holders = holders_with_unexplained(&report->shown);
    uint64_t whole_claim_bytes = 0, rest_bytes = 0, rest_claim_bytes = 0, rest_count = 0, leaves = 0;
    FOR_EACH (holder, &holders)
        whole_claim_bytes += holder_claim_bytes(holder);
    call_path path = {0};
    json_open(json, "leaves", '[');
    FOR_EACH (holder, &holders) {
        bool has_room = tree->nodes.count < MOST_NODES && tree->steps.count < MOST_STEPS && leaves < MOST_LEAVES;
        bool is_wide =
            holder_claim_bytes(holder) > percent_of(whole_claim_bytes, NOTABLE_PERCENT) || holder->kind == KIND_COUNT;
        if (!has_room && !is_wide && !has_crossed(report, holder)) {
            rest_count++;
            rest_bytes += holder->resident_bytes;
            rest_claim_bytes += holder_claim_bytes(holder);
            continue;
        }
        size_t node = 0;
        call_path_of(holder, &path);
        FOR_EACH (step, &path)
            node = add_node(tree, node, step);
        write_leaf(json,
                   (struct leaf){node, holder->resident_bytes, holder_claim_bytes(holder), has_crossed(report, holder),
                                 add_name(tree, holder->kind == KIND_COUNT ? NULL : holder_label(holder)),
                                 add_name(tree, holder->stack ? holder_call(holder) : NULL)});
        leaves++;
    }
    if (rest_count)
        write_leaf(json, (struct leaf){
                             add_node(tree, 0,
                                      &(struct step){intern_format("[%zu smaller holders]", (size_t)rest_count), NULL}),
                             rest_bytes, rest_claim_bytes, .has_crossed = false});
    json_close(json, ']');
    vector_free(&path);
    vector_free(&holders);
}

void page_flame(struct json *json, const struct report *report)
{
    struct tree tree = {
        .step_places = TABLE_OF(size_t), .node_places = TABLE_OF(size_t), .name_places = TABLE_OF(size_t)};
    size_t source_lines = 0;
    json_open(json, "flame", '{');
    write_leaves(json, report, &tree);
    json_open(json, "nodes", '[');
    FOR_EACH (node, &tree.nodes) {
        json_open(json, NULL, '[');
        json_number(json, NULL, node->parent);
        json_number(json, NULL, node->step);
        json_close(json, ']');
    }
    json_close(json, ']');
    json_open(json, "steps", '[');
    FOR_EACH (step, &tree.steps) {
        json_open(json, NULL, '{');
        if (step->frame) {
            page_frame_fields(json, step->frame, frame_is_own(step->frame) && source_lines++ < MOST_SOURCE_LINES);
            if (path_in_package(step->frame))
                json_number(json, "package", add_name(&tree, path_in_package(step->frame)));
        } else {
            page_text(json, "name", step->name);
            json_text(json, "role", "kind");
        }
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "names", '[');
    FOR_EACH (name, &tree.names)
        page_text(json, NULL, *name);
    json_close(json, ']');
    json_close(json, '}');
    vector_free(&tree.names);
    table_free(&tree.name_places);
    vector_free(&tree.steps);
    vector_free(&tree.nodes);
    table_free(&tree.step_places);
    table_free(&tree.node_places);
}
