#include "hooks/gpu/contexts.h"

#include "hooks/transport/checkpoint.h"

/* What a call ends. A field that is not known matches any block. */
struct ending {
    uint64_t context;
    int device;
};

/* Counts them on this thread. Where the runtime has passed a reset on to the driver, that call knew better. */
static THREAD_LOCAL unsigned endings;

static bool is_owned(const struct gpu_item *block, struct ending ending)
{
    if (block->device == DEVICE_NONE)
        return false;
    if (block->owner && ending.context)
        return block->owner == ending.context;
    return block->device == ending.device || block->device == DEVICE_UNKNOWN || ending.device == DEVICE_UNKNOWN;
}

/* Lets the recorder measure what may be a peak, while it is still there. */
static void announce(struct ending ending)
{
    uint64_t bytes = 0;
    size_t cursor = 0;
    for (const struct gpu_item *block; (block = gpu_table_next(ITEM_BLOCK, &cursor));)
        bytes += is_owned(block, ending) ? block->size : 0;
    if (bytes)
        checkpoint_before_release(bytes);
}

static void release_blocks(struct ending ending, const struct gpu_call *call)
{
    size_t cursor = 0;
    endings++;
    for (const struct gpu_item *block; (block = gpu_table_next(ITEM_BLOCK, &cursor));)
        if (is_owned(block, ending))
            gpu_release_block(block->id, call);
}

static struct ending primary_of(int device)
{
    const struct gpu_item *primary = gpu_table_find(ITEM_PRIMARY, (uint64_t)device);
    return (struct ending){primary ? primary->owner : 0, device};
}

static int end_context(struct gpu_call *call, struct ending ending)
{
    announce(ending);
    unsigned before = endings;
    int error = gpu_pass_on(call);
    if (!error && endings == before)
        release_blocks(ending, call);
    return error;
}

static int retain_primary(struct gpu_call *call)
{
    int error = gpu_pass_on(call), device = (int)call->arguments[1];
    if (error || !call->arguments[0])
        return error;
    uint64_t context = *(const uint64_t *)call->arguments[0];
    struct gpu_item *primary = gpu_table_find(ITEM_PRIMARY, (uint64_t)device);
    if (primary) {
        primary->owner = context;
        primary->references++;
    } else {
        gpu_table_add(&(struct gpu_item){ITEM_PRIMARY, (uint64_t)device, .owner = context, .references = 1});
    }
    return error;
}

/* The runtime can retain the context by a private route, so the driver's word counts for more than our own count. */
static int release_primary(struct gpu_call *call)
{
    int device = (int)call->arguments[0];
    struct ending ending = primary_of(device);
    struct gpu_item *primary = gpu_table_find(ITEM_PRIMARY, (uint64_t)device);
    if (primary && primary->references == 1)
        announce(ending);
    int error = gpu_pass_on(call);
    if (error)
        return error;
    unsigned flags;
    int is_active = !primary || --primary->references > 0;
    gpu_ask(call, "cuDevicePrimaryCtxGetState", (uintptr_t)device, (uintptr_t)&flags, (uintptr_t)&is_active);
    if (!is_active)
        release_blocks(ending, call);
    return error;
}

int gpu_call_on_context(struct gpu_call *call)
{
    size_t cursor = 0;
    switch (call->function->action) {
    case GPU_RETAIN_PRIMARY:
        return retain_primary(call);
    case GPU_RELEASE_PRIMARY:
        return release_primary(call);
    case GPU_RESET_PRIMARY:
        return end_context(call, primary_of((int)call->arguments[0]));
    case GPU_RESET_DEVICE: /* to ask for the device could start a runtime that has not been used */
        return gpu_table_next(ITEM_BLOCK, &cursor) ? end_context(call, primary_of(gpu_current_device(call)))
                                                   : gpu_pass_on(call);
    default:
        return end_context(call, (struct ending){call->arguments[0], DEVICE_UNKNOWN});
    }
}
