/* Reads the objects of a CPython that is running: what kind each is, and what it refers to.
 *
 * Nothing here trusts what it reads. An object may be freed and its place reused at any moment, so any answer may be
 * nonsense, but none takes long. A read that fails gives 0.
 */
#pragma once

#include "interpreters/cpython.h"
#include "memtrace/containers.h"

enum object_form {
    FORM_NONE, /* no object */
    FORM_LIST,
    FORM_DICT,
    FORM_SET,
    FORM_DEQUE,
    FORM_TUPLE, /* the last of those that have items */
    FORM_STRING,
    FORM_PLAIN, /* a number or bytes, which refers to nothing */
    FORM_INERT, /* keeps nothing of the job's: a weak reference, or code */
    FORM_CLASS,
    FORM_MODULE,
    FORM_FUNCTION,
    FORM_CELL,
    FORM_GENERATOR, /* or a coroutine */
    FORM_LRU_CACHE,
    FORM_OTHER,
};

struct object {
    uintptr_t address, type;
    enum object_form form;
    uint64_t flags, basic_bytes, item_bytes, dict_offset; /* of its type */
    bool has_slots;
};

struct reference {
    uintptr_t object;
    uintptr_t slot; /* where its address was found */
    uintptr_t key;  /* of a dict's entry or an attribute: a string object, unless `is_slot_name` */
    bool is_slot_name;
};

struct references {
    struct reference *items;
    size_t count, capacity; /* more are left out */
};

#define REFERENCES_IN(array) ((struct references){array, 0, LENGTH_OF(array)})

struct objects {
    struct cpython *python;
    uintptr_t type_type;
    struct table types; /* of struct object, with no address */
};

struct objects objects_new(struct cpython *python);
void objects_free(struct objects *objects);

/* The word at this offset, as it is in a build with the GIL. */
uintptr_t object_word(struct objects *objects, uintptr_t address, size_t offset);
uintptr_t objects_read_word(struct objects *objects, uintptr_t address);

struct object object_at(struct objects *objects, uintptr_t address);

static inline bool object_has_items(const struct object *object)
{
    return object->form >= FORM_LIST && object->form <= FORM_TUPLE;
}

/* 0 unless it has items. */
uint64_t object_length(struct objects *objects, const struct object *object);
uint64_t object_reference_count(struct objects *objects, uintptr_t address);

/* Its own bytes, and those of its table of items. */
uint64_t object_bytes(struct objects *objects, const struct object *object);
uint64_t object_bytes_per_item(const struct object *object);

/* Adds so many items from that place on, in the order in which they came. A set has no order. */
void object_items(struct objects *objects, const struct object *object, uint64_t first, uint64_t count,
                  struct references *found);

/* Adds those of an instance, a class or a function. */
void object_attributes(struct objects *objects, const struct object *object, struct references *found);

/* The dict that holds them; 0 where there is none. */
uintptr_t object_dict(struct objects *objects, const struct object *object);

struct function_parts {
    uintptr_t code, globals, defaults, closure;
};

struct function_parts function_parts_of(struct objects *objects, uintptr_t function);

/* The frame of a generator; and the code of a frame, or 0 if it has none. */
uintptr_t generator_frame(struct objects *objects, uintptr_t generator);
uintptr_t frame_code(struct objects *objects, uintptr_t frame);

/* Where a cell has its content. */
uintptr_t cell_slot(const struct objects *objects, uintptr_t cell);

/* The dict of a function that functools.lru_cache has wrapped, or 0. */
uintptr_t lru_cache_dict(struct objects *objects, const struct object *wrapper);

/* A code object's variables are in the order of a frame's slots: arguments first, and those of its closure last. */
size_t code_variable_count(struct objects *objects, uintptr_t code);
size_t code_argument_count(struct objects *objects, uintptr_t code);
uintptr_t code_variable_name(struct objects *objects, uintptr_t code, size_t index);

/* Writes a string object as UTF-8, or a C string, cut to fit. False if it cannot be read. */
bool objects_spell(struct objects *objects, uintptr_t address, bool is_c_string, char *buffer, size_t size);
