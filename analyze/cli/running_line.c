#include "cli/running_line.h"

#include "memtrace/containers.h"
#include "symbols/frame_rank.h"
#include "trace/reader.h"

#define SAME_LOOK_US (50 * MILLISECOND_US) /* the processes of one look are read one after another */

struct own_code {
    char *file, *function;
};

/* The innermost frame of the user's in a stack. */
struct own_line {
    uint64_t code, line;
};

struct search {
    struct table codes, lines;      /* of the user's alone; by the id of the code, and of the frame */
    struct executing_record latest; /* that has such a line */
};

static void take_code(struct search *search, const struct code_record *code)
{
    struct frame frame = {.function = code->function, .file = code->file, .language = FRAME_PYTHON};
    if (code->id && frame_rank_of(&frame, NULL) == FRAME_RANK_OWN_PYTHON && !table_find(&search->codes, code->id))
        *(struct own_code *)table_at(&search->codes, code->id) =
            (struct own_code){copy_text(base_name(code->file)), copy_text(code->function)};
}

static const struct own_line *line_of(const struct search *search, uint64_t frame)
{
    return frame ? table_find(&search->lines, frame) : NULL;
}

static void take_frame(struct search *search, const struct frame_record *frame)
{
    if (frame->language != FRAME_PYTHON || !frame->id || !frame->owner)
        return;
    const struct own_line *outer = line_of(search, frame->caller);
    struct own_line line = table_find(&search->codes, frame->owner) ? (struct own_line){frame->owner, frame->position}
                           : outer                                  ? *outer
                                                                    : (struct own_line){0};
    if (line.code)
        *(struct own_line *)table_at(&search->lines, frame->id) = line;
}

/* Within a look, a thread that runs counts before one that waits, and that before one that sleeps. */
static void take_thread(struct search *search, const struct executing_record *thread)
{
    const struct executing_record *latest = &search->latest;
    bool is_same_thread = thread->process == latest->process && thread->thread == latest->thread;
    bool is_better =
        !latest->stack || thread->time_us > latest->time_us + SAME_LOOK_US || thread->state < latest->state;
    if ((is_same_thread && thread->stack) || (is_better && line_of(search, thread->stack)))
        search->latest = line_of(search, thread->stack) ? *thread : (struct executing_record){0};
}

static void take(struct search *search, const struct record *record)
{
    union {
        struct code_record code;
        struct frame_record frame;
        struct executing_record thread;
        struct end_record end;
    } fields;
    if (record->type != RECORD_CODE && record->type != RECORD_FRAME && record->type != RECORD_EXECUTING &&
        record->type != RECORD_END)
        return;
    record_unpack(record, &fields);
    if (record->type == RECORD_CODE)
        take_code(search, &fields.code);
    else if (record->type == RECORD_FRAME)
        take_frame(search, &fields.frame);
    else if (record->type == RECORD_EXECUTING)
        take_thread(search, &fields.thread);
    else if (fields.end.process == search->latest.process)
        search->latest = (struct executing_record){0};
}

char *last_running_line(const char *trace_path)
{
    const char *error;
    struct reader *reader = reader_open(trace_path, &error);
    if (!reader)
        return NULL;
    struct search search = {.codes = TABLE_OF(struct own_code), .lines = TABLE_OF(struct own_line)};
    for (const struct record *record; (record = reader_next(reader));)
        take(&search, record);
    reader_close(reader);

    const struct own_line *line = line_of(&search, search.latest.stack);
    const struct own_code *code = line ? table_find(&search.codes, line->code) : NULL;
    char *text = code ? format_text("%s:%llu %s", code->file, (unsigned long long)line->line, code->function) : NULL;
    TABLE_FOR_EACH (struct own_code, each, &search.codes) {
        free(each->file);
        free(each->function);
    }
    table_free(&search.codes);
    table_free(&search.lines);
    return text;
}
