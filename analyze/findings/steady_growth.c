#include "findings/finders.h"

#include "symbols/library_call.h"

static const char *rate_of(uint64_t bytes_per_second)
{
    if (bytes_per_second >= MIB)
        return intern_format("%s a second", SIZE(bytes_per_second));
    return bytes_per_second * 60 >= MIB ? intern_format("%s a minute", SIZE(bytes_per_second * 60))
                                        : intern_format("%s an hour", SIZE(bytes_per_second * 3600));
}

static const char *outlook(const struct report *report)
{
    uint64_t rate = max_u64(report->growth.bytes_per_second, 1), limit_bytes = report->limit.bytes;
    uint64_t used_bytes = report->outcome.is_running ? report->usage.last.used_bytes : report->peak.bytes;
    if (report_has_hit_limit(report) || used_bytes >= limit_bytes)
        return intern_format("If that has no end, more memory only delays the kill: twice the limit buys %s.",
                             DURATION(scale(limit_bytes, SECOND_US, rate)));
    return intern_format("At that rate it %s the %s limit in %s, and more memory only delays that.",
                         report->outcome.is_running ? "reaches" : "would have reached", SIZE(limit_bytes),
                         DURATION(scale(limit_bytes - used_bytes, SECOND_US, rate)));
}

static bool is_in_torch(const struct stack *stack)
{
    for (size_t i = 0; stack && i < stack->count; i++)
        if (stack->frames[i].module && strstr(stack->frames[i].module, "libtorch"))
            return true;
    return false;
}

static const char *remedy_for(const struct holder *row)
{
    if (is_of_pool_results(row->stack))
        return "These are the results that a pool's workers return. Take each as it comes (imap, as_completed) and do "
               "not keep it, or have the workers write theirs to files.";
    if (is_in_torch(row->stack) && row->kind == KIND_SHARED_MEMORY)
        return "A batch from a DataLoader's workers stays in memory as long as anything refers to it: do not keep the "
               "batches, or slices of them.";
    if (is_in_torch(row->stack))
        return "A tensor that is kept keeps its autograd graph too: keep .item() or .detach() of it, or use "
               "torch.no_grad().";
    return "Free or write out what it allocates as the job goes; if it is loading its input, split that.";
}

void find_steady_growth(const struct report *report, finding_list *found)
{
    const struct steady_growth *growth = &report->growth;
    if (growth->is_found)
        finding_add(found, FINDING_STEADY_GROWTH, FINDING_RANK_CAUSE, growth->gained_bytes,
                    "%s grew by %s for %s, and was still growing. %s %s", growth_label(growth),
                    rate_of(growth->bytes_per_second), DURATION(growth->to_us - growth->from_us), outlook(report),
                    remedy_for(&growth->row));
}
