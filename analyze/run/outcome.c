#include "run/outcome.h"

#include <signal.h>

#include "run/request.h"
#include "trace/settings.h"

#define REAPING_US (2 * SECOND_US)    /* how far apart a kill may be noticed and its victim's end */
#define AT_ONCE_US SECOND_US          /* a small refusal is the cause only of a failure that follows this soon */
#define UNWINDING_US (60 * SECOND_US) /* how long a job may take from a failure to its end */
#define BYSTANDER_BYTES (8 * MIB)     /* a shell or a step daemon; anything larger could have been the victim */

enum {
    LIKELY_VICTIM_PERCENT = 12, /* of use. The kernel takes the largest process, and smaller ones die with it */
    MOST_VICTIMS = 4096,        /* these two bound the time that the searches take */
    MOST_COMPARISONS = 1 << 25,
    MAPPINGS_SLACK = 16, /* one call may need several, and other threads unmap while they are counted */
};

/* How strongly the trace points to a process as a kill's victim. */
enum suspicion { CLEARED, ENDED_THEN, DYING, KILLED_THEN, DYING_AND_KILLED };

const char *outcome_name(enum outcome_kind kind)
{
    static const char *const names[] = {"completed",         "failed", "signaled", "oom_killed",
                                        "allocation_failed", "unknown"};
    return names[kind];
}

/* The recorder reads the counter before it writes the end of a
 * process that it knows, so such a process was still listed at the kill. */
static enum suspicion suspicion_of(const struct process *process, const struct kill *kill, uint64_t number)
{
    bool was_killed = process->has_status && process->signal == SIGKILL;
    if (process->is_victim || (process->has_status && !was_killed) ||
        process->start_us > kill->mark.time_us + REAPING_US)
        return CLEARED;
    if (process->dying_at_kill && process->dying_at_kill <= number &&
        (process->dying_at_kill == number || !process->has_ended || process->end_us >= kill->mark.time_us))
        return was_killed || (process->flags & PROCESS_TRACED) ? DYING_AND_KILLED : DYING;
    bool was_never_seen = !process->peak_bytes && process->start_us == process->end_us;
    bool is_near = process->has_ended && distance(process->end_us, kill->mark.time_us) < REAPING_US;
    if (!is_near || !(was_never_seen || process->end_us >= kill->mark.time_us))
        return CLEARED;
    return was_killed ? KILLED_THEN : ENDED_THEN;
}

/* Of several suspects, the kernel will have taken the largest. One whose status shows the SIGKILL counts double. */
static struct process *find_victim(struct facts *facts, const struct kill *kill)
{
    struct process *best = NULL;
    uint64_t best_score = 0;
    FOR_EACH (process, &facts->processes) {
        enum suspicion suspicion = suspicion_of(process, kill, (uint64_t)(kill - facts->kills.items) + 1);
        uint64_t bytes = min_u64(process->anonymous_bytes + process->shmem_bytes, UINT64_C(1) << 54);
        bool is_large =
            bytes > percent_of(max_u64(kill->reading.used_bytes, kill->reading.own_bytes), LIKELY_VICTIM_PERCENT);
        uint64_t score = (uint64_t)(suspicion == DYING && is_large ? DYING_AND_KILLED : suspicion) << 56 |
                         (process->has_status ? 2 * bytes : bytes);
        if (suspicion && score > best_score) {
            best = process;
            best_score = score;
        }
    }
    return best;
}

/* In a cgroup that the job has to itself, a victim too short-lived to be seen is still the job's. */
static bool has_cgroup_to_itself(const struct facts *facts, const struct kill *kill)
{
    FOR_EACH (process, &facts->processes)
        if (!process_is_of_job(process) && process->anonymous_bytes > BYSTANDER_BYTES)
            return false;
    return kill->record.limit_hit;
}

bool was_warned(const struct facts *facts, uint64_t time_us)
{
    FOR_EACH (signal, &facts->signals)
        if (signal->signal == SIGTERM && signal->time_us <= time_us)
            return true;
    return request_ran_out_at(facts, time_us);
}

/* With no counter to confirm it, a large process that got an unannounced SIGKILL at the limit is taken for a victim. */
static void adopt_suspected_kills(struct facts *facts)
{
    FOR_EACH (kill, &facts->suspected_kills) {
        FOR_EACH (process, &facts->processes) {
            if (process->image != kill->suspect || process->dying_at_kill)
                continue;
            bool is_large = (process->flags & PROCESS_COMMAND) ||
                            process->peak_bytes > percent_of(kill->reading.used_bytes, LIKELY_VICTIM_PERCENT);
            bool was_killed = process->has_status ? process->signal == SIGKILL : process_was_signaled(process);
            if (is_large && was_killed && !was_warned(facts, kill->mark.time_us)) {
                vector_push(&facts->kills, *kill);
                process->dying_at_kill = facts->kills.count;
            }
        }
    }
}

static void find_kills(struct facts *facts, struct outcome *outcome)
{
    adopt_suspected_kills(facts);
    size_t searches = 0, most_searches = min_u64(MOST_VICTIMS, MOST_COMPARISONS / (facts->processes.count + 1));
    const struct kill *nameless = NULL;
    FOR_EACH (kill, &facts->kills) {
        struct process *victim = NULL;
        bool any = false;
        uint64_t reaped_us = UINT64_MAX;
        for (uint64_t n = 0;
             n < kill->record.kills && searches++ < most_searches && (victim = find_victim(facts, kill)); n++) {
            any = victim->is_victim = true;
            reaped_us = victim->waited_us ? min_u64(reaped_us, victim->waited_us) : reaped_us;
            outcome->victim_count += process_is_of_job(victim);
            if (!process_is_of_job(victim) && !outcome->outside_victim)
                outcome->outside_victim = victim;
            if (process_is_of_job(victim) && !outcome->kill) {
                outcome->kill = kill;
                outcome->victim = victim;
            }
        }
        /* The recorder may itself be held up at the limit, while the victim's parent goes on to its next command. */
        kill->mark.time_us = min_u64(kill->mark.time_us, max_u64(reaped_us, kill->reading.time_us));
        if (!any && !nameless && searches++ < most_searches && has_cgroup_to_itself(facts, kill))
            nameless = kill;
    }
    outcome->kill = outcome->kill ? outcome->kill : nameless;
}

static bool is_command(const struct process *process)
{
    return process->flags & PROCESS_COMMAND;
}

static bool was_broken_pipe(const struct process *process)
{
    return process->signal == SIGPIPE;
}

/* A traced batch script runs many commands, and not every failure among them is the job's. Those count that were
 * still running when the last began, the longest, and any that a signal ended. */
static const struct process *find_failed_command(const struct facts *facts)
{
    const struct process *last = NULL, *longest = NULL, *failed = NULL;
    FOR_EACH (process, &facts->processes) {
        if (!is_command(process))
            continue;
        last = process;
        longest =
            !longest || process->end_us - process->start_us > longest->end_us - longest->start_us ? process : longest;
    }
    FOR_EACH (process, &facts->processes) {
        if (!last || !is_command(process) || !process_has_failed(process) ||
            (was_broken_pipe(process) && longest != last))
            continue;
        bool counts = process->end_us >= last->start_us || process == longest || process_was_signaled(process);
        if (counts && (!failed || process->end_us < failed->end_us))
            failed = process;
    }
    return failed;
}

/* Shells start many programs that fail by design, so an early exit status alone is no failure of the job's. */
static const struct process *find_first_failure(const struct facts *facts, const struct process *command)
{
    const struct process *first = command;
    FOR_EACH (process, &facts->processes) {
        uint64_t window_us = process->signal                              ? UNWINDING_US
                             : process->peak_bytes >= command->peak_bytes ? REAPING_US
                                                                          : 0;
        if (process_is_of_job(process) && process->has_status && process_has_failed(process) &&
            !was_broken_pipe(process) && process->end_us < first->end_us &&
            process->end_us + window_us >= command->end_us)
            first = process;
    }
    return first;
}

static bool failed_by_itself(const struct process *process)
{
    uint64_t signal = process->signal;
    return signal ? signal == SIGABRT || signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGTRAP
                  : process_has_failed(process);
}

bool ran_out_of_mappings(const struct process *process)
{
    uint64_t most = process->most_mappings ? process_setting_number(process, SETTING_MAP_COUNT) : 0;
    return most && process->most_mappings >= excess(most, MAPPINGS_SLACK) &&
           process->end_us <= process->most_mappings_us + UNWINDING_US;
}

/* OpenBLAS gives up on a thread by raising SIGINT. */
static bool gave_up_on_thread(const struct process *process)
{
    return process->refusal.is_thread_stack && process->signal == SIGINT &&
           process->end_us <= process->refusal.time_us + AT_ONCE_US;
}

static const struct process *find_refused(const struct facts *facts, const struct process *command)
{
    const struct process *refused = NULL;
    FOR_EACH (process, &facts->processes) {
        const struct refusal_record *refusal = &process->refusal;
        bool is_weighty = refusal->size >= SMALL_REFUSAL_BYTES || refusal->address_limit_bytes ||
                          refusal->data_limit_bytes || ran_out_of_mappings(process);
        uint64_t window_us = is_weighty ? UNWINDING_US : AT_ONCE_US;
        bool has_led_to_failure = gave_up_on_thread(process) ||
                                  (failed_by_itself(process) && process->end_us <= refusal->time_us + window_us) ||
                                  (process->end_us + REAPING_US >= command->end_us && failed_by_itself(command) &&
                                   command->end_us <= refusal->time_us + window_us);
        if (process->has_refusal && has_led_to_failure && (!refused || refusal->time_us < refused->refusal.time_us))
            refused = process;
    }
    return refused;
}

struct outcome outcome_find(struct facts *facts)
{
    struct outcome outcome = {.kind = OUTCOME_UNKNOWN};
    bool is_over = true;
    FOR_EACH (process, &facts->processes) {
        if (is_command(process) && (!outcome.command || process->peak_bytes > outcome.command->peak_bytes))
            outcome.command = process;
        is_over &= !is_command(process) || process->has_ended;
    }
    is_over &= outcome.command != NULL;
    outcome.is_detached = !is_over && facts->notes[NOTE_DETACHED];
    outcome.is_running = !is_over && (facts->is_growing || outcome.is_detached);
    outcome.has_unseen_end = is_over && (outcome.command->flags & PROCESS_WATCHED) && !outcome.command->has_status;
    find_kills(facts, &outcome);

    const struct process *failed = is_over ? find_failed_command(facts) : NULL;
    if (failed) {
        outcome.command = failed;
        outcome.first_failure = find_first_failure(facts, failed);
        outcome.refused = outcome.kill ? NULL : find_refused(facts, failed);
    }
    if (outcome.kill)
        outcome.kind = OUTCOME_OOM_KILLED;
    else if (failed)
        outcome.kind = outcome.refused                ? OUTCOME_ALLOCATION_FAILED
                       : process_was_signaled(failed) ? OUTCOME_SIGNALED
                                                      : OUTCOME_FAILED;
    else if (is_over && !outcome.has_unseen_end)
        outcome.kind = OUTCOME_COMPLETED;
    return outcome;
}
