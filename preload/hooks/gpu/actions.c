/* One call often passes here twice, to the runtime and from there to the driver. The outermost is the one recorded.
 * memtrace/pins.h says what is sent. */
#include "hooks/gpu/actions.h"

#include "hooks/gpu/contexts.h"
#include "hooks/gpu/handles.h"
#include "hooks/track/track.h"
#include "hooks/transport/channel.h"
#include "hooks/transport/checkpoint.h"
#include "memtrace/pins.h"

/* The same in CUDA's and HIP's headers. */
enum {
    REGISTER_DEVICE_MEMORY = 4,
    TYPE_MANAGED = 2,
    LOCATION_HOST = 2,
    LOCATION_NEAREST_HOST_NODE = 4,
};

/* How the properties of a pool and of a handle begin. */
struct properties {
    int type, handle_types, location;
};

static THREAD_LOCAL unsigned actions_under_way; /* a bit for each */

/* The recorder needs the intent of a small block too, since the driver may fill a large one to cut it from. */
static struct call begin_allocation(uint64_t size, unsigned flags)
{
    bool is_managed = flags & PIN_MANAGED;
    struct call record = track_begin(size, flags | BLOCK_PINNED | (is_managed ? BLOCK_RESERVED : 0U), true);
    struct block_event event = {0, now_ns(), (uintptr_t)&thread, size, .stack_key = record.stack_key};
    record.has_intent = record.has_intent || channel_send(EVENT_INTENT, record.flags, &event, sizeof event, NULL, 0);
    return record;
}

static int allocate(struct gpu_call *call, struct gpu_item item)
{
    if (!item.size)
        return gpu_pass_on(call);
    bool is_handle = item.kind == ITEM_HANDLE;
    struct call record = begin_allocation(item.size, item.flags);
    item.stack_key = record.stack_key;
    int error = gpu_pass_on_pinning(call, &item);
    item.id = error ? 0 : gpu_result_of(call);
    if (!error && (item.id || is_handle)) {
        gpu_remember(&item);
        record.flags |= is_handle ? BLOCK_NO_ADDRESS : 0U;
        track_succeed(&record, EVENT_PIN, (void *)(is_handle ? gpu_key_of_handle(item.id) : item.id));
    } else if (error && !(item.flags & PIN_MANAGED)) { /* managed memory is not refused for want of host memory */
        track_fail(&record, (unsigned)error);
    } else {
        track_end(&record);
    }
    return error;
}

static int allocate_block(struct gpu_call *call, uint64_t size, unsigned flags, int device)
{
    return allocate(call, (struct gpu_item){ITEM_BLOCK, .size = size, .device = device, .flags = flags});
}

static int allocate_in_pool(struct gpu_call *call)
{
    const struct gpu_item *pool = gpu_table_find(ITEM_POOL, call->arguments[2]);
    return pool ? allocate_block(call, call->arguments[1], pool->flags, DEVICE_NONE) : gpu_pass_on(call);
}

static int register_block(struct gpu_call *call)
{
    struct gpu_item block = {ITEM_BLOCK, call->arguments[0], call->arguments[1], .device = DEVICE_UNKNOWN};
    if (!block.size || (call->arguments[2] & REGISTER_DEVICE_MEMORY) || gpu_table_find(ITEM_BLOCK, block.id))
        return gpu_pass_on(call);
    struct call record = track_begin(block.size, BLOCK_PINNED | PIN_IN_PLACE, false);
    track_succeed(&record, EVENT_PIN, (void *)block.id);
    int error = gpu_pass_on_pinning(call, &block);
    if (error) {
        gpu_send_unpin(0, block.id, now_ns());
        track_fail(&record, (unsigned)error);
    } else {
        gpu_remember(&block);
    }
    return error;
}

static int release(struct gpu_call *call)
{
    const struct gpu_item *block = gpu_table_find(ITEM_BLOCK, call->arguments[0]);
    if (!block)
        return gpu_pass_on(call);
    checkpoint_before_release(block->size);
    int error = gpu_pass_on(call);
    if (!error)
        gpu_release_block(call->arguments[0], call);
    return error;
}

static bool is_host(int location)
{
    return location >= LOCATION_HOST && location <= LOCATION_NEAREST_HOST_NODE;
}

static int open_pool(struct gpu_call *call)
{
    int error = gpu_pass_on(call);
    if (error || !call->arguments[1])
        return error;
    struct properties pool = call->function->action == GPU_CREATE_POOL
                                 ? *(const struct properties *)call->arguments[1]
                                 : (struct properties){(int)call->arguments[2], 0, *(const int *)call->arguments[1]};
    if (pool.type == TYPE_MANAGED || is_host(pool.location))
        gpu_remember(
            &(struct gpu_item){ITEM_POOL, gpu_result_of(call), .flags = pool.type == TYPE_MANAGED ? PIN_MANAGED : 0});
    else
        gpu_table_remove(ITEM_POOL, gpu_result_of(call));
    return error;
}

/* Its blocks stay until they are freed. */
static int destroy_pool(struct gpu_call *call)
{
    int error = gpu_pass_on(call);
    const struct gpu_item *pool = gpu_table_find(ITEM_POOL, call->arguments[0]);
    if (!error && pool && pool->born_ns <= call->start_ns)
        gpu_table_remove(ITEM_POOL, call->arguments[0]);
    return error;
}

static int create_handle(struct gpu_call *call)
{
    const struct properties *properties = (const struct properties *)call->arguments[2];
    if (!properties || !is_host(properties->location))
        return gpu_pass_on(call);
    return allocate(call,
                    (struct gpu_item){ITEM_HANDLE, .size = call->arguments[1], .device = DEVICE_NONE, .references = 1});
}

static int act(struct gpu_call *call)
{
    uint64_t size = call->arguments[1];
    switch (call->function->action) {
    case GPU_ALLOCATE:
        return allocate_block(call, size, 0, DEVICE_UNKNOWN);
    case GPU_ALLOCATE_32:
        return allocate_block(call, (uint32_t)size, 0, DEVICE_UNKNOWN);
    case GPU_ALLOCATE_MANAGED:
        return allocate_block(call, size, PIN_MANAGED, DEVICE_UNKNOWN);
    case GPU_ALLOCATE_IN_POOL:
        return allocate_in_pool(call);
    case GPU_REGISTER:
        return register_block(call);
    case GPU_RELEASE:
        return release(call);
    case GPU_CREATE_POOL:
    case GPU_GET_POOL:
        return open_pool(call);
    case GPU_DESTROY_POOL:
        return destroy_pool(call);
    case GPU_CREATE_HANDLE:
        return create_handle(call);
    case GPU_RETAIN_HANDLE:
        return gpu_retain_handle(call);
    case GPU_RELEASE_HANDLE:
        return gpu_release_handle(call);
    case GPU_MAP_HANDLE:
        return gpu_map_handle(call);
    case GPU_UNMAP_HANDLES:
        return gpu_unmap_handles(call);
    default:
        return gpu_call_on_context(call);
    }
}

static bool pins(enum gpu_action action)
{
    return (action >= GPU_ALLOCATE && action <= GPU_REGISTER) || action == GPU_CREATE_HANDLE ||
           action == GPU_MAP_HANDLE;
}

int gpu_record_call(struct gpu_call *call)
{
    enum gpu_action action = call->function->action;
    int error;
    call->real_errno = errno;
    if (gpu_being_pinned && pins(action)) {
        error = gpu_pass_on(call);
        if (!error)
            gpu_note_owner(call, gpu_being_pinned);
    } else if ((actions_under_way & 1U << action) || !track_is_on()) {
        error = gpu_pass_on(call);
    } else {
        actions_under_way |= 1U << action;
        call->start_ns = now_ns();
        error = act(call);
        actions_under_way &= ~(1U << action);
    }
    errno = call->real_errno;
    return error;
}
