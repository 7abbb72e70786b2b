/* What a failed program said of memory, where that is not its heap. */
#include "findings/finders.h"

#include "explain/verdict.h"

static const char *remedy_for(const struct phrase *phrase)
{
    static const struct {
        const char *phrase, *remedy;
    } remedies[] = {
        {"duckdb-memory-limit", "DuckDB's memory_limit is 80% of the job's limit unless you set it, so raise --mem, or "
                                "the setting if you made one. To need less, SET threads lower, or SET "
                                "preserve_insertion_order=false."},
        {"dask-memory-limit", "dask ends a worker at 95% of its memory_limit, which by default is an equal share of "
                              "the job's. Run fewer workers with a larger memory_limit each, or use smaller chunks."},
        {"java-metaspace", "Raise -XX:MaxMetaspaceSize, or look for classes that are loaded again and again."},
        {"java-direct-buffers", "Raise -XX:MaxDirectMemorySize, which by default is the heap's size, and leave room "
                                "for it in --mem."},
        {"java-array-size", "No setting allows an array of more than 2^31 elements: split the data."},
        {"r-vector-limit", "Raise R_MAX_VSIZE or mem.maxVSize(), and leave room for it in --mem."},
    };
    for (size_t i = 0; i < LENGTH_OF(remedies); i++)
        if (strcmp(remedies[i].phrase, phrase->name) == 0)
            return remedies[i].remedy;
    if (phrase->kind == PHRASE_GPU)
        return "That is the GPU's own memory, which --mem does not change. Lower the batch size, or ask for a GPU with "
               "more memory.";
    return phrase->kind == PHRASE_OWN_LIMIT
               ? "Raise that setting, and leave room for it in --mem."
               : "Check that the size is what you meant, and look at ulimit -v and the program's own memory settings.";
}

static const char *diagnosis_of(const struct last_words *words)
{
    const struct words_record *figures = &words->process->words;
    return intern_format("%s (pid %" PRIu64 ") ended with %s%s%s.", process_program(words->process),
                         words->process->pid, words->phrase->said,
                         figures->size_bytes ? intern_format(", for a request of %s", SIZE(figures->size_bytes)) : "",
                         figures->limit_bytes ? intern_format(", at its own limit of %s", SIZE(figures->limit_bytes))
                                              : "");
}

void find_last_words(const struct report *report, finding_list *found)
{
    struct last_words words = report_last_words(report);
    if (!words.process || words.phrase->kind == PHRASE_HEAP_FULL)
        return;
    if (report->verdict == VERDICT_OWN_LIMIT || report->verdict == VERDICT_SAID_SO ||
        report->verdict == VERDICT_GPU_MEMORY)
        finding_add(found,
                    report->verdict == VERDICT_OWN_LIMIT ? FINDING_OWN_LIMIT
                    : report->verdict == VERDICT_SAID_SO ? FINDING_REPORTED_SHORTAGE
                                                         : FINDING_GPU_MEMORY,
                    FINDING_RANK_VERDICT, words.process->words.size_bytes, "%s %s", diagnosis_of(&words),
                    remedy_for(words.phrase));
}
