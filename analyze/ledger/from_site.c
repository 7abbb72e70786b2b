#include "ledger/from_site.h"

#include <fnmatch.h>

#include "base/intern.h"
#include "cures/traits.h"
#include "ledger/gatherers.h"
#include "symbols/demangle.h"

/* These map large regions and hand them out themselves. The stack of such a mapping is only that of its first user. */
static const char *allocator_of(const struct stack *stack)
{
    static const char *const modules[][2] = {
        {"libjvm.so", "the Java heap and runtime"},
        {"libj9*", "the Java heap and runtime"},
        {"libjulia*", "Julia's heap"},
        {"libarrow*", "Arrow's memory pool"},
        {"*polars*", "Polars' allocator"},
        {"libnode*", "the JavaScript heap"},
        {"node", "the JavaScript heap"},
        {"libtbbmalloc*", "TBB's allocator"},
    };
    static const char *const functions[] = {"mi_*",    "_mi_*",       "unix_mmap*", "je_*",
                                            "_rjem_*", "*pages_map*", "duckdb_je_*"};
    const struct frame *caller = stack ? stack->frames : NULL;
    if (!caller || !caller->module || (caller->function && strstr(caller->function, "MemoryMap")))
        return NULL;
    const char *module = base_name(caller->module);
    if (caller->function && strcmp(caller->function, "x_cgo_mmap") == 0)
        return "Go's heap";
    for (size_t i = 0; i < LENGTH_OF(modules); i++)
        if (fnmatch(modules[i][0], module, 0) == 0)
            return intern_format("%s (%s)", modules[i][1], module);
    for (size_t i = 0; caller->function && i < LENGTH_OF(functions); i++)
        if (fnmatch(functions[i], caller->function, 0) == 0)
            return intern_format("the allocator in %s", module);
    return NULL;
}

/* A library that maps memory as it is imported does so for later use, by any line. */
static const char *reserve_of(const struct stack *stack)
{
    const struct frame *caller = stack ? stack->frames : NULL;
    if (!caller || !caller->module || caller->rank != FRAME_RANK_LIBRARY || strstr(base_name(caller->module), "python"))
        return NULL;
    for (const struct frame *frame = caller; frame < stack->lead; frame++)
        if (frame_is_python(frame) && frame->file && strstr(frame->file, "importlib"))
            return intern_format("the reserve of %s", base_name(caller->module));
    return NULL;
}

static const char *pool_of(const struct stack *stack)
{
    const char *allocator = allocator_of(stack);
    return allocator ? allocator : reserve_of(stack);
}

/* What a runtime allocates with no line of the user's to tell by. */
static const char *upkeep_of(const struct stack *stack)
{
    if (stack && stack->frames->function && strcmp(stack->frames->function, "jl_compile_method_internal") == 0)
        return "Julia's compiler";
    if (stack && stack->frames->function && starts_with(stack->frames->function, "node::NodeArrayBufferAllocator::"))
        return "Node's Buffers and typed arrays";
    for (size_t i = 0; stack && !frame_is_own(stack->lead) && i < stack->count; i++)
        if (stack->frames[i].language == FRAME_R &&
            frame_matches(&stack->frames[i], "package:base @(loadNamespace|library)"))
            return "R's packages";
    return NULL;
}

static const char *name_of(const struct site *site, const struct stack *stack)
{
    switch (site->role) {
    case ROLE_MAPPING:
        return site->label ? site->label : pool_of(stack);
    case ROLE_SHARED:
        return site->label ? site->label : stack ? "shared anonymous mapping" : "shared memory of unknown origin";
    case ROLE_STATIC:
        return intern_format("%s in %s", site->symbol ? demangle(site->symbol) : "static data",
                             site->label ? base_name(site->label) : "a module");
    case ROLE_STACKS:
        return stack ? NULL : "thread stacks";
    case ROLE_UNSEEN_MAPPING:
        return "mappings made by direct system call";
    case ROLE_MEMTRACE:
        return "memtrace itself";
    case ROLE_BLOCK:
    case ROLE_SAMPLED:
        return site->label ? site->label : upkeep_of(stack);
    default:
        return site->label;
    }
}

static enum subject subject_of(const struct site *site, const struct stack *stack)
{
    if (site->role == ROLE_WATCHED)
        return SUBJECT_WATCHED;
    if (site->role == ROLE_UNSEEN_MAPPING || (site->role == ROLE_MAPPING && !site->label && pool_of(stack)))
        return SUBJECT_POOL;
    if (site->role == ROLE_MAPPING && site->label)
        return SUBJECT_HUGE_PAGES;
    if (site->role != ROLE_SHARED || !site->label)
        return SUBJECT_OTHER;
    return strstr(site->label, "/torch_") ? SUBJECT_TENSORS : site->label[0] == '/' ? SUBJECT_FILE : SUBJECT_OTHER;
}

struct holder share_of_site(struct catalog *catalog, uint64_t id, uint64_t pid)
{
    static const enum kind kinds[] = {
        [0] = KIND_MMAP,
        [ROLE_BLOCK] = KIND_HEAP,
        [ROLE_SAMPLED] = KIND_HEAP,
        [ROLE_POOL] = KIND_HEAP,
        [ROLE_MAPPING] = KIND_MMAP,
        [ROLE_BREAK] = KIND_BRK,
        [ROLE_PINNED] = KIND_PINNED,
        [ROLE_SHARED] = KIND_SHARED_MEMORY,
        [ROLE_STATIC] = KIND_STATIC,
        [ROLE_STACKS] = KIND_THREAD_STACKS,
        [ROLE_UNSEEN_MAPPING] = KIND_MMAP,
        [ROLE_PROCESS] = KIND_OTHER_PROCESSES,
        [ROLE_MEMTRACE] = KIND_MEMTRACE,
        [ROLE_WATCHED] = KIND_MMAP,
    };
    const struct site *site = catalog_site(catalog, id);
    const struct stack *stack = gatherers_apply(catalog, stack_resolve(catalog, site->stack));
    if (site->role == ROLE_WATCHED && stack)
        return (struct holder){
            KIND_HEAP, stack, NULL, SUBJECT_WATCHED, .pid = pid, .during = stack, .pool = intern_nonempty(site->label)};
    struct holder share = {kinds[site->role],       stack,      intern_nonempty(name_of(site, stack)),
                           subject_of(site, stack), .pid = pid, .is_sampled = site->role == ROLE_SAMPLED};
    /* Julia maps more of its heap for the line that has used up the last piece, so each mapping is a sample of those.
     */
    if (share.subject == SUBJECT_POOL && stack && stack->lead->language == FRAME_JULIA && frame_is_own(stack->lead)) {
        share.during = stack;
        share.pool = share.name;
        share.name = NULL;
    }
    return share;
}
