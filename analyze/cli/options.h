/* memtrace-report's command line. */
#pragma once

#include "cli/inputs.h"
#include "render/text/text.h"

#define PROGRAM "memtrace-report"

enum { EXIT_UNREADABLE = 1, EXIT_USAGE = 2 };

enum action {
    ACTION_TEXT,
    ACTION_BRIEF,
    ACTION_WARNING,
    ACTION_JSON,
    ACTION_HTML,
    ACTION_FOLDED,
    ACTION_PPROF,
    ACTION_PERFETTO,
    ACTION_CSV,
    ACTION_PROMETHEUS,
    ACTION_DUMP,
    ACTION_STORE,
    ACTION_PRUNE
};

struct options {
    enum action action;
    struct question question;
    struct text_options text;
    const char *action_option; /* as the user would type it */
    const char *plain_warning; /* the recorder's figures, for a warning that cannot make its own; or NULL */
    const char *html_path;
    uint64_t allowance_bytes; /* with --print-symbols, which only the recorder gives: the memory that it may take */
    uint64_t since_us, prune_age_us;
    bool is_diff, is_following, is_quick, is_summary, is_dry_run;
    struct inputs inputs;
};

/* Exits after --help, --version or a usage error. */
struct options options_parse(int count, char **arguments);
