#include "recorder/activity/python_calls.h"

enum {
    /* Offsets in any object; free-threaded builds have a longer header. */
    OBJECT_TYPE = 8,
    OBJECT_BODY = 16, /* a container's length, or how far an iterator has come */
    TYPE_NAME = 24,
    BOUND_OBJECT = 24,
    DICT_VERSION = 24,
    DICT_KEYS = 32,
    DICT_ITERATOR_POSITION = 32,

    FRAME_OBJECT_VALUE_STACK = 64,
    KEYS_LOG2_INDEX_BYTES = 9,
    KEYS_ENTRY_COUNT = 24,
    KEYS_INDICES = 32,
    KEYS_ENTRY_BYTES = 16,
    TAG_BITS = 3, /* of a reference, from 3.14; both are set in a small integer */

    MOST_SLOTS = 512,    /* of one frame: more variables than a person writes */
    MOST_GLOBALS = 1024, /* the latest, which leaves out only what `import *` brought */
    MOST_LOOP_SLOTS = 8, /* loops and `with` blocks around one call */
    MOST_KINDS = 4096,   /* a program may make classes for ever */
    TYPE_NAME_BYTES = 32,
};

/* Byte offsets. The two counts are in the code object, and are 0 where the frame is an object with its own. */
struct variables_layout {
    size_t globals, locals, slots, variable_count, stack_size;
};

static struct variables_layout layout_of(const struct cpython *python)
{
    unsigned minor = python->layout.minor;
    if (minor <= 10)
        return (struct variables_layout){48, 56, minor == 6 ? 376 : minor == 10 ? 352 : 360, 0, 0};
    if (minor == 11)
        return (struct variables_layout){8, 24, 72, 76, 68};
    return (struct variables_layout){24, 40, minor <= 13 ? 72 : 80, python->header_bytes + 72,
                                     python->header_bytes + 64};
}

uintptr_t python_frame_slots(const struct cpython *python, uintptr_t frame)
{
    return frame + layout_of(python).slots;
}

enum object_kind {
    KIND_OTHER = 1,
    KIND_COUNTER,          /* an iterator that starts with its position */
    KIND_HASHED_ITERATOR,  /* of a dict or a set */
    KIND_STEADY,           /* an iterator that tells nothing, or what a `with` block will call */
    KIND_BUILT_IN_METHOD,  /* not bound: its object is in the next slot */
    KIND_BOUND_METHOD,     /* built in too */
    KIND_GROWING_CONTAINER /* starts with its length */
};

static enum object_kind kind_by_name(const char *name)
{
    static const struct {
        const char *name;
        enum object_kind kind;
    } kinds[] = {
        {"range_iterator", KIND_COUNTER},
        {"list_iterator", KIND_COUNTER},
        {"tuple_iterator", KIND_COUNTER},
        {"list_reverseiterator", KIND_COUNTER},
        {"iterator", KIND_COUNTER},
        {"enumerate", KIND_COUNTER},
        {"itertools.count", KIND_COUNTER},
        {"dict_keyiterator", KIND_HASHED_ITERATOR},
        {"dict_valueiterator", KIND_HASHED_ITERATOR},
        {"dict_itemiterator", KIND_HASHED_ITERATOR},
        {"set_iterator", KIND_HASHED_ITERATOR},
        {"generator", KIND_STEADY},
        {"zip", KIND_STEADY},
        {"map", KIND_STEADY},
        {"method", KIND_STEADY},
        {"method_descriptor", KIND_BUILT_IN_METHOD},
        {"builtin_function_or_method", KIND_BOUND_METHOD},
        {"list", KIND_GROWING_CONTAINER},
        {"set", KIND_GROWING_CONTAINER},
        {"collections.deque", KIND_GROWING_CONTAINER},
    };
    for (size_t i = 0; i < LENGTH_OF(kinds); i++)
        if (strncmp(name, kinds[i].name, TYPE_NAME_BYTES) == 0)
            return kinds[i].kind;
    return KIND_OTHER;
}

static enum object_kind kind_of(struct cpython *python, struct table *kinds, uintptr_t object)
{
    uintptr_t type = is_pointer(object) ? word_at(python, object, python->header_bytes + OBJECT_TYPE) : 0;
    if (!is_pointer(type))
        return KIND_OTHER;
    const unsigned *known = table_find(kinds, type);
    if (known)
        return *known;
    const char *name = cpython_read(python, word_at(python, type, python->header_bytes + TYPE_NAME), TYPE_NAME_BYTES);
    if (cpython_has_failed(python))
        return KIND_OTHER;
    if (kinds->count >= MOST_KINDS)
        table_clear(kinds);
    return *(unsigned *)table_at(kinds, type) = kind_by_name(name);
}

/* The iterators lie at the bottom of the value stack. Its height is not stored, and slots above it point to freed
 * objects, so this stops at the first object that belongs to the call itself. */
static uint64_t hash_loops(struct cpython *python, struct table *kinds, uintptr_t stack, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < min_u64(count, MOST_LOOP_SLOTS); i++) {
        uintptr_t slot = word_at(python, stack, i * sizeof slot), object = slot & ~(uintptr_t)TAG_BITS;
        uintptr_t next = i + 1 < count ? word_at(python, stack, (i + 1) * sizeof slot) : 0;
        if (!object || (slot & TAG_BITS) == TAG_BITS || (next & TAG_BITS) == TAG_BITS)
            continue; /* from 3.15, a loop over a list is the list and an index */
        enum object_kind kind = kind_of(python, kinds, object);
        uintptr_t receiver = kind == KIND_BUILT_IN_METHOD ? next & ~(uintptr_t)TAG_BITS
                             : kind == KIND_BOUND_METHOD  ? word_at(python, object, python->header_bytes + BOUND_OBJECT)
                                                          : 0;
        if (kind_of(python, kinds, receiver) == KIND_GROWING_CONTAINER)
            return hash_add(hash, word_at(python, receiver, python->header_bytes + OBJECT_BODY));
        if (kind == KIND_COUNTER || kind == KIND_HASHED_ITERATOR)
            hash = hash_add(
                hash, word_at(python, object,
                              python->header_bytes + (kind == KIND_COUNTER ? OBJECT_BODY : DICT_ITERATOR_POSITION)));
        else if (kind != KIND_STEADY)
            break;
    }
    return hash;
}

static uint64_t hash_range(struct cpython *python, uint64_t hash, uintptr_t address, size_t size)
{
    const void *bytes = cpython_read(python, address, size);
    return cpython_has_failed(python) ? hash : hash_bytes(hash, bytes, size);
}

/* Up to 3.13, a dictionary counts its changes. */
static uint64_t state_of_globals(struct cpython *python, uintptr_t globals)
{
    if (python->layout.minor <= 13)
        return word_at(python, globals, python->header_bytes + DICT_VERSION);
    uintptr_t keys = word_at(python, globals, python->header_bytes + DICT_KEYS);
    uintptr_t entries = keys + KEYS_INDICES + ((uintptr_t)1 << byte_at(python, keys, KEYS_LOG2_INDEX_BYTES) % 32);
    size_t count = word_at(python, keys, KEYS_ENTRY_COUNT), skipped = excess(count, MOST_GLOBALS);
    return hash_range(python, 0, entries + skipped * KEYS_ENTRY_BYTES, (count - skipped) * KEYS_ENTRY_BYTES);
}

struct call_mark python_call_mark(struct cpython *python, struct table *kinds, const struct interpreted_frame *frame)
{
    if (!frame->function)
        return (struct call_mark){.own = frame->key};
    struct variables_layout layout = layout_of(python);
    uintptr_t slots = frame->address + layout.slots;
    size_t variables, count;
    if (layout.stack_size) {
        variables = (uint32_t)int_at(python, frame->function, layout.variable_count);
        count = variables + (uint32_t)int_at(python, frame->function, layout.stack_size);
    } else {
        variables = (word_at(python, frame->address, FRAME_OBJECT_VALUE_STACK) - slots) / sizeof slots;
        count = word_at(python, frame->address, OBJECT_BODY);
    }
    count = min_u64(count, MOST_SLOTS);

    struct call_mark mark = {.globals = word_at(python, frame->address, layout.globals)};
    mark.own = hash_pair(hash_pair(frame->address, frame->key), frame->function);
    mark.own = hash_add(mark.own, (uint32_t)int_at(python, frame->address, python->layout.position));
    mark.own = hash_range(python, mark.own, slots, count * sizeof slots);
    mark.own =
        hash_add(mark.own, hash_loops(python, kinds, slots + variables * sizeof slots, excess(count, variables)));
    python->has_failed = false;
    if (mark.globals == word_at(python, frame->address, layout.locals))
        mark.globals_state = state_of_globals(python, mark.globals);
    python->has_failed = false;
    return mark;
}
