#include "verdict.h"

#include "code/library_call.h"
#include "findings/findings.h"
#include "model/advice.h"
#include "signal_names.h"
#include "terminal.h"

enum { COMMAND_COLUMNS = 60 };

/* The program without its folder, as people speak of it. */
static const char *command_of(const struct process *process)
{
    if (!process)
        return "the job";
    const char *command = process->command;
    if (command[0] == '/')
        command += base_name(keep_span(command, strcspn(command, " "))) - keep_span(command, strcspn(command, " "));
    return terminal_shorten(command, COMMAND_COLUMNS);
}

const char *job_title(const struct report *report)
{
    const struct job_record *job = &report->facts.job;
    const char *id =
        *job->array_task && *job->array_job_id ? keep_format("%s_%s", job->array_job_id, job->array_task) : job->job_id;
    return *id ? keep_format("job %s%s%s", id, *job->step ? "." : "", job->step) : NULL;
}

static const char *whereabouts(const struct report *report)
{
    return job_title(report) ? keep_format(" (%s, %s)", job_title(report), report_host(report)) : "";
}

static const char *limit_phrase(const struct terms *terms)
{
    static const char *const names[] = {
        [SOURCE_CGROUP_V1] = "its %s limit",
        [SOURCE_CGROUP_V2] = "its %s limit",
        [SOURCE_RLIMIT_AS] = "its %s limit on address space (ulimit -v)",
        [SOURCE_RLIMIT_DATA] = "its %s limit on data (ulimit -d)",
        [SOURCE_SLURM_REQUEST] = "its %s request",
        [SOURCE_OPTION] = "the %s --limit",
        [SOURCE_NODE] = "the node's %s",
    };
    const char *name = names[terms->source], *gap = strstr(name, "%s");
    return keep_format("%.*s%s%s", (int)(gap - name), name, SIZE(terms->limit_bytes), gap + 2);
}

static const char *peak_phrase(const struct report *report)
{
    if (!report->peak.bytes)
        return report->ending.outcome == OUTCOME_UNKNOWN ? "not recorded" : "too brief to be measured";
    return keep_format("%s, %s of %s", SIZE(report->peak.bytes),
                       format_percent(report->peak.bytes, report->terms.limit_bytes).text,
                       limit_phrase(&report->terms));
}

static const char *victim_phrase(const struct report *report)
{
    const struct process *victim = report->ending.victim;
    if (!victim)
        return keep_format("a process of %s", command_of(report->ending.command));
    bool has_many_ranks = report->facts.job.nodes > 1;
    FOR_EACH (process, &report->facts.processes)
        has_many_ranks |= process->rank_plus_one > 1;
    if (has_many_ranks && victim->rank_plus_one)
        return keep_format("%s (rank %" PRIu64 ")", command_of(victim), victim->rank_plus_one - 1);
    if (victim->flags & PROCESS_FORKED)
        return keep_format("a child of %s (pid %" PRIu64 ")", command_of(victim), victim->pid);
    /* A command line that a program has put together says little. */
    const struct process *command = report->ending.command;
    if (command && !(victim->flags & PROCESS_COMMAND) &&
        terminal_columns(victim->command) > UINT64_C(2) * COMMAND_COLUMNS)
        return keep_format("%s (pid %" PRIu64 ", part of %s)", process_program(victim), victim->pid,
                           command_of(command));
    return command_of(victim);
}

static const char *kill_sentence(const struct report *report)
{
    const struct ending *ending = &report->ending;
    const struct kill *kill = ending->kill;
    const char *cause = keep_format("at its %s limit", SIZE(kill->limit.limit_bytes));
    if (kill->record.kernel_limit_hit)
        cause = keep_format("at its %s limit on kernel memory", SIZE(kill->limit.kernel_limit_bytes));
    else if (!kill->record.limit_hit)
        cause = "when the node ran out of memory";
    const char *sentence = keep_format("%s was killed %s after %s%s", victim_phrase(report), cause,
                                       DURATION(kill->mark.time_us), whereabouts(report));
    if (ending->victim_count > 1)
        sentence = keep_format("%s, and so %s %zu more", sentence, ending->victim_count > 2 ? "were" : "was",
                               ending->victim_count - 1);
    bool is_hidden = ending->command && !ending->first_failure;
    FOR_EACH (process, &report->facts.processes) /* other ranks may still run, and the victim's status be unknown */
        is_hidden &= !(process->flags & PROCESS_COMMAND) || (process->has_ended && !process->is_victim);
    return is_hidden ? keep_format("%s. The job still exited with status 0, so its output may be incomplete.", sentence)
                     : sentence;
}

static const char *refusal_sentence(const struct report *report)
{
    const struct process *process = report->ending.refused;
    const char *cause = terms_are_address_space(&report->terms) ? keep_format(" by %s", limit_phrase(&report->terms))
                        : process->refusal.size > report->facts.header.node_ram_bytes
                            ? keep_format(", more than the node's %s,", SIZE(report->facts.header.node_ram_bytes))
                            : "";
    return keep_format("%s was refused %s%s after %s, and the job ended %s%s", command_of(process),
                       SIZE(process->refusal.size), cause, DURATION(process->refusal.time_us),
                       describe_end(report->ending.command), whereabouts(report));
}

static const char *running_sentence(const struct report *report)
{
    const struct point *now = &report->course.last;
    uint64_t headroom_bytes = excess(now->limit_bytes, now->used_bytes), rate = report_present_rate(report);
    return keep_format("%s is still running after %s%s. It uses %s of %s, which leaves %s of headroom. %s",
                       command_of(report->ending.command), DURATION(now->time_us), whereabouts(report),
                       SIZE(now->used_bytes), limit_phrase(&report->terms), SIZE(headroom_bytes),
                       rate && headroom_bytes ? keep_format("At the present rate it reaches the limit in %s.",
                                                            DURATION(scale(headroom_bytes, SECOND_US, rate)))
                       : rate                 ? "Its use is still rising."
                                              : "Its use is not rising.");
}

static struct verdict unknown_verdict(const struct report *report)
{
    const char *command = command_of(report->ending.command);
    struct short_text time = format_duration(report->facts.end.time_us);
    if (report->ending.is_running)
        return (struct verdict){TONE_NEUTRAL, "RUNNING", running_sentence(report), NULL};
    if (report_has_finding(report, "scheduler-kill"))
        return (struct verdict){TONE_BAD, "OVER ITS REQUEST",
                                keep_format("%s was killed after %s%s with a peak of %s", command, time.text,
                                            whereabouts(report), peak_phrase(report)),
                                NULL};
    if (report->crossing.is_found && report->focus == FOCUS_END && !report->facts.damage)
        return (struct verdict){TONE_BAD, "PROBABLY OUT OF MEMORY",
                                keep_format("the trace of %s stops after %s%s, on its way into %s. memtrace was killed "
                                            "too, so no counter confirms it.",
                                            command, time.text, whereabouts(report), limit_phrase(&report->terms)),
                                NULL};
    return (struct verdict){
        TONE_WARNING, "INCOMPLETE",
        keep_format("the trace of %s stops after %s%s, before the job's end. The peak until then was %s.", command,
                    time.text, whereabouts(report), peak_phrase(report)),
        NULL};
}

static const char *mem_option(const struct report *report, uint64_t bytes)
{
    bool has_mem_option = is_slurm_job(report) || !*report->facts.job.scheduler;
    return has_mem_option ? keep_format("--mem=%s", format_mem_option(bytes).text)
                          : keep_format("a request of %s", SIZE(bytes));
}

static const char *advice_sentence(const struct report *report, const struct advice *advice)
{
    const struct crossing *crossing = &report->crossing;
    if (terms_are_address_space(&report->terms) && !report->growth.is_found)
        return keep_format("It needs at least %s under that limit. Raise or remove it: ulimit %s unlimited.",
                           SIZE(report->ledger.bytes + min_u64(crossing->block_bytes, UINT64_MAX / 2)),
                           report->terms.source == SOURCE_RLIMIT_AS ? "-v" : "-d");
    if (report_has_finding(report, "runtime-heap") && report_has_hit_limit(report))
        return "It was set to use more than its limit allows.";
    if (!advice->mem_bytes)
        return advice->endless ? keep_format("%s kept growing, so no --mem can be derived.", advice->endless) : NULL;
    if (!advice->is_lower_bound)
        return keep_format("For the same work, ask for %s.", mem_option(report, advice->mem_bytes));
    bool is_not_own_limit = report->ending.kill && (report->ending.kill->record.kernel_limit_hit ||
                                                    (report->terms.source == SOURCE_NODE && !crossing->is_found));
    if (!report_has_hit_limit(report) || is_not_own_limit)
        return NULL;
    if (advice->need_bytes > 4 * report->facts.header.node_ram_bytes)
        return keep_format("It needs at least %s, far more than this node has. Check the size of that request.",
                           SIZE(advice->need_bytes));
    bool is_known = advice->need_bytes > report->peak.bytes + report->peak.bytes / 50 || !report->ending.kill;
    const struct crossing *later = advice->need_bytes == report->advice.need_bytes ? advice_later_stop(report) : NULL;
    return keep_format("It needs %s %s%s. Try %s.", is_known ? "at least" : "more than",
                       SIZE(is_known ? advice->need_bytes : report->peak.bytes),
                       later ? keep_format(", for %s, which was killed after %s", holder_label(&later->holder),
                                           DURATION(later->time_us))
                             : "",
                       mem_option(report, advice->mem_bytes));
}

struct verdict verdict_of(const struct report *report, const struct advice *advice)
{
    const struct ending *ending = &report->ending;
    struct verdict verdict = {TONE_BAD, "OUT OF MEMORY", NULL, NULL};
    if (ending->outcome == OUTCOME_OOM_KILLED) {
        verdict.sentence = kill_sentence(report);
    } else if (ending->outcome == OUTCOME_ALLOCATION_FAILED) {
        verdict.sentence = refusal_sentence(report);
    } else if (ending->outcome == OUTCOME_UNKNOWN) {
        verdict = unknown_verdict(report);
    } else {
        bool is_good = ending->outcome == OUTCOME_COMPLETED,
             is_over = report->course.is_over_limit && terms_are_unenforced(&report->terms);
        verdict.tone = is_good && !is_over ? TONE_GOOD : TONE_WARNING;
        verdict.title = is_over                                    ? "OVER THE LIMIT"
                        : is_good                                  ? "COMPLETED"
                        : report_has_finding(report, "not-memory") ? "NOT MEMORY"
                                                                   : "FAILED";
        verdict.sentence = keep_format("%s %s after %s%s. Its peak was %s.", command_of(ending->command),
                                       is_good ? "finished" : keep_format("ended %s", describe_end(ending->command)),
                                       DURATION(report->facts.end.time_us), whereabouts(report), peak_phrase(report));
    }
    verdict.advice = advice_sentence(report, advice);
    return verdict;
}

const char *crossing_heading(const struct report *report)
{
    if (report->crossing.is_refusal)
        return "What was refused";
    if (report->terms.source == SOURCE_OPTION)
        return keep_format("What would cross %s, after %s", SIZE(report->terms.limit_bytes),
                           DURATION(report->crossing.time_us));
    return report->ending.outcome == OUTCOME_UNKNOWN && !report->course.is_over_limit ? "What was growing at the end"
                                                                                      : "What crossed the limit";
}

static const char *progress_sentence(const struct report *report)
{
    const struct crossing *crossing = &report->crossing;
    const struct holder *share = &crossing->share;
    bool is_kill = report->ending.kill && !terms_are_unenforced(&report->terms);
    uint64_t block_bytes = share->blocks == 1 ? share->requested_bytes : crossing->block_bytes;
    if (share->kind == KIND_COPY_ON_WRITE)
        return keep_format("A process was copying these pages by writing to them, and had copied %s.",
                           SIZE(share->resident_bytes));
    if (share->name || share->is_sampled || block_bytes < MIB || share->room_bytes > block_bytes + MIB) {
        uint64_t bytes = crossing->holder.resident_bytes;
        FOR_EACH (row, &report->ledger.rows)
            bytes = is_kill && !report->question.pid && report->focus != FOCUS_TIME && row_has_crossed(report, row)
                        ? row->resident_bytes
                        : bytes;
        return keep_format("It was growing, and had reached %s.", SIZE(bytes));
    }
    if (crossing->is_resized)
        return keep_format("It was enlarging one block to %s, of which %s was in RAM.", SIZE(block_bytes),
                           SIZE(excess(block_bytes, share->room_bytes)));
    uint64_t written_bytes = excess(block_bytes, share->room_bytes);
    if (terms_are_unenforced(&report->terms))
        return keep_format("Asked for %s%s.", SIZE(block_bytes),
                           share->blocks > 1 ? keep_format(", its block number %" PRIu64, share->blocks) : "");
    uint64_t headroom_bytes = excess(report->terms.limit_bytes + written_bytes, report->peak.bytes);
    return keep_format("Asked for %s%s with %s of headroom; %s with %s of it written.", SIZE(block_bytes),
                       share->blocks > 1 ? " more" : "", SIZE(headroom_bytes), is_kill ? "killed" : "last seen",
                       format_percent(written_bytes, block_bytes).text);
}

const char *crossing_sentence(const struct report *report)
{
    const struct crossing *crossing = &report->crossing;
    if (crossing->is_refusal && crossing->holder.kind == KIND_PINNED)
        return keep_format("Asked for %s of pinned host memory (not GPU memory), and got error %" PRIu64 ".",
                           SIZE(crossing->block_bytes), crossing->error);
    if (crossing->is_refusal)
        return keep_format("Asked for %s with %s of headroom.", SIZE(crossing->block_bytes),
                           SIZE(excess(report->terms.limit_bytes, report->ledger.bytes)));
    if (crossing->holder.kind == KIND_DIRTY_CACHE)
        return "The job wrote faster than its storage took the data.";
    const char *sentence = progress_sentence(report);
    const struct process *victim = report->ending.victim, *grower = report_process(report, crossing->share.pid);
    if (victim && grower && grower != victim)
        sentence =
            keep_format("%s That was in pid %" PRIu64 "; the kernel killed pid %" PRIu64 " because it was the largest.",
                        sentence, grower->pid, victim->pid);
    return crossing->is_inferred && report->ending.outcome != OUTCOME_UNKNOWN
               ? keep_format("%s This is inferred from the request: the growth was too quick to measure.", sentence)
               : sentence;
}

const char *holders_heading(const struct report *report)
{
    const char *whose = report->question.pid ? keep_format(" in pid %" PRIu64, report->question.pid) : "";
    if (report->focus == FOCUS_TIME)
        return keep_format("Who held the memory%s after %s", whose, DURATION(report->ledger.time_us));
    if (report->ending.is_running && report->focus == FOCUS_END)
        return keep_format("Who holds the memory%s", whose);
    return keep_format("Who held the memory%s%s", whose, report->focus == FOCUS_PEAK ? " at the peak" : "");
}

bool row_has_crossed(const struct report *report, const struct holder *row)
{
    return report->crossing.is_found && !report->crossing.is_refusal &&
           row_key(row) == row_key(&report->crossing.holder) &&
           (!report->question.pid || report->question.pid == report->crossing.share.pid);
}

static const char *with(const char *list, const char *item)
{
    return !item ? list : *list ? keep_format("%s, %s", list, item) : item;
}

const char *row_remarks(const struct report *report, const struct holder *row, bool has_unicode)
{
    const char *remarks = row_has_crossed(report, row) ? "crossed the limit" : "";
    bool are_alike = row->processes > 1 && row->largest_bytes <= scale(row->resident_bytes, 3, 2 * row->processes);
    if (are_alike)
        remarks = with(remarks, keep_format("%" PRIu64 " %s %s", row->processes, has_unicode ? "×" : "x",
                                            SIZE(row->largest_bytes)));
    else if (row->processes > 1)
        remarks = with(remarks, keep_format("%" PRIu64 " processes", row->processes));
    else if (row->blocks > 1 && row->kind == KIND_THREAD_STACKS)
        remarks = with(remarks, keep_format("%" PRIu64 " threads", row->blocks));
    else if (row->blocks > 1 && row->kind != KIND_STATIC)
        remarks = with(remarks, row->is_sampled || row->blocks > row->resident_bytes / (64 * KIB)
                                    ? NULL
                                    : keep_format("%" PRIu64 " %s", row->blocks,
                                                  row->kind == KIND_SHARED_MEMORY ? "objects" : "blocks"));
    remarks = with(remarks, row->kind == KIND_PINNED          ? "pinned"
                            : row->kind == KIND_SHARED_MEMORY ? "shared memory"
                                                              : NULL);
    if (row->kind == KIND_SHARED_MEMORY && row->stack)
        return with(remarks, keep_format("from %s", frame_title(row->stack->lead)));
    if (row->kind == KIND_SHARED_MEMORY && report_process(report, row->pid))
        return with(remarks, keep_format("from %s", process_program(report_process(report, row->pid))));
    if (is_of_pool_results(row->stack))
        return with(remarks, "results from a pool");
    return with(remarks, row->kind == KIND_COPY_ON_WRITE || row->name ? NULL : library_call(row->stack));
}
