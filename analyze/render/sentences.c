#include "render/sentences.h"

#include <inttypes.h>

#include "base/intern.h"

#include "memtrace/ring.h"
#include "memtrace/units.h"
#include "symbols/library_call.h"
#include "trace/identity.h"

#define SMALL_BLOCK_BYTES (64 * KIB) /* the number of blocks that average less says nothing */
#define STRIKING_BYTES (64 * MIB)    /* nobody would suspect a smaller request: malloc reserves this for each thread */

enum {
    ABSURD_NODES = 4,    /* a need of so many times the node's RAM is a mistake, and no reason for a larger node */
    ALIKE_PERCENT = 150, /* of the mean: processes are of a size if none has more */
};

static const char *step_name(const struct job_record *job)
{
    return intern_format("%s%s%s", job_id_of(job), *job->step ? "." : "", job->step);
}

const char *job_name(const struct report *report)
{
    const struct job_record *job = &report->facts.job;
    if (!*job->job_id)
        return base_name(report->facts.path);
    return report->attempts > 1 ? intern_format("%s (attempt %" PRIu64 ")", step_name(job), job->restart + 1)
                                : step_name(job);
}

const char *job_title(const struct report *report)
{
    const struct job_record *job = &report->facts.job;
    if (!*job->job_id)
        return job_name(report);
    return report->attempts > 1 ? intern_format("job %s, attempt %" PRIu64 " of %" PRIu64, step_name(job),
                                                job->restart + 1, report->attempts)
                                : intern_format("job %s", step_name(job));
}

static const char *mem_option(const struct report *report, uint64_t bytes)
{
    bool has_mem_option = is_slurm_job(&report->facts) || !*report->facts.job.scheduler;
    return has_mem_option ? intern_format("--mem=%s", format_mem_option(bytes).text)
                          : intern_format("a request of %s", SIZE(bytes));
}

/* Ends with the need. */
static const char *evidence_clause(const struct advice *advice)
{
    const char *need = intern_text(SIZE(advice->need_bytes));
    switch (advice->evidence) {
    case EVIDENCE_INPUT:
        return intern_format("It had read %" PRIu64 "%% of %s, so it needs %s %s", advice->figure,
                             base_name(advice->subject), advice->basis == BASIS_GUESS ? "at least" : "about", need);
    case EVIDENCE_WORKERS:
        return intern_format("If each of the %" PRIu64 " workers reaches the size of the largest, it needs at least %s",
                             advice->figure, need);
    case EVIDENCE_LATER_KILL:
        return intern_format("It needs at least %s, for %s, which was killed after %s", need, advice->subject,
                             DURATION(advice->figure));
    default:
        return intern_format("With all that it had asked for, it needs at least %s", need);
    }
}

const char *advice_sentence(const struct report *report)
{
    const struct advice *advice = &report->advice;
    const struct crossing *crossing = &report->crossing;
    if (limit_is_address_space(&report->limit) && !report_leaks(report))
        return intern_format("It needs at least %s under that limit. Raise or remove it: ulimit %s unlimited.",
                             SIZE(report->ledger.bytes + min_u64(crossing->block_bytes, UINT64_MAX / 2)),
                             report->limit.source == LIMIT_RLIMIT_AS ? "-v" : "-d");
    if (report->is_set_too_high && report_has_hit_limit(report))
        return "Its own setting or default lets it use more than its limit allows.";
    if (!advice->mem_bytes)
        return advice->endless ? intern_format("%s kept growing, so no --mem can be derived.", advice->endless) : NULL;
    const char *option = mem_option(report, advice->mem_bytes);
    if (!advice->is_lower_bound)
        return intern_format("For the same work, ask for %s.", option);
    bool is_not_own_limit = report->outcome.kill && (report->outcome.kill->record.kernel_limit_hit ||
                                                     (report->limit.source == LIMIT_NODE && !crossing->is_found));
    if (advice->basis == BASIS_MEASURED)
        return report_has_hit_limit(report)
                   ? intern_format("It needs at least %s. Try %s.", SIZE(advice->need_bytes), option)
                   : NULL;
    if (is_not_own_limit || advice->evidence == EVIDENCE_SETTING)
        return NULL;
    if (advice->need_bytes > ABSURD_NODES * report->facts.header.node_ram_bytes)
        return intern_format("%s, far more than this node has.%s", evidence_clause(advice),
                             advice->basis == BASIS_REQUEST ? " Check the size of that request." : "");
    if (advice->basis != BASIS_GUESS)
        return intern_format("%s. Try %s.", evidence_clause(advice), option);
    if (advice->evidence == EVIDENCE_NONE)
        return intern_format("It needs more than %s, and nothing shows how much more. As a guess, %s %s.",
                             SIZE(advice->need_bytes), advice->mem_bytes > report->limit.bytes ? "double it:" : "try",
                             option);
    return intern_format("%s; how much more is unknown. As a guess, try %s.", evidence_clause(advice), option);
}

const char *crossing_heading(const struct report *report)
{
    if (report->crossing.is_refusal)
        return "What was refused";
    if (report->limit.source == LIMIT_OPTION)
        return intern_format("What would cross %s, after %s", SIZE(report->limit.bytes),
                             DURATION(report->crossing.time_us));
    return report->outcome.kind == OUTCOME_UNKNOWN && !report->usage.is_over_limit ? "What was growing at the end"
                                                                                   : "What crossed the limit";
}

static const char *progress_sentence(const struct report *report)
{
    const struct crossing *crossing = &report->crossing;
    const struct holder *share = &crossing->share;
    bool is_kill = report->outcome.kill && !limit_is_unenforced(&report->limit);
    uint64_t block_bytes = share->blocks == 1 ? share->requested_bytes : crossing->block_bytes;
    if (share->kind == KIND_COPY_ON_WRITE)
        return intern_format("A process was copying these pages by writing to them, and had copied %s.",
                             SIZE(share->resident_bytes));
    if (share->name || share->is_sampled || crossing->holder.during || block_bytes < EXACT_BLOCK_BYTES ||
        share->room_bytes > block_bytes + EXACT_BLOCK_BYTES) {
        uint64_t bytes = crossing->holder.resident_bytes;
        FOR_EACH (row, &report->ledger.rows)
            bytes = !limit_is_unenforced(&report->limit) && row_key(row) == row_key(&crossing->holder)
                        ? row->resident_bytes
                        : bytes;
        return intern_format("It was growing, and had reached %s.", SIZE(bytes));
    }
    if (crossing->is_resized)
        return intern_format("It was enlarging one block to %s, of which %s was in RAM.", SIZE(block_bytes),
                             SIZE(excess(block_bytes, share->room_bytes)));
    uint64_t written_bytes = excess(block_bytes, share->room_bytes);
    if (limit_is_unenforced(&report->limit))
        return intern_format("Asked for %s%s.", SIZE(block_bytes),
                             share->blocks > 1 ? intern_format(", its block number %" PRIu64, share->blocks) : "");
    uint64_t headroom_bytes = excess(report->limit.bytes + written_bytes, report->peak.bytes);
    return intern_format("Asked for %s%s with %s of headroom; %s with %s of it written.", SIZE(block_bytes),
                         share->blocks > 1 ? " more" : "", SIZE(headroom_bytes), is_kill ? "killed" : "last seen",
                         format_percent(written_bytes, block_bytes).text);
}

/* Of a holder that is shown under the line that was running. */
static const char *whose_sentence(const struct holder *holder)
{
    if (holder->pool)
        return intern_format("That is in %s, which grew while this line ran.", holder->pool);
    return "Other threads or processes allocated that while this line ran.";
}

const struct frame *other_writer(const struct holder *holder, const struct stack *writer)
{
    if (!writer || holder->during || writer->lead->rank < FRAME_RANK_PROGRAM)
        return NULL;
    const struct frame *lead = holder->stack ? holder->stack->lead : NULL;
    /* A library's frames say no more than the user's line that called them. */
    bool is_other =
        !lead || (frame_key(writer->lead) != frame_key(lead) && (frame_is_own(writer->lead) || !frame_is_own(lead)));
    return is_other ? writer->lead : NULL;
}

struct item_write written_in_source(const struct holder *holder, const struct stack *writer)
{
    const struct frame *line = holder_python_line(holder);
    bool is_partly_written = holder->room_bytes && holder->blocks == max_u64(holder->processes, 1) && !holder->during;
    return line && frame_is_python(line) && frame_is_own(line) && is_partly_written && !other_writer(holder, writer)
               ? item_write_for(line)
               : (struct item_write){0};
}

const char *item_write_heading(struct item_write write)
{
    return intern_format("It was allocated there, and the one line of that file that writes to %s[...] is", write.name);
}

const struct holder *growth_beside_crossing(const struct report *report)
{
    const struct holder *row = &report->growth.row;
    bool is_beside = report->growth.reading != GROWTH_NONE && report->growth.reading != GROWTH_ONE_CALL &&
                     report->crossing.is_found && row->stack && row_key(row) != row_key(&report->crossing.holder);
    /* A job goes on past a --limit, and the filling of a later block has nothing to do with the crossing. */
    is_beside &= report->growth.reading != GROWTH_HAS_END || report->growth.from_us < report->crossing.time_us;
    bool is_only_lead = row->subject == SUBJECT_WATCHED && !report->crossing.is_found;
    return is_beside || is_only_lead ? row : NULL;
}

const struct thread *bystander_of(const struct report *report)
{
    const struct crossing *crossing = &report->crossing;
    const struct holder *growing = growth_beside_crossing(report), *holder = growing ? growing : &crossing->holder;
    const struct stack *writer = growing ? report->growth_written_by : crossing->written_by;
    const struct frame *line = holder_python_line(holder);
    const struct thread *best = NULL;
    if (!crossing->is_found || crossing->is_refusal || other_writer(holder, writer) ||
        written_in_source(holder, writer).stack || (!line && holder->stack && frame_is_own(holder->stack->lead)))
        return NULL;
    FOR_EACH (thread, &report->executing) {
        if (thread->pid != (growing ? growing->pid : crossing->share.pid) || !frame_is_own(thread->stack->lead))
            continue;
        if (line && thread_frame_at(thread, line))
            return NULL;
        best = !best || thread->id == thread->pid ? thread : best;
    }
    return best;
}

const char *crossing_caveat(const struct crossing *crossing)
{
    return crossing->is_guess ? " (a guess)" : crossing->is_inferred ? " (inferred)" : "";
}

const char *crossing_sentence(const struct report *report)
{
    const struct crossing *crossing = &report->crossing;
    if (crossing->is_refusal && crossing->holder.kind == KIND_PINNED)
        return intern_format("Asked for %s of pinned host memory (not GPU memory), and got error %" PRIu64 ".",
                             SIZE(crossing->block_bytes), crossing->error);
    if (crossing->is_refusal)
        return intern_format("Asked for %s with %s of headroom.", SIZE(crossing->block_bytes),
                             SIZE(excess(report->limit.bytes, report->ledger.bytes)));
    if (crossing->holder.kind == KIND_DIRTY_CACHE)
        return "The job wrote faster than its storage took the data.";
    const char *sentence = progress_sentence(report);
    if (crossing->holder.during)
        sentence = intern_format("%s %s", sentence, whose_sentence(&crossing->holder));
    const struct process *victim = report->outcome.victim, *grower = report_process(report, crossing->share.pid);
    if (victim && grower && grower != victim)
        sentence = intern_format("%s That was in pid %" PRIu64 "; the kernel killed pid %" PRIu64
                                 " because it was the largest.",
                                 sentence, grower->pid, victim->pid);
    if (crossing->is_guess)
        return intern_format("%s This is a guess: the last step was too quick to measure, and it may have been %s.",
                             sentence, crossing->rival ? crossing->rival : "another holder");
    return crossing->is_inferred && report->outcome.kind != OUTCOME_UNKNOWN
               ? intern_format("%s This is inferred from the request: the growth was too quick to measure.", sentence)
               : sentence;
}

const char *holders_heading(const struct report *report)
{
    const char *whose = report->question.pid ? intern_format(" in pid %" PRIu64, report->question.pid) : "";
    if (report->shows_other_time)
        return intern_format("Who held the memory%s after %s", whose, DURATION(report->shown.time_us));
    if (report->outcome.is_running && report->focus == FOCUS_END)
        return intern_format("Who holds the memory%s", whose);
    return intern_format("Who held the memory%s%s", whose, report->focus == FOCUS_PEAK ? " at the peak" : "");
}

bool row_has_crossed(const struct report *report, const struct holder *row)
{
    return report->crossing.is_found && !report->crossing.is_refusal &&
           row_key(row) == row_key(&report->crossing.holder) &&
           (!report->question.pid || report->question.pid == report->crossing.share.pid);
}

static const char *with(const char *list, const char *item)
{
    return !item ? list : *list ? intern_format("%s, %s", list, item) : item;
}

const char *row_remarks(const struct report *report, const struct holder *row, bool has_unicode)
{
    const char *remarks = row_has_crossed(report, row) ? "crossed the limit" : "";
    bool are_alike =
        row->processes > 1 && row->largest_bytes <= percent_of(row->resident_bytes, ALIKE_PERCENT) / row->processes;
    if (holder_has_long_tail(row))
        remarks = with(remarks, intern_format("%" PRIu64 " processes, up to %s in one",
                                              row->processes + row->minor_processes, SIZE(row->largest_bytes)));
    else if (are_alike)
        remarks = with(remarks, intern_format("%" PRIu64 " %s %s", row->processes, has_unicode ? "×" : "x",
                                              SIZE(row->largest_bytes)));
    else if (row->processes > 1)
        remarks = with(remarks, intern_format("%" PRIu64 " processes", row->processes));
    else if (row->blocks > 1 && row->kind == KIND_THREAD_STACKS)
        remarks = with(remarks, intern_format("%" PRIu64 " threads", row->blocks));
    else if (row->blocks > 1 && row->kind != KIND_STATIC && !row->during)
        remarks = with(remarks, row->is_sampled || row->blocks > row->resident_bytes / SMALL_BLOCK_BYTES
                                    ? NULL
                                    : intern_format("%" PRIu64 " %s", row->blocks,
                                                    row->kind == KIND_SHARED_MEMORY ? "objects" : "blocks"));
    remarks = with(remarks, row->kind == KIND_PINNED          ? "pinned"
                            : row->kind == KIND_SHARED_MEMORY ? "shared memory"
                                                              : NULL);
    remarks = with(remarks, row->kind == KIND_THREAD_STACKS && row->stack ? "used as stack" : NULL);
    if ((row->kind == KIND_SHARED_MEMORY || row->subject == SUBJECT_HUGE_PAGES) && row->stack)
        return with(remarks, intern_format("from %s", frame_title(row->stack->lead)));
    if (row->kind == KIND_SHARED_MEMORY && report_process(report, row->pid))
        return with(remarks, intern_format("from %s", process_program(report_process(report, row->pid))));
    if (is_of_pool_results(row->stack))
        remarks = with(remarks, "results from a pool");
    remarks = with(remarks, row->caller ? intern_format("from %s", frame_place(row->caller)) : NULL);
    remarks = with(remarks, is_of_pool_results(row->stack) ? NULL : holder_call(row));
    return with(remarks, row->during ? "while it ran" : NULL);
}

bool row_asked_for_much(const struct ledger *ledger, const struct holder *row)
{
    return row->requested_bytes >= max_u64(percent_of(ledger->bytes, MOST_PERCENT), STRIKING_BYTES);
}
