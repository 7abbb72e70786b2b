#include "explain/attached.h"

#include "base/intern.h"
#include "memtrace/units.h"

static void note_earlier_peak(struct report *report)
{
    const struct process *command = report->outcome.command;
    if (command && command->peak_bytes > 2 * report->peak.bytes + TRIFLE_BYTES)
        vector_push(
            &report->small_notes,
            intern_format("%s has had as much as %s in RAM, with its mapped files, which is more than memtrace saw.",
                          process_program(command), SIZE(command->peak_bytes)));
}

void attached_add_notes(struct report *report)
{
    static const struct {
        enum gap gap;
        const char *note;
    } gaps[] = {
        {GAP_PAGES, "A process is not dumpable, or runs with other privileges, so only its size could be read."},
        {GAP_PYTHON_MEMORY,
         "This system does not let one process read another's memory (kernel.yama.ptrace_scope, or a security policy), "
         "so Python's lines and variables could not be seen. A job that memtrace starts needs no such right."},
        {GAP_PYTHON_VERSION, "This Python is a debug build, or a version whose lines cannot be read by attaching."},
    };
    const uint64_t *notes = report->facts.notes;
    if (!notes[NOTE_ATTACHED])
        return;
    vector_push(&report->notes,
                intern_format("memtrace attached when the process had run for %s, and times count from then. It could "
                              "not see allocations, so memory is shown by mapping%s.",
                              DURATION(notes[NOTE_ATTACHED]),
                              report->executing.count ? ", and new growth by the Python line that was running" : ""));
    for (size_t i = 0; i < LENGTH_OF(gaps); i++)
        if (notes[NOTE_GAP] & gaps[i].gap)
            vector_push(&report->notes, gaps[i].note);
    if (notes[NOTE_WRITERS_UNAVAILABLE] && !report->crossing.is_found)
        vector_push(&report->small_notes, "This system does not let memtrace sample page faults (perf_event_open), so "
                                          "the report cannot say which native code is writing the memory.");
    note_earlier_peak(report);
}
