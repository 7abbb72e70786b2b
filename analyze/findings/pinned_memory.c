#include "findings/finders.h"

#include "base/pin_errors.h"
#include "sources/python_paths.h"
#include "symbols/frame_rank.h"
#include "trace/settings.h"

/* What PyTorch's allocator of pinned memory holds. */
struct torch_part {
    uint64_t bytes, rounded_bytes;
    const struct holder *largest_rounded;
    bool is_from_loader, is_old;
};

static bool mentions(const char *text, const char *word)
{
    return text && strstr(text, word);
}

/* An extension that PyTorch calls may pin memory by itself, so beyond its frames PyTorch's must speak of pinning. */
static bool is_from_torch(const struct stack *stack)
{
    bool is_beyond_extension = false;
    for (size_t i = 0; stack && i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        const char *module = frame->module ? base_name(frame->module) : "";
        bool is_torch = starts_with(module, "libtorch") || starts_with(module, "libc10") ||
                        mentions(frame->file, "/torch/") || (frame->function && starts_with(frame->function, "at::"));
        is_beyond_extension |= mentions(module, "nccl") || mentions(frame->function, "nccl") ||
                               (!is_torch && (frame_is_own(frame) || frame_is_python(frame) ||
                                              python_module_path(frame->module ? frame->module : "")));
        if (mentions(frame->function, "CachingHostAllocator") ||
            (is_torch && (!is_beyond_extension || mentions(frame->function, "pin_memory"))))
            return true;
    }
    return false;
}

static bool is_from_loader(const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (mentions(stack->frames[i].file, "/torch/utils/data/"))
            return true;
    return false;
}

/* Whether PyTorch is known to be older than the settings that bound its rounding and its cache. It refuses a setting
 * that it does not know. */
static bool is_old_torch(const struct stack *stack)
{
    enum { FIRST_MAJOR = 2, FIRST_MINOR = 13, HEAD_LINES = 8 };
    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        const char *path = frame_is_python(frame) ? frame->file : frame->module,
                   *below = path ? below_packages(path) : NULL;
        if (!below || !starts_with(below, "torch/"))
            continue;
        struct source source = frame->source;
        source.path = intern_format("%.*storch/version.py", (int)(below - path), path);
        for (source.line = 1; source.line <= HEAD_LINES; source.line++) {
            const char *text = source_text(&source);
            if (text && starts_with(text, "__version__")) {
                char *end;
                uint64_t major = strtoull(text + strcspn(text, "0123456789"), &end, 10);
                return *end == '.' &&
                       (major == FIRST_MAJOR ? strtoull(end + 1, NULL, 10) < FIRST_MINOR : major < FIRST_MAJOR);
            }
        }
    }
    return false;
}

static bool has_rounding_off(const struct process *process)
{
    return process && (mentions(process_setting(process, "PYTORCH_ALLOC_CONF"), "pinned_max_") ||
                       mentions(process_setting(process, "PYTORCH_CUDA_ALLOC_CONF"), "pinned_max_"));
}

/* A sum of n powers of two has at most n bits set, and blocks worth a mention are whole mebibytes. */
static bool looks_rounded(const struct holder *holder)
{
    return holder->requested_bytes && holder->requested_bytes % MIB == 0 &&
           (uint64_t)__builtin_popcountll(holder->requested_bytes) <= holder->blocks;
}

static struct torch_part find_torch_part(const struct ledger *ledger)
{
    struct torch_part part = {0};
    FOR_EACH (holder, &ledger->holders) {
        if (holder->kind != KIND_PINNED || !is_from_torch(holder->stack))
            continue;
        part.is_old = part.bytes ? part.is_old : is_old_torch(holder->stack);
        part.bytes += holder->resident_bytes;
        part.is_from_loader |= is_from_loader(holder->stack);
        if (looks_rounded(holder)) {
            part.rounded_bytes += holder->resident_bytes;
            part.largest_rounded = part.largest_rounded ? part.largest_rounded : holder;
        }
    }
    return part;
}

static const char *rounding_sentence(const struct holder *holder)
{
    uint64_t block_bytes = holder->requested_bytes / holder->blocks;
    bool are_alike = holder->requested_bytes % holder->blocks == 0 && __builtin_popcountll(block_bytes) == 1;
    return intern_format(" PyTorch rounds each pinned block up to a power of two, so %s.",
                         are_alike
                             ? intern_format("a tensor just over %s takes %s", SIZE(block_bytes / 2), SIZE(block_bytes))
                             : "up to half of that may be unused");
}

/* A refusal that ended the job is the verdict's subject. Others are easily lost in a program that carries on. */
static void find_failed_call(const struct report *report, finding_list *found)
{
    FOR_EACH (process, &report->facts.processes) {
        const struct refusal_record *call = &process->failed_pin;
        if (!call->size || (report->outcome.refused && report->outcome.refused->failed_pin.size))
            continue;
        finding_add(found, FINDING_PINNING_FAILED, FINDING_RANK_CONTEXT, call->size,
                    "%s (pid %" PRIu64 ") asked for %s of pinned host memory (not GPU memory) after %s, and got error "
                    "%" PRIu64 ": %s.",
                    process_program(process), process->pid, SIZE(call->size), DURATION(call->time_us), call->error,
                    pin_error_meaning(call->error));
        return;
    }
}

void find_pinned_memory(const struct report *report, finding_list *found)
{
    find_failed_call(report, found);
    uint64_t bytes = large_share_bytes(report, KIND_PINNED, CAUSE_PERCENT);
    if (!bytes)
        return;
    const struct holder *row = ledger_largest(&report->ledger, KIND_PINNED);
    struct torch_part torch = find_torch_part(&report->ledger);
    struct cure_query query = query_about(report, FINDING_PINNED_MEMORY, row);
    bool is_torch = torch.bytes >= percent_of(bytes, MOST_PERCENT),
         is_rounded = is_torch && !has_rounding_off(query.process) && torch.largest_rounded &&
                      torch.rounded_bytes >= percent_of(torch.bytes, MOST_PERCENT);
    query.facts[0] = is_torch ? "tensors" : NULL;
    query.facts[1] = torch.is_from_loader ? "batches" : NULL;
    query.facts[2] = is_torch && !torch.is_old ? "tensors-may-be-exact" : NULL;
    const char *diagnosis = intern_format(
        "%s is pinned host memory: RAM that is locked for a GPU, and not memory on the GPU. It counts against "
        "the limit and cannot be reclaimed, though other tools may show it as cache; %s of it comes from %s.%s",
        describe_share(report, bytes), describe_part(row->resident_bytes, bytes), holder_label(row),
        is_rounded ? rounding_sentence(torch.largest_rounded) : "");
    finding_add_cured(found, (struct finding){FINDING_PINNED_MEMORY, FINDING_RANK_CAUSE, bytes, .message = diagnosis},
                      cure_find(&query, "Pin less at a time: copy through a small buffer that is reused, and release "
                                        "each block when it is no longer needed."));
}
