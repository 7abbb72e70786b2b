/* The options of an #SBATCH line, as sbatch reads them: it splits words much as a shell does, and gives them to
 * getopt_long. What sbatch would refuse may be read in any way, as such a job never runs. */
#pragma once

#include "memtrace/records.h"

struct directive_word {
    const char *start; /* in the line; NULL if there is no such word */
    char text[64];     /* without its quotes. Only sizes, times and the names of options must fit */
};

/* Takes the next word of the options, and moves past it. */
struct directive_word directive_take_word(const char **options);

/* Whether the word is an option that takes the next one for its value, whatever that looks like. */
bool directive_takes_any_value(const char *word);

/* The value of a long option, such as "--mem", in a line that starts with its mark. Of repeats, the last counts. */
struct directive_word directive_value(const char *line, const char *name);

/* Whether the line has --mem, --mem-per-cpu or --mem-per-gpu. */
bool directive_asks_for_memory(const char *line);

/* Changes *limit_s if the line sets the time limit: to whole minutes as Slurm does, or to 0 for none. */
void directive_read_time_limit(const char *line, uint64_t *limit_s);

/* Two sentences on a directive that sbatch did not read, as a new string. `effect` goes at the end of the first. */
char *directive_complaint(const struct directive_record *directive, const char *effect);

/* The length of the dash that the text starts with, if it is one that a word processor makes of a hyphen; else 0. */
size_t typeset_dash_length(const char *text);
