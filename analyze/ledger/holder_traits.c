#include "ledger/holder_traits.h"

#include "run/last_words.h"

const char *holder_fact(const struct holder *holder)
{
    return holder->kind == KIND_MMAP ? "mapped" : holder->kind == KIND_OTHER_PROCESSES ? "untraced" : NULL;
}

bool holder_has_trait(const struct holder *holder, const process_list *processes, enum trait trait)
{
    struct cure_query query = {.stacks = {holder->stack}, .facts = {holder_fact(holder)}, .processes = processes};
    FOR_EACH (process, processes)
        query.process = holder->pid && process->pid == holder->pid ? process : query.process;
    /* A runtime collects all its garbage before it calls its heap full. */
    if (trait == TRAIT_GARBAGE && query.process && process_said(query.process, PHRASE_HEAP_FULL))
        return false;
    return query_has_trait(&query, trait);
}
