#include "signal_names.h"

#include <inttypes.h>
#include <signal.h>

#include "keep.h"

#define NAMED(signal) [signal] = #signal

const char *signal_name(uint64_t number)
{
    static const char *const names[] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP), NAMED(SIGABRT), NAMED(SIGBUS),
        NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1), NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM),
        NAMED(SIGTERM), NAMED(SIGTSTP), NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS),
    };
    return number < LENGTH_OF(names) && names[number] ? names[number] : keep_format("signal %" PRIu64, number);
}

const char *describe_end(const struct process *process)
{
    if (!process_was_signaled(process))
        return keep_format("with exit status %" PRIu64, process->exit_code);
    return process->has_status ? keep_format("by %s", signal_name(process->signal)) : "by a signal";
}
