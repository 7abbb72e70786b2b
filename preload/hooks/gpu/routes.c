/* A process can hold several definitions of one name: two versions of the runtime, the driver's forms for each stream
 * mode, another tool's wrapper. Each gets a binding of its own, and each binding a wrapper. */
#include "hooks/gpu/routes.h"

#include "hooks/elf/lookup.h"
#include "hooks/gpu/actions.h"
#include "hooks/track/track.h"

enum {
    BINDINGS = 128,        /* each function in several definitions; one more goes unrecorded if it is looked up */
    FUNCTION_SHIFT = 56,   /* bits of an address */
    CALL_SITES = 512,      /* one page; a site that is pushed out is merely looked up again */
    ERROR_NO_DEVICE = 100, /* in all three interfaces */
};

/* The function's number, above the definition's address. One never changes once it is set. */
static _Atomic uint64_t bindings[BINDINGS] SET_ASIDE;

/* A hash of a call site, with the number of its binding in the low bits. */
static _Atomic uint64_t call_sites[CALL_SITES] SET_ASIDE;
static _Atomic uint64_t unloads;

/* Returns BINDINGS if all are taken. */
static size_t bind(const struct gpu_function *function, const void *real)
{
    uint64_t wanted = (uint64_t)(function - gpu_functions) << FUNCTION_SHIFT | (uintptr_t)real;
    for (size_t number = 0; number < BINDINGS; number++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&bindings[number], &found, wanted) || found == wanted)
            return number;
    }
    return BINDINGS;
}

static gpu_code *definition_of(size_t binding)
{
    return (gpu_code *)(bindings[binding] & ((UINT64_C(1) << FUNCTION_SHIFT) - 1));
}

/* The two forms of cuGetProcAddress differ only in a last argument, which is passed on unread. */
static int find_function(struct gpu_call *call)
{
    call->real_errno = errno;
    int error = gpu_pass_on(call);
    const char *name = (const char *)call->arguments[0];
    void **found = (void **)call->arguments[1];
    const struct gpu_function *function =
        !error && name && found ? gpu_function_queried(name, (int)call->arguments[2]) : NULL;
    if (function)
        *found = gpu_wrap(function, *found);
    errno = call->real_errno;
    return error;
}

static int make_call(struct gpu_call *call)
{
    return call->function->action == GPU_FIND_FUNCTION ? find_function(call) : gpu_record_call(call);
}

static SLOW_PATH int call_bound(GPU_PARAMETERS, size_t binding)
{
    return make_call(&(struct gpu_call){&gpu_functions[bindings[binding] >> FUNCTION_SHIFT], definition_of(binding),
                                        .arguments = {GPU_ARGUMENTS}});
}

/* clang-format off */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_BINDING(X) \
    EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07) \
    EIGHT(X, 010) EIGHT(X, 011) EIGHT(X, 012) EIGHT(X, 013) EIGHT(X, 014) EIGHT(X, 015) EIGHT(X, 016) EIGHT(X, 017)
#define DEFINE_WRAPPER(octal) static int wrapper_##octal(GPU_PARAMETERS) { return call_bound(GPU_ARGUMENTS, octal); }
#define WRAPPER_CASE(octal) case octal: return (void *)wrapper_##octal;
/* clang-format on */

EACH_BINDING(DEFINE_WRAPPER)

void *gpu_wrap(const struct gpu_function *function, void *real)
{
    if (!real || lookup_is_our_code(real) || !track_is_on())
        return real;
    switch (bind(function, real)) {
        EACH_BINDING(WRAPPER_CASE)
    default:
        return real;
    }
}

void gpu_forget_definitions(void)
{
    unloads++;
}

static SLOW_PATH int call_exported(GPU_PARAMETERS, size_t number, const void *caller)
{
    const struct gpu_function *function = &gpu_functions[number];
    uint64_t hash = hash_add(hash_pair((uintptr_t)caller, number), unloads) | 1;
    _Atomic uint64_t *site = &call_sites[(hash >> 1) % CALL_SITES];
    uint64_t known = *site;
    if (known - hash * BINDINGS < BINDINGS)
        return call_bound(GPU_ARGUMENTS, known % BINDINGS);

    void *real = lookup_hidden_definition(function->name, caller);
    if (!real)
        return ERROR_NO_DEVICE;
    size_t binding = bind(function, real);
    if (binding < BINDINGS)
        *site = hash * BINDINGS + binding;
    return make_call(&(struct gpu_call){function, (gpu_code *)real, .arguments = {GPU_ARGUMENTS}});
}

#define DEFINE_EXPORT(name, interface, action)                                                                         \
    static int hook_##name(GPU_PARAMETERS)                                                                             \
    {                                                                                                                  \
        return call_exported(GPU_ARGUMENTS, GPU_FUNCTION_##name, __builtin_return_address(0));                         \
    }                                                                                                                  \
    EXPORT __attribute__((alias("hook_" #name))) gpu_code name; /* NOLINT(bugprone-macro-parentheses) */

#define EXPORT_CASE(name, interface, action)                                                                           \
    case GPU_FUNCTION_##name:                                                                                          \
        return (void *)hook_##name;

GPU_FUNCTIONS(DEFINE_EXPORT)

void *gpu_export(const struct gpu_function *function)
{
    switch (function - gpu_functions) {
        GPU_FUNCTIONS(EXPORT_CASE)
    default:
        return NULL;
    }
}
