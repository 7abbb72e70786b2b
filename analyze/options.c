#include "options.h"

#include <getopt.h>
#include <stdio.h>

#include "memtrace/text.h"
#include "memtrace/units.h"

static const char help[] =
    "Explains a trace that memtrace wrote.\n"
    "\n"
    "  memtrace-report                         the newest trace in this folder\n"
    "  memtrace-report trace.zst               the peak, what crossed the limit, and who held the memory\n"
    "  memtrace-report traces/                 every node and array task of a job, and one --mem for it\n"
    "  memtrace-report --limit 8G trace.zst    what would have crossed 8 GiB, and when?\n"
    "  memtrace-report --at 1:30:00 trace.zst  who held the memory after an hour and a half?\n"
    "\n"
    "usage: memtrace-report [OPTION]... [TRACE or FOLDER]...\n"
    "\n"
    "Questions\n"
    "  --limit SIZE      report against this limit (a bare number is MiB)\n"
    "  --at TIME         the holders at this time into the job: 90, 1.5s, 5m, 1:30:00\n"
    "  --pid PID         the holders in this process alone\n"
    "  --top N           this many rows in each table\n"
    "  --full-stacks     every frame, and one row for each stack\n"
    "\n"
    "Output\n"
    "  --brief           the few lines that memtrace prints when a job fails\n"
    "  --json            one JSON object\n"
    "  --dump            the trace's records as text\n"
    "  -h, --help\n"
    "  --version\n"
    "\n"
    "Exits with 0 if it made a report, 1 if no trace could be read, and 2 on a usage error.\n";

enum { LIMIT = 256, AT, PID, TOP, FULL_STACKS, BRIEF, WARNING, JSON, DUMP, VERSION };

static _Noreturn void refuse(const char *problem, const char *subject, const char *remedy)
{
    complain(PROGRAM, "%s%s%s", problem, subject, remedy);
    exit(EXIT_USAGE);
}

static uint64_t positive_number(const char *text, const char *problem)
{
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || !value || value > UINT32_MAX)
        refuse(problem, text, "' is not a whole number above 0.");
    return value;
}

static void choose(struct options *options, enum action action, const char *argument)
{
    if (options->action != ACTION_TEXT && options->action != action)
        refuse("", argument, " cannot be combined with another kind of output. See memtrace-report --help.");
    options->action = action;
}

static void take(struct options *options, int option, const char *argument)
{
    switch (option) {
    case LIMIT:
        if (!parse_size(optarg, MIB, &options->question.limit_bytes) || !options->question.limit_bytes)
            refuse("--limit '", optarg, "' is not a size. Write it like 16G, 1.5G or 512M; a bare number is MiB.");
        break;
    case AT:
        options->question.has_time = true;
        if (!parse_duration(optarg, &options->question.time_us))
            refuse("--at '", optarg, "' is not a time. Write it like 90, 1.5s, 5m or 1:30:00.");
        break;
    case PID:
        options->question.pid = positive_number(optarg, "--pid '");
        break;
    case TOP:
        options->text.top = positive_number(optarg, "--top '");
        break;
    case FULL_STACKS:
        options->text.full_stacks = true;
        break;
    case BRIEF:
        choose(options, ACTION_BRIEF, argument);
        break;
    case WARNING:
        choose(options, ACTION_WARNING, argument);
        break;
    case JSON:
        choose(options, ACTION_JSON, argument);
        break;
    case DUMP:
        choose(options, ACTION_DUMP, argument);
        break;
    case 'h':
    case VERSION:
        fputs(option == 'h' ? help : PROGRAM " " MEMTRACE_VERSION "\n", stdout);
        exit(0);
    case ':':
        refuse("", argument, " needs a value. See memtrace-report --help.");
    default:
        refuse("unknown option ", argument, ". See memtrace-report --help.");
    }
}

struct options options_parse(int count, char **arguments)
{
    static const struct option known[] = {
        {"limit", required_argument, NULL, LIMIT},
        {"at", required_argument, NULL, AT},
        {"pid", required_argument, NULL, PID},
        {"top", required_argument, NULL, TOP},
        {"full-stacks", no_argument, NULL, FULL_STACKS},
        {"brief", no_argument, NULL, BRIEF},
        {"warning", no_argument, NULL, WARNING},
        {"json", no_argument, NULL, JSON},
        {"dump", no_argument, NULL, DUMP},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, VERSION},
        {0},
    };
    struct options options = {0};
    opterr = 0;
    for (int option; (option = getopt_long(count, arguments, ":h", known, NULL)) != -1;)
        take(&options, option,
             option == '?' && optopt > 0 && optopt < LIMIT ? (char[]){'-', (char)optopt, '\0'} : arguments[optind - 1]);
    options.traces = arguments + optind;
    options.trace_count = (size_t)(count - optind);
    return options;
}
