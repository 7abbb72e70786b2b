#include "recorder/keepers/search.h"

#include <ctype.h>

/* How an object was reached from its parent. Those before STEP_NAME have none. */
enum step {
    STEP_MODULE,
    STEP_FUNCTION,
    STEP_ALL_MODULES,
    STEP_LOOP,
    STEP_NAME,
    STEP_SLOT_NAME,
    STEP_ITEM,
    STEP_CACHE,
    STEP_CELL
};

struct search_node {
    uintptr_t object; /* of a root: the module's dict, or the function's code */
    uintptr_t slot, name;
    uint64_t group;
    uint32_t parent;
    uint8_t step, level;
    bool is_grouped, is_done;
};

/* A level is how far an object is from the user's own variables. A name adds one, and an item two. */
enum {
    LIBRARY_FRAME_LEVEL = 6,
    LIBRARY_LEVEL = 9,
    LAST_LEVEL = 14,

    MOST_NODES = 8192, /* 500 KiB with their table, which count against the job's limit while the search lasts */
    MOST_ITEMS = 1024, /* a container is entered only if all of its items can be, or a group's length would be wrong */
    MOST_VARIABLES = 256,     /* of one frame or closure */
    MOST_THREADS = 16,        /* the oldest */
    MODULE_HEAD_ITEMS = 12,   /* __name__ and __file__ are among its first globals */
    INTERPRETER_WORDS = 2048, /* sys.modules is named within these, in every version */
    TELLING_ITEMS = 32,       /* if so many lead nowhere, the rest are like them */
    LONG_DELAY_LEVELS = 3,    /* a container with more is entered so much later, as it may use up the budget */
    LOOP_SLOTS = 4,
    TAG_BITS = 3,
};

static bool is_library_file(const char *path)
{
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/") || strstr(path, "/lib/python3") ||
           strstr(path, "/lib64/python3") || starts_with(path, "<frozen ");
}

static bool has_room(const struct search *search)
{
    return search->nodes.count < MOST_NODES && search->executing->memory.reads < search->last_read;
}

/* Returns its index, or that of the node which the object has already. A function's root is new each time. */
static uint32_t add_node(struct search *search, struct search_node node)
{
    uint32_t *place = node.step == STEP_FUNCTION ? NULL : table_at(&search->places, node.object);
    struct search_node *known = place && *place ? &search->nodes.items[*place - 1] : NULL;
    if (known && (known->is_done || known->level <= node.level))
        return *place - 1;
    if (known) /* a shorter way to it */
        known->is_done = true;
    vector_push(&search->nodes, node);
    if (place)
        *place = (uint32_t)search->nodes.count;
    return (uint32_t)search->nodes.count - 1;
}

static void add_module(struct search *search, uintptr_t dict, unsigned level)
{
    if (is_pointer(dict) && has_room(search))
        add_node(search, (struct search_node){.object = dict, .step = STEP_MODULE, .level = (uint8_t)level});
}

static uint32_t add_function(struct search *search, uintptr_t code, unsigned level)
{
    return add_node(
        search, (struct search_node){.object = code, .step = STEP_FUNCTION, .level = (uint8_t)level, .is_done = true});
}

/* Its length is noted as soon as it is found, since the budget may not last until it is entered. */
static void note_container(struct search *search, const struct object *object, uint32_t index, bool is_known)
{
    struct found_container container = {object->address, search->nodes.items[index].group,
                                        object_length(&search->objects, object), index, search->level >= LIBRARY_LEVEL};
    for (size_t i = 0; is_known && i < search->containers.count; i++)
        if (search->containers.items[i].address == object->address)
            search->containers.items[i] = container;
    if (!is_known && container.length && object->form != FORM_TUPLE)
        vector_push(&search->containers, container);
}

/* False if the object can lead to no container. */
static bool add_child(struct search *search, uint32_t parent, enum step step, struct reference reference)
{
    struct object object = has_room(search) ? object_at(&search->objects, reference.object) : (struct object){0};
    const struct search_node *from = &search->nodes.items[parent];
    unsigned level = from->level + (step == STEP_ITEM ? 2U : step != STEP_CELL);
    if (object.form == FORM_MODULE)
        add_module(search, object_dict(&search->objects, &object), level);
    if (object.form == FORM_NONE || object.form == FORM_MODULE ||
        (object.form >= FORM_STRING && object.form <= FORM_INERT))
        return false;
    bool is_grouped = from->is_grouped || step == STEP_ITEM, is_known = table_find(&search->places, object.address);
    uintptr_t name = step == STEP_ITEM ? 0 : reference.key;
    size_t count = search->nodes.count;
    uint32_t index =
        add_node(search, (struct search_node){object.address, reference.slot, name,
                                              is_grouped ? hash_pair(from->group, name) | 1 : object.address, parent,
                                              (uint8_t)step, (uint8_t)level, is_grouped, false});
    if (index == count && object_has_items(&object))
        note_container(search, &object, index, is_known);
    return true;
}

static void add_named(struct search *search, uint32_t parent, const struct references *found)
{
    FOR_EACH (reference, found)
        add_child(search, parent, reference->is_slot_name ? STEP_SLOT_NAME : STEP_NAME, *reference);
}

/* The value of one of a module's first globals; 0 if it has none of that name. */
static uintptr_t head_value(struct search *search, uintptr_t address, const char *name)
{
    struct reference head[MODULE_HEAD_ITEMS];
    struct references found = REFERENCES_IN(head);
    struct object dict = object_at(&search->objects, address);
    if (dict.form == FORM_DICT)
        object_items(&search->objects, &dict, 0, MODULE_HEAD_ITEMS, &found);
    char key[NAME_BYTES];
    FOR_EACH (reference, &found)
        if (objects_spell(&search->objects, reference->key, false, key, sizeof key) && strcmp(key, name) == 0)
            return reference->object;
    return 0;
}

static bool is_main(struct search *search, uintptr_t dict, char name[NAME_BYTES])
{
    if (!objects_spell(&search->objects, head_value(search, dict, "__name__"), false, name, NAME_BYTES))
        name[0] = '\0';
    return strcmp(name, "__main__") == 0 || strcmp(name, "__mp_main__") == 0;
}

static bool is_users_module(struct search *search, uintptr_t dict)
{
    char *text = search->executing->text;
    return is_main(search, dict, text) || (objects_spell(&search->objects, head_value(search, dict, "__file__"), false,
                                                         text, sizeof search->executing->text) &&
                                           !is_library_file(text));
}

static void enter_module(struct search *search, uint32_t index, struct references *found)
{
    struct search_node *node = &search->nodes.items[index];
    if (node->level < LIBRARY_LEVEL && !is_users_module(search, node->object)) {
        node->level = LIBRARY_LEVEL;
        node->is_done = false;
        return;
    }
    struct object dict = object_at(&search->objects, node->object);
    if (dict.form == FORM_DICT) /* the latest, which leaves out only what `import *` brought */
        object_items(&search->objects, &dict, excess(object_length(&search->objects, &dict), found->capacity),
                     found->capacity, found);
    add_named(search, index, found);
}

/* They are named as the function's variables that they are: the last of so many. */
static void add_tuple_of_variables(struct search *search, uintptr_t code, uintptr_t address, size_t count)
{
    struct object tuple = object_at(&search->objects, address);
    struct reference items[MOST_VARIABLES];
    struct references found = REFERENCES_IN(items);
    if (tuple.form == FORM_TUPLE)
        object_items(&search->objects, &tuple, 0, MOST_VARIABLES, &found);
    if (!found.count || found.count != object_length(&search->objects, &tuple) || found.count > count)
        return;
    FOR_EACH (item, &found)
        item->key = code_variable_name(&search->objects, code, count - found.count + (size_t)(item - items));
    add_named(search, add_function(search, code, search->level), &found);
}

static void enter_function(struct search *search, const struct object *function)
{
    struct function_parts parts = function_parts_of(&search->objects, function->address);
    add_module(search, parts.globals, search->level + 1);
    if (parts.defaults)
        add_tuple_of_variables(search, parts.code, parts.defaults, code_argument_count(&search->objects, parts.code));
    if (parts.closure)
        add_tuple_of_variables(search, parts.code, parts.closure, code_variable_count(&search->objects, parts.code));
}

static void enter_items(struct search *search, uint32_t index, const struct object *object, struct references *found)
{
    uint64_t length = object_length(&search->objects, object);
    struct search_node *node = &search->nodes.items[index];
    if (length > MOST_ITEMS || object->form == FORM_SET)
        return;
    if (length > TELLING_ITEMS && search->level - node->level < LONG_DELAY_LEVELS) {
        node->is_done = false;
        return;
    }
    object_items(&search->objects, object, 0, length, found);
    size_t count = search->containers.count;
    bool leads_on = false;
    for (size_t i = 0; i < found->count && (leads_on || i < TELLING_ITEMS); i++)
        leads_on |= add_child(search, index, STEP_ITEM, found->items[i]);
    search->containers.count = has_room(search) ? search->containers.count : count;
    found->count = 0;
}

/* The variables of a frame, and the generators that its loops are taking from: those stand right after the variables.
 */
static void add_variables(struct search *search, uintptr_t frame, uintptr_t code, unsigned level)
{
    struct objects *objects = &search->objects;
    struct reference variables[MOST_VARIABLES];
    struct references found = REFERENCES_IN(variables);
    size_t count = min_u64(code_variable_count(objects, code), MOST_VARIABLES);
    for (size_t i = 0; i < count + LOOP_SLOTS; i++) {
        uintptr_t slot = python_frame_slots(objects->python, frame) + i * sizeof slot;
        uintptr_t word = objects_read_word(objects, slot), object = word & ~(uintptr_t)TAG_BITS;
        if (!word || (word & TAG_BITS) == TAG_BITS)
            continue;
        if (i < count)
            variables[found.count++] = (struct reference){object, slot, code_variable_name(objects, code, i), false};
        else if (object_at(objects, object).form == FORM_GENERATOR && has_room(search))
            add_node(search, (struct search_node){.object = object, .step = STEP_LOOP, .level = (uint8_t)(level + 1)});
    }
    /* The frame may have returned meanwhile, and its place be another function's. */
    remote_memory_refresh(&search->executing->memory);
    if (found.count && frame_code(objects, frame) == code)
        add_named(search, add_function(search, code, level), &found);
}

static void enter_generator(struct search *search, uintptr_t generator)
{
    uintptr_t frame = generator_frame(&search->objects, generator), code = frame_code(&search->objects, frame);
    char *text = search->executing->text;
    if (!code || !object_reference_count(&search->objects, generator))
        return;
    cpython_spell(search->objects.python, code, text, sizeof search->executing->text);
    add_variables(search, frame, code,
                  search->level + (is_library_file(text + strlen(text) + 1) ? LIBRARY_FRAME_LEVEL : 0));
}

static void enter_all_modules(struct search *search, const struct object *modules, struct references *found)
{
    /* The user's own were imported last. */
    uint64_t length = object_length(&search->objects, modules);
    object_items(&search->objects, modules, excess(length, found->capacity), found->capacity, found);
    for (size_t i = found->count; i-- && has_room(search);) {
        struct object module = object_at(&search->objects, found->items[i].object);
        if (module.form == FORM_MODULE)
            add_module(search, object_dict(&search->objects, &module), search->level);
    }
}

static void enter(struct search *search, uint32_t index, struct references found)
{
    struct search_node *node = &search->nodes.items[index];
    node->is_done = true;
    struct object object = object_at(&search->objects, node->object);
    if (node->step == STEP_MODULE) {
        enter_module(search, index, &found);
        return;
    }
    if (node->step == STEP_ALL_MODULES) {
        enter_all_modules(search, &object, &found);
        return;
    }
    if (object_has_items(&object)) {
        enter_items(search, index, &object, &found);
    } else if (object.form == FORM_FUNCTION) {
        enter_function(search, &object);
    } else if (object.form == FORM_GENERATOR) {
        enter_generator(search, object.address);
    } else if (object.form == FORM_LRU_CACHE) {
        add_child(search, index, STEP_CACHE, (struct reference){.object = lru_cache_dict(&search->objects, &object)});
    } else if (object.form == FORM_CELL) {
        uintptr_t slot = cell_slot(&search->objects, object.address);
        add_child(search, index, STEP_CELL,
                  (struct reference){.object = objects_read_word(&search->objects, slot), .slot = slot});
    }
    object_attributes(&search->objects, &object, &found);
    add_named(search, index, &found);
}

/* False if the thread is inside an import of a library. */
static bool add_frames(struct search *search, const struct python_thread *thread, bool is_first)
{
    struct python_reader *reader = &search->executing->reader;
    char *text = search->executing->text;
    size_t count = python_read_stack(reader, thread, is_first) ? reader->stack.count : 0;
    bool is_importing = false;
    for (size_t i = 0; i < count && has_room(search); i++) {
        const struct interpreted_frame *frame = &reader->stack.frames[i];
        if (!frame->function || !python_spell(reader, frame, text, sizeof search->executing->text))
            continue;
        const char *file = text + strlen(text) + 1;
        is_importing = is_library_file(file) && (is_importing || starts_with(file, "<frozen importlib"));
        if (is_importing)
            continue;
        bool is_library = is_library_file(file);
        add_module(search, reader->stack.marks[i].globals, is_library ? LIBRARY_LEVEL : 0);
        add_variables(search, frame->address, frame->function, is_library ? LIBRARY_FRAME_LEVEL : 0);
    }
    return !is_importing;
}

/* It is the dict in the interpreter's state whose first keys are modules' names. */
static uintptr_t find_all_modules(struct search *search)
{
    uintptr_t interpreter = search->executing->reader.process->offer.interpreter;
    for (size_t i = 0; i < INTERPRETER_WORDS && has_room(search); i++) {
        uintptr_t word = objects_read_word(&search->objects, interpreter + i * sizeof word);
        if (object_at(&search->objects, head_value(search, word, "builtins")).form == FORM_MODULE)
            return word;
    }
    return 0;
}

struct search search_run(struct executing *executing, struct search_plan plan)
{
    uint64_t first_read = executing->memory.reads;
    struct search search = {objects_new(&executing->reader.python), executing, .places = TABLE_OF(uint32_t),
                            .last_read = first_read + plan.own_reads};
    for (size_t i = 0; i < min_u64(executing->reader.thread_count, MOST_THREADS); i++) {
        search.is_importing = !add_frames(&search, &executing->reader.threads[i], i == 0) && i == 0;
        if (search.is_importing)
            return search;
    }
    struct references found = {allocate_zeroed(MOST_ITEMS, sizeof *found.items), 0, MOST_ITEMS};
    for (; search.level <= LAST_LEVEL; search.level++) {
        if (search.level == LIBRARY_LEVEL) {
            search.last_read = first_read + plan.library_reads;
            *plan.modules = *plan.modules ? *plan.modules : find_all_modules(&search);
            if (*plan.modules)
                add_node(&search, (struct search_node){
                                      .object = *plan.modules, .step = STEP_ALL_MODULES, .level = LIBRARY_LEVEL + 1});
        }
        for (uint32_t i = 0; i < search.nodes.count && executing->memory.reads < search.last_read; i++)
            if (!search.nodes.items[i].is_done && search.nodes.items[i].level <= search.level)
                enter(&search, i, found);
    }
    free(found.items);
    table_free(&search.places);
    return search;
}

void search_free(struct search *search)
{
    objects_free(&search->objects);
    vector_free(&search->nodes);
    table_free(&search->places);
    vector_free(&search->containers);
}

/* Anything else may be data that a program has put in a namespace. */
static bool is_plain_name(const char *text, bool may_have_dots)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_' && !(*at & 0x80) && !(*at == '.' && may_have_dots))
            return false;
    return *text && !isdigit((unsigned char)*text);
}

static bool spell_root(struct search *search, const struct search_node *root, struct container_name *name)
{
    if (root->step == STEP_MODULE) {
        if (is_main(search, root->object, name->path))
            name->path[0] = '\0';
        return !*name->path || is_plain_name(name->path, true);
    }
    return objects_spell(&search->objects,
                         objects_read_word(&search->objects, root->object + search->objects.python->layout.name), false,
                         name->function, NAME_BYTES);
}

static bool spell_step(struct search *search, const struct search_node *node, struct container_name *name)
{
    char part[NAME_BYTES];
    if (name->is_lru_cache ||
        (node->slot && (objects_read_word(&search->objects, node->slot) & ~(uintptr_t)TAG_BITS) != node->object))
        return false;
    name->is_lru_cache = node->step == STEP_CACHE;
    if (node->step >= STEP_ITEM)
        return append_text(name->path, NAME_BYTES, node->step == STEP_ITEM ? "[...]" : "");
    return objects_spell(&search->objects, node->name, node->step == STEP_SLOT_NAME, part, sizeof part) &&
           is_plain_name(part, false) && append_text(name->path, NAME_BYTES, *name->path ? "." : "") &&
           append_text(name->path, NAME_BYTES, part);
}

bool search_name(struct search *search, const struct found_container *container, struct container_name *name)
{
    enum { LONGEST_WAY = 2 * LAST_LEVEL };
    const struct search_node *way[LONGEST_WAY], *node = &search->nodes.items[container->node];
    size_t count = 0;
    for (; node->step >= STEP_NAME && count < LONGEST_WAY; node = &search->nodes.items[node->parent])
        way[count++] = node;
    *name = (struct container_name){0};
    bool is_spelled = node->step < STEP_ALL_MODULES && spell_root(search, node, name);
    while (is_spelled && count--)
        is_spelled = spell_step(search, way[count], name);
    return is_spelled;
}
