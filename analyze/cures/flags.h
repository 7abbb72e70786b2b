/* The entries of the table that have the key `flag`: how a program is told how much memory to take. */
#pragma once

#include "memtrace/entries.h"

#define FLAG_KEY "flag"
#define FLAG_FROM_COMMAND "command"

struct flag_rule {
    const struct entry_field *programs, *spellings;
    const struct entry_field *times;          /* options whose value is the number of copies; may be NULL */
    const struct entry_field *places;         /* variables and FLAG_FROM_COMMAND, the strongest first; may be NULL */
    const struct entry_field *valued_options; /* that take the next word; if given, options end at the first operand */
    const char *initial;       /* the flag for the size that it starts with, which may not be the larger; may be NULL */
    const char *switches;      /* letters without a value, which a short flag may follow, as in `sort -nS` */
    const char *default_value; /* may be NULL */
    bool defaults_to_node;     /* it takes a share of the node's RAM where it is told nothing */
    uint64_t bare_unit;
};

/* One way to write the flag: "-S {size}", or "--max-old-space-size={number}". The texts are interned. */
struct flag_form {
    const char *option, *prefix; /* "-S" and "-S " */
    bool takes_unit;
};

/* Returns what is wrong with the entry, and then sets `line`; or NULL. */
const char *flag_rule_of(const struct entry *entry, struct flag_rule *rule, size_t *line);

/* All NULL if the text is not one. */
struct flag_form flag_form_of(const char *text);
