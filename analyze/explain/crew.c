#include "explain/crew.h"

enum { LIKE_SIZE_PERCENT = 25 }; /* of the largest worker. A smaller process is a helper, such as a resource tracker */

enum { STARTER_STEPS = 3 }; /* from a worker to the process that started it: R does that through two shells */

struct worker {
    uint64_t bytes, coming_bytes;
    uint64_t row_key; /* of its largest holder */
};

/* Copies and shared memory have findings of their own. */
static struct table weigh_processes(const struct report *report)
{
    struct table workers = TABLE_OF(struct worker);
    FOR_EACH (share, &report->ledger.shares) {
        if (!share->pid || share->kind == KIND_COPY_ON_WRITE || share->kind == KIND_SHARED_MEMORY)
            continue;
        struct worker *worker = table_at(&workers, share->pid);
        bool is_filling = holder_key(share) == holder_key(&report->crossing.share) && holder_will_be_filled(share);
        worker->row_key = worker->row_key ? worker->row_key : row_key(share);
        worker->bytes += share->resident_bytes;
        worker->coming_bytes += is_filling ? min_u64(share->room_bytes, report->crossing.open_bytes) : 0;
    }
    return workers;
}

static bool is_alive_at(const struct process *process, uint64_t time_us)
{
    return process_is_of_job(process) && process->start_us <= time_us &&
           (!process->has_ended || process->end_us >= time_us);
}

static uint64_t family_key(uint64_t pid, const struct process *process)
{
    return hash_text(hash_add(0, pid), process_program(process)) | 1;
}

struct candidate {
    const struct process *process;
    struct worker worker;
};

typedef VECTOR(struct candidate) candidate_list;

/* The process that started the others, and runs the same program, is not one of them. Nor is Python's resource
 * tracker, which may have imported as much as they have. */
static candidate_list find_candidates(const struct report *report)
{
    struct table workers = weigh_processes(report), parents = TABLE_OF(bool), parent_pids = TABLE_OF(uint64_t);
    candidate_list candidates = {0};
    FOR_EACH (process, &report->facts.processes)
        *(uint64_t *)table_at(&parent_pids, (process->pid << 1) | 1) = process->parent_pid;
    FOR_EACH (process, &report->facts.processes) {
        const uint64_t *pid = is_alive_at(process, report->ledger.time_us) ? &process->parent_pid : NULL;
        for (size_t steps = 0; pid && steps < STARTER_STEPS; steps++, pid = table_find(&parent_pids, (*pid << 1) | 1))
            table_at(&parents, family_key(*pid, process));
    }
    FOR_EACH (process, &report->facts.processes) {
        const struct worker *worker =
            is_alive_at(process, report->ledger.time_us) ? table_find(&workers, process->pid) : NULL;
        if (worker && !table_find(&parents, family_key(process->pid, process)) &&
            !strstr(process->command, ".resource_tracker import main"))
            vector_push(&candidates, (struct candidate){process, *worker});
    }
    table_free(&workers);
    table_free(&parents);
    table_free(&parent_pids);
    return candidates;
}

static int neediest_first(const void *a, const void *b)
{
    const struct worker *first = &((const struct candidate *)a)->worker,
                        *second = &((const struct candidate *)b)->worker;
    return compare_u64(second->bytes + second->coming_bytes, first->bytes + first->coming_bytes);
}

struct draft {
    struct crew crew;
    uint64_t largest_bytes, coming_bytes, alike, row_key;
    bool has_crossed, has_like_work;
};

struct crew crew_find(const struct report *report)
{
    candidate_list candidates = find_candidates(report);
    vector_sort(&candidates, neediest_first);
    struct table drafts = TABLE_OF(struct draft);
    struct draft best = {0};
    FOR_EACH (candidate, &candidates) {
        const struct process *process = candidate->process;
        uint64_t need_bytes = candidate->worker.bytes + candidate->worker.coming_bytes;
        struct draft *draft = table_at(&drafts, (uintptr_t)process_program(process));
        struct crew *crew = &draft->crew;
        if (!crew->member)
            *draft =
                (struct draft){{.member = process}, .largest_bytes = need_bytes, .row_key = candidate->worker.row_key};
        bool is_alike = need_bytes >= percent_of(draft->largest_bytes, LIKE_SIZE_PERCENT);
        /* One that was started like the others, and is still small, has yet to get its work. */
        if (!is_alike &&
            (process->parent_pid != crew->member->parent_pid || strcmp(process->command, crew->member->command) != 0))
            continue;
        draft->alike += is_alike;
        draft->has_like_work |=
            is_alike && process != crew->member &&
            (candidate->worker.row_key == draft->row_key || strcmp(process->command, crew->member->command) == 0);
        draft->has_crossed |= report->crossing.is_found && process->pid == report->crossing.share.pid;
        crew->count++;
        crew->bytes += candidate->worker.bytes;
        draft->coming_bytes += candidate->worker.coming_bytes;
        /* One that lived on after the kill has shown what it needs. A forked one's own figure has its parent's pages.
         */
        crew->full_bytes = max_u64(max_u64(crew->full_bytes, need_bytes),
                                   process->flags & PROCESS_FORKED ? 0 : process->anonymous_bytes);
        /* Two scripts that have only their interpreter in common are no pool. */
        best = (draft->has_like_work || draft->alike > 2) && crew->bytes >= best.crew.bytes ? *draft : best;
    }
    table_free(&drafts);
    vector_free(&candidates);
    bool is_cause = best.crew.bytes + best.coming_bytes >= percent_of(report->ledger.bytes + best.coming_bytes,
                                                                      best.has_crossed ? CAUSE_PERCENT : MOST_PERCENT);
    return best.crew.full_bytes && is_cause ? best.crew : (struct crew){0};
}

uint64_t crew_fitting(const struct report *report, const struct crew *crew)
{
    /* The parent and the pages that the workers share are there however few they are. Copies come with each. */
    uint64_t copied_bytes = ledger_kind_bytes(&report->ledger, KIND_COPY_ON_WRITE),
             fixed_bytes = excess(report->ledger.bytes, crew->bytes + copied_bytes),
             each_bytes = max_u64(excess(report->advice.mem_bytes, fixed_bytes) / crew->count, crew->full_bytes);
    if (report->advice.basis == BASIS_GUESS) /* that doubles the parent too, though only the workers were growing */
        each_bytes = min_u64(each_bytes, 2 * (crew->full_bytes + copied_bytes / crew->count));
    return min_u64(excess(report->limit.bytes, fixed_bytes) / each_bytes, crew->count - 1);
}
