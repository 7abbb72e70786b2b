#include "hooks/runtimes/r_hashes.h"

#include "memtrace/r_calls.h"

enum {
    LONGEST_STRING = 256, /* in a call; a longer one is seldom written by hand */
    MOST_NODES = 1 << 15, /* in a scope: some thousand lines */
    MOST_DEPTH = 128,     /* of calls within calls */
    KNOWN_SCOPES = 64,    /* more than one stack has of the user's */
};

/* A scope that has been collected may leave its address to another, but not those of its parts too. */
static struct known_scope {
    uint64_t addresses, hash;
} known_scopes[KNOWN_SCOPES] SET_ASIDE;

r_value r_callee_of(r_value call)
{
    r_value head = r_is(call, R_CALL) ? call->first : NULL;
    if (r_is(head, R_CALL) && *r_text(head->first) && strchr(":$@", *r_text(head->first)) && r_is(head->rest, R_PAIR) &&
        r_is(head->rest->rest, R_PAIR))
        head = head->rest->rest->first;
    return r_is(head, R_SYMBOL) ? head : NULL;
}

static uint64_t hash_of_argument(r_value argument, bool is_indirect)
{
    r_value text = r_characters(argument);
    if (r_is(argument, R_SYMBOL))
        return text && text->length ? r_hash_of_name(text->items, text->length) : 0;
    if (is_indirect)
        return 0;
    if (text && text->length <= LONGEST_STRING)
        return r_hash_of_string(text->items, text->length);
    return r_is(argument, R_DOUBLES) && argument->length == 1
               ? r_hash_of_number(*(const uint64_t *)(const void *)argument->items)
               : 0;
}

uint64_t r_hash_of_call(r_value call, bool is_indirect)
{
    r_value callee = r_callee_of(call);
    if (!callee)
        return 0;
    uint64_t hash = hash_of_argument(callee, false);
    r_value argument = call->rest;
    for (size_t i = 0; i < R_HASHED_ARGUMENTS && r_is_cell(argument); i++, argument = argument->rest)
        hash = hash_add(hash, hash_of_argument(argument->first, is_indirect));
    return hash;
}

static uint64_t hash_of_symbol(r_value value)
{
    r_value name = r_is(value, R_SYMBOL) ? r_characters(value) : NULL;
    return name ? r_hash_in_scope(name->items, name->length) : 0;
}

/* Uses up `nodes_left` if it is too deep. */
static uint64_t sum_of_names(r_value code, size_t depth, size_t *nodes_left)
{
    uint64_t sum = hash_of_symbol(code);
    *nodes_left = depth > MOST_DEPTH ? 0 : *nodes_left;
    for (; *nodes_left && r_is_cell(code); code = code->rest) {
        --*nodes_left;
        sum += hash_of_symbol(code->tag) + (code->is_unboxed ? 0 : sum_of_names(code->first, depth + 1, nodes_left));
    }
    return sum;
}

/* Bytecode has the code that it was compiled from as its first constant. */
static r_value code_of(r_value body)
{
    return !r_is(body, R_BYTECODE)                          ? body
           : r_is(body->rest, R_LIST) && body->rest->length ? r_items(body->rest)[0]
                                                            : NULL;
}

uint64_t r_hash_of_scope(r_value scope)
{
    bool is_function = r_is(scope, R_CLOSURE);
    r_value formals = is_function ? scope->formals : NULL, code = is_function ? code_of(scope->body) : scope;
    uint64_t addresses = hash_pair((uintptr_t)formals, (uintptr_t)code);
    r_value part = code;
    for (size_t i = 0; i < 3 && r_is_cell(part); i++, part = part->rest)
        addresses = hash_pair(addresses, (uintptr_t)part->first ^ (uintptr_t)part->rest << 1);
    struct known_scope *known = &known_scopes[addresses % KNOWN_SCOPES];
    if (known->addresses != addresses) {
        size_t nodes_left = MOST_NODES;
        uint64_t sum = sum_of_names(formals, 0, &nodes_left) + sum_of_names(code, 0, &nodes_left);
        *known = (struct known_scope){addresses, nodes_left ? sum : 0};
    }
    return known->hash;
}
