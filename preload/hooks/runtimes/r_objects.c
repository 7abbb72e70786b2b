#include "hooks/runtimes/r_objects.h"

#define IMPORTS "imports:" /* how R names the environment that encloses a package's namespace */

enum {
    MOST_PAIRS = 64,      /* attributes of one object, or variables that describe a file */
    MOST_ENCLOSURES = 64, /* functions within functions */
    MOST_GLOBALS = 2048,  /* a script has dozens */
    MOST_CONTEXTS = 1024, /* when the layout is checked, R has hardly started */
    LATER_SLOTS = 8,      /* of a context, up to its srcref in any version */
};

bool r_session_find(struct r_session *session, const struct object *object)
{
    if (!object_symbol(object, "R_GlobalContext", NULL))
        return false;
    *session = (struct r_session){
        .innermost = (const struct r_context *const *)object_variable(object, "R_GlobalContext"),
        .nil = (const r_value *)object_variable(object, "R_NilValue"),
        .global = (const r_value *)object_variable(object, "R_GlobalEnv"),
        .base = (const r_value *)object_variable(object, "R_BaseEnv"),
        .base_namespace = (const r_value *)object_variable(object, "R_BaseNamespace"),
        .srcref = (const r_value *)object_variable(object, "R_Srcref"),
        .protected = (const r_value *const *)object_variable(object, "R_PPStack"),
        .protected_count = (const int *)object_variable(object, "R_PPStackTop"),
    };
    return true;
}

static bool has_known_objects(const struct r_session *session)
{
    r_value nil = *session->nil, global = *session->global;
    return is_readable((uintptr_t)nil) && is_readable((uintptr_t)global) && r_is(nil, R_NIL) &&
           nil->attributes == nil && nil->first == nil && nil->rest == nil && nil->tag == nil &&
           r_is(global, R_ENVIRONMENT) && is_readable((uintptr_t)global->hash_table) &&
           r_is(global->hash_table, R_LIST) && is_readable((uintptr_t)r_items(global->hash_table)[0]);
}

/* After the counter come, in this order: its saved value from R 4.4 on, two stacks that are nil at the top level,
 * some pointers that are never nil, and the srcref, which is nil there. */
static bool learn_later_slots(struct r_session *session, const struct r_context *top)
{
    uintptr_t nil = (uintptr_t)*session->nil;
    size_t slot = session->has_saved_counter = top->later[0] != nil;
    if (top->later[slot] != nil || top->later[slot + 1] != nil)
        return false;
    for (slot += 2; slot < LATER_SLOTS && top->later[slot] != nil;)
        slot++;
    session->srcref_slot = slot;
    return slot < LATER_SLOTS;
}

enum r_readiness r_session_check(struct r_session *session)
{
    if (!session->nil || !session->global || !session->base || !session->base_namespace || !session->srcref)
        return R_UNKNOWN_LAYOUT;
    const struct r_context *top = *session->innermost;
    if (!top)
        return R_STARTING;
    for (size_t i = 0; i < MOST_CONTEXTS && is_readable((uintptr_t)top) && top->next; i++)
        top = top->next;
    if (!is_readable((uintptr_t)top) || !is_readable((uintptr_t)&top->later[LATER_SLOTS]))
        return R_UNKNOWN_LAYOUT;
    r_value nil = *session->nil, base = *session->base;
    bool is_known = !top->next && !top->flags && top->arguments == nil && top->function == nil && top->call == nil &&
                    top->caller_environment == base && top->environment == base && top->on_exit == nil &&
                    has_known_objects(session) && learn_later_slots(session, top);
    return is_known ? R_READY : R_UNKNOWN_LAYOUT;
}

r_value r_characters(r_value value)
{
    r_value characters = r_is(value, R_SYMBOL)                     ? value->first
                         : r_is(value, R_STRINGS) && value->length ? r_items(value)[0]
                                                                   : NULL;
    return r_is(characters, R_CHARACTERS) ? characters : NULL;
}

const char *r_text(r_value value)
{
    r_value characters = r_characters(value);
    return characters ? characters->items : "";
}

r_value r_find(r_value pairs, const char *name)
{
    for (size_t i = 0; i < MOST_PAIRS && r_is(pairs, R_PAIR); i++, pairs = pairs->rest)
        if (is_same_name(r_text(pairs->tag), name))
            return pairs->is_unboxed ? NULL : pairs->first;
    return NULL;
}

r_value r_variable(r_value environment, const char *name)
{
    r_value table = environment->hash_table, value = r_find(environment->bindings, name);
    for (size_t i = 0; !value && r_is(table, R_LIST) && i < min_u64(table->length, MOST_PAIRS); i++)
        value = r_find(r_items(table)[i], name);
    return value;
}

const char *r_package_of(const struct r_session *session, r_value environment)
{
    for (size_t i = 0; i < MOST_ENCLOSURES && r_is(environment, R_ENVIRONMENT); i++) {
        if (environment == *session->global)
            return NULL;
        if (environment == *session->base_namespace)
            break;
        const char *name = r_text(r_find(environment->attributes, "name"));
        if (starts_with(name, IMPORTS))
            return name + strlen(IMPORTS);
        environment = environment->enclosure;
    }
    return "base";
}

r_value r_global_name(const struct r_session *session, r_value value, r_value likely)
{
    r_value table = (*session->global)->hash_table, name = NULL;
    size_t left = r_is(table, R_LIST) && table->length <= MOST_GLOBALS ? MOST_GLOBALS : 0;
    for (size_t i = 0; left && i < table->length; i++)
        for (r_value binding = r_items(table)[i]; left && r_is(binding, R_PAIR); binding = binding->rest, left--)
            if (binding->first == value && (!name || binding->tag == likely))
                name = binding->tag;
    return name;
}

/* The compiler puts its tables of places last among a function's constants. */
static r_value srcref_in_bytecode(const struct r_session *session, const struct r_context *context)
{
    enum { LAST_CONSTANTS = 4 };
    r_value body = context->bytecode;
    if (!r_is(body, R_BYTECODE) || !r_is(body->first, R_INTEGERS) || !r_is(body->rest, R_LIST))
        return NULL;
    r_value constants = body->rest;
    size_t place = session->has_saved_counter ? context->later[0] : 0;
    if ((intptr_t)place <= 0 && is_readable((uintptr_t)context->counter))
        place = (size_t)(*context->counter - body->first->items) / sizeof(void *);
    for (size_t i = constants->length; i-- > excess(constants->length, LAST_CONSTANTS);) {
        r_value table = r_items(constants)[i];
        if (place && r_is(table, R_INTEGERS) && place < table->length &&
            is_same_name(r_text(r_find(table->attributes, "class")), "srcrefsIndex")) {
            size_t index = ((const uint32_t *)(const void *)table->items)[place];
            return index < constants->length ? r_items(constants)[index] : NULL;
        }
    }
    return NULL;
}

r_value r_srcref_of(const struct r_session *session, const struct r_context *context)
{
    r_value srcref = context ? (r_value)context->later[session->srcref_slot] : *session->srcref;
    if (context && r_is(srcref, R_SYMBOL))
        srcref = srcref_in_bytecode(session, context);
    return r_srcref_file(srcref) ? srcref : NULL;
}

/* R's main loop protects nothing else before it. */
r_value r_statement(const struct r_session *session)
{
    r_value first =
        session->protected && session->protected_count && *session->protected_count > 0 ? **session->protected : NULL;
    return r_is(first, R_CALL) ? first : NULL;
}

r_value r_srcref_file(r_value srcref)
{
    r_value file =
        r_is(srcref, R_INTEGERS) && srcref->length >= R_SRCREF_ITEMS ? r_find(srcref->attributes, "srcfile") : NULL;
    return r_is(file, R_ENVIRONMENT) && *r_text(r_variable(file, "filename")) ? file : NULL;
}
