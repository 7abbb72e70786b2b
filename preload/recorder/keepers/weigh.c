#include "recorder/keepers/weigh.h"

#include <unistd.h>

#include "recorder/linux/pagemap.h"

#define LARGEST_STRUCT_BYTES KIB         /* a larger block is data, and is not searched for pointers */
#define SURELY_RESIDENT_BYTES (16 * KIB) /* a smaller one is written as it is made */

enum {
    MOST_NODES = 1536,
    MOST_CHILDREN = 24, /* of one object. So many of a longer container's items stand for the rest: */
    SAMPLED_ITEMS = 4,
    COMMON_REFERENCES = 64, /* an object with more is a constant, or the like */
    RESIDENCY_PROBES = 16,
    MAPPING_HEAD_BYTES = 64, /* PyTorch's data starts so far into its shared mapping */
    WORD = 8,
    ALIGNMENT = 16,
};

struct node {
    uintptr_t address;
    float count; /* how many like it it stands for */
    uint16_t parent;
    bool is_root;
    bool is_older;    /* an older item leads to it */
    bool is_shared;   /* and so does a new one */
    bool is_doubtful; /* something else may keep it too, so it may have been there before */
    bool is_mapping_shared;
    int8_t age; /* 1 if it is known to be new, and -1 if old */
    uint64_t bytes;
};

struct walk {
    const struct weighing *weighing;
    struct objects *objects;
    VECTOR(struct node) nodes;
    struct table places; /* of uint16_t, counting from 1 */
};

static const struct range *range_at(const struct walk *walk, enum layer layer, uintptr_t address)
{
    const struct range *range = range_map_next(&walk->weighing->space->layers[layer], address);
    return range && range->start <= address ? range : NULL;
}

static void reach(struct walk *walk, uintptr_t address, struct node node)
{
    const struct range *block = is_pointer(address) ? range_at(walk, LAYER_BLOCKS, address) : NULL;
    node.address = block ? block->start : address;
    const uint16_t *place = is_pointer(node.address) ? table_find(&walk->places, node.address) : NULL;
    struct node *known = place ? &walk->nodes.items[*place - 1] : NULL;
    if (known && !known->is_root) {
        known->is_shared |= known->is_older != node.is_older;
        known->is_older |= node.is_older;
        known->count = known->count < node.count ? known->count : node.count;
    } else if (!known && is_pointer(node.address) && walk->nodes.count < MOST_NODES) {
        vector_push(&walk->nodes, node);
        *(uint16_t *)table_at(&walk->places, node.address) = (uint16_t)walk->nodes.count;
    }
}

static void reach_from(struct walk *walk, size_t parent, uintptr_t address, float times)
{
    const struct node *from = &walk->nodes.items[parent];
    reach(walk, address,
          (struct node){.count = from->count * times, .parent = (uint16_t)parent, .is_older = from->is_older});
}

static void reach_words(struct walk *walk, size_t parent, uintptr_t start, uintptr_t end)
{
    for (uintptr_t at = start; at < min_u64(end, start + LARGEST_STRUCT_BYTES); at += WORD)
        reach_from(walk, parent, objects_read_word(walk->objects, at), 1);
}

static uint64_t resident_bytes(const struct walk *walk, uintptr_t start, uint64_t size)
{
    if (size <= SURELY_RESIDENT_BYTES)
        return size;
    struct pagemap map = {walk->weighing->pagemap_fd, -1, .spacing_pages = 1, .most_probes = RESIDENCY_PROBES};
    return pagemap_measure(&map, start, start + size).private_bytes;
}

static int8_t age_of(const struct walk *walk, const struct block *block)
{
    return block->born_us >= walk->weighing->born_after_us ? 1 : -1;
}

/* A small object's arena is proof only if it is new, as old ones are reused. */
static int8_t age_at(const struct walk *walk, uintptr_t address)
{
    const struct sample *sample = samples_find(&walk->weighing->space->samples, address);
    const struct range *arena = range_at(walk, LAYER_MAPPINGS, address);
    return (int8_t)(sample ? age_of(walk, &sample->block) : arena && age_of(walk, &arena->block) > 0);
}

/* A sampled item that others have too stands for fewer. */
static void reach_sampled(struct walk *walk, size_t parent, uintptr_t address, float times)
{
    uint64_t holders = times > 1 && address ? object_reference_count(walk->objects, address) : 1;
    reach_from(walk, parent, address, times / (float)clamp_u64(holders, 1, (uint64_t)times));
}

static void follow_items(struct walk *walk, size_t index, const struct object *object)
{
    struct reference items[MOST_CHILDREN];
    struct references found = REFERENCES_IN(items);
    uint64_t length = object_length(walk->objects, object);
    if (length <= MOST_CHILDREN)
        object_items(walk->objects, object, 0, length, &found);
    for (uint64_t i = 0; length > MOST_CHILDREN && i < SAMPLED_ITEMS; i++)
        object_items(walk->objects, object, (length - 1) * (2 * i + 1) / 2 / SAMPLED_ITEMS, 1, &found);
    float times = length > MOST_CHILDREN ? (float)length / SAMPLED_ITEMS : 1;
    FOR_EACH (item, &found) {
        reach_sampled(walk, index, item->object, times);
        reach_sampled(walk, index, item->key, times);
    }
}

static void follow_object(struct walk *walk, size_t index, const struct object *object)
{
    struct node *node = &walk->nodes.items[index];
    uint64_t references = object_reference_count(walk->objects, object->address);
    if (!references || references > COMMON_REFERENCES || object->form == FORM_INERT || object->form == FORM_CLASS ||
        object->form == FORM_MODULE)
        return;
    uint64_t bytes = round_up(object_bytes(walk->objects, object), ALIGNMENT);
    node->bytes = object_has_items(object) ? bytes : resident_bytes(walk, object->address, bytes);
    node->is_doubtful = references > 1;
    node->age = age_at(walk, object->address);
    if (object->form == FORM_STRING || object->form == FORM_PLAIN)
        return;
    if (object_has_items(object)) {
        follow_items(walk, index, object);
    } else if (object->form == FORM_FUNCTION) {
        struct function_parts parts = function_parts_of(walk->objects, object->address);
        reach_from(walk, index, parts.closure, 1);
        reach_from(walk, index, parts.defaults, 1);
    } else {
        reach_words(walk, index, object->address + walk->objects->python->header_bytes + ALIGNMENT,
                    object->address + bytes);
    }
    struct reference attributes[4 * MOST_CHILDREN];
    struct references found = REFERENCES_IN(attributes);
    object_attributes(walk->objects, object, &found);
    FOR_EACH (attribute, &found)
        reach_from(walk, index, attribute->object, 1);
}

/* The size of the block of glibc's malloc that starts here and is in use; else 0. */
static uint64_t malloc_bytes(const struct walk *walk, uintptr_t address)
{
    enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, FLAG_BITS = 7, SMALLEST_BYTES = 32, MOST_BITS = 40 };
    uint64_t head = address % ALIGNMENT ? 0 : objects_read_word(walk->objects, address - WORD);
    uint64_t size = head & ~(uint64_t)FLAG_BITS, page_bytes = (uint64_t)getpagesize();
    if (size < SMALLEST_BYTES || size % ALIGNMENT || size >> MOST_BITS)
        return 0;
    if (head & IS_MAPPED) { /* the word before its size says how far in it starts */
        uint64_t offset = objects_read_word(walk->objects, address - ALIGNMENT);
        return (address - ALIGNMENT - offset) % page_bytes == 0 && (size + offset) % page_bytes == 0 ? size - ALIGNMENT
                                                                                                     : 0;
    }
    uint64_t next = objects_read_word(walk->objects, address - WORD + size);
    return (next & (PREVIOUS_IN_USE | IS_MAPPED | WORD)) == PREVIOUS_IN_USE && next >= SMALLEST_BYTES &&
                   !(next >> MOST_BITS)
               ? size - WORD
               : 0;
}

static void follow(struct walk *walk, size_t index)
{
    struct node *node = &walk->nodes.items[index];
    uintptr_t address = node->address;
    const struct range *block = range_at(walk, LAYER_BLOCKS, address),
                       *mapping = range_at(walk, LAYER_MAPPINGS, address);
    bool is_shared = mapping && (mapping->flags & BLOCK_SHARED);
    if (!block && mapping && address - mapping->start <= (is_shared ? MAPPING_HEAD_BYTES : 0))
        block = mapping;
    if (block) {
        uint64_t size = block->end - block->start;
        node->age = age_of(walk, &block->block);
        node->is_mapping_shared = block == mapping && is_shared;
        node->bytes = node->is_mapping_shared ? size : resident_bytes(walk, block->start, size);
        return;
    }
    struct object object = object_at(walk->objects, address);
    if (object.form != FORM_NONE) {
        follow_object(walk, index, &object);
        return;
    }
    const struct sample *sample = samples_find(&walk->weighing->space->samples, address);
    uint64_t size = sample ? sample->size : malloc_bytes(walk, address);
    node->bytes = resident_bytes(walk, address, size);
    node->age = (int8_t)(sample ? age_of(walk, &sample->block) : 0);
    if (size <= LARGEST_STRUCT_BYTES)
        reach_words(walk, index, address, address + size);
}

/* Small blocks are only sampled, so those whose age is known speak for the others. */
static struct weight add_up(struct walk *walk)
{
    struct weight proven = {0};
    double plain_bytes = 0, doubtful_bytes = 0;
    int age = 0;
    FOR_EACH (node, &walk->nodes) {
        const struct node *parent = node->is_root ? node : &walk->nodes.items[node->parent];
        node->is_older |= parent->is_older;
        node->is_doubtful |= parent->is_doubtful;
        if (node->is_older)
            continue;
        double bytes = (double)node->bytes * node->count;
        age += node->age;
        if (node->age > 0)
            *(node->is_mapping_shared ? &proven.shared_bytes : &proven.private_bytes) += bytes;
        else if (node->age == 0)
            *(node->is_doubtful ? &doubtful_bytes : &plain_bytes) += bytes;
    }
    proven.private_bytes += (age >= 0 ? plain_bytes : 0) + (age > 0 ? doubtful_bytes : 0);
    return proven;
}

static void add_roots(struct walk *walk, const struct references *items, bool is_older)
{
    FOR_EACH (item, items) {
        reach(walk, item->object, (struct node){.count = 1, .is_root = true, .is_older = is_older});
        reach(walk, item->key, (struct node){.count = 1, .is_root = true, .is_older = is_older});
    }
}

struct weight weigh_items(const struct weighing *weighing, const struct references *new_items,
                          const struct references *older_items)
{
    struct walk walk = {weighing, weighing->objects, .places = TABLE_OF(uint16_t)};
    add_roots(&walk, older_items, true);
    add_roots(&walk, new_items, false);
    for (size_t i = 0; i < walk.nodes.count && *weighing->reads < weighing->last_read; i++) {
        /* What old and new items share may lead to all of the program. */
        struct node *node = &walk.nodes.items[i];
        node->is_shared |= !node->is_root && walk.nodes.items[node->parent].is_shared;
        if (!node->is_shared)
            follow(&walk, i);
    }
    struct weight weight = add_up(&walk);
    vector_free(&walk.nodes);
    table_free(&walk.places);
    return weight;
}
