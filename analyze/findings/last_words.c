/* What a failed program said of memory, where that is not its heap. */
#include "findings/finders.h"

#include "explain/verdict.h"

static const char *generic_remedy(const struct phrase *phrase)
{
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
    if (report->verdict != VERDICT_OWN_LIMIT && report->verdict != VERDICT_SAID_SO &&
        report->verdict != VERDICT_GPU_MEMORY)
        return;
    enum finding_id id = report->verdict == VERDICT_OWN_LIMIT ? FINDING_OWN_LIMIT
                         : report->verdict == VERDICT_SAID_SO ? FINDING_REPORTED_SHORTAGE
                                                              : FINDING_GPU_MEMORY;
    struct cure_query query = query_about_process(report, id, words.process);
    finding_add_cured(
        found,
        (struct finding){id, FINDING_RANK_VERDICT, words.process->words.size_bytes, .message = diagnosis_of(&words)},
        cure_find(&query, generic_remedy(words.phrase)));
}
