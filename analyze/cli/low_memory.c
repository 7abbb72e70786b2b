/* Such a report watches its own anonymous memory. RLIMIT_DATA would also count the binaries that libdw maps, which are
 * only cache, and of which a job with many libraries has far more than the limit. */
#include "cli/low_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "cli/folders.h"
#include "cli/running_line.h"
#include "memtrace/text.h"
#include "symbols/binaries.h"

/* With what one interval can add, this is within the headroom that the recorder checks for before it warns. */
#define WARNING_BYTES (16 * MIB)
#define WATCH_EVERY_US MILLISECOND_US

enum { WARNING_MOMENTS = 24 };

/* Static, for the handlers of exit and of the timer. */
static char *volatile owed_line;
static volatile uint64_t allowance_bytes; /* 0 once the report is made */
static int sizes_fd;

static void warn_plainly(void)
{
    const char *line = owed_line;
    owed_line = NULL;
    if (line)
        (void)!write(STDOUT_FILENO, line, strlen(line));
}

static void give_up_if_large(int signal)
{
    (void)signal;
    enum { SIZE, RESIDENT, OF_FILES, FIGURE_COUNT };
    int saved_errno = errno;
    char text[128] = "";
    uint64_t pages[FIGURE_COUNT] = {0};
    (void)!pread(sizes_fd, text, sizeof text - 1, 0);
    for (size_t at = 0, figure = 0; text[at] && figure < FIGURE_COUNT; at++) {
        if (text[at] == ' ')
            figure++;
        else
            pages[figure] = pages[figure] * 10 + (uint64_t)(text[at] - '0');
    }
    if (allowance_bytes && excess(pages[RESIDENT], pages[OF_FILES]) * (uint64_t)getpagesize() > allowance_bytes) {
        warn_plainly();
        _exit(EXIT_UNREADABLE);
    }
    errno = saved_errno;
}

static void watch_memory(uint64_t bytes)
{
    allowance_bytes = bytes;
    sizes_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up_if_large, .sa_flags = SA_RESTART}, NULL);
#ifndef __SANITIZE_ADDRESS__ /* its shadow memory would count */
    setitimer(ITIMER_REAL, &(struct itimerval){{.tv_usec = WATCH_EVERY_US}, {.tv_usec = WATCH_EVERY_US}}, NULL);
#endif
}

/* `running` may be NULL. */
static void owe(const struct options *options, const char *running)
{
    const char *trace = options->inputs.count ? options->inputs.arguments[0] : "";
    char *quoted = quote_arguments(trace, strlen(trace));
    char *sentence = format_text("%s%s%s. Details: memtrace-report %s",
                                 options->plain_warning ? options->plain_warning : "headroom is low, and falling",
                                 running ? ": the job is at " : "", running ? running : "", quoted);
    char *safe = terminal_safe(sentence), *earlier = owed_line;
    owed_line = format_text("memtrace: warning: %s\n", safe);
    free(earlier);
    free(safe);
    free(sentence);
    free(quoted);
}

void low_memory_start(struct options *options)
{
    if (options->action == ACTION_BRIEF || options->action == ACTION_WARNING || options->is_quick ||
        options->is_summary)
        binaries_save_memory();
    if (options->allowance_bytes)
        watch_memory(options->allowance_bytes);
    if (options->action != ACTION_WARNING)
        return;
    options->question.moments = WARNING_MOMENTS;
    owe(options, NULL);
    atexit(warn_plainly);
    int silence = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (silence > STDERR_FILENO) {
        dup2(silence, STDERR_FILENO);
        close(silence);
    }
    watch_memory(WARNING_BYTES);
    /* The ledger of a job with very many stacks does not fit, but this does. */
    char *running = options->inputs.count && is_plain_file(options->inputs.arguments[0])
                        ? last_running_line(options->inputs.arguments[0])
                        : NULL;
    owe(options, running);
    free(running);
}

void low_memory_finish(void)
{
    char *line = owed_line;
    allowance_bytes = 0;
    owed_line = NULL;
    free(line);
}
