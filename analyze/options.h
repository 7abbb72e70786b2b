/* memtrace-report's command line. */
#pragma once

#include "model/report.h"
#include "render/text.h"

#define PROGRAM "memtrace-report"

enum { EXIT_UNREADABLE = 1, EXIT_USAGE = 2 };

enum action { ACTION_TEXT, ACTION_BRIEF, ACTION_WARNING, ACTION_JSON, ACTION_DUMP };

struct options {
    enum action action;
    struct question question;
    struct text_options text;
    char **traces;
    size_t trace_count;
};

/* Exits after --help, --version or a usage error. */
struct options options_parse(int count, char **arguments);
