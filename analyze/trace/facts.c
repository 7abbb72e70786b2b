#include "trace/facts.h"

#include <errno.h>

#include "base/intern.h"
#include "base/pin_errors.h"
#include "trace/settings.h"

#define MOST_KEPT_BYTES (128 * MIB)
#define LONGEST_WAIT_US (500 * MILLISECOND_US) /* of a process, for the snapshot after its refusal */
#define HANDLING_US SECOND_US                  /* how long the handling of an error goes on allocating */
#define CHARGE_BATCH_BYTES (256 * KIB)         /* the kernel's count moves by this much */

enum { STILL_HELD_PERCENT = 90 }; /* with less of its memory left, a refused process has begun to clear up */

enum {
    MAX_KILLS = 1024,
    MAX_SIGNALS = 64,
    MAX_DIRECTIVES = 1024,
    MAX_EARLY_SIGNALS = 4096,
    MAX_KEEPERS = 1 << 14,
    MAX_SURVIVORS = 1 << 18,
    MAX_PRESSURES = 1 << 17
};

struct gatherer {
    struct facts *facts;
    struct catalog *catalog;
    struct process_table processes;
    struct mark here, full;
    struct limit_record cgroup;
    struct reading_record reading;
    uint64_t least_headroom_bytes;
    uint64_t refusing_image, refusing_bytes; /* until the snapshot that the process waits for */
};

uint64_t limit_ceiling_bytes(const struct limit_record *limit)
{
    return limit->high_bytes && limit->limit_bytes ? min_u64(limit->high_bytes, limit->limit_bytes)
                                                   : limit->high_bytes | limit->limit_bytes;
}

void record_keep(const struct record *record, void *fields)
{
    const struct record_schema *schema = record_schema(record->type);
    const char **strings = (void *)((uint64_t *)fields + schema->number_count);
    record_unpack(record, fields);
    for (size_t i = 0; i < schema->string_count; i++)
        strings[i] = intern_text(strings[i]);
}

static void pass_time(struct gatherer *gatherer, uint64_t time_us)
{
    gatherer->here.time_us = max_u64(gatherer->here.time_us, time_us);
}

static void take_reading(struct gatherer *gatherer, const struct record *record)
{
    record_unpack(record, &gatherer->reading);
    pass_time(gatherer, gatherer->reading.time_us);
    uint64_t ceiling = limit_ceiling_bytes(&gatherer->cgroup), headroom = excess(ceiling, gatherer->reading.used_bytes);
    if (ceiling && gatherer->reading.used_bytes && headroom <= gatherer->least_headroom_bytes) {
        gatherer->least_headroom_bytes = headroom;
        gatherer->facts->cgroup = gatherer->cgroup;
    }
}

static void take_snapshot(struct gatherer *gatherer)
{
    gatherer->here.snapshots++;
    uint64_t limit_bytes = gatherer->cgroup.limit_bytes;
    if (!limit_bytes || excess(limit_bytes, gatherer->reading.used_bytes) >= CHARGE_BATCH_BYTES)
        gatherer->full = (struct mark){0};
    else if (!gatherer->full.snapshots)
        gatherer->full = (struct mark){gatherer->reading.time_us, gatherer->here.records, gatherer->here.snapshots};
    struct process *process = process_table_find(&gatherer->processes, gatherer->refusing_image);
    bool is_prompt = process && gatherer->here.time_us - process->refusal_mark.time_us < LONGEST_WAIT_US;
    if (is_prompt && !process->has_ended &&
        process->anonymous_bytes >= percent_of(gatherer->refusing_bytes, STILL_HELD_PERCENT))
        process->refusal_mark =
            (struct mark){process->refusal.time_us, gatherer->here.records, gatherer->here.snapshots};
    gatherer->refusing_image = 0;
}

static void take_usage(struct gatherer *gatherer, const struct record *record)
{
    struct usage_record usage;
    record_unpack(record, &usage);
    struct process *process = process_table_find(&gatherer->processes, usage.process);
    if (process) {
        process->anonymous_bytes = usage.anonymous_bytes;
        process->shmem_bytes = usage.shmem_bytes;
        process->first_data_bytes = process->first_data_bytes ? process->first_data_bytes : usage.data_bytes;
        process->data_bytes = max_u64(process->data_bytes, usage.data_bytes);
        process->peak_bytes = max_u64(process->peak_bytes, usage.peak_rss_bytes);
    }
}

/* Small refusals that follow one at once come from the handling of the first. */
static void take_refusal(struct gatherer *gatherer, const struct record *record)
{
    struct refusal_record refusal;
    record_unpack(record, &refusal);
    pass_time(gatherer, refusal.time_us);
    struct process *process = process_table_find(&gatherer->processes, refusal.process);
    const struct site *site = catalog_site(gatherer->catalog, refusal.site);
    if (process && site && site->role == ROLE_PINNED && !process->failed_pin.size)
        process->failed_pin = refusal;
    if (process && refusal.is_thread_stack && refusal.error != ENOMEM)
        process->failed_thread = refusal;
    /* Most programs that try for huge pages do without, and the job's limit has no say in it. */
    if (process && refusal.is_of_huge_pages) {
        process->failed_huge_pages = refusal;
        return;
    }
    if (process && refusal.mappings >= process->most_mappings) {
        process->most_mappings = refusal.mappings;
        process->most_mappings_us = refusal.time_us;
    }
    if (!process || !site ||
        !(site->role == ROLE_PINNED ? pin_error_is_shortage(refusal.error) : refusal.error == ENOMEM))
        return;
    gatherer->facts->largest_refused_bytes = max_u64(gatherer->facts->largest_refused_bytes, refusal.size);
    if (process->has_refusal && refusal.size < SMALL_REFUSAL_BYTES &&
        refusal.time_us < process->refusal.time_us + HANDLING_US)
        return;
    process->has_refusal = true;
    process->refusal = refusal;
    process->refusal_mark = (struct mark){refusal.time_us, gatherer->here.records, gatherer->here.snapshots};
    gatherer->refusing_image = process->image;
    gatherer->refusing_bytes = process->anonymous_bytes;
}

static void take_status(struct gatherer *gatherer, const struct record *record)
{
    struct status_record status;
    record_unpack(record, &status);
    pass_time(gatherer, status.time_us);
    struct process *process = process_table_find(&gatherer->processes, status.process);
    if (!process)
        return;
    process->end_us = process->has_ended || process->has_status ? process->end_us : status.time_us;
    process->waited_us = status.waited_us;
    process->has_status = true;
    process->exit_code = status.exit_code;
    process->signal = status.signal;
}

static void suspect_kill(struct gatherer *gatherer, const struct note_record *note)
{
    pass_time(gatherer, note->time_us);
    if (gatherer->facts->suspected_kills.count < MAX_KILLS)
        vector_push(&gatherer->facts->suspected_kills,
                    (struct kill){.record = {note->time_us, .kills = 1, .limit_hit = 1},
                                  .mark = gatherer->here,
                                  .cgroup = gatherer->cgroup,
                                  .reading = gatherer->reading,
                                  .full = gatherer->full,
                                  .suspect = note->process});
}

/* To print a stack trace takes large blocks too, so a process that seemed to recover may yet die of its refusal. */
static void take_words(struct process *process, const struct record *record)
{
    record_keep(record, &process->words);
    process->phrase = process->words.kind < PHRASE_LINK ? (struct phrase){process->words.phrase, process->words.said,
                                                                          (enum phrase_kind)process->words.kind}
                                                        : (struct phrase){0};
    process->has_refusal |= process->phrase.kind == PHRASE_ALLOCATION && process->words.is_last &&
                            process->refusal.size >= max_u64(SMALL_REFUSAL_BYTES, process->words.size_bytes / 2);
}

/* `process` is the first number of a setting, and the second of the others. */
static void take_context(struct gatherer *gatherer, const struct record *record)
{
    size_t place = record->type == RECORD_SETTING ? 0 : 1;
    struct process *process =
        record->number_count > place ? process_table_find(&gatherer->processes, record->numbers[place]) : NULL;
    if (process && record->type == RECORD_SETTING) {
        struct setting_record setting;
        record_unpack(record, &setting);
        process_add_setting(process, &setting);
        if (strcmp(setting.name, SETTING_IMAGE) == 0)
            catalog_note_image(gatherer->catalog, setting.value);
    } else if (process && record->type == RECORD_WORDS) {
        take_words(process, record);
    } else if (process) {
        record_unpack(record, &process->openmp);
    }
}

static void take_heap(struct gatherer *gatherer, const struct record *record)
{
    struct heap_record heap;
    record_keep(record, &heap);
    struct process *process = process_table_find(&gatherer->processes, heap.process);
    if (process && heap.most_bytes)
        process->heap = heap;
    if (process && heap.kept_bytes && gatherer->facts->survivors.count < MAX_SURVIVORS)
        vector_push(&gatherer->facts->survivors, heap)->process = process->pid;
}

static void take_note(struct gatherer *gatherer, const struct record *record)
{
    struct note_record note;
    record_unpack(record, &note);
    bool is_abandoned = note.code == NOTE_EVENTS_LOST && *note.text;
    if (note.code < LENGTH_OF(gatherer->facts->notes) && !is_abandoned)
        gatherer->facts->notes[note.code] += max_u64(note.count, 1);
    struct process *process = process_table_find(&gatherer->processes, note.process);
    if (!process)
        return;
    if (note.code == NOTE_ENDED_AT_LIMIT)
        suspect_kill(gatherer, &note);
    if (note.code == NOTE_UNTRACED)
        process->untraced_reason = intern_text(note.text);
    if (is_abandoned)
        process->abandoned_reason = intern_text(note.text);
    if (note.code == NOTE_DYING && !process->dying_at_kill)
        process->dying_at_kill = gatherer->facts->kills.count + 1;
    process->has_refusal &= note.code != NOTE_RECOVERED;
    process->failed_huge_pages.is_of_huge_pages &= note.code != NOTE_RECOVERED;
    process->runs_jvm |= note.code == NOTE_JAVA;
    process->is_below_limit |= note.code == NOTE_BELOW_LIMIT;
    process->is_go |= note.code == NOTE_GO;
    process->has_own_malloc |= note.code == NOTE_MALLOC_BYPASSED;
    process->is_traced_elsewhere |= note.code == NOTE_TRACED_ELSEWHERE;
}

static void take_kill(struct gatherer *gatherer, const struct record *record)
{
    struct kill kill = {.cgroup = gatherer->cgroup, .reading = gatherer->reading, .full = gatherer->full};
    record_unpack(record, &kill.record);
    pass_time(gatherer, kill.record.time_us);
    kill.mark = gatherer->here;
    if (gatherer->facts->kills.count < MAX_KILLS)
        vector_push(&gatherer->facts->kills, kill);
}

static void take_signal(struct gatherer *gatherer, const struct record *record)
{
    __typeof__(&gatherer->facts->signals) signals = &gatherer->facts->signals;
    if (signals->count == MAX_SIGNALS)
        memmove(signals->items, signals->items + 1, --signals->count * sizeof *signals->items);
    struct signal_record *signal = vector_push(signals, (struct signal_record){0});
    record_keep(record, signal);
    pass_time(gatherer, signal->time_us);
}

static void take_early_signal(struct gatherer *gatherer, const struct record *record)
{
    struct early_signal_record signal;
    record_unpack(record, &signal);
    pass_time(gatherer, signal.time_us);
    gatherer->facts->signal_request = signal;
    if (signal.state != EARLY_SIGNAL_ASKED && gatherer->facts->early_signals.count < MAX_EARLY_SIGNALS)
        vector_push(&gatherer->facts->early_signals, signal);
}

static const char *take_process(struct gatherer *gatherer, const struct record *record)
{
    struct process_record process;
    record_unpack(record, &process);
    pass_time(gatherer, process.time_us);
    catalog_note_notebooks(gatherer->catalog, &process);
    return process_table_start(&gatherer->processes, &process) ? NULL : "beyond the limit of 131,072 live processes";
}

static void take_end(struct gatherer *gatherer, const struct record *record)
{
    struct end_record end;
    record_unpack(record, &end);
    pass_time(gatherer, end.time_us);
    process_table_end(&gatherer->processes, &end);
}

/* Python reads a file at some time after its process starts. A module is loaded before its first frame is seen. */
static const char *take_definition(struct gatherer *gatherer, const struct record *record)
{
    uint64_t start_unix_us = excess(gatherer->facts->header.start_unix_us, gatherer->facts->notes[NOTE_ATTACHED]);
    struct circumstances circumstances = {.unix_us = start_unix_us + gatherer->here.time_us};
    const struct process *process = record->type == RECORD_CODE && record->number_count > 1
                                        ? process_table_find(&gatherer->processes, record->numbers[1])
                                        : NULL;
    if (process)
        circumstances = (struct circumstances){
            process->folder, start_unix_us + (process->flags & PROCESS_FORKED ? 0 : process->image_start_us),
            process_setting(process, SETTING_IMAGE)};
    return catalog_define(gatherer->catalog, record, circumstances);
}

static void take_stack_of(struct gatherer *gatherer, uint64_t image, uint64_t stack)
{
    const struct catalog *catalog = gatherer->catalog;
    if (stack && stack <= catalog->links.count && catalog->links.items[stack - 1].role)
        process_table_note_role(&gatherer->processes, image, catalog->links.items[stack - 1].role);
}

/* A process shows its role by what it runs, and by the stacks of what it has allocated itself. */
static void take_role(struct gatherer *gatherer, const struct record *record)
{
    if (record->type == RECORD_EXECUTING) {
        struct executing_record executing;
        record_unpack(record, &executing);
        take_stack_of(gatherer, executing.process, executing.stack);
    } else if (record->type == RECORD_HOLDING) {
        struct holding_record holding;
        record_unpack(record, &holding);
        const struct site *site = catalog_site(gatherer->catalog, holding.site);
        if (site && site->role != ROLE_SHARED)
            take_stack_of(gatherer, holding.origin, site->stack);
    }
}

/* Returns why the record cannot be taken in, or NULL. */
static const char *take(struct gatherer *gatherer, const struct record *record)
{
    struct facts *facts = gatherer->facts;
    take_role(gatherer, record);
    switch (record->type) {
    case RECORD_JOB:
        record_keep(record, &facts->job);
        break;
    case RECORD_DIRECTIVE:
        if (facts->directives.count < MAX_DIRECTIVES)
            record_keep(record, vector_push(&facts->directives, (struct directive_record){0}));
        break;
    case RECORD_LIMIT:
        record_keep(record, &gatherer->cgroup);
        break;
    case RECORD_READING:
        take_reading(gatherer, record);
        break;
    case RECORD_MODULE:
    case RECORD_OBJECT:
    case RECORD_CODE:
    case RECORD_FRAME:
    case RECORD_SITE:
    case RECORD_SYMBOL:
        return take_definition(gatherer, record);
    case RECORD_PROCESS:
        return take_process(gatherer, record);
    case RECORD_USAGE:
        take_usage(gatherer, record);
        break;
    case RECORD_SNAPSHOT:
        take_snapshot(gatherer);
        break;
    case RECORD_REFUSAL:
        take_refusal(gatherer, record);
        break;
    case RECORD_END:
        take_end(gatherer, record);
        break;
    case RECORD_STATUS:
        take_status(gatherer, record);
        break;
    case RECORD_KILL:
        take_kill(gatherer, record);
        break;
    case RECORD_SIGNAL:
        take_signal(gatherer, record);
        break;
    case RECORD_EARLY_SIGNAL:
        take_early_signal(gatherer, record);
        break;
    case RECORD_MARK:
        pass_time(gatherer, job_marks_take(&facts->marks, record));
        break;
    case RECORD_KEEPER:
        if (facts->keepers.count < MAX_KEEPERS)
            record_keep(record, vector_push(&facts->keepers, (struct keeper_record){0}));
        break;
    case RECORD_WORDS:
    case RECORD_SETTING:
    case RECORD_OPENMP:
        take_context(gatherer, record);
        break;
    case RECORD_PRESSURE:
        if (facts->pressures.count < MAX_PRESSURES)
            record_unpack(record, vector_push(&facts->pressures, (struct pressure_record){0}));
        break;
    case RECORD_HEAP:
        take_heap(gatherer, record);
        break;
    case RECORD_NOTE:
        take_note(gatherer, record);
        break;
    default:
        break;
    }
    return NULL;
}

bool header_read(struct reader *reader, const char *path, struct header_record *header, const char **error)
{
    const struct record *record = reader_next(reader);
    if (!record || record->type != RECORD_HEADER) {
        *error = intern_format("%s is %s before its first record", path,
                               reader_damage(reader) ? reader_damage(reader)
                               : record              ? "damaged"
                                                     : "cut off");
        return false;
    }
    record_keep(record, header);
    return true;
}

bool facts_read(struct reader *reader, const char *path, struct facts *facts, struct catalog *catalog,
                const char **error)
{
    *facts = (struct facts){
        .path = intern_text(path), .owner = reader_owner(reader), .is_growing = reader_is_growing(reader)};
    if (!header_read(reader, path, &facts->header, error))
        return false;
    record_keep(&(const struct record){.type = RECORD_JOB}, &facts->job);

    struct gatherer gatherer = {facts, catalog, process_table_new(), .least_headroom_bytes = UINT64_MAX};
    uint64_t most_kept_bytes = intern_total_bytes() + MOST_KEPT_BYTES;
    for (const struct record *record; (record = reader_next(reader));) {
        gatherer.here.records = reader_count(reader);
        const char *problem = take(&gatherer, record);
        if (!problem && record->string_count && intern_total_bytes() > most_kept_bytes)
            problem = "beyond the limit of 128 MiB of names";
        if (problem)
            reader_reject(reader, problem);
    }
    facts->end = (struct mark){gatherer.here.time_us, reader_count(reader), gatherer.here.snapshots};
    job_marks_finish(&facts->marks);
    facts->damage = reader_damage(reader);
    facts->following = reader_following(reader);
    facts->omitted_processes = gatherer.processes.omitted_count;
    facts->processes = process_table_finish(&gatherer.processes);
    return true;
}

void facts_free(struct facts *facts)
{
    vector_free(&facts->directives);
    vector_free(&facts->kills);
    vector_free(&facts->suspected_kills);
    vector_free(&facts->pressures);
    vector_free(&facts->survivors);
    vector_free(&facts->signals);
    vector_free(&facts->early_signals);
    vector_free(&facts->keepers);
    job_marks_free(&facts->marks);
    process_list_free(&facts->processes);
}

bool is_slurm_job(const struct facts *facts)
{
    return strcmp(facts->job.scheduler, "slurm") == 0;
}

bool has_many_ranks(const struct facts *facts)
{
    FOR_EACH (process, &facts->processes)
        if (process->rank_plus_one > 1)
            return true;
    return false;
}
