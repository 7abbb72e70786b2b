#include "hooks/gpu/call.h"

#include "hooks/elf/objects.h"
#include "hooks/transport/channel.h"

THREAD_LOCAL struct gpu_item *gpu_being_pinned;

bool gpu_ask(const struct gpu_call *call, const char *name, uintptr_t first, uintptr_t second, uintptr_t third)
{
    struct object library;
    gpu_code *code =
        object_at((uintptr_t)call->real, &library) ? (gpu_code *)object_symbol(&library, name, NULL) : NULL;
    return code && code(first, second, third, 0, 0, 0) == 0;
}

int gpu_current_device(const struct gpu_call *call)
{
    static const char *const names[] = {
        [CUDA_DRIVER] = "cuCtxGetDevice", [CUDA_RUNTIME] = "cudaGetDevice", [HIP_RUNTIME] = "hipGetDevice"};
    int device = DEVICE_UNKNOWN;
    return gpu_ask(call, names[call->function->interface], (uintptr_t)&device, 0, 0) ? device : DEVICE_UNKNOWN;
}

void gpu_note_owner(const struct gpu_call *call, struct gpu_item *block)
{
    if (block->device != DEVICE_UNKNOWN)
        return;
    block->device = gpu_current_device(call);
    if (call->function->interface == CUDA_DRIVER && !block->owner)
        gpu_ask(call, "cuCtxGetCurrent", (uintptr_t)&block->owner, 0, 0);
}

int gpu_pass_on(struct gpu_call *call)
{
    const uintptr_t *arguments = call->arguments;
    errno = call->real_errno;
    int error = call->real(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
    call->real_errno = errno;
    return error;
}

uint64_t gpu_result_of(const struct gpu_call *call)
{
    return call->arguments[0] ? *(const uint64_t *)call->arguments[0] : 0;
}

void gpu_send_unpin(unsigned flags, uint64_t key, uint64_t time_ns)
{
    struct range_event event = {.time_ns = time_ns, .address = key};
    channel_send(EVENT_UNPIN, flags, &event, sizeof event, NULL, 0);
}

void gpu_remember(struct gpu_item *item)
{
    item->born_ns = now_ns();
    if (!gpu_table_add(item))
        channel_count_loss();
}

int gpu_pass_on_pinning(struct gpu_call *call, struct gpu_item *item)
{
    gpu_being_pinned = item;
    thread.pinning_stack_key = item->stack_key;
    int error = gpu_pass_on(call);
    thread.pinning_stack_key = 0;
    gpu_being_pinned = NULL;
    if (!error)
        gpu_note_owner(call, item);
    return error;
}

void gpu_release_block(uint64_t address, const struct gpu_call *call)
{
    const struct gpu_item *block = gpu_table_find(ITEM_BLOCK, address);
    if (block && block->born_ns <= call->start_ns && gpu_table_remove(ITEM_BLOCK, address))
        gpu_send_unpin(0, address, call->start_ns);
}
