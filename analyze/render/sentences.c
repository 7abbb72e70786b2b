#include "render/sentences.h"

#include <inttypes.h>

#include "base/intern.h"
#include "base/signal_names.h"
#include "explain/advice.h"
#include "memtrace/ring.h"
#include "memtrace/units.h"
#include "render/terminal.h"
#include "symbols/library_call.h"

#define SMALL_BLOCK_BYTES (64 * KIB) /* the number of blocks that average less says nothing */
#define STRIKING_BYTES (64 * MIB)    /* nobody would suspect a smaller request: malloc reserves this for each thread */

enum {
    COMMAND_COLUMNS = 60,
    MADE_UP_COLUMNS = 120, /* nobody types a longer command line */
    ABSURD_NODES = 4,      /* a need of so many times the node's RAM is a mistake, and no reason for a larger node */
    ALIKE_PERCENT = 150,   /* of the mean: processes are of a size if none has more */
};

/* The program without its folder, as people speak of it. */
static const char *command_of(const struct process *process)
{
    if (!process)
        return "the job";
    const char *command = process->command;
    if (command[0] == '/')
        command += base_name(intern_span(command, strcspn(command, " "))) - intern_span(command, strcspn(command, " "));
    return terminal_shorten(command, COMMAND_COLUMNS);
}

const char *job_name(const struct report *report)
{
    const struct job_record *job = &report->facts.job;
    const char *id = *job->array_task && *job->array_job_id ? intern_format("%s_%s", job->array_job_id, job->array_task)
                                                            : job->job_id;
    return *id ? intern_format("%s%s%s", id, *job->step ? "." : "", job->step) : base_name(report->facts.path);
}

const char *job_title(const struct report *report)
{
    return *report->facts.job.job_id ? intern_format("job %s", job_name(report)) : job_name(report);
}

static const char *whereabouts(const struct report *report)
{
    return *report->facts.job.job_id ? intern_format(" (%s, %s)", job_title(report), report_host(report)) : "";
}

static const char *limit_phrase(const struct limit *limit)
{
    static const char *const names[] = {
        [LIMIT_CGROUP_V1] = "its %s limit",
        [LIMIT_CGROUP_V2] = "its %s limit",
        [LIMIT_RLIMIT_AS] = "its %s limit on address space (ulimit -v)",
        [LIMIT_RLIMIT_DATA] = "its %s limit on data (ulimit -d)",
        [LIMIT_SLURM_REQUEST] = "its %s request",
        [LIMIT_OPTION] = "the %s --limit",
        [LIMIT_NODE] = "the node's %s",
    };
    const char *name = names[limit->source], *gap = strstr(name, "%s");
    return intern_format("%.*s%s%s", (int)(gap - name), name, SIZE(limit->bytes), gap + 2);
}

static const char *peak_phrase(const struct report *report)
{
    if (!report->peak.bytes)
        return report->outcome.kind == OUTCOME_UNKNOWN ? "not recorded" : "too brief to be measured";
    return intern_format("%s, %s of %s", SIZE(report->peak.bytes),
                         format_percent(report->peak.bytes, report->limit.bytes).text, limit_phrase(&report->limit));
}

static const char *victim_phrase(const struct report *report)
{
    const struct process *victim = report->outcome.victim;
    if (!victim)
        return intern_format("a process of %s", command_of(report->outcome.command));
    if ((report->facts.job.nodes > 1 || has_many_ranks(&report->facts)) && victim->rank_plus_one)
        return intern_format("%s (rank %" PRIu64 ")", command_of(victim), victim->rank_plus_one - 1);
    if (victim->flags & PROCESS_FORKED)
        return intern_format("a child of %s (pid %" PRIu64 ")", command_of(victim), victim->pid);
    /* A command line that a program has put together says little. */
    const struct process *command = report->outcome.command;
    if (command && !(victim->flags & PROCESS_COMMAND) && terminal_columns(victim->command) > MADE_UP_COLUMNS)
        return intern_format("%s (pid %" PRIu64 ", part of %s)", process_program(victim), victim->pid,
                             command_of(command));
    return command_of(victim);
}

static const char *kill_sentence(const struct report *report)
{
    const struct outcome *outcome = &report->outcome;
    const struct kill *kill = outcome->kill;
    const char *cause = intern_format("at its %s limit", SIZE(kill->cgroup.limit_bytes));
    if (kill->record.kernel_limit_hit)
        cause = intern_format("at its %s limit on kernel memory", SIZE(kill->cgroup.kernel_limit_bytes));
    else if (!kill->record.limit_hit)
        cause = "when the node ran out of memory";
    const char *sentence = intern_format("%s was killed %s after %s%s", victim_phrase(report), cause,
                                         DURATION(kill->mark.time_us), whereabouts(report));
    if (outcome->victim_count > 1)
        sentence = intern_format("%s, and so %s %zu more", sentence, outcome->victim_count > 2 ? "were" : "was",
                                 outcome->victim_count - 1);
    bool is_hidden = outcome->command && !outcome->first_failure;
    FOR_EACH (process, &report->facts.processes) /* other ranks may still run, and the victim's status be unknown */
        is_hidden &= !(process->flags & PROCESS_COMMAND) || (process->has_ended && !process->is_victim);
    return is_hidden
               ? intern_format("%s. The job still exited with status 0, so its output may be incomplete.", sentence)
               : sentence;
}

static const char *refusal_sentence(const struct report *report)
{
    const struct process *process = report->outcome.refused;
    const char *cause = limit_is_address_space(&report->limit) ? intern_format(" by %s", limit_phrase(&report->limit))
                        : process->refusal.size > report->facts.header.node_ram_bytes
                            ? intern_format(", more than the node's %s,", SIZE(report->facts.header.node_ram_bytes))
                            : "";
    return intern_format("%s was refused %s%s after %s, and the job ended %s%s", command_of(process),
                         SIZE(process->refusal.size), cause, DURATION(process->refusal.time_us),
                         process_end_phrase(report->outcome.command), whereabouts(report));
}

static const char *running_sentence(const struct report *report)
{
    const struct point *now = &report->usage.last;
    uint64_t headroom_bytes = excess(now->limit_bytes, now->used_bytes), rate = report_present_rate(report);
    return intern_format("%s is still running after %s%s. It uses %s of %s, which leaves %s of headroom. %s",
                         command_of(report->outcome.command), DURATION(now->time_us), whereabouts(report),
                         SIZE(now->used_bytes), limit_phrase(&report->limit), SIZE(headroom_bytes),
                         rate && headroom_bytes ? intern_format("At the present rate it reaches the limit in %s.",
                                                                DURATION(scale(headroom_bytes, SECOND_US, rate)))
                         : rate                 ? "Its use is still rising."
                                                : "Its use is not rising.");
}

static const char *mem_option(const struct report *report, uint64_t bytes)
{
    bool has_mem_option = is_slurm_job(&report->facts) || !*report->facts.job.scheduler;
    return has_mem_option ? intern_format("--mem=%s", format_mem_option(bytes).text)
                          : intern_format("a request of %s", SIZE(bytes));
}

static const char *advice_sentence(const struct report *report, const struct advice *advice)
{
    const struct crossing *crossing = &report->crossing;
    if (limit_is_address_space(&report->limit) && !report->growth.is_found)
        return intern_format("It needs at least %s under that limit. Raise or remove it: ulimit %s unlimited.",
                             SIZE(report->ledger.bytes + min_u64(crossing->block_bytes, UINT64_MAX / 2)),
                             report->limit.source == LIMIT_RLIMIT_AS ? "-v" : "-d");
    if (report->is_set_too_high && report_has_hit_limit(report))
        return "It was set to use more than its limit allows.";
    if (!advice->mem_bytes)
        return advice->endless ? intern_format("%s kept growing, so no --mem can be derived.", advice->endless) : NULL;
    if (!advice->is_lower_bound)
        return intern_format("For the same work, ask for %s.", mem_option(report, advice->mem_bytes));
    bool is_not_own_limit = report->outcome.kill && (report->outcome.kill->record.kernel_limit_hit ||
                                                     (report->limit.source == LIMIT_NODE && !crossing->is_found));
    if (!report_has_hit_limit(report) || is_not_own_limit)
        return NULL;
    if (advice->need_bytes > ABSURD_NODES * report->facts.header.node_ram_bytes)
        return intern_format("It needs at least %s, far more than this node has. Check the size of that request.",
                             SIZE(advice->need_bytes));
    bool is_known = advice->need_bytes > report->peak.bytes + percent_of(report->peak.bytes, NOISE_PERCENT) ||
                    !report->outcome.kill;
    const struct crossing *later = advice->need_bytes == report->advice.need_bytes ? advice_later_stop(report) : NULL;
    return intern_format("It needs %s %s%s. Try %s.", is_known ? "at least" : "more than",
                         SIZE(is_known ? advice->need_bytes : report->peak.bytes),
                         later ? intern_format(", for %s, which was killed after %s", holder_label(&later->holder),
                                               DURATION(later->time_us))
                               : "",
                         mem_option(report, advice->mem_bytes));
}

static const char *what_happened(const struct report *report)
{
    const struct outcome *outcome = &report->outcome;
    const char *command = command_of(outcome->command),
               *time = intern_format("%s%s", DURATION(report->facts.end.time_us), whereabouts(report));
    switch (report->verdict) {
    case VERDICT_KILLED:
        return kill_sentence(report);
    case VERDICT_REFUSED:
        return refusal_sentence(report);
    case VERDICT_RUNNING:
        return running_sentence(report);
    case VERDICT_OVER_REQUEST:
        return intern_format("%s was killed after %s with a peak of %s", command, time, peak_phrase(report));
    case VERDICT_PROBABLY_KILLED:
        return intern_format(
            "the trace of %s stops after %s, on its way into %s. memtrace was killed too, so no counter confirms it.",
            command, time, limit_phrase(&report->limit));
    case VERDICT_INCOMPLETE:
        return intern_format("the trace of %s stops after %s, before the job's end. The peak until then was %s.",
                             command, time, peak_phrase(report));
    default:
        return intern_format("%s %s after %s. Its peak was %s.", command,
                             outcome->kind == OUTCOME_COMPLETED
                                 ? "finished"
                                 : intern_format("ended %s", process_end_phrase(outcome->command)),
                             time, peak_phrase(report));
    }
}

struct headline headline_of(const struct report *report, const struct advice *advice)
{
    static const struct {
        enum tone tone;
        const char *title;
    } verdicts[] = {
        [VERDICT_KILLED] = {TONE_BAD, "OUT OF MEMORY"},
        [VERDICT_REFUSED] = {TONE_BAD, "OUT OF MEMORY"},
        [VERDICT_PROBABLY_KILLED] = {TONE_BAD, "PROBABLY OUT OF MEMORY"},
        [VERDICT_OVER_REQUEST] = {TONE_BAD, "OVER ITS REQUEST"},
        [VERDICT_OVER_LIMIT] = {TONE_WARNING, "OVER THE LIMIT"},
        [VERDICT_NOT_MEMORY] = {TONE_WARNING, "NOT MEMORY"},
        [VERDICT_FAILED] = {TONE_WARNING, "FAILED"},
        [VERDICT_COMPLETED] = {TONE_GOOD, "COMPLETED"},
        [VERDICT_RUNNING] = {TONE_NEUTRAL, "RUNNING"},
        [VERDICT_INCOMPLETE] = {TONE_WARNING, "INCOMPLETE"},
    };
    return (struct headline){verdicts[report->verdict].tone, verdicts[report->verdict].title, what_happened(report),
                             advice_sentence(report, advice)};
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
    if (share->name || share->is_sampled || block_bytes < EXACT_BLOCK_BYTES ||
        share->room_bytes > block_bytes + EXACT_BLOCK_BYTES) {
        uint64_t bytes = crossing->holder.resident_bytes;
        FOR_EACH (row, &report->ledger.rows)
            bytes = is_kill && row_key(row) == row_key(&crossing->holder) ? row->resident_bytes : bytes;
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
    const struct process *victim = report->outcome.victim, *grower = report_process(report, crossing->share.pid);
    if (victim && grower && grower != victim)
        sentence = intern_format("%s That was in pid %" PRIu64 "; the kernel killed pid %" PRIu64
                                 " because it was the largest.",
                                 sentence, grower->pid, victim->pid);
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
    if (are_alike)
        remarks = with(remarks, intern_format("%" PRIu64 " %s %s", row->processes, has_unicode ? "×" : "x",
                                              SIZE(row->largest_bytes)));
    else if (row->processes > 1)
        remarks = with(remarks, intern_format("%" PRIu64 " processes", row->processes));
    else if (row->blocks > 1 && row->kind == KIND_THREAD_STACKS)
        remarks = with(remarks, intern_format("%" PRIu64 " threads", row->blocks));
    else if (row->blocks > 1 && row->kind != KIND_STATIC)
        remarks = with(remarks, row->is_sampled || row->blocks > row->resident_bytes / SMALL_BLOCK_BYTES
                                    ? NULL
                                    : intern_format("%" PRIu64 " %s", row->blocks,
                                                    row->kind == KIND_SHARED_MEMORY ? "objects" : "blocks"));
    remarks = with(remarks, row->kind == KIND_PINNED          ? "pinned"
                            : row->kind == KIND_SHARED_MEMORY ? "shared memory"
                                                              : NULL);
    if (row->kind == KIND_SHARED_MEMORY && row->stack)
        return with(remarks, intern_format("from %s", frame_title(row->stack->lead)));
    if (row->kind == KIND_SHARED_MEMORY && report_process(report, row->pid))
        return with(remarks, intern_format("from %s", process_program(report_process(report, row->pid))));
    if (is_of_pool_results(row->stack))
        return with(remarks, "results from a pool");
    return with(remarks, row->kind == KIND_COPY_ON_WRITE || row->name ? NULL : library_call(row->stack));
}

bool row_asked_for_much(const struct ledger *ledger, const struct holder *row)
{
    return row->requested_bytes >= max_u64(percent_of(ledger->bytes, MOST_PERCENT), STRIKING_BYTES);
}
