/* R's objects and contexts, as R 4 lays them out. Nothing here calls into R. */
#pragma once

#include <setjmp.h>

#include "hooks/elf/objects.h"

enum r_type {
    R_NIL,
    R_SYMBOL,
    R_PAIR,
    R_CLOSURE,
    R_ENVIRONMENT,
    R_CALL = 6,
    R_CHARACTERS = 9,
    R_INTEGERS = 13,
    R_DOUBLES,
    R_STRINGS = 16,
    R_LIST = 19,
    R_BYTECODE = 21,
};

typedef const struct r_object *r_value;

struct r_object {
    uint64_t type : 5, is_scalar : 1, has_class : 1, is_alternative : 1, other_bits : 40;
    uint64_t is_unboxed : 16; /* a binding whose `first` is a number, and no pointer */
    r_value attributes, gc_links[2];
    union {
        struct {
            r_value first, rest, tag; /* a pair, a call, a symbol (its name) and bytecode (its code and constants) */
        };
        struct {
            r_value formals, body, environment;
        };
        struct {
            r_value bindings, enclosure, hash_table;
        };
        struct {
            size_t length, true_length;
            char items[]; /* NOLINT(clang-diagnostic-gnu-variable-sized-type-not-at-end): R's layout */
        };
    };
};

enum { R_CONTEXT_OF_FUNCTION = 4 };

/* The start of R's RCNTXT. What follows differs between versions. */
struct r_context {
    const struct r_context *next;
    int flags;
    sigjmp_buf jump;
    int protected_count, depth;
    r_value arguments, function, caller_environment, call, environment, on_exit;
    const void *cleanup, *cleanup_data, *transient_top;
    int are_interrupts_off, is_gc_on, is_in_bytecode;
    r_value bytecode;
    const char *const *counter;
    uintptr_t later[];
};

/* libR's variables. */
struct r_session {
    const struct r_context *const *innermost;
    const r_value *nil, *global, *base, *base_namespace, *srcref;
    const r_value *const *protected; /* these two may be NULL */
    const int *protected_count;
    size_t srcref_slot; /* in a context's `later` */
    bool has_saved_counter;
};

/* False if the object is not R. */
bool r_session_find(struct r_session *session, const struct object *object);

enum r_readiness { R_STARTING, R_READY, R_UNKNOWN_LAYOUT };

/* Holds the layout against objects whose content is known, and learns the rest of it from them. */
enum r_readiness r_session_check(struct r_session *session);

/* An alternative vector has no items in place, so it counts as no type at all. */
static inline bool r_is(r_value value, enum r_type type)
{
    return value && value->type == type && !value->is_alternative;
}

/* The cells of a call's arguments are pairs, but the pipe makes one of the other type. */
static inline bool r_is_cell(r_value value)
{
    return r_is(value, R_PAIR) || r_is(value, R_CALL);
}

static inline const r_value *r_items(r_value list)
{
    return (const r_value *)(const void *)list->items;
}

/* A symbol's name, or the first of some strings; else NULL. */
r_value r_characters(r_value value);

/* The same as text; empty where there is none. */
const char *r_text(r_value value);

/* The value under that name in a list of attributes or of bindings, or NULL. */
r_value r_find(r_value pairs, const char *name);

/* The same for a variable of a small environment. */
r_value r_variable(r_value environment, const char *name);

/* The package that this environment lies in: "base", "stats"; or NULL for the user's own. */
const char *r_package_of(const struct r_session *session, r_value environment);

/* The symbol under which the global environment has this value, or NULL. `likely` wins if there are several. */
r_value r_global_name(const struct r_session *session, r_value value, r_value likely);

/* The statement from which a context was called, or without one that which is being run; NULL if R does not know. */
r_value r_srcref_of(const struct r_session *session, const struct r_context *context);

/* The statement at the top level that is being run, or NULL. */
r_value r_statement(const struct r_session *session);

enum r_srcref_item { R_FIRST_LINE = 0, R_LAST_LINE = 2, R_SRCREF_ITEMS = 4 };

static inline uint32_t r_srcref_line(r_value srcref, enum r_srcref_item item)
{
    return ((const uint32_t *)(const void *)srcref->items)[item];
}

/* The environment that describes its file; NULL if the value is no srcref. */
r_value r_srcref_file(r_value srcref);
