#include "symbols/frame.h"

#include <inttypes.h>

#include "base/intern.h"

bool frame_is_own(const struct frame *frame)
{
    return frame->rank >= FRAME_RANK_OWN_NATIVE;
}

uint64_t frame_key(const struct frame *frame)
{
    uint64_t place =
        frame->line ? hash_pair((uintptr_t)(frame->source.path ? frame->source.path : frame->file), frame->line)
                    : hash_pair((uintptr_t)frame->module, frame->function ? (uintptr_t)frame->file : frame->offset);
    return hash_add(place, (uintptr_t)frame->function);
}

const char *frame_place(const struct frame *frame)
{
    if (frame->file && frame->line)
        return intern_format("%s:%" PRIu64, base_name(frame->file), frame->line);
    if (frame_is_python(frame))
        return frame->file ? base_name(frame->file) : "Python";
    if (!frame->module)
        return "generated code";
    return frame->function ? base_name(frame->module)
                           : intern_format("%s+0x%" PRIx64, base_name(frame->module), frame->offset);
}

const char *frame_title(const struct frame *frame)
{
    return frame->function ? intern_format("%s %s", frame_place(frame), frame->function) : frame_place(frame);
}
