#include "hooks/gpu/handles.h"

#include "hooks/transport/channel.h"
#include "hooks/transport/checkpoint.h"
#include "memtrace/pins.h"

uint64_t gpu_key_of_handle(uint64_t handle)
{
    return hash_pair(handle, 0) | UINT64_C(1) << 63;
}

int gpu_retain_handle(struct gpu_call *call)
{
    int error = gpu_pass_on(call);
    struct gpu_item *handle = error ? NULL : gpu_table_find(ITEM_HANDLE, gpu_result_of(call));
    if (handle)
        handle->references++;
    return error;
}

static void announce_last_reference(uint64_t id)
{
    const struct gpu_item *handle = gpu_table_find(ITEM_HANDLE, id);
    if (handle && handle->references == 1)
        checkpoint_before_release(handle->size);
}

static void drop_reference(uint64_t id, const struct gpu_call *call)
{
    struct gpu_item *handle = gpu_table_find(ITEM_HANDLE, id);
    if (handle && handle->born_ns <= call->start_ns && --handle->references == 0 && gpu_table_remove(ITEM_HANDLE, id))
        gpu_send_unpin(BLOCK_NO_ADDRESS, gpu_key_of_handle(id), call->start_ns);
}

int gpu_release_handle(struct gpu_call *call)
{
    announce_last_reference(call->arguments[0]);
    int error = gpu_pass_on(call);
    if (!error)
        drop_reference(call->arguments[0], call);
    return error;
}

int gpu_map_handle(struct gpu_call *call)
{
    struct gpu_item *handle = gpu_table_find(ITEM_HANDLE, call->arguments[3]);
    if (!handle)
        return gpu_pass_on(call);
    struct gpu_item view = {ITEM_VIEW,         call->arguments[0],  call->arguments[1],
                            handle->stack_key, .owner = handle->id, .device = DEVICE_NONE};
    int error = gpu_pass_on_pinning(call, &view);
    if (!error) {
        handle->references++;
        gpu_remember(&view);
        struct block_event event = {0, view.born_ns, view.id, view.size, .stack_key = view.stack_key};
        channel_send(EVENT_PIN, BLOCK_PINNED | PIN_VIEW, &event, sizeof event, NULL, 0);
    }
    return error;
}

static const struct gpu_item *next_view_within(const struct gpu_call *call, size_t *cursor)
{
    const struct gpu_item *view;
    do
        view = gpu_table_next(ITEM_VIEW, cursor);
    while (view && (view->id - call->arguments[0] >= call->arguments[1] || view->born_ns > call->start_ns));
    return view;
}

int gpu_unmap_handles(struct gpu_call *call)
{
    const struct gpu_item *view;
    for (size_t cursor = 0; (view = next_view_within(call, &cursor));)
        announce_last_reference(view->owner);
    int error = gpu_pass_on(call);
    for (size_t cursor = 0; !error && (view = next_view_within(call, &cursor));) {
        uint64_t address = view->id, handle = view->owner;
        if (gpu_table_remove(ITEM_VIEW, address)) {
            gpu_send_unpin(0, address, call->start_ns);
            drop_reference(handle, call);
        }
    }
    return error;
}
