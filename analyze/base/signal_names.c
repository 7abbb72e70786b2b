#include "base/signal_names.h"

#include <inttypes.h>
#include <signal.h>

#include "base/intern.h"

#define NAMED(signal) [signal] = #signal

const char *signal_name(uint64_t number)
{
    static const char *const names[] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP), NAMED(SIGABRT), NAMED(SIGBUS),
        NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1), NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM),
        NAMED(SIGTERM), NAMED(SIGTSTP), NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS),
    };
    return number < LENGTH_OF(names) && names[number] ? names[number] : intern_format("signal %" PRIu64, number);
}
