#include "render/headline.h"

#include <inttypes.h>

#include "base/intern.h"
#include "base/signal_names.h"
#include "explain/verdict.h"
#include "memtrace/units.h"
#include "render/mark_phrases.h"
#include "render/sentences.h"
#include "render/terminal.h"

enum {
    COMMAND_COLUMNS = 60,
    MADE_UP_COLUMNS = 120, /* nobody types a longer command line */
};

/* The program without its folder, as people speak of it. */
static const char *without_folder(const char *command)
{
    if (command[0] == '/')
        command += base_name(intern_span(command, strcspn(command, " "))) - intern_span(command, strcspn(command, " "));
    return terminal_shorten(command, COMMAND_COLUMNS);
}

static const char *command_of(const struct process *process)
{
    if (!process)
        return "the job";
    const char *typed = process_typed_command(process), *command = without_folder(process->command);
    if (!typed)
        return command;
    if (process_is_container_runtime(process))
        return without_folder(typed);
    const char *running = terminal_columns(command) > COMMAND_COLUMNS / 2 ? process_program(process) : command;
    typed = without_folder(typed);
    return starts_with(typed, running) ? typed : intern_format("%s (running %s)", typed, running);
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
    bool has_rank = (report->facts.job.nodes > 1 || has_many_ranks(&report->facts)) && victim->rank_plus_one;
    if (victim->role > PROCESS_ROLE_RANK && !(victim->flags & PROCESS_COMMAND))
        return intern_format("%s%s (pid %" PRIu64 ") of %s%s", victim->role == PROCESS_ROLE_DATALOADER ? "" : "a ",
                             process_role_phrase(victim), victim->pid,
                             has_rank ? intern_format("rank %" PRIu64 " of ", victim->rank_plus_one - 1) : "",
                             command_of(report->outcome.command));
    if (has_rank)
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
    if (kill->suspect)
        sentence = intern_format("%s. %s, so none is confirmed", sentence,
                                 report->facts.notes[NOTE_KILLS_UNCOUNTED]
                                     ? "This kernel does not count OOM kills"
                                     : "Its cgroup was removed before the count of OOM kills could be read");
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
    return intern_format("%s was refused %s%s%s after %s, and the job ended %s%s", command_of(process),
                         process->refusal.is_thread_stack ? "a thread's stack of " : "", SIZE(process->refusal.size),
                         cause, DURATION(process->refusal.time_us), process_end_phrase(report->outcome.command),
                         whereabouts(report));
}

static const char *running_sentence(const struct report *report)
{
    const struct point *now = &report->usage.last;
    uint64_t headroom_bytes = excess(now->limit_bytes, now->used_bytes), rate = report_present_rate(report);
    return intern_format("%s %s after %s%s. It uses %s of %s, which leaves %s of headroom. %s",
                         command_of(report->outcome.command),
                         report->outcome.is_detached ? "was still running when memtrace let go," : "is still running",
                         DURATION(now->time_us), whereabouts(report), SIZE(now->used_bytes),
                         limit_phrase(&report->limit), SIZE(headroom_bytes),
                         rate && headroom_bytes ? intern_format("At the present rate it reaches the limit in %s.",
                                                                DURATION(scale(headroom_bytes, SECOND_US, rate)))
                         : rate                 ? "Its use is still rising."
                                                : "Its use is not rising.");
}

static const char *probable_kill_sentence(const struct report *report, const char *command, const char *time)
{
    if (report->outcome.kill)
        return kill_sentence(report);
    const struct process *victim = report->outcome.kind == OUTCOME_UNKNOWN ? NULL : killed_out_of_sight(report);
    if (victim)
        return intern_format("%s was killed after %s%s, while the job grew to %s. Its limit was out of sight.",
                             command_of(victim), DURATION(victim->end_us), whereabouts(report),
                             SIZE(report->peak.bytes));
    return intern_format(
        "the trace of %s stops after %s, on its way into %s. memtrace was killed too, so no counter confirms it.",
        command, time, limit_phrase(&report->limit));
}

/* For an end that the job's limit had no part in. */
static const char *shortage_sentence(const struct report *report, const struct process *process, const char *what)
{
    return intern_format("%s %s after %s%s. The job's peak%s was %s.", command_of(process), what,
                         DURATION(process->end_us), whereabouts(report),
                         report->verdict == VERDICT_GPU_MEMORY ? " in host memory" : "", peak_phrase(report));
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
        return probable_kill_sentence(report, command, time);
    case VERDICT_SAID_SO:
        return shortage_sentence(report, report_last_words(report).process,
                                 "said that it got no more memory, and failed");
    case VERDICT_OWN_LIMIT:
        return shortage_sentence(report, report_last_words(report).process, "stopped at a memory limit of its own");
    case VERDICT_GPU_MEMORY:
        return shortage_sentence(report, report_last_words(report).process, "ran out of the GPU's memory");
    case VERDICT_MAPPINGS:
        return shortage_sentence(report, failed_on_mappings(report), "was refused one more memory mapping, and failed");
    case VERDICT_STACK_OVERFLOW:
        return shortage_sentence(report, failed_on_stack(report), "ended by SIGSEGV");
    case VERDICT_STALLED:
        return intern_format(
            "%s was stuck at %s, waiting for pages, when it %s after %s.", command, limit_phrase(&report->limit),
            outcome->kind == OUTCOME_UNKNOWN ? "was stopped"
                                             : intern_format("ended %s", process_end_phrase(outcome->command)),
            time);
    case VERDICT_STOPPED_EARLY:
        return intern_format("%s got the %s that was asked for, and %s after %s. Its peak was %s.", command,
                             signal_name(report->early_signal.sent->signal),
                             report->cancellation ? cancellation_phrase(report->cancellation)
                                                  : intern_format("ended %s", process_end_phrase(outcome->command)),
                             time, peak_phrase(report));
    case VERDICT_ENDED:
        return intern_format(
            "%s ended after %s. Only its parent could see how, but no OOM kill was counted. Its peak was %s.", command,
            time, peak_phrase(report));
    case VERDICT_INCOMPLETE:
        return intern_format("the trace of %s stops after %s, before the job's end. The peak until then was %s.",
                             command, time, peak_phrase(report));
    default:
        return intern_format("%s %s after %s. Its peak was %s.", command,
                             report->cancellation ? cancellation_phrase(report->cancellation)
                             : outcome->kind == OUTCOME_COMPLETED
                                 ? "finished"
                                 : intern_format("ended %s", process_end_phrase(outcome->command)),
                             time, peak_phrase(report));
    }
}

/* `sizing` is what to say where the size of the request is the question. */
static const char *what_to_ask_for(const struct report *report, const char *sizing)
{
    switch (report->verdict) {
    case VERDICT_GPU_MEMORY:
    case VERDICT_MAPPINGS:
    case VERDICT_STACK_OVERFLOW:
        return "A larger --mem does not help.";
    case VERDICT_OWN_LIMIT: /* the finding says which setting, and what it takes */
        return NULL;
    default:
        return report->outcome.refused && report->outcome.refused->refusal.is_thread_stack
                   ? "A larger --mem does not help."
                   : sizing;
    }
}

struct headline headline_of(const struct report *report)
{
    static const struct {
        enum tone tone;
        const char *title;
    } verdicts[] = {
        [VERDICT_KILLED] = {TONE_BAD, "OUT OF MEMORY"},
        [VERDICT_REFUSED] = {TONE_BAD, "OUT OF MEMORY"},
        [VERDICT_PROBABLY_KILLED] = {TONE_BAD, "PROBABLY OUT OF MEMORY"},
        [VERDICT_SAID_SO] = {TONE_BAD, "OUT OF MEMORY"},
        [VERDICT_OWN_LIMIT] = {TONE_BAD, "OUT OF MEMORY"},
        [VERDICT_GPU_MEMORY] = {TONE_BAD, "OUT OF GPU MEMORY"},
        [VERDICT_MAPPINGS] = {TONE_BAD, "TOO MANY MAPPINGS"},
        [VERDICT_STACK_OVERFLOW] = {TONE_BAD, "PROBABLY A STACK OVERFLOW"},
        [VERDICT_STALLED] = {TONE_BAD, "STALLED"},
        [VERDICT_OVER_REQUEST] = {TONE_BAD, "OVER ITS REQUEST"},
        [VERDICT_OVER_LIMIT] = {TONE_WARNING, "OVER THE LIMIT"},
        [VERDICT_STOPPED_EARLY] = {TONE_WARNING, "STOPPED EARLY"},
        [VERDICT_NOT_MEMORY] = {TONE_WARNING, "NOT MEMORY"},
        [VERDICT_FAILED] = {TONE_WARNING, "FAILED"},
        [VERDICT_COMPLETED] = {TONE_GOOD, "COMPLETED"},
        [VERDICT_RUNNING] = {TONE_NEUTRAL, "RUNNING"},
        [VERDICT_ENDED] = {TONE_NEUTRAL, "ENDED"},
        [VERDICT_INCOMPLETE] = {TONE_WARNING, "INCOMPLETE"},
    };
    return (struct headline){verdicts[report->verdict].tone, verdicts[report->verdict].title, what_happened(report),
                             what_to_ask_for(report, advice_sentence(report)), marks_sentence(report)};
}

/* Where another task or node needs more, the figures are that one's, and it is named. */
struct headline job_headline(const struct job *job)
{
    const struct report *shown = job->domains.items->report, *neediest = job->domains.items->neediest->report;
    struct headline headline = headline_of(shown);
    const char *sentence = neediest == shown ? NULL : advice_sentence(neediest);
    if (!sentence)
        return headline;
    const char *who = job->batch_count == 1
                          ? intern_format("the job's parts, %s on %s", job_name(neediest), report_host(neediest))
                          : intern_format("the %zu %s, %s", job->batch_count,
                                          job->batch_is_array ? "tasks" : "like jobs", job_name(neediest));
    headline.advice = what_to_ask_for(shown, intern_format("Of %s needs the most. %s", who, sentence));
    return headline;
}
