#include "recorder/control/names.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memtrace/linux.h"
#include "memtrace/notice.h"

#define LEAST_PEAK_BYTES (16 * MIB)       /* a smaller job has no holder that anyone would look up */
#define LEAST_HEADROOM_BYTES (32 * MIB)   /* of which the report may take half */
#define MIDWAY_HEADROOM_BYTES (256 * MIB) /* a job that is running may need its headroom at any moment */
#define MIDWAY_ALLOWANCE_BYTES (16 * MIB) /* as it adds to the job's peak */
#define FIRST_MIDWAY_US (5 * SECOND_US)   /* and then each time the job's age has doubled */
#define LONGEST_US (10 * SECOND_US)       /* it limits its own time, but may be slow to load */
#define MOST_COPIED_BYTES (512 * KIB)     /* well within what the trace's buffer takes at once */

enum {
    JOB_TIME_PARTS = 200,   /* a script of many commands pays at most this part of its time */
    NEW_PEAK_PERCENT = 125, /* but a peak so far above the last that was named is always worth it: there can be few */
};

static bool is_due(const struct names *names, const struct monitor_summary *summary, enum naming_occasion occasion,
                   uint64_t now_us)
{
    uint64_t headroom_bytes = excess(summary->limit_bytes, summary->used_bytes);
    if (summary->peak_bytes < LEAST_PEAK_BYTES)
        return false;
    if (occasion == NAMING_MIDWAY)
        return headroom_bytes >= MIDWAY_HEADROOM_BYTES && now_us >= max_u64(FIRST_MIDWAY_US, 2 * names->started_us);
    return headroom_bytes >= LEAST_HEADROOM_BYTES &&
           (names->spent_us <= now_us / JOB_TIME_PARTS || (summary->kills && !names->kills) ||
            summary->peak_bytes >= percent_of(names->peak_bytes, NEW_PEAK_PERCENT));
}

static void start(struct names *names, struct monitor *monitor, uint64_t allowance_bytes)
{
    char *prefix = installation_prefix(2), *option = format_text("--print-symbols=%" PRIu64 "B", allowance_bytes);
    names->output = (int)syscall(SYS_memfd_create, "memtrace-names", LINUX_MFD_CLOEXEC);
    pid_t report = prefix && names->output >= 0
                       ? notice_start_report(prefix, option, trace_path(monitor->trace), names->output)
                       : -1;
    if (report > 0)
        untraced_exempt(&monitor->snapshots.untraced, names->report = report);
    else
        close(names->output);
    free(option);
    free(prefix);
}

/* What is no whole record ends the copy: the report may have been killed, or have printed an error. */
static void copy_symbols(int output, struct trace *trace)
{
    struct stat file;
    size_t size = fstat(output, &file) == 0 ? min_u64((uint64_t)file.st_size, MOST_COPIED_BYTES) : 0;
    void *mapping = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, output, 0) : MAP_FAILED;
    if (mapping == MAP_FAILED)
        return;
    const uint8_t *at = mapping, *end = at + size;
    for (struct record record; record_decode(&at, end, &record) == DECODE_OK && record.type == RECORD_SYMBOL;) {
        struct symbol_record symbol;
        record_unpack(&record, &symbol);
        trace_write(trace, RECORD_SYMBOL, &symbol);
    }
    munmap(mapping, size);
}

void names_finish(struct names *names, struct trace *trace)
{
    if (!names->report)
        return;
    if (waitpid(names->report, NULL, WNOHANG) == 0)
        kill(names->report, SIGKILL);
    copy_symbols(names->output, trace);
    close(names->output);
    names->report = 0;
    names->spent_us += trace_now_us(trace) - names->started_us;
}

bool names_run(struct names *names, struct monitor *monitor, enum naming_occasion occasion)
{
    struct trace *trace = monitor->trace;
    struct monitor_summary summary = monitor_summary(monitor);
    uint64_t now_us = trace_now_us(trace), frames = monitor->processes->sites->frames.count,
             headroom_bytes = excess(summary.limit_bytes, summary.used_bytes);
    if (names->report && waitpid(names->report, NULL, WNOHANG) == 0 && now_us - names->started_us < LONGEST_US &&
        headroom_bytes >= (occasion == NAMING_MIDWAY ? MIDWAY_HEADROOM_BYTES : LEAST_HEADROOM_BYTES) / 2)
        return true;
    names_finish(names, trace);
    if (frames == names->frames || !is_due(names, &summary, occasion, now_us))
        return false;
    names->position = names->position ? names->position : trace_flush(trace);
    if (!trace_has_reached(trace, names->position) || !trace_is_in_place(trace))
        return true;
    *names = (struct names){.started_us = now_us,
                            .spent_us = names->spent_us,
                            .frames = frames,
                            .peak_bytes = summary.peak_bytes,
                            .kills = summary.kills};
    start(names, monitor, occasion == NAMING_MIDWAY ? MIDWAY_ALLOWANCE_BYTES : headroom_bytes / 2);
    return names->report != 0;
}
