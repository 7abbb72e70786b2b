#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "trace/reader.h"

#define DELAY_NS (500 * MILLISECOND_NS)
#define INTERVAL_NS (100 * MILLISECOND_NS)

enum { USUAL_PASSES = 3, MOST_PERCENT = 99 };

static struct {
    uint64_t due_ns, traces, finished_traces, percent;
    unsigned passes;
    int columns;
} progress;

static void observe(unsigned passes, uint64_t offset_bytes, uint64_t size_bytes)
{
    progress.finished_traces += passes < progress.passes;
    progress.passes = passes;
    if (now_ns() < progress.due_ns)
        return;
    progress.due_ns = now_ns() + INTERVAL_NS;
    uint64_t done =
        100 * (progress.finished_traces * USUAL_PASSES + passes) + min_u64(scale(100, offset_bytes, size_bytes), 100);
    progress.percent = clamp_u64(done / (progress.traces * USUAL_PASSES), progress.percent, MOST_PERCENT);
    progress.columns =
        fprintf(stderr, "\rReading the trace%s: %" PRIu64 "%%", progress.traces > 1 ? "s" : "", progress.percent);
}

/* A command in the background leaves the terminal alone. */
static bool has_terminal(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return isatty(STDERR_FILENO) && (foreground < 0 || foreground == getpgrp());
}

void progress_start(size_t trace_count)
{
    progress = (__typeof__(progress)){.due_ns = now_ns() + DELAY_NS, .traces = max_u64(trace_count, 1)};
    if (has_terminal())
        reader_observe_progress(observe);
}

void progress_start_counting(void)
{
    progress = (__typeof__(progress)){.due_ns = has_terminal() ? now_ns() + DELAY_NS : UINT64_MAX};
}

void progress_count(const char *activity, size_t done, size_t total)
{
    if (now_ns() < progress.due_ns)
        return;
    progress.due_ns = now_ns() + INTERVAL_NS;
    progress.columns =
        fprintf(stderr, "\r%s the traces: %*zu of %zu", activity, snprintf(NULL, 0, "%zu", total), done, total);
}

void progress_stop(void)
{
    reader_observe_progress(NULL);
    if (progress.columns > 0)
        fprintf(stderr, "\r%*s\r", progress.columns, "");
    progress.columns = 0;
}
