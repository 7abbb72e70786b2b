#include "explain/growth.h"

#include "base/intern.h"
#include "explain/call.h"
#include "explain/loading.h"
#include "ledger/gatherers.h"
#include "memtrace/trend.h"
#include "run/survivors.h"

#define FILLING_US (2 * SECOND_US)     /* a program that only fills memory is through its limit sooner than this */
#define LONG_CALL_US (120 * SECOND_US) /* a call that grows for longer may hide a loop with no end */

enum {
    LEAST_ROUNDS = 8,           /* fewer blocks from one line are as likely a list of inputs */
    LEAST_MARKED_ROUNDS = 4,    /* where the job itself says that they are rounds */
    FEW_ROUNDS_PERCENT = 34,    /* of the gain: with more in one call of the line, there were three rounds at most */
    KEPT_PERCENT = 33,          /* of its ceiling: a buffer that is copied into one twice as large falls to half */
    SURVIVING_PERCENT = 10,     /* of the gain: what is in use after a collection varies by less */
    GROWTH_CAUSE_PERCENT = 25,  /* of the job's memory */
    LASTING_CAUSE_PERCENT = 10, /* growth through most of a run that memory stopped used up its headroom */
    NEW_PHASE_PERCENT = 12,     /* of the job's memory: a smaller crossing is only the last straw */

    THREAD_BLOCKS = 3, /* with no more new blocks for each new thread, they are the threads' buffers */
};

/* One row over the moments. It is followed in the process that has most of it, so workers that start add nothing. */
struct track {
    const struct growth_search *search;
    const struct holder *row;
    struct timeline_entry *entries;
    struct sample *samples;
    size_t last;
    struct trend trend;
};

static uint64_t ceiling_until(const struct track *track, uint64_t time_us)
{
    uint64_t bytes = 0;
    for (size_t i = track->trend.first; i <= track->last && track->samples[i].time_us <= time_us; i++)
        bytes = max_u64(bytes, track->samples[i].bytes);
    return bytes;
}

/* Where the row made most of a rise between two snapshots, a reading shows how far it had come midway. */
static bool find_midway(const struct usage_series *usage, const struct sample *from, const struct sample *to,
                        struct sample *midway)
{
    uint64_t middle_us = from->time_us / 2 + to->time_us / 2, gained_bytes = excess(to->bytes, from->bytes);
    if (!gained_bytes)
        return false;
    uint64_t base_bytes = usage_at(usage, from->time_us), rise_bytes = excess(usage_at(usage, to->time_us), base_bytes),
             early_bytes = excess(usage_at(usage, middle_us), base_bytes);
    if (!early_bytes || early_bytes >= rise_bytes || gained_bytes <= percent_of(rise_bytes, MOST_PERCENT))
        return false;
    *midway = (struct sample){middle_us, from->bytes + scale(gained_bytes, early_bytes, rise_bytes),
                              from->user_us + (to->user_us - from->user_us) / 2};
    return true;
}

/* A collector that runs short of room takes ever more of the job's time, so the rise of a heap flattens before the
 * kill. It has not ended while more survives each collection. */
static struct trend follow_collections(const struct track *track, const struct sample *samples, size_t count)
{
    const struct growth_search *search = track->search;
    if (!search->was_stopped || !track->row)
        return (struct trend){0};
    struct survivors_rise rise = survivors_last_rise(search->facts, track->row->pid, search->ledger->time_us);
    if (rise.collections < LEAST_ROUNDS || !holder_has_trait(track->row, &search->facts->processes, TRAIT_GARBAGE))
        return (struct trend){0};
    return trend_since(samples, count, rise.from_us);
}

/* Below an earlier peak, snapshots are few, so readings fill in between them. */
static struct trend follow_row(const struct track *track)
{
    VECTOR(struct sample) finer = {0};
    vector_push(&finer, track->samples[0]);
    for (const struct sample *from = track->samples, *to = from + 1; to <= track->samples + track->last; from++, to++) {
        struct sample midway;
        if (find_midway(track->search->usage, from, to, &midway))
            vector_push(&finer, midway);
        vector_push(&finer, *to);
    }
    struct trend trend = trend_of(finer.items, finer.count);
    struct trend collected = follow_collections(track, finer.items, finer.count);
    trend = collected.gained_bytes > trend.gained_bytes ? collected : trend;
    vector_free(&finer);
    trend.first = 0;
    while (trend.gained_bytes && trend.first + 1 < track->last &&
           track->samples[trend.first + 1].time_us <= trend.from_us)
        trend.first++;
    return trend;
}

/* Snapshots are mostly taken at peaks, so it takes the readings to show that a row was freed in between. */
static bool is_kept(const struct track *track)
{
    const struct trend *trend = &track->trend;
    uint64_t least_bytes = percent_of(ceiling_until(track, trend->half_us), KEPT_PERCENT);
    FOR_EACH (point, &track->search->usage->points)
        if (point->time_us > trend->half_us && point->time_us < trend->to_us && point->used_bytes < least_bytes)
            return false;
    for (size_t i = trend->first; i <= track->last; i++)
        if (track->samples[i].time_us > trend->half_us && track->samples[i].bytes < least_bytes)
            return false;
    return true;
}

/* A large crossing that the job had not made before began a new phase. What did not grow in that phase has ended. */
static bool had_ended(const struct track *track)
{
    const struct growth_search *search = track->search;
    const struct holder *crossing = search->crossing;
    if (!crossing || row_key(crossing) == row_key(track->row) ||
        max_u64(crossing->resident_bytes, crossing->requested_bytes) <
            percent_of(search->held_bytes, NEW_PHASE_PERCENT))
        return false;
    uint64_t phase_us =
        timeline_first_held_us(search->timeline, crossing, percent_of(crossing->resident_bytes, NOTABLE_PERCENT));
    return excess(track->samples[track->last].bytes, ceiling_until(track, phase_us)) <
           percent_of(track->trend.gained_bytes, NOTABLE_PERCENT);
}

/* Whether its blocks say nothing of what is inside them. */
static bool is_opaque(const struct holder *row)
{
    bool is_reserve = row->kind == KIND_MMAP && row->requested_bytes && !holder_will_be_filled(row);
    return row->subject == SUBJECT_POOL || row->subject == SUBJECT_WATCHED || is_reserve ||
           (row->kind > KIND_PINNED && !row->requested_bytes);
}

static uint64_t requested_by_each(const struct timeline_entry *entry)
{
    return entry->requested_bytes / max_u64(entry->processes, 1);
}

/* The first sample of a rise may be from before the request. And many requests take a page each as they are made, so
 * they may be the first part of it. A buffer that doubles is half full when it has been asked for. */
static bool fills_earlier_request(const struct track *track)
{
    const struct timeline_entry *early = &track->entries[track->trend.first + 1], *last = &track->entries[track->last];
    uint64_t final_bytes = max_u64(requested_by_each(last), last->largest_bytes);
    const struct timeline_entry *asked = early;
    while (asked < last && requested_by_each(asked) < percent_of(final_bytes, 100 - NOISE_PERCENT))
        asked++;
    bool has_asked_first =
        requested_by_each(early) >= percent_of(last->largest_bytes, 100 - NOISE_PERCENT) ||
        (asked->largest_bytes < percent_of(final_bytes, KEPT_PERCENT) &&
         excess(last->largest_bytes, asked->largest_bytes) > percent_of(last->largest_bytes, KEPT_PERCENT));
    return track->row->kind == KIND_COPY_ON_WRITE || (!is_opaque(track->row) && has_asked_first);
}

static bool keeps_step_with_input(const struct track *track)
{
    const struct growth_search *search = track->search;
    struct loading loading = loading_find(search->ledger, search->usage, track->row->pid, search->until_us);
    /* An end that no node could hold is not in sight. */
    return loading.gained_bytes && loading.input.first_us <= track->trend.half_us &&
           loading.more_bytes < search->facts->header.node_ram_bytes;
}

/* A worker whose parent was killed also exits, without having finished. */
static bool has_finished(const struct process *worker, const struct growth_search *search)
{
    FOR_EACH (parent, &search->facts->processes)
        if (parent->pid == worker->parent_pid && process_has_failed(parent) && parent->end_us <= worker->end_us)
            return false;
    return worker->has_status && !process_has_failed(worker);
}

static bool has_finished_worker(const struct track *track)
{
    const struct growth_search *search = track->search;
    const struct trend *trend = &track->trend;
    uint64_t later_us =
        trend->to_us + max_u64(percent_of(trend->to_us - trend->from_us, LASTING_CAUSE_PERCENT), SECOND_US);
    FOR_EACH (share, &search->ledger->shares) {
        struct holder shown = ledger_next_of(search->ledger, share);
        if (share->resident_bytes < percent_of(trend->gained_bytes, NOISE_PERCENT))
            break;
        FOR_EACH (process, &search->facts->processes)
            if (search->was_stopped && process->pid == share->pid && row_key(&shown) == row_key(track->row) &&
                process->end_us > later_us && has_finished(process, search))
                return true;
    }
    return false;
}

struct rounds {
    uint64_t calls, largest_call_bytes; /* of the row's line, as far as threads were seen in it */
    uint64_t temporary_bytes;           /* the most that a call gave back as it ended */
    uint64_t blocks, requests;          /* new blocks in each process, and how often its request rose */
};

/* Those that a row's new blocks may be the buffers of. A thread may take its own at any time, but the first thread
 * makes them as it starts the others. So a pool that only the first round of its loop has started does not count. */
static uint64_t count_new_threads(const struct track *track)
{
    const struct moment *moments = track->search->timeline->moments.items, *since = &moments[track->trend.first],
                        *last = &moments[track->last];
    if (!stack_is_of_first_thread(track->row->stack))
        return excess(last->threads, since->threads);
    while (since + 1 < last && since[1].time_us < track->trend.half_us)
        since++;
    return min_u64(2 * excess(last->threads, since->threads),
                   excess(last->threads, moments[track->trend.first].threads));
}

static struct rounds count_rounds(const struct track *track)
{
    const struct timeline_entry *first = &track->entries[track->trend.first], *last = &track->entries[track->last],
                                *call = first, *highest = first;
    struct rounds rounds = {0};
    for (const struct timeline_entry *entry = first + 1; entry <= last; entry++) {
        if (!entry->call_us || entry->call_us != call->call_us) {
            rounds.calls += entry->call_us && entry->largest_bytes > entry[-1].largest_bytes;
            if (entry->call_us && call->call_us)
                rounds.temporary_bytes =
                    max_u64(rounds.temporary_bytes, excess(entry[-1].largest_bytes, entry->largest_bytes));
            call = entry;
        }
        rounds.largest_call_bytes =
            max_u64(rounds.largest_call_bytes, excess(entry->largest_bytes, call->largest_bytes));
        if (entry->requested_bytes * max_u64(highest->processes, 1) >
            highest->requested_bytes * max_u64(entry->processes, 1)) {
            /* A buffer that doubles makes any number of tiny requests, and chance decides how many are seen. */
            rounds.requests += entry->largest_bytes >= percent_of(last->largest_bytes, NOTABLE_PERCENT);
            highest = entry;
        }
    }
    uint64_t new_blocks = excess(last->blocks, first->blocks);
    if (holder_threads(track->row))
        return (struct rounds){0};
    if (new_blocks / THREAD_BLOCKS > count_new_threads(track))
        rounds.blocks = new_blocks / max_u64(last->processes, 1);
    else if (new_blocks >= THREAD_BLOCKS)
        rounds.requests = 0;
    /* To go on from one line to the next is no round. */
    size_t lines = gatherers_count_lines(track->search->ledger, track->row);
    rounds.blocks /= max_u64(lines, 1);
    rounds.requests /= max_u64(lines, 1);
    return rounds;
}

/* With no sight of a loop, a late phase in a program that has read its input is as likely building something of it. */
static bool works_on_finished_input(const struct track *track)
{
    const struct growth_search *search = track->search;
    if (holder_python_line(track->row) || track->trend.from_us < percent_of(search->until_us, MOST_PERCENT))
        return false;
    FOR_EACH (input, &search->ledger->inputs)
        if (input->pid == track->row->pid && input->read_bytes == input->size_bytes)
            return true;
    return false;
}

/* Under --attach no request is seen. A process that gains pages and no addresses may be filling an earlier one. */
static bool may_fill_unseen_request(const struct track *track)
{
    FOR_EACH (process, &track->search->facts->processes)
        if (track->row->subject == SUBJECT_WATCHED && process->pid == track->row->pid)
            return excess(process->data_bytes, process->first_data_bytes) <
                   percent_of(track->trend.gained_bytes, MOST_PERCENT);
    return false;
}

enum content { CONTENT_UNKNOWN, CONTENT_DATA, CONTENT_GARBAGE };

/* What a collector's heap has grown by. It is data if more and more of it survived, in both halves of the rise. */
static enum content content_of(const struct track *track)
{
    const struct facts *facts = track->search->facts;
    const struct trend *trend = &track->trend;
    uint64_t pid = track->row->pid, least_bytes = percent_of(trend->gained_bytes, SURVIVING_PERCENT);
    if (!holder_has_trait(track->row, &facts->processes, TRAIT_GARBAGE))
        return CONTENT_DATA;
    const struct heap_record *first = survivors_until(facts, pid, trend->from_us),
                             *middle = survivors_until(facts, pid, trend->half_us),
                             *last = survivors_until(facts, pid, track->search->ledger->time_us);
    if (middle && last && last->kept_bytes < middle->kept_bytes + least_bytes &&
        ceiling_until(track, last->time_us) >=
            ceiling_until(track, middle->time_us) + percent_of(trend->gained_bytes, KEPT_PERCENT))
        return CONTENT_GARBAGE;
    first = first ? first : survivors_after(facts, pid, trend->from_us);
    middle = first && (!middle || middle <= first) ? survivors_after(facts, pid, first->time_us) : middle;
    return first && middle && last && middle->kept_bytes >= first->kept_bytes + least_bytes &&
                   last->kept_bytes >= middle->kept_bytes + least_bytes
               ? CONTENT_DATA
               : CONTENT_UNKNOWN;
}

static enum growth_reading read_rounds(const struct track *track)
{
    const struct holder *row = track->row;
    struct rounds rounds = count_rounds(track);
    bool is_slow = track->trend.to_us - track->trend.from_us >= FILLING_US;
    bool is_regrown = rounds.requests > 1 + rounds.blocks; /* a buffer that is replaced by a larger one */
    bool has_many = rounds.blocks >= LEAST_ROUNDS || (rounds.calls >= LEAST_ROUNDS && is_opaque(row)) ||
                    (is_regrown && max_u64(rounds.requests, rounds.calls) >= LEAST_ROUNDS);
    if (!has_many && !(is_slow && (is_opaque(row) || is_regrown)))
        return GROWTH_NONE;
    bool has_few_calls = excess(rounds.largest_call_bytes, rounds.temporary_bytes) >=
                         percent_of(excess(track->trend.gained_bytes, rounds.temporary_bytes), FEW_ROUNDS_PERCENT);
    enum content content = content_of(track);
    if (content == CONTENT_GARBAGE)
        return GROWTH_NONE;
    return has_few_calls || content == CONTENT_UNKNOWN || works_on_finished_input(track) ||
                   may_fill_unseen_request(track)
               ? GROWTH_UNCLEAR
               : GROWTH_ENDLESS;
}

static enum growth_reading read_marked_rounds(const struct track *track)
{
    enum content content = content_of(track);
    if (content == CONTENT_GARBAGE)
        return GROWTH_NONE;
    if (rounds_end_in_sight(track->search->marked))
        return GROWTH_HAS_END;
    return content == CONTENT_UNKNOWN ? GROWTH_UNCLEAR : GROWTH_ENDLESS;
}

static enum growth_reading read_track(const struct track *track)
{
    const struct growth_search *search = track->search;
    if (track->trend.gained_bytes < percent_of(search->held_bytes, VISIBLE_PERCENT) || !track->trend.gained_bytes ||
        track->row->subject == SUBJECT_PAGE_TABLES || !is_kept(track) || had_ended(track))
        return GROWTH_NONE;
    /* However slow, an import ends. A pool that it mapped is another matter: a native thread may be filling that. */
    if (holder_is_import(track->row) && (track->row->during || !is_opaque(track->row)))
        return GROWTH_NONE;
    if (fills_earlier_request(track) || holder_has_trait(track->row, &search->facts->processes, TRAIT_CACHE) ||
        keeps_step_with_input(track) || has_finished_worker(track))
        return GROWTH_HAS_END;
    if (search->marked &&
        rounds_between(search->marked, track->trend.from_us, track->trend.to_us) >= LEAST_MARKED_ROUNDS)
        return read_marked_rounds(track);
    struct call call = call_find(search->ledger, search->usage, track->row);
    if (!call.line || call.since_us > track->trend.half_us)
        return read_rounds(track);
    return !call.is_step && track->trend.to_us - track->trend.from_us > LONG_CALL_US ? GROWTH_UNCLEAR : GROWTH_ONE_CALL;
}

static void add_row(struct growth *growth, const struct track *track, uint64_t *most_bytes)
{
    const struct trend *trend = &track->trend;
    uint64_t gained_bytes =
        min_u64(trend->gained_bytes * max_u64(track->entries[track->last].processes, 1), track->row->resident_bytes);
    growth->rows++;
    growth->has_threads |= track->row->kind == KIND_THREAD_STACKS;
    growth->gained_bytes += gained_bytes;
    growth->bytes_per_second += scale(gained_bytes, SECOND_US, trend->to_us - trend->from_us);
    growth->other_row = gained_bytes > *most_bytes ? growth->row : *track->row;
    if (gained_bytes > *most_bytes) {
        *most_bytes = gained_bytes;
        growth->row = *track->row;
        growth->from_us = trend->from_us;
        growth->to_us = trend->to_us;
    }
}

static bool is_cause(const struct growth *growth, const struct growth_search *search)
{
    bool is_lasting = search->was_stopped && growth->to_us - growth->from_us >=
                                                 max_u64(percent_of(search->until_us, MOST_PERCENT), FILLING_US);
    return growth->gained_bytes >=
           max_u64(percent_of(search->held_bytes, is_lasting ? LASTING_CAUSE_PERCENT : GROWTH_CAUSE_PERCENT),
                   TRIFLE_BYTES);
}

/* Under --attach, one leak lies partly under its line and partly in its mapping, as it was caught or not. So where no
 * row rises evenly, their sum is tried. It has the name of the row that gained most of it, or else of the largest
 * mapping. */
static struct growth read_watched_rows_as_one(struct track *track)
{
    const struct timeline *timeline = track->search->timeline;
    const struct moment *moments = timeline->moments.items;
    for (size_t i = 0; i <= track->last; i++) {
        track->samples[i] = (struct sample){moments[i].time_us, 0, moments[i].user_us};
        FOR_EACH (entry, &moments[i].entries)
            track->samples[i].bytes +=
                timeline->rows.items[entry->row].subject == SUBJECT_WATCHED ? entry->resident_bytes : 0;
        track->entries[i] = (struct timeline_entry){.processes = 1, .largest_bytes = track->samples[i].bytes};
    }
    track->row = NULL;
    track->trend = follow_row(track);
    FOR_EACH (entry, &moments[track->last].entries) {
        const struct holder *row = &timeline->rows.items[entry->row];
        uint64_t gained_bytes =
            excess(entry->resident_bytes, moment_entry(&moments[track->trend.first], entry->row).resident_bytes);
        if (row->subject == SUBJECT_WATCHED &&
            (gained_bytes > percent_of(track->trend.gained_bytes, MOST_PERCENT) || (!track->row && !row->stack)))
            track->row = row;
    }
    struct growth growth = {.reading = track->row ? read_track(track) : GROWTH_NONE};
    if (growth.reading == GROWTH_NONE)
        return (struct growth){0};
    add_row(&growth, track, &(uint64_t){0});
    growth.gained_bytes = track->trend.gained_bytes;
    growth.bytes_per_second = track->trend.bytes_per_second;
    return is_cause(&growth, track->search) ? growth : (struct growth){0};
}

struct growth growth_find(const struct growth_search *search)
{
    const struct timeline *timeline = search->timeline;
    const struct moment *moments = timeline->moments.items;
    size_t count = 0;
    while (count < timeline->moments.count && moments[count].time_us <= search->until_us)
        count++;
    if (!count)
        return (struct growth){0};
    struct growth sums[GROWTH_READINGS] = {0};
    uint64_t most_bytes[GROWTH_READINGS] = {0};
    struct track track = {search, .entries = allocate_zeroed(count, sizeof *track.entries),
                          .samples = allocate_zeroed(count, sizeof *track.samples), .last = count - 1};
    FOR_EACH (entry, &moments[track.last].entries) {
        if (entry->resident_bytes < percent_of(search->held_bytes, VISIBLE_PERCENT))
            break;
        track.row = &timeline->rows.items[entry->row];
        for (size_t i = 0; i < count; i++) {
            track.entries[i] = moment_entry(&moments[i], entry->row);
            track.samples[i] = (struct sample){moments[i].time_us, track.entries[i].largest_bytes, moments[i].user_us};
        }
        track.trend = follow_row(&track);
        enum growth_reading reading = read_track(&track);
        if (reading != GROWTH_NONE)
            add_row(&sums[reading], &track, &most_bytes[reading]);
        if (reading == GROWTH_ENDLESS) /* too little for a leak on its own, it may still be a part of one */
            add_row(&sums[GROWTH_UNCLEAR], &track, &most_bytes[GROWTH_UNCLEAR]);
    }
    struct growth watched = search->facts->notes[NOTE_ATTACHED] ? read_watched_rows_as_one(&track) : (struct growth){0};
    free(track.entries);
    free(track.samples);
    for (enum growth_reading reading = GROWTH_ENDLESS; reading > GROWTH_NONE; reading--) {
        sums[reading].reading = reading;
        if (is_cause(&sums[reading], search))
            return reading >= watched.reading ? sums[reading] : watched;
    }
    return watched;
}

uint64_t growth_present_rate(const struct usage_series *usage)
{
    struct sample *samples = allocate_zeroed(usage->points.count + 1, sizeof *samples);
    FOR_EACH (point, &usage->points)
        samples[point - usage->points.items] = (struct sample){point->time_us, .bytes = point->used_bytes};
    struct trend trend = trend_of(samples, usage->points.count);
    free(samples);
    return trend.gained_bytes > percent_of(usage->last.used_bytes, NOISE_PERCENT) + MIB ? trend.bytes_per_second : 0;
}

const char *growth_label(const struct growth *growth)
{
    const char *label = row_label(&growth->row);
    if (growth->rows == 2)
        return intern_format("%s, along with %s,", label, row_label(&growth->other_row));
    return growth->rows > 2 ? intern_format("%s, along with %zu other holders,", label, growth->rows - 1) : label;
}
