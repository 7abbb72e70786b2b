/* Finds what a program's output says of its end.
 *
 * The last phrase about memory counts, unless another error comes after it. It is the program's last word only if no
 * more follows than belongs to such a message. Indented lines are stack traces and quoted source, and say nothing. */
#pragma once

#include "memtrace/phrases.h"
#include "memtrace/records.h"

/* Writes over `text`, which has room for a NUL after its `length`. What starts before `recent_from` is no last word.
 * The record gets no time and no process, and its texts are those of `phrases`. */
struct words_record last_words_find(const struct phrases *phrases, char *text, size_t length, size_t recent_from);
