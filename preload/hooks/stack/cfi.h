/* Reads a module's call frame information (.eh_frame) to learn how to step from one frame to its caller. */
#pragma once

#include "hooks/base/hooks.h"

enum frame_base {
    BASE_NONE,          /* a frame that cannot be described */
    BASE_OUTERMOST,     /* one that has no caller */
    BASE_STACK_POINTER, /* the canonical frame address (CFA) is that register plus `base_offset` */
    BASE_FRAME_POINTER,
    BASE_REALIGNED, /* the CFA is stored at the frame pointer plus `base_offset`, and the caller's at offset 0 */
    BASE_SIGNAL,    /* the kernel's signal frame */
};

struct frame_rule {
    enum frame_base base;
    int64_t base_offset;
    int64_t return_offset;        /* from the CFA to the return address */
    int64_t frame_pointer_offset; /* from the CFA to the caller's frame pointer; 0 if the register is unchanged */
};

/* `index` is the module's PT_GNU_EH_FRAME segment, and `address` lies within the call instruction. */
struct frame_rule cfi_rule_at(uintptr_t index, uintptr_t address);
