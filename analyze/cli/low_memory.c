#include "cli/low_memory.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "symbols/binaries.h"

#define WARNING_DATA_BYTES (20 * MIB) /* within the headroom that the recorder checks for before it warns */

enum { WARNING_MOMENTS = 24 };

static bool owes_warning;

static void warn_plainly(void)
{
    static const char line[] = "memtrace: warning: headroom is low, and falling. memtrace-report says what grows.\n";
    if (owes_warning)
        (void)!write(STDOUT_FILENO, line, sizeof line - 1);
}

void low_memory_start(struct options *options)
{
    if (options->action == ACTION_BRIEF || options->action == ACTION_WARNING || options->is_quick)
        binaries_save_memory();
    if (options->action != ACTION_WARNING)
        return;
    options->question.moments = WARNING_MOMENTS;
    owes_warning = true;
    atexit(warn_plainly);
    int silence = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (silence > STDERR_FILENO) {
        dup2(silence, STDERR_FILENO);
        close(silence);
    }
#ifndef __SANITIZE_ADDRESS__ /* its shadow memory counts as data */
    setrlimit(RLIMIT_DATA, &(struct rlimit){WARNING_DATA_BYTES, WARNING_DATA_BYTES});
#endif
}

void low_memory_finish(void)
{
    owes_warning = false;
}
