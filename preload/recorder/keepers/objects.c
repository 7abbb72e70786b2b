#include "recorder/keepers/objects.h"

#include "interpreters/cpython_code.h"

/* Offsets that are the same from 3.6 to 3.15. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16,
    STRING_STATE = 32,
    TYPE_NAME = 24,
    TYPE_BASIC_SIZE = 32,
    TYPE_ITEM_SIZE = 40,
    TYPE_BUFFER_METHODS = 160,
    TYPE_FLAGS = 168,
    TYPE_MEMBERS = 240,
    TYPE_BASE = 256,
    TYPE_DICT = 264,
    TYPE_DICT_OFFSET = 288,
    SHARED_KEYS_AFTER_BUFFER_METHODS = 40, /* a class has both in its own body */
    MEMBER_BYTES = 40,
    MEMBER_TYPE = 8,
    MEMBER_OFFSET = 16,
    MEMBER_OF_SLOTS = 16,
    LIST_ITEMS = 24,
    DICT_KEYS = 32,
    DICT_VALUES = 40,
    SET_USED = 24,
    SET_MASK = 32,
    SET_TABLE = 40,
    DEQUE_LEFT_BLOCK = 24,
    DEQUE_RIGHT_BLOCK = 32,
    DEQUE_LEFT_INDEX = 40,
    DEQUE_RIGHT_INDEX = 48,
    DEQUE_BLOCK_ITEMS = 64,
    WORD = 8,
};

#define FLAG_INLINE_VALUES (1U << 2)
#define FLAG_MANAGED_DICT (1U << 4)
#define FLAG_HEAP_TYPE (1U << 9)
#define FLAG_INT (1U << 24)
#define FLAG_LIST (1U << 25)
#define FLAG_TUPLE (1U << 26)
#define FLAG_BYTES (1U << 27)
#define FLAG_STRING (1U << 28)
#define FLAG_DICT (1U << 29)
#define FLAG_TYPE (1U << 31)
#define MOST_ITEMS (UINT64_C(1) << 40) /* a greater length was read from something else */

enum {
    MOST_BASES = 16,
    MOST_MEMBERS = 64,
    MOST_TYPES = 2048,        /* that are remembered */
    MOST_BASIC_BYTES = 65536, /* of an instance */
    MOST_DEQUE_BLOCKS = 32,   /* that are followed from either end */
    MOST_EMPTY_ENTRIES = 256, /* that are passed over in a table */
    TYPE_NAME_BYTES = 32,
};

struct objects objects_new(struct cpython *python)
{
    struct objects objects = {.python = python, .types = TABLE_OF(struct object)};
    objects.type_type = object_word(&objects, python->string_type, OBJECT_TYPE);
    return objects;
}

void objects_free(struct objects *objects)
{
    table_free(&objects->types);
}

uintptr_t objects_read_word(struct objects *objects, uintptr_t address)
{
    objects->python->has_failed = false;
    return word_at(objects->python, address, 0);
}

uintptr_t object_word(struct objects *objects, uintptr_t address, size_t offset)
{
    return is_pointer(address) ? objects_read_word(objects, address + objects->python->header_bytes + offset) : 0;
}

static enum object_form form_by_name(struct objects *objects, uintptr_t type)
{
    static const struct {
        const char *name;
        enum object_form form;
    } forms[] = {
        {"set", FORM_SET},
        {"frozenset", FORM_SET},
        {"collections.deque", FORM_DEQUE},
        {"float", FORM_PLAIN},
        {"weakref", FORM_INERT},
        {"weakproxy", FORM_INERT},
        {"weakcallableproxy", FORM_INERT},
        {"weakref.ReferenceType", FORM_INERT},
        {"weakref.ProxyType", FORM_INERT},
        {"weakref.CallableProxyType", FORM_INERT},
        {"code", FORM_INERT},
        {"module", FORM_MODULE},
        {"function", FORM_FUNCTION},
        {"cell", FORM_CELL},
        {"generator", FORM_GENERATOR},
        {"coroutine", FORM_GENERATOR},
        {"async_generator", FORM_GENERATOR},
        {"functools._lru_cache_wrapper", FORM_LRU_CACHE},
    };
    bool is_class = object_word(objects, type, TYPE_FLAGS) & FLAG_HEAP_TYPE;
    const char *name = cpython_read(objects->python, object_word(objects, type, TYPE_NAME), TYPE_NAME_BYTES);
    for (size_t i = 0; name && i < LENGTH_OF(forms); i++) /* a class of the job's has no dot in its name */
        if (strncmp(name, forms[i].name, TYPE_NAME_BYTES) == 0 && (!is_class || strchr(forms[i].name, '.')))
            return forms[i].form;
    return FORM_OTHER;
}

static enum object_form form_by_flags(uint64_t flags)
{
    return flags & FLAG_LIST                 ? FORM_LIST
           : flags & FLAG_DICT               ? FORM_DICT
           : flags & FLAG_TUPLE              ? FORM_TUPLE
           : flags & FLAG_STRING             ? FORM_STRING
           : flags & (FLAG_INT | FLAG_BYTES) ? FORM_PLAIN
           : flags & FLAG_TYPE               ? FORM_CLASS
                                             : FORM_OTHER;
}

static struct object read_type(struct objects *objects, uintptr_t type)
{
    uintptr_t meta = object_word(objects, type, OBJECT_TYPE);
    if (!meta || (meta != objects->type_type && (object_word(objects, meta, OBJECT_TYPE) != objects->type_type ||
                                                 !(object_word(objects, meta, TYPE_FLAGS) & FLAG_TYPE))))
        return (struct object){0};
    struct object read = {.type = type,
                          .flags = object_word(objects, type, TYPE_FLAGS),
                          .basic_bytes = object_word(objects, type, TYPE_BASIC_SIZE),
                          .item_bytes = object_word(objects, type, TYPE_ITEM_SIZE),
                          .dict_offset = object_word(objects, type, TYPE_DICT_OFFSET)};
    if (!read.basic_bytes || read.basic_bytes > MOST_BASIC_BYTES || read.item_bytes > MOST_BASIC_BYTES)
        return (struct object){0};
    read.form = form_by_flags(read.flags);
    for (unsigned depth = 0; type && depth < MOST_BASES; depth++, type = object_word(objects, type, TYPE_BASE)) {
        read.has_slots |=
            (object_word(objects, type, TYPE_FLAGS) & FLAG_HEAP_TYPE) && object_word(objects, type, OBJECT_SIZE);
        read.form = read.form == FORM_OTHER ? form_by_name(objects, type) : read.form;
    }
    return read;
}

struct object object_at(struct objects *objects, uintptr_t address)
{
    uintptr_t type = object_word(objects, address, OBJECT_TYPE);
    if (!is_pointer(type))
        return (struct object){0};
    const struct object *known = table_find(&objects->types, type);
    struct object object = known ? *known : read_type(objects, type);
    if (!known && objects->types.count < MOST_TYPES)
        *(struct object *)table_at(&objects->types, type) = object;
    object.address = address;
    return object;
}

uint64_t object_length(struct objects *objects, const struct object *object)
{
    uint64_t length = object_has_items(object)
                          ? object_word(objects, object->address, object->form == FORM_SET ? SET_USED : OBJECT_SIZE)
                          : 0;
    return length < MOST_ITEMS ? length : 0;
}

uint64_t object_reference_count(struct objects *objects, uintptr_t address)
{
    enum { OWNERS_COUNT = 8, OTHERS_COUNT = 16, STATE_BITS = 2 };
    if (!objects->python->layout.is_free_threaded)
        return (uint32_t)objects_read_word(objects, address);
    int64_t others = (int64_t)objects_read_word(objects, address + OTHERS_COUNT) >> STATE_BITS;
    return (objects_read_word(objects, address + OWNERS_COUNT) >> 32) + (uint64_t)others;
}

/* Hashed tables are at most two thirds full. */
uint64_t object_bytes_per_item(const struct object *object)
{
    return object->form == FORM_DICT || object->form == FORM_SET ? 4 * WORD : WORD;
}

uint64_t object_bytes(struct objects *objects, const struct object *object)
{
    const struct cpython_layout *layout = &objects->python->layout;
    if (object_has_items(object))
        return object->basic_bytes + object_length(objects, object) * object_bytes_per_item(object);
    bool has_size = (object->item_bytes && !(object->flags & FLAG_INT)) || object->form == FORM_STRING;
    uint64_t size = has_size ? object_word(objects, object->address, OBJECT_SIZE) % MOST_ITEMS : 1;
    if (object->form != FORM_STRING)
        return object->basic_bytes + size * object->item_bytes;
    return layout->ascii_data + size * (object_word(objects, object->address, STRING_STATE) >> layout->kind_shift & 7);
}

static void add(struct objects *objects, struct references *found, struct reference reference)
{
    reference.object = found->count < found->capacity ? objects_read_word(objects, reference.slot) : 0;
    if (is_pointer(reference.object))
        found->items[found->count++] = reference;
}

struct entries {
    uintptr_t first_key;
    uint64_t count, entry_bytes;
};

static struct entries entries_of(struct objects *objects, uintptr_t keys)
{
    if (!is_pointer(keys))
        return (struct entries){0};
    uint64_t shape = objects_read_word(objects, keys + WORD);
    if (objects->python->layout.minor <= 10) { /* `shape` is the number of indexes */
        uint64_t index_bytes = shape <= UINT8_MAX ? 1 : shape <= UINT16_MAX ? 2 : shape <= UINT32_MAX ? 4 : 8;
        return (struct entries){keys + 48 + shape * index_bytes, objects_read_word(objects, keys + 32), 24};
    }
    bool has_hashes = (shape >> 16 & 0xff) == 0;
    return (struct entries){keys + 32 + (UINT64_C(1) << (shape >> 8 & 63)) + (has_hashes ? WORD : 0),
                            objects_read_word(objects, keys + 24), has_hashes ? 24 : 16};
}

/* `values` is 0 where they are in the entries. */
static void add_entries(struct objects *objects, struct entries entries, uintptr_t values, uint64_t first,
                        uint64_t count, struct references *found)
{
    enum { VALUES_HEAD_BYTES = 8 }; /* from 3.13, with their capacity in the first byte */
    if (values && objects->python->layout.minor >= 13) {
        entries.count = min_u64(entries.count, (uint8_t)objects_read_word(objects, values));
        values += VALUES_HEAD_BYTES;
    }
    size_t until = min_u64(found->count + count, found->capacity);
    uint64_t end = min_u64(entries.count, first + (until - found->count) + MOST_EMPTY_ENTRIES);
    for (uint64_t i = first; i < end && found->count < until; i++) {
        uintptr_t key = entries.first_key + i * entries.entry_bytes;
        add(objects, found,
            (struct reference){.slot = values ? values + i * WORD : key + WORD,
                               .key = objects_read_word(objects, key)});
    }
}

/* Deleted entries stay as holes, mostly among the old ones. So a place is counted from the end. */
static void add_dict_items(struct objects *objects, uintptr_t dict, uint64_t first, uint64_t count,
                           struct references *found)
{
    struct entries entries = entries_of(objects, object_word(objects, dict, DICT_KEYS));
    uintptr_t values = object_word(objects, dict, DICT_VALUES);
    uint64_t holes = first && !values ? excess(entries.count, object_word(objects, dict, OBJECT_SIZE)) : 0;
    add_entries(objects, entries, values, first + holes, count, found);
}

static void add_set_items(struct objects *objects, const struct object *set, uint64_t first, uint64_t count,
                          struct references *found)
{
    uint64_t size = object_word(objects, set->address, SET_MASK) + 1,
             start = scale(size, first, object_length(objects, set));
    uintptr_t table = object_word(objects, set->address, SET_TABLE);
    size_t until = min_u64(found->count + count, found->capacity);
    for (uint64_t i = 0; i < min_u64(size, MOST_EMPTY_ENTRIES) && found->count < until; i++)
        add(objects, found, (struct reference){.slot = table + (start + i) % size * 2 * WORD});
}

/* A block is a link to the left, its items, and a link to the right. 0 for an item that is far from both ends. */
static uintptr_t deque_slot(struct objects *objects, const struct object *deque, uint64_t index)
{
    uint64_t from_right = excess(object_length(objects, deque), index + 1);
    bool is_left = index <= from_right;
    uint64_t end_index = object_word(objects, deque->address, is_left ? DEQUE_LEFT_INDEX : DEQUE_RIGHT_INDEX);
    uint64_t place = is_left ? end_index + index : DEQUE_BLOCK_ITEMS - 1 - end_index + from_right;
    uintptr_t block = object_word(objects, deque->address, is_left ? DEQUE_LEFT_BLOCK : DEQUE_RIGHT_BLOCK);
    if (place / DEQUE_BLOCK_ITEMS > MOST_DEQUE_BLOCKS)
        return 0;
    for (; place >= DEQUE_BLOCK_ITEMS; place -= DEQUE_BLOCK_ITEMS)
        block = objects_read_word(objects, block + (is_left ? (1 + DEQUE_BLOCK_ITEMS) * WORD : 0));
    return block + (1 + (is_left ? place : DEQUE_BLOCK_ITEMS - 1 - place)) * WORD;
}

void object_items(struct objects *objects, const struct object *object, uint64_t first, uint64_t count,
                  struct references *found)
{
    count = min_u64(min_u64(count, excess(object_length(objects, object), first)), found->capacity - found->count);
    if (object->form == FORM_DICT) {
        add_dict_items(objects, object->address, first, count, found);
        return;
    }
    if (object->form == FORM_SET) {
        add_set_items(objects, object, first, count, found);
        return;
    }
    uintptr_t items = object->form == FORM_LIST ? object_word(objects, object->address, LIST_ITEMS)
                                                : object->address + objects->python->header_bytes +
                                                      (objects->python->layout.minor >= 14 ? 32 : 24);
    for (uint64_t i = first; i < first + count; i++)
        add(objects, found,
            (struct reference){.slot = object->form == FORM_DEQUE ? deque_slot(objects, object, i) : items + i * WORD});
}

static bool has_managed_dict(const struct objects *objects, const struct object *object)
{
    return objects->python->layout.minor >= 11 && (object->flags & FLAG_MANAGED_DICT);
}

/* In 3.12 it may be the values instead, with the lowest bit set. */
static uintptr_t managed_word(struct objects *objects, const struct object *object)
{
    return objects_read_word(objects, object->address - (objects->python->layout.is_free_threaded ? WORD : 3 * WORD));
}

uintptr_t object_dict(struct objects *objects, const struct object *object)
{
    uintptr_t dict = object->form == FORM_CLASS          ? object_word(objects, object->address, TYPE_DICT)
                     : has_managed_dict(objects, object) ? managed_word(objects, object)
                     : object->dict_offset && object->dict_offset < object->basic_bytes
                         ? objects_read_word(objects, object->address + object->dict_offset)
                         : 0;
    return object_at(objects, dict).form == FORM_DICT ? dict : 0;
}

/* From 3.11 an instance has only the values, until something asks for its dict. Their names are its class's. */
static uintptr_t bare_values(struct objects *objects, const struct object *object)
{
    enum { IS_VALID_SHIFT = 24 };
    if (!has_managed_dict(objects, object))
        return 0;
    if (objects->python->layout.minor == 11)
        return objects_read_word(objects, object->address - (uintptr_t)4 * WORD);
    if (objects->python->layout.minor == 12)
        return managed_word(objects, object) & 1 ? managed_word(objects, object) + 1 : 0;
    uintptr_t values = object->address + object->basic_bytes;
    return (object->flags & FLAG_INLINE_VALUES) && (uint8_t)(objects_read_word(objects, values) >> IS_VALID_SHIFT)
               ? values
               : 0;
}

static void add_slots(struct objects *objects, const struct object *object, struct references *found)
{
    uintptr_t type = object->type;
    for (unsigned depth = 0; depth < MOST_BASES && (object_word(objects, type, TYPE_FLAGS) & FLAG_HEAP_TYPE);
         depth++, type = object_word(objects, type, TYPE_BASE)) {
        uintptr_t member = object_word(objects, type, TYPE_MEMBERS);
        for (size_t left = min_u64(object_word(objects, type, OBJECT_SIZE), MOST_MEMBERS); left;
             left--, member += MEMBER_BYTES)
            if ((uint32_t)objects_read_word(objects, member + MEMBER_TYPE) == MEMBER_OF_SLOTS)
                add(objects, found,
                    (struct reference){.slot = object->address + objects_read_word(objects, member + MEMBER_OFFSET),
                                       .key = objects_read_word(objects, member),
                                       .is_slot_name = true});
    }
}

void object_attributes(struct objects *objects, const struct object *object, struct references *found)
{
    uintptr_t dict = object_dict(objects, object), values = dict ? 0 : bare_values(objects, object);
    if (dict && dict != object->address) /* a dict that is its own __dict__ has data for names */
        add_dict_items(objects, dict, 0, found->capacity, found);
    if (values) {
        uintptr_t methods = object_word(objects, object->type, TYPE_BUFFER_METHODS);
        add_entries(objects,
                    entries_of(objects, objects_read_word(objects, methods + SHARED_KEYS_AFTER_BUFFER_METHODS)), values,
                    0, found->capacity, found);
    }
    if (object->has_slots)
        add_slots(objects, object, found);
}

struct function_parts function_parts_of(struct objects *objects, uintptr_t function)
{
    bool is_old = objects->python->layout.minor <= 9;
    return (struct function_parts){
        object_word(objects, function, is_old ? 16 : 48), object_word(objects, function, is_old ? 24 : 16),
        object_word(objects, function, is_old ? 32 : 56), object_word(objects, function, is_old ? 48 : 72)};
}

uintptr_t generator_frame(struct objects *objects, uintptr_t generator)
{
    unsigned minor = objects->python->layout.minor;
    return minor <= 10 ? object_word(objects, generator, OBJECT_SIZE)
                       : generator + objects->python->header_bytes + (minor == 11 ? 80 : 72);
}

uintptr_t frame_code(struct objects *objects, uintptr_t frame)
{
    uintptr_t code = objects_read_word(objects, frame + objects->python->layout.code) & ~(uintptr_t)(WORD - 1);
    return object_word(objects, code, OBJECT_TYPE) == objects->python->code_type ? code : 0;
}

uintptr_t cell_slot(const struct objects *objects, uintptr_t cell)
{
    return cell + objects->python->header_bytes + OBJECT_SIZE;
}

/* Its place differs between versions, but it is the first dict in the struct. */
uintptr_t lru_cache_dict(struct objects *objects, const struct object *wrapper)
{
    for (size_t offset = OBJECT_SIZE;
         offset + objects->python->header_bytes < min_u64(wrapper->dict_offset, wrapper->basic_bytes); offset += WORD) {
        uintptr_t field = object_word(objects, wrapper->address, offset);
        if (object_at(objects, field).form == FORM_DICT)
            return field;
    }
    return 0;
}

enum { NAME_TUPLES = 3 };

/* Up to 3.10: the locals, the cells and the free variables. Later, one tuple has all. They stand before the file. */
static struct object name_tuple(struct objects *objects, uintptr_t code, size_t index)
{
    static const size_t distances[NAME_TUPLES] = {32, 16, 24};
    const struct cpython_layout *layout = &objects->python->layout;
    if (layout->minor >= 11 && index)
        return (struct object){0};
    struct object tuple = object_at(
        objects, objects_read_word(objects, code + layout->filename - (layout->minor >= 11 ? 16 : distances[index])));
    return tuple.form == FORM_TUPLE ? tuple : (struct object){0};
}

size_t code_variable_count(struct objects *objects, uintptr_t code)
{
    size_t count = 0;
    for (size_t i = 0; i < NAME_TUPLES; i++) {
        struct object names = name_tuple(objects, code, i);
        count += object_length(objects, &names);
    }
    return count;
}

size_t code_argument_count(struct objects *objects, uintptr_t code)
{
    unsigned minor = objects->python->layout.minor;
    return (uint32_t)object_word(objects, code, minor <= 10 ? 16 : minor == 11 ? 56 : 52);
}

uintptr_t code_variable_name(struct objects *objects, uintptr_t code, size_t index)
{
    struct reference name[1] = {0};
    for (size_t i = 0; i < NAME_TUPLES; i++) {
        struct object names = name_tuple(objects, code, i);
        size_t length = object_length(objects, &names);
        if (index < length) {
            object_items(objects, &names, index, 1, &REFERENCES_IN(name));
            break;
        }
        index -= length;
    }
    return name->object;
}

bool objects_spell(struct objects *objects, uintptr_t address, bool is_c_string, char *buffer, size_t size)
{
    objects->python->has_failed = false;
    if (!is_c_string)
        return cpython_spell_string(objects->python, address, buffer, size);
    for (size_t i = 0; i < size; i++)
        if (!(buffer[i] = (char)byte_at(objects->python, address, i)))
            return !objects->python->has_failed;
    return false;
}
