#include "launcher/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "memtrace/session.h"
#include "memtrace/signals.h"
#include "memtrace/text.h"
#include "memtrace/units.h"

#define MOST_SAMPLE_BYTES GIB /* the sampler's fixed-point arithmetic is safe up to here */

static const char help[] =
    "Runs a job, and records what it does with its memory.\n"
    "\n"
    "  memtrace python train.py              explain an out-of-memory kill, if one comes\n"
    "  srun memtrace -o traces/ ./solver     one trace for each node, in a folder\n"
    "  memtrace --limit 16G ./solver         what would cross 16 GiB?\n"
    "\n"
    "usage: memtrace [OPTION]... [--] COMMAND [ARGUMENT]...\n"
    "       memtrace [OPTION]... --attach PID\n"
    "       memtrace --mark TEXT...\n"
    "\n"
    "  -o, --output FILE   the trace's file or folder; %j %A %a %s %N as in Slurm\n"
    "      --limit SIZE    report against this limit, and kill nothing (a bare number is MiB)\n"
    "      --sample BYTES  record one small block in this many bytes (default 512K; 0: every call)\n"
    "      --signal SIG@WHEN\n"
    "                      signal the command once as the limit nears: USR1@85%, or USR1@120s ahead\n"
    "      --attach PID    watch a job that is running already, until it ends or Ctrl-C\n"
    "      --mark TEXT     in a traced script, say where the job is, such as 'sample 3'\n"
    "  -q, --quiet         print nothing\n"
    "  -h, --help\n"
    "      --version\n"
    "\n"
    "memtrace ends as the command did. memtrace-report explains the trace.\n";

static _Noreturn void refuse(const char *problem, const char *subject, const char *remedy)
{
    complain("memtrace", "%s%s%s", problem, subject, remedy);
    exit(2);
}

static void check_sizes(const struct options *options)
{
    uint64_t bytes;
    if (options->limit && (!parse_size(options->limit, MIB, &bytes) || bytes == 0))
        refuse("--limit '", options->limit, "' is not a size. Write it like 16G, 1.5G or 512M; a bare number is MiB.");
    if (options->sample && (!parse_size(options->sample, 1, &bytes) || bytes > MOST_SAMPLE_BYTES))
        refuse("--sample '", options->sample,
               "' is not a size up to 1G. Write it like 512K or 4096, or 0 for every call.");
    if (options->output && !*options->output)
        refuse("-o needs a name", "", ", such as -o trace.zst");
}

static void check_signal(struct options *options)
{
    const char *source = options->signal ? "--signal" : ENV_SIGNAL, *inherited = getenv(ENV_SIGNAL);
    options->signal = options->signal ? options->signal : inherited && *inherited ? inherited : NULL;
    struct signal_request request = {0};
    const char *problem = options->signal ? signal_request_parse(options->signal, &request) : NULL;
    if (!problem && request.share == WHOLE_SHARE && !options->limit && !getenv(ENV_LIMIT))
        problem = "would come with the kill. Ask for a lower share, as in USR1@85%.";
    if (problem) {
        complain("memtrace", "%s '%s' %s", source, options->signal, problem);
        exit(2);
    }
}

static pid_t parse_pid(const char *text)
{
    char *end;
    long pid = strtol(text, &end, 10);
    if (pid <= 0 || pid > INT_MAX || end[strspn(end, " \r\n")])
        refuse("--attach '", text, "' is not one process id. ps or scontrol listpids shows them.");
    return (pid_t)pid;
}

struct options options_parse(int count, char **arguments)
{
    enum { LIMIT = 256, SAMPLE, SIGNAL, MARK, ATTACH, VERSION };
    static const struct option known[] = {
        {"output", required_argument, NULL, 'o'},    {"limit", required_argument, NULL, LIMIT},
        {"sample", required_argument, NULL, SAMPLE}, {"signal", required_argument, NULL, SIGNAL},
        {"mark", required_argument, NULL, MARK},     {"attach", required_argument, NULL, ATTACH},
        {"quiet", no_argument, NULL, 'q'},           {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, VERSION},     {0},
    };
    struct options options = {.is_quiet = environment_flag(ENV_QUIET)};
    opterr = 0;
    for (int at = optind, option; (option = getopt_long(count, arguments, "+:o:qh", known, NULL)) != -1; at = optind) {
        switch (option) {
        case 'o':
            options.output = optarg;
            break;
        case LIMIT:
            options.limit = optarg;
            break;
        case SAMPLE:
            options.sample = optarg;
            break;
        case SIGNAL:
            options.signal = optarg;
            break;
        case MARK: /* all that follows is text, whatever it looks like */
            arguments[optind - 1] = optarg;
            return (struct options){.is_mark = true, .command = arguments + optind - 1};
        case ATTACH:
            options.attached_pid = parse_pid(optarg);
            break;
        case 'q':
            options.is_quiet = true;
            break;
        case 'h':
        case VERSION:
            fputs(option == 'h' ? help : "memtrace " MEMTRACE_VERSION "\n", stdout);
            exit(0);
        case ':':
            refuse("", arguments[at], " needs a value. See memtrace --help.");
        default:
            refuse("unknown option ", arguments[at], ". See memtrace --help.");
        }
    }
    if (options.attached_pid && options.sample)
        refuse("--sample does not go with --attach", "", ", which sees no allocations.");
    check_sizes(&options);
    if (options.attached_pid) /* a signal for a job that did not ask for one takes the option itself */
        unsetenv(ENV_SIGNAL);
    check_signal(&options);
    if (options.attached_pid && optind < count)
        refuse("--attach takes one process id and no command, but there is also ", arguments[optind], ".");
    if (!options.attached_pid && optind >= count)
        refuse("no command given", "", ". Example: memtrace python train.py");
    options.command = arguments + optind;
    return options;
}
