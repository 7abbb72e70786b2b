#include "symbols/r_frames.h"

#include "base/intern.h"
#include "memtrace/r_calls.h"
#include "sources/r_script.h"

#define BLANK_IN_OPTION "~+~" /* how R's front end passes one on */

static const char *script_path(const char *option)
{
    const char *blank = strstr(option, BLANK_IN_OPTION), *path = "";
    for (; blank; option = blank + strlen(BLANK_IN_OPTION), blank = strstr(option, BLANK_IN_OPTION))
        path = intern_format("%s%.*s ", path, (int)(blank - option), option);
    return intern_format("%s%s", path, option);
}

static struct location find_place(const struct frame *frame, const struct code *code, uint64_t position)
{
    struct source script = frame->source;
    bool has_file = !starts_with(code->file, R_FILE_OF_SCRIPT);
    script.path = has_file ? script.path : code->r_script ? script_path(code->r_script) : NULL;
    struct location place = script.path ? r_script_find(script, code->folder, code->function, position)
                                        : (struct location){.function = code->function};
    return has_file && (!place.file || place.file != script.path) ? (struct location){code->function, code->file, 0}
                                                                  : place;
}

void r_frame_complete(struct frame *frame, const struct code *code, const struct location *stored)
{
    uint64_t position = frame->line;
    if (!frame->function || position < R_POSITION_IS_HASHED)
        return;
    struct location place = stored && stored->function ? *stored : find_place(frame, code, position);
    frame->function = place.function;
    frame->file = frame->source.path = place.file;
    frame->line = frame->source.line = place.line;
    frame->is_indirect = position & R_POSITION_IS_INDIRECT;
    frame->is_passing = frame->is_indirect ? !frame->line : !frame->file && strcmp(frame->function, R_TOP_LEVEL) == 0;
}
