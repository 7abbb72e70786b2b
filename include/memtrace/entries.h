/* The entries of the table of cures: YAML files, each a list of entries, each of those keys with one or more texts.
 * docs/cures.md says what the keys mean. */
#pragma once

#include "memtrace/containers.h"

#define CURES_VARIABLE "MEMTRACE_CURES"

struct entry_field {
    char *key;
    size_t line;
    VECTOR(char *) texts;
};

struct entry {
    char *path;
    size_t line;
    size_t layer; /* 0 for memtrace's own, and higher for each later folder of the variable */
    VECTOR(struct entry_field) fields;
};

struct entries {
    const char *only_key;
    VECTOR(struct entry) list;
    VECTOR(char *) problems; /* "FILE:LINE: why", for what was left out */
};

/* Reads the installation's files, and then those in the variable's folders. `prefix` may be NULL. With
 * `only_key`, the entries that lack it are not kept, and of the installation's files only that of last words is read: a
 * failed job waits for this, perhaps on a slow file system. */
struct entries entries_read(const char *prefix, const char *only_key);
void entries_free(struct entries *entries);

/* NULL if the entry has no such key. */
const struct entry_field *entry_field(const struct entry *entry, const char *key);

/* The key's first text, or NULL. */
const char *entry_text(const struct entry *entry, const char *key);

/* Where the word is among the names, whatever its case; `count` if it is not. */
size_t entry_word_index(const char *word, const char *const *names, size_t count);

/* False unless the text is a whole number. */
bool entry_number(const char *text, long *number);
