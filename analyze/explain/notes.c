#include "explain/notes.h"

#include <inttypes.h>

#include "base/intern.h"
#include "cures/table.h"
#include "memtrace/units.h"
#include "symbols/binaries.h"

static void add(struct report *report, const char *note)
{
    vector_push(&report->notes, note);
}

/* Only for a module that leaves one of the largest rows without a name. */
static void note_missing_binary(struct report *report, const struct catalog *catalog)
{
    FOR_EACH (row, &report->ledger.rows) {
        if (row->resident_bytes < percent_of(report->ledger.bytes, NOTABLE_PERCENT) || !row->stack ||
            row->stack->lead->function)
            continue;
        FOR_EACH (module, &catalog->modules) {
            if (module->path == row->stack->lead->module && !binary_is_available(module)) {
                const char *image = module->images.paths[0];
                add(report,
                    intern_format("%s is missing or has changed since the run, so its functions have no names here.%s",
                                  module->path,
                                  image ? intern_format(" If it is in %s, that image must be in its place, and "
                                                        "unsquashfs 4.5 or later on the PATH.",
                                                        image)
                                        : ""));
                return;
            }
        }
    }
}

/* Only a cgroup tells whose a file is that no process was seen with. */
static void note_unowned_files(struct report *report)
{
    FOR_EACH (row, &report->ledger.rows) {
        if (!report->limit.cgroup.cgroup_version && row->subject == SUBJECT_FILE && !row->pid &&
            row->resident_bytes >= percent_of(report->ledger.bytes, NOTABLE_PERCENT)) {
            add(report, intern_format("%s counts as this job's because it is yours and appeared while the job ran. "
                                      "If another job of yours ran on the node, it may be that job's.",
                                      row->name));
            return;
        }
    }
}

static void note_capacities(struct report *report)
{
    static const struct {
        enum capacity capacity;
        const char *note;
    } notes[] = {
        {CAPACITY_WHOLE_STACKS, "The job has a great many call stacks. In later ones of blocks below 16 MiB, a "
                                "recursion is shown once, and outer frames may be left out."},
        {CAPACITY_MEMORY_FILES,
         "There were too many files in /dev/shm and the like to list them all, so some shared memory has no name."},
        {CAPACITY_PENDING_FORKS,
         "More than 1,024 processes were being forked at once, so what some of them inherited has no stack."},
        {CAPACITY_RUNNING_LINES, "The job ran through too many different call stacks to follow, so what it was running "
                                 "is known only for its earlier part."},
        {CAPACITY_PYTHON_THREADS, "Of a Python process with more than 256 threads, only the oldest were seen running."},
        {CAPACITY_MODULES, "A process had more than 2,047 libraries on its stacks, so stacks end at the later ones."},
        {CAPACITY_OBJECTS, "Julia compiled more code than a trace keeps, so later functions have no names."},
    };
    for (size_t i = 0; i < LENGTH_OF(notes); i++)
        if (report->facts.notes[NOTE_CAPACITY] & notes[i].capacity)
            vector_push(&report->small_notes, notes[i].note);
}

void notes_collect(struct report *report, const struct catalog *catalog)
{
    const struct facts *facts = &report->facts;
    if (facts->damage)
        add(report, intern_format("The trace is %s after %s; this report ends there.", facts->damage,
                                  format_duration(facts->end.time_us).text));
    if (report->question.limit_bytes && report->limit.source != LIMIT_OPTION)
        add(report,
            intern_format("--limit is ignored: the job hit a lower limit, so the trace cannot say what would cross %s.",
                          format_size(report->question.limit_bytes).text));
    if (report->outcome.outside_victim)
        add(report, intern_format("The kernel killed %s (pid %" PRIu64
                                  ") for want of memory. It shared the job's cgroup, but memtrace did not start it.",
                                  report->outcome.outside_victim->command, report->outcome.outside_victim->pid));
    if (facts->notes[NOTE_PYTHON_UNSUPPORTED])
        add(report,
            "This Python is a debug build or a version that memtrace does not know, so its stacks are native ones.");
    if (facts->notes[NOTE_R_UNSUPPORTED])
        add(report, "This R is a version that memtrace does not know, so its stacks are native ones.");
    if (facts->notes[NOTE_JULIA_UNLISTED])
        add(report, "This Julia did not list the code that it compiled, so your functions are missing from its stacks. "
                    "Run again with ENABLE_GDBLISTENER=1.");
    if (facts->notes[NOTE_PYTHON_FREE_THREADED])
        add(report, "Free-threaded Python takes its objects from large mappings, so they count for the line that made "
                    "the mapping. To see more of their lines, run again with MIMALLOC_ARENA_RESERVE=0.");
    if (facts->notes[NOTE_HUGE_PAGES])
        add(report,
            intern_format("The job also had up to %s in explicit huge pages. They do not count against its limit "
                          "here, so they are in no figure of this report.",
                          format_size(facts->notes[NOTE_HUGE_PAGES]).text));
    if (facts->notes[NOTE_STACKS_CUT])
        add(report, "The job has more call stacks than the recorder keeps, so later ones lack their inner frames.");
    note_unowned_files(report);
    note_capacities(report);
    if (facts->notes[NOTE_WRITERS_UNAVAILABLE] && report->crossing.is_found && !report->crossing.is_refusal)
        vector_push(&report->small_notes,
                    "This system does not let memtrace sample page faults (perf_event_open), so the report "
                    "cannot say which code was writing the memory that crossed the limit.");
    if (catalog->most_minor_bytes)
        vector_push(&report->small_notes, intern_format("The trace has a great many call stacks. Those that never held "
                                                        "more than %s are shown with only their main frames.",
                                                        format_size(catalog->most_minor_bytes).text));
    if (binaries_lack_room())
        vector_push(
            &report->small_notes,
            "ulimit -v leaves this report too little room to read every binary, so some frames lack a name or a line.");
    note_missing_binary(report, catalog);
    FOR_EACH (problem, &cure_table()->entries.problems)
        vector_push(&report->small_notes, intern_format("Left out of the table of cures: %s", *problem));
}
