/* The steps of a call to a GPU function. Its arguments, its result and errno pass through unchanged. */
#pragma once

#include "hooks/gpu/functions.h"
#include "hooks/gpu/table.h"

struct gpu_call {
    const struct gpu_function *function;
    gpu_code *real;
    uintptr_t arguments[6];
    uint64_t start_ns;
    int real_errno;
};

/* Set inside gpu_pass_on_pinning. */
extern INTERNAL THREAD_LOCAL struct gpu_item *gpu_being_pinned;

/* Only makes the call. */
int gpu_pass_on(struct gpu_call *call);

/* The same, but whatever the driver maps or allocates meanwhile is put down to the item's stack. */
int gpu_pass_on_pinning(struct gpu_call *call, struct gpu_item *item);

/* What a call that has succeeded stored through its first argument. */
uint64_t gpu_result_of(const struct gpu_call *call);

/* Calls a function that only answers a question, in the library that this call goes to. True if it did. */
bool gpu_ask(const struct gpu_call *call, const char *name, uintptr_t first, uintptr_t second, uintptr_t third);
int gpu_current_device(const struct gpu_call *call);

/* After a call that made a block: notes its context and device if they are unknown and the library tells. */
void gpu_note_owner(const struct gpu_call *call, struct gpu_item *block);

/* Adds the item to the table, as of now. */
void gpu_remember(struct gpu_item *item);

void gpu_send_unpin(unsigned flags, uint64_t key, uint64_t time_ns);

/* Forgets the block at this address and tells the recorder, unless it is younger than the call that released it. */
void gpu_release_block(uint64_t address, const struct gpu_call *call);
