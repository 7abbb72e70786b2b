#include "symbols/frame.h"

#include <inttypes.h>

#include "base/intern.h"
#include "memtrace/r_calls.h"
#include "sources/julia_names.h"
#include "sources/python_paths.h"

enum { LONGEST_MODULE_PATH = 28 }; /* with its line, this fits the report's column of places */

const char *frame_language_name(const struct frame *frame)
{
    static const char *const names[FRAME_LANGUAGE_COUNT] = {
        [FRAME_NATIVE] = "native", [FRAME_PYTHON] = "python", [FRAME_R] = "r", [FRAME_JULIA] = "julia"};
    return names[frame->language];
}

const char *frame_r_package(const struct frame *frame)
{
    return frame->file && starts_with(frame->file, R_FILE_OF_PACKAGE) ? frame->file + strlen(R_FILE_OF_PACKAGE) : NULL;
}

const char *frame_library_file(const struct frame *frame)
{
    if (!frame->file)
        return NULL;
    if (frame->language == FRAME_R)
        return frame_r_package(frame) ? frame->file : NULL;
    return frame->language == FRAME_JULIA ? julia_library_file(frame->file)
           : frame_is_python(frame)       ? python_module_path(frame->file)
                                          : NULL;
}

bool frame_is_own(const struct frame *frame)
{
    return frame->rank >= FRAME_RANK_OWN_NATIVE;
}

uint64_t frame_key(const struct frame *frame)
{
    uint64_t place =
        frame->line
            ? hash_text(hash_add(0, frame->line), frame->source.path ? frame->source.path : frame->file)
            : hash_text(frame->function ? hash_text(1, frame->file) : hash_add(1, frame->offset), frame->module);
    return hash_text(place + frame->is_passing, frame->function);
}

static const char *file_name(const struct frame *frame)
{
    const char *path = frame_library_file(frame);
    if (!path)
        return base_name(frame->file);
    int package_length = (int)strcspn(path, "/");
    bool has_middle = path[package_length] && path + package_length + 1 != base_name(path);
    return has_middle && strlen(path) > LONGEST_MODULE_PATH
               ? intern_format("%.*s/.../%s", package_length, path, base_name(path))
               : path;
}

const char *frame_place(const struct frame *frame)
{
    if (frame->is_in_cell) {
        const char *cell = frame->cell ? intern_format("Cell %" PRIu64, frame->cell) : "a notebook cell";
        return frame->line ? intern_format("%s, line %" PRIu64, cell, frame->line) : cell;
    }
    if (frame->file && frame->line)
        return intern_format("%s:%" PRIu64, file_name(frame), frame->line);
    if (frame->language != FRAME_NATIVE)
        return frame->file ? file_name(frame) : frame_is_python(frame) ? "Python" : "your code";
    if (!frame->module || strcmp(frame->module, GENERATED_MODULE_PATH) == 0)
        return "generated code";
    return frame->function ? base_name(frame->module)
                           : intern_format("%s+0x%" PRIx64, base_name(frame->module), frame->offset);
}

const char *frame_title(const struct frame *frame)
{
    return frame->function ? intern_format("%s %s", frame_place(frame), frame->function) : frame_place(frame);
}
