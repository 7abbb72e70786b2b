#include "cli/options.h"

#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include "memtrace/text.h"
#include "memtrace/units.h"

static const char help[] =
    "Explains a trace that memtrace wrote.\n"
    "\n"
    "  memtrace-report                            the newest job in this folder, with all its steps and nodes\n"
    "  memtrace-report --job 4711                 that job; so does memtrace-report slurm-4711.out\n"
    "  memtrace-report trace.zst                  the peak, what crossed the limit, and who held the memory\n"
    "  memtrace-report traces/                    every node and array task of a job, and one --mem for it\n"
    "  memtrace-report --html job.html trace.zst  one page to explore, or to attach to a ticket\n"
    "  memtrace-report --limit 8G trace.zst       what would have crossed 8 GiB, and when?\n"
    "  memtrace-report --at 1:30:00 trace.zst     who held the memory after an hour and a half?\n"
    "  memtrace-report --diff old.zst new.zst     which functions hold more than before?\n"
    "  memtrace-report --follow trace.zst         watch a running job's headroom\n"
    "  memtrace-report --summary traces/          one row for each job, kills by cause, and memory never used\n"
    "\n"
    "usage: memtrace-report [OPTION]... [TRACE or FOLDER]...\n"
    "\n"
    "Questions\n"
    "  --job ID          a job, or a task such as 4711_3: here, in MEMTRACE_OUTPUT, and below each FOLDER\n"
    "  --limit SIZE      report against this limit (a bare number is MiB)\n"
    "  --at TIME         the holders at this time into the job: 90, 1.5s, 5m, 1:30:00\n"
    "  --pid PID         the holders in this process alone\n"
    "  --top N           this many rows in each table\n"
    "  --full-stacks     every frame, and one row for each stack\n"
    "  --diff OLD NEW    which holders grew between two runs, matched by function\n"
    "  --follow          keep the report up to date until the job ends\n"
    "\n"
    "Output\n"
    "  --brief           the few lines that memtrace prints when a job fails\n"
    "  --json            one JSON object\n"
    "  --html FILE       one page that works offline\n"
    "  --format FORMAT   folded    the stacks at the peak, for flamegraph.pl and speedscope\n"
    "                    pprof     the same, for pprof\n"
    "                    perfetto  counters and events, for Perfetto and chrome://tracing\n"
    "                    csv       the timeline\n"
    "  --dump            the trace's records as text\n"
    "\n"
    "Many jobs\n"
    "  --summary         one row for each job below the folders, and totals; also with --json, --format csv,\n"
    "                    or --format prometheus\n"
    "  --since AGE       of those, only the jobs that have run within this time: 12h, 7d\n"
    "  --prune AGE       delete the finished traces below the folders that are older than this: 30d\n"
    "  --dry-run         only list what --prune would delete\n"
    "\n"
    "Other\n"
    "  --store-symbols   add function names and lines to the trace, before it moves or the job is rebuilt;\n"
    "                    --store-symbols=quick adds only those that matter most\n"
    "  -h, --help\n"
    "  --version\n"
    "\n"
    "Exits with 0 if it made a report, 1 if no trace could be read or a file could not be written, and 2 on a\n"
    "usage error.\n";

enum {
    LIMIT = 256,
    JOB,
    AT,
    PID,
    TOP,
    FULL_STACKS,
    DIFF,
    FOLLOW,
    BRIEF,
    WARNING,
    JSON,
    HTML,
    FORMAT,
    DUMP,
    STORE,
    PRINT_SYMBOLS,
    SUMMARY,
    SINCE,
    PRUNE,
    DRY_RUN,
    VERSION
};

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

/* A bare 30 would be seconds and 3m minutes, where days and months may be meant. */
static uint64_t age_us(const char *text, const char *problem)
{
    uint64_t value;
    if (!parse_duration(text, &value) || !strchr("hd", text[excess(strlen(text), 1)]) || value < SECOND_US)
        refuse(problem, text, "' is not an age. Write it in days or hours, like 30d or 12h.");
    return value;
}

static _Noreturn void refuse_pair(const char *first, const char *second)
{
    complain(PROGRAM, "%s cannot be combined with %s. See memtrace-report --help.", first, second);
    exit(EXIT_USAGE);
}

static void choose(struct options *options, enum action action, const char *option)
{
    if (options->action_option && options->action != action)
        refuse_pair(option, options->action_option);
    options->action = action;
    options->action_option = option;
}

static void choose_format(struct options *options, const char *name)
{
    static const char *const formats[] = {[ACTION_TEXT] = "--format text",
                                          [ACTION_JSON] = "--format json",
                                          [ACTION_FOLDED] = "--format folded",
                                          [ACTION_PPROF] = "--format pprof",
                                          [ACTION_PERFETTO] = "--format perfetto",
                                          [ACTION_CSV] = "--format csv",
                                          [ACTION_PROMETHEUS] = "--format prometheus"};
    for (enum action action = 0; action < LENGTH_OF(formats); action++) {
        if (formats[action] && strcmp(formats[action] + strlen("--format "), name) == 0) {
            choose(options, action, formats[action]);
            return;
        }
    }
    refuse("--format '", name,
           strcmp(name, "html") == 0
               ? "' is not a format. Write --html FILE."
               : "' is not a format. Choose folded, pprof, perfetto or csv; or with --summary, csv or prometheus.");
}

/* These have no default folder: one deletes files, and both would walk through a whole home. */
static void check_site_command(const struct options *options)
{
    enum action action = options->action;
    const struct question *question = &options->question;
    const char *command = action == ACTION_PRUNE ? "--prune" : "--summary";
    bool has_format =
        action == ACTION_TEXT || action == ACTION_JSON || action == ACTION_CSV || action == ACTION_PROMETHEUS;
    const struct {
        bool is_given;
        const char *option;
    } misfits[] = {
        {options->is_summary && action == ACTION_PRUNE, "--summary"},
        {options->is_summary && !has_format, options->action_option},
        {question->limit_bytes, "--limit"},
        {question->has_time, "--at"},
        {question->pid, "--pid"},
        {options->text.full_stacks, "--full-stacks"},
        {options->is_diff, "--diff"},
        {options->is_following, "--follow"},
        {action == ACTION_PRUNE && options->inputs.job_id, "--job"},
        {action == ACTION_PRUNE && options->text.top, "--top"},
    };
    for (size_t i = 0; i < LENGTH_OF(misfits); i++)
        if (misfits[i].is_given)
            refuse_pair(misfits[i].option, command);
    if (!options->inputs.count)
        refuse(command, " needs a folder", ". For this one, add a dot.");
}

/* An option that would be silently ignored is refused. */
static void check_combination(const struct options *options)
{
    if (!options->is_summary && (options->since_us || options->action == ACTION_PROMETHEUS))
        refuse(options->since_us ? "--since" : options->action_option, " needs --summary", ".");
    if (options->is_dry_run && options->action != ACTION_PRUNE)
        refuse("--dry-run", " needs --prune", ".");
    if (options->is_summary || options->action == ACTION_PRUNE)
        check_site_command(options);
    enum action action = options->action;
    const struct question *question = &options->question;
    bool reads_model = action != ACTION_DUMP && action != ACTION_STORE;
    bool shows_moment = reads_model && action != ACTION_CSV && action != ACTION_PERFETTO;
    bool is_plain = action == ACTION_TEXT || action == ACTION_JSON;
    const char *misfit = question->limit_bytes && !reads_model                         ? "--limit"
                         : question->has_time && !shows_moment                         ? "--at"
                         : question->pid && !shows_moment                              ? "--pid"
                         : options->is_diff && !is_plain                               ? "--diff"
                         : options->is_following && !is_plain && action != ACTION_HTML ? "--follow"
                                                                                       : NULL;
    if (misfit)
        refuse_pair(misfit, options->action_option);
    if (options->is_following && (options->is_diff || question->has_time))
        refuse_pair("--follow", options->is_diff ? "--diff" : "--at");
    if (options->is_diff && (question->pid || options->inputs.job_id))
        refuse_pair("--diff", question->pid ? "--pid" : "--job");
    if (options->is_diff && options->inputs.count != 2)
        refuse("--diff needs two traces", "", ": memtrace-report --diff OLD NEW");
    if (action == ACTION_PPROF && isatty(STDOUT_FILENO))
        refuse("--format pprof is binary", "", ". Send it to a file: memtrace-report --format pprof > job.pb.gz");
}

static void take(struct options *options, int option, const char *argument)
{
    switch (option) {
    case LIMIT:
        if (!parse_size(optarg, MIB, &options->question.limit_bytes) || !options->question.limit_bytes)
            refuse("--limit '", optarg, "' is not a size. Write it like 16G, 1.5G or 512M; a bare number is MiB.");
        break;
    case JOB:
        if (!*optarg || *optarg == '-' || strpbrk(optarg, "/, "))
            refuse("--job '", optarg, "' is not a job id. Write one, like 4711 or 4711_3.");
        options->inputs.job_id = optarg;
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
        choose(options, ACTION_BRIEF, "--brief");
        break;
    case WARNING:
        choose(options, ACTION_WARNING, "--warning");
        options->plain_warning = optarg;
        break;
    case JSON:
        choose(options, ACTION_JSON, "--json");
        break;
    case DUMP:
        choose(options, ACTION_DUMP, "--dump");
        break;
    case HTML:
        if (!*optarg || starts_with(optarg, "--"))
            refuse("--html needs the name of the page to write", "", ": memtrace-report --html job.html TRACE");
        choose(options, ACTION_HTML, "--html");
        options->html_path = optarg;
        break;
    case FORMAT:
        choose_format(options, optarg);
        break;
    case STORE:
        if (optarg && strcmp(optarg, "quick") != 0)
            refuse("--store-symbols=", optarg, " is not known. Write --store-symbols or --store-symbols=quick.");
        choose(options, ACTION_STORE, "--store-symbols");
        options->is_quick = optarg;
        break;
    case PRINT_SYMBOLS:
        choose(options, ACTION_STORE, "--print-symbols");
        options->is_quick = true;
        if (!parse_size(optarg, MIB, &options->allowance_bytes) || !options->allowance_bytes)
            refuse("--print-symbols '", optarg, "' is not a size.");
        break;
    case SUMMARY:
        options->is_summary = true;
        break;
    case SINCE:
        options->since_us = age_us(optarg, "--since '");
        break;
    case PRUNE:
        choose(options, ACTION_PRUNE, "--prune");
        options->prune_age_us = age_us(optarg, "--prune '");
        break;
    case DRY_RUN:
        options->is_dry_run = true;
        break;
    case DIFF:
        options->is_diff = true;
        break;
    case FOLLOW:
        options->is_following = true;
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
        {"job", required_argument, NULL, JOB},
        {"at", required_argument, NULL, AT},
        {"pid", required_argument, NULL, PID},
        {"top", required_argument, NULL, TOP},
        {"full-stacks", no_argument, NULL, FULL_STACKS},
        {"brief", no_argument, NULL, BRIEF},
        {"warning", optional_argument, NULL, WARNING},
        {"json", no_argument, NULL, JSON},
        {"dump", no_argument, NULL, DUMP},
        {"html", required_argument, NULL, HTML},
        {"format", required_argument, NULL, FORMAT},
        {"store-symbols", optional_argument, NULL, STORE},
        {"print-symbols", required_argument, NULL, PRINT_SYMBOLS},
        {"summary", no_argument, NULL, SUMMARY},
        {"since", required_argument, NULL, SINCE},
        {"prune", required_argument, NULL, PRUNE},
        {"dry-run", no_argument, NULL, DRY_RUN},
        {"diff", no_argument, NULL, DIFF},
        {"follow", no_argument, NULL, FOLLOW},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, VERSION},
        {0},
    };
    struct options options = {0};
    opterr = 0;
    for (int option; (option = getopt_long(count, arguments, ":h", known, NULL)) != -1;)
        take(&options, option,
             option == '?' && optopt > 0 && optopt < LIMIT ? (char[]){'-', (char)optopt, '\0'} : arguments[optind - 1]);
    options.inputs.arguments = arguments + optind;
    options.inputs.count = (size_t)(count - optind);
    check_combination(&options);
    return options;
}
