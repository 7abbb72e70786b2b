#include "survey.h"

#include <errno.h>

#include "keep.h"
#include "pin_errors.h"

#define MOST_KEPT_BYTES (128 * MIB)

enum { MAX_KILLS = 1024, MAX_SIGNALS = 64, MAX_DIRECTIVES = 1024 };

struct surveyor {
    struct facts *facts;
    struct catalog *catalog;
    struct roster roster;
    struct mark here;
    struct limit_record limit;
    struct reading_record reading;
    uint64_t least_headroom_bytes;
    uint64_t refusing_image, refusing_bytes; /* until the snapshot that the process waits for */
};

uint64_t limit_ceiling_bytes(const struct limit_record *limit)
{
    return limit->high_bytes && limit->limit_bytes ? min_u64(limit->high_bytes, limit->limit_bytes)
                                                   : limit->high_bytes | limit->limit_bytes;
}

/* The strings of an unpacked record point into the reader's buffer. */
static void unpack_and_keep(const struct record *record, void *fields)
{
    const struct record_schema *schema = record_schema(record->type);
    const char **strings = (void *)((uint64_t *)fields + schema->number_count);
    record_unpack(record, fields);
    for (size_t i = 0; i < schema->string_count; i++)
        strings[i] = keep_text(strings[i]);
}

static void pass_time(struct surveyor *surveyor, uint64_t time_us)
{
    surveyor->here.time_us = max_u64(surveyor->here.time_us, time_us);
}

static void take_reading(struct surveyor *surveyor, const struct record *record)
{
    record_unpack(record, &surveyor->reading);
    pass_time(surveyor, surveyor->reading.time_us);
    uint64_t ceiling = limit_ceiling_bytes(&surveyor->limit), headroom = excess(ceiling, surveyor->reading.used_bytes);
    if (ceiling && surveyor->reading.used_bytes && headroom <= surveyor->least_headroom_bytes) {
        surveyor->least_headroom_bytes = headroom;
        surveyor->facts->limit = surveyor->limit;
    }
}

static void take_snapshot(struct surveyor *surveyor)
{
    surveyor->here.snapshots++;
    struct process *process = roster_find(&surveyor->roster, surveyor->refusing_image);
    bool is_prompt = process && surveyor->here.time_us - process->refusal_mark.time_us < 500 * MILLISECOND_US;
    if (is_prompt && !process->has_ended &&
        process->anonymous_bytes >= surveyor->refusing_bytes - surveyor->refusing_bytes / 10)
        process->refusal_mark =
            (struct mark){process->refusal.time_us, surveyor->here.records, surveyor->here.snapshots};
    surveyor->refusing_image = 0;
}

static void take_usage(struct surveyor *surveyor, const struct record *record)
{
    struct usage_record usage;
    record_unpack(record, &usage);
    struct process *process = roster_find(&surveyor->roster, usage.process);
    if (process) {
        process->anonymous_bytes = usage.anonymous_bytes;
        process->shmem_bytes = usage.shmem_bytes;
        process->peak_bytes = max_u64(process->peak_bytes, usage.peak_rss_bytes);
    }
}

/* Small refusals that follow one at once come from the handling of the first. */
static void take_refusal(struct surveyor *surveyor, const struct record *record)
{
    struct refusal_record refusal;
    record_unpack(record, &refusal);
    pass_time(surveyor, refusal.time_us);
    struct process *process = roster_find(&surveyor->roster, refusal.process);
    const struct site *site = catalog_site(surveyor->catalog, refusal.site);
    if (process && site && site->role == ROLE_PINNED && !process->failed_pin.size)
        process->failed_pin = refusal;
    if (!process || !site ||
        !(site->role == ROLE_PINNED ? pin_error_is_shortage(refusal.error) : refusal.error == ENOMEM))
        return;
    surveyor->facts->largest_refused_bytes = max_u64(surveyor->facts->largest_refused_bytes, refusal.size);
    if (process->has_refusal && refusal.size < 16 * MIB && refusal.time_us < process->refusal.time_us + SECOND_US)
        return;
    process->has_refusal = true;
    process->refusal = refusal;
    process->refusal_mark = (struct mark){refusal.time_us, surveyor->here.records, surveyor->here.snapshots};
    surveyor->refusing_image = process->image;
    surveyor->refusing_bytes = process->anonymous_bytes;
}

static void take_status(struct surveyor *surveyor, const struct record *record)
{
    struct status_record status;
    record_unpack(record, &status);
    pass_time(surveyor, status.time_us);
    struct process *process = roster_find(&surveyor->roster, status.process);
    if (!process)
        return;
    process->end_us = process->has_ended || process->has_status ? process->end_us : status.time_us;
    process->has_status = true;
    process->exit_code = status.exit_code;
    process->signal = status.signal;
}

static void take_note(struct surveyor *surveyor, const struct record *record)
{
    struct note_record note;
    record_unpack(record, &note);
    bool is_abandoned = note.code == NOTE_EVENTS_LOST && *note.text;
    if (note.code < LENGTH_OF(surveyor->facts->notes) && !is_abandoned)
        surveyor->facts->notes[note.code] += max_u64(note.count, 1);
    struct process *process = roster_find(&surveyor->roster, note.process);
    if (!process)
        return;
    if (note.code == NOTE_UNTRACED)
        process->untraced_reason = keep_text(note.text);
    if (is_abandoned)
        process->abandoned_reason = keep_text(note.text);
    if (note.code == NOTE_DYING && !process->dying_at_kill)
        process->dying_at_kill = surveyor->facts->kills.count + 1;
    process->has_refusal &= note.code != NOTE_RECOVERED;
    process->has_own_malloc |= note.code == NOTE_MALLOC_BYPASSED;
    process->is_traced_elsewhere |= note.code == NOTE_TRACED_ELSEWHERE;
}

static void take_kill(struct surveyor *surveyor, const struct record *record)
{
    struct kill kill = {.limit = surveyor->limit, .reading = surveyor->reading};
    record_unpack(record, &kill.record);
    pass_time(surveyor, kill.record.time_us);
    kill.mark = surveyor->here;
    if (surveyor->facts->kills.count < MAX_KILLS)
        vector_push(&surveyor->facts->kills, kill);
}

static void take_signal(struct surveyor *surveyor, const struct record *record)
{
    __typeof__(&surveyor->facts->signals) signals = &surveyor->facts->signals;
    if (signals->count == MAX_SIGNALS)
        memmove(signals->items, signals->items + 1, --signals->count * sizeof *signals->items);
    struct signal_record *signal = vector_push(signals, (struct signal_record){0});
    unpack_and_keep(record, signal);
    pass_time(surveyor, signal->time_us);
}

static const char *take_process(struct surveyor *surveyor, const struct record *record)
{
    struct process_record process;
    record_unpack(record, &process);
    pass_time(surveyor, process.time_us);
    return roster_start(&surveyor->roster, &process) ? NULL : "beyond the limit of 131,072 live processes";
}

static void take_end(struct surveyor *surveyor, const struct record *record)
{
    struct end_record end;
    record_unpack(record, &end);
    pass_time(surveyor, end.time_us);
    roster_end(&surveyor->roster, &end);
}

/* Python reads a file at some time after its process starts. A module is loaded before its first frame is seen. */
static const char *take_definition(struct surveyor *surveyor, const struct record *record)
{
    uint64_t start_unix_us = surveyor->facts->header.start_unix_us;
    struct circumstances circumstances = {NULL, start_unix_us + surveyor->here.time_us};
    const struct process *process = record->type == RECORD_CODE && record->number_count > 1
                                        ? roster_find(&surveyor->roster, record->numbers[1])
                                        : NULL;
    if (process)
        circumstances = (struct circumstances){
            process->folder, start_unix_us + (process->flags & PROCESS_FORKED ? 0 : process->image_start_us)};
    return catalog_define(surveyor->catalog, record, circumstances);
}

/* Returns why the record cannot be taken in, or NULL. */
static const char *take(struct surveyor *surveyor, const struct record *record)
{
    struct facts *facts = surveyor->facts;
    switch (record->type) {
    case RECORD_JOB:
        unpack_and_keep(record, &facts->job);
        break;
    case RECORD_DIRECTIVE:
        if (facts->directives.count < MAX_DIRECTIVES)
            unpack_and_keep(record, vector_push(&facts->directives, (struct directive_record){0}));
        break;
    case RECORD_LIMIT:
        unpack_and_keep(record, &surveyor->limit);
        break;
    case RECORD_READING:
        take_reading(surveyor, record);
        break;
    case RECORD_MODULE:
    case RECORD_CODE:
    case RECORD_FRAME:
    case RECORD_SITE:
    case RECORD_SYMBOL:
        return take_definition(surveyor, record);
    case RECORD_PROCESS:
        return take_process(surveyor, record);
    case RECORD_USAGE:
        take_usage(surveyor, record);
        break;
    case RECORD_SNAPSHOT:
        take_snapshot(surveyor);
        break;
    case RECORD_REFUSAL:
        take_refusal(surveyor, record);
        break;
    case RECORD_END:
        take_end(surveyor, record);
        break;
    case RECORD_STATUS:
        take_status(surveyor, record);
        break;
    case RECORD_KILL:
        take_kill(surveyor, record);
        break;
    case RECORD_SIGNAL:
        take_signal(surveyor, record);
        break;
    case RECORD_NOTE:
        take_note(surveyor, record);
        break;
    default:
        break;
    }
    return NULL;
}

bool survey(struct reader *reader, const char *path, struct facts *facts, struct catalog *catalog, const char **error)
{
    *facts = (struct facts){.path = keep_text(path), .is_growing = reader_is_growing(reader)};
    const struct record *record = reader_next(reader);
    if (!record || record->type != RECORD_HEADER) {
        *error = keep_format("%s is %s before its first record", path,
                             reader_damage(reader) ? reader_damage(reader)
                             : record              ? "damaged"
                                                   : "cut off");
        return false;
    }
    unpack_and_keep(record, &facts->header);
    unpack_and_keep(&(const struct record){.type = RECORD_JOB}, &facts->job);

    struct surveyor surveyor = {facts, catalog, roster_new(), .least_headroom_bytes = UINT64_MAX};
    uint64_t most_kept_bytes = keep_total_bytes() + MOST_KEPT_BYTES;
    while ((record = reader_next(reader))) {
        surveyor.here.records = reader_count(reader);
        const char *problem = take(&surveyor, record);
        if (!problem && record->string_count && keep_total_bytes() > most_kept_bytes)
            problem = "beyond the limit of 128 MiB of names";
        if (problem)
            reader_reject(reader, problem);
    }
    facts->end = (struct mark){surveyor.here.time_us, reader_count(reader), surveyor.here.snapshots};
    facts->damage = reader_damage(reader);
    facts->omitted_processes = surveyor.roster.omitted_count;
    facts->processes = roster_finish(&surveyor.roster);
    return true;
}

void facts_free(struct facts *facts)
{
    vector_free(&facts->directives);
    vector_free(&facts->kills);
    vector_free(&facts->signals);
    process_list_free(&facts->processes);
}
