#include "findings/finders.h"

enum { LIKE_SIZE_PERCENT = 25 }; /* of the largest worker. A smaller process is a helper, such as a resource tracker */

struct worker {
    uint64_t bytes, coming_bytes;
};

struct crew {
    const struct process *member;
    uint64_t count, bytes;
    uint64_t each_bytes, full_bytes; /* the largest, at that moment and at any time */
};

/* Copies and shared memory have findings of their own. */
static struct table weigh_processes(const struct report *report)
{
    struct table workers = TABLE_OF(struct worker);
    FOR_EACH (share, &report->ledger.shares) {
        if (!share->pid || share->kind == KIND_COPY_ON_WRITE || share->kind == KIND_SHARED_MEMORY)
            continue;
        struct worker *worker = table_at(&workers, share->pid);
        worker->bytes += share->resident_bytes;
        worker->coming_bytes += share->kind == KIND_HEAP && holder_key(share) == holder_key(&report->crossing.holder) &&
                                        share->room_bytes < UNBOUNDED_ROOM_BYTES
                                    ? share->room_bytes
                                    : 0;
    }
    return workers;
}

static bool is_alive_at(const struct process *process, uint64_t time_us)
{
    return process_is_of_job(process) && process->start_us <= time_us &&
           (!process->has_ended || process->end_us >= time_us);
}

/* Workers run one program and have a like size. The process that forked them is not one of them. */
static struct crew find_largest_crew(const struct report *report, const struct table *workers)
{
    struct table crews = TABLE_OF(struct crew), parents = TABLE_OF(bool);
    const process_list *processes = &report->facts.processes;
    FOR_EACH (process, processes)
        if (is_alive_at(process, report->ledger.time_us))
            table_at(&parents, hash_pair(process->parent_pid, (uintptr_t)process_program(process)) | 1);
    struct crew best = {0};
    for (unsigned pass = 0; pass < 2; pass++) {
        FOR_EACH (process, processes) {
            const struct worker *worker =
                is_alive_at(process, report->ledger.time_us) ? table_find(workers, process->pid) : NULL;
            if (!worker || table_find(&parents, hash_pair(process->pid, (uintptr_t)process_program(process)) | 1))
                continue;
            struct crew *crew = table_at(&crews, (uintptr_t)process_program(process));
            crew->each_bytes = max_u64(crew->each_bytes, worker->bytes + worker->coming_bytes);
            /* One that lived on after the kill has shown what it needs. */
            crew->full_bytes = max_u64(max_u64(crew->full_bytes, crew->each_bytes),
                                       process->flags & PROCESS_FORKED ? 0 : process->anonymous_bytes);
            if (pass == 1 && worker->bytes + worker->coming_bytes >= percent_of(crew->each_bytes, LIKE_SIZE_PERCENT)) {
                *crew = (struct crew){process, crew->count + 1, crew->bytes + worker->bytes, crew->each_bytes,
                                      crew->full_bytes};
                best = crew->count > 1 && crew->bytes > best.bytes ? *crew : best;
            }
        }
    }
    table_free(&crews);
    table_free(&parents);
    return best;
}

void find_many_workers(const struct report *report, finding_list *found)
{
    if (!report_is_pressed(report) || limit_is_address_space(&report->limit))
        return;
    struct table workers = weigh_processes(report);
    struct crew crew = find_largest_crew(report, &workers);
    table_free(&workers);
    if (!crew.member || !crew.full_bytes || crew.bytes < percent_of(report->ledger.bytes, MOST_PERCENT))
        return;
    uint64_t limit_bytes = report->limit.bytes,
             cpus = report->facts.job.cpus ? report->facts.job.cpus : report->facts.header.cpus;
    uint64_t fitting =
        min_u64(excess(percent_of(limit_bytes, 100 - NEAR_LIMIT_PERCENT), excess(report->ledger.bytes, crew.bytes)) /
                    crew.full_bytes,
                crew.count - 1);
    const char *against_cpus = intern_format("%s %" PRIu64 " CPU%s%s", crew.count > cpus ? ", on only" : ", on", cpus,
                                             cpus == 1 ? "" : "s", *report->facts.job.scheduler ? " allocated" : "");

    const char *remedy =
        !report_has_hit_limit(report)
            ? intern_format(
                  "That left little of %s: add no more of them, and for larger work run fewer or ask for more memory.",
                  SIZE(limit_bytes))
        : fitting && has_many_ranks(&report->facts)
            ? intern_format("At that size %" PRIu64
                            " fit%s under %s: put no more on a node (--ntasks-per-node), or ask by --mem-per-cpu.",
                            fitting, fitting == 1 ? "s" : "", SIZE(limit_bytes))
        : fitting
            ? intern_format("At that size %" PRIu64 " fit%s under %s: run %" PRIu64 " at a time.", fitting,
                            fitting == 1 ? "s" : "", SIZE(limit_bytes), min_u64(fitting, max_u64(cpus, 1)))
            : intern_format("Not even one of that size fits under %s: give each less work, or ask for more memory.",
                            SIZE(limit_bytes));
    finding_add(found, FINDING_MANY_WORKERS, FINDING_RANK_CAUSE, crew.bytes,
                "%" PRIu64 " %s processes of up to %s each held %s together%s. %s", crew.count,
                process_program(crew.member), SIZE(crew.full_bytes), SIZE(crew.bytes), against_cpus, remedy);
}
