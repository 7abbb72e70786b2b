/* memtrace: starts the command with the library preloaded, and stands in for it towards whoever started memtrace. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/attach.h"
#include "launcher/connection.h"
#include "launcher/marks.h"
#include "launcher/relay.h"
#include "launcher/witness.h"
#include "memtrace/containers.h"
#include "memtrace/descriptors.h"
#include "memtrace/text.h"

/* What the command must inherit as memtrace found it. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

/* execvp also says EACCES where it has merely met a folder that cannot be searched. */
static bool is_on_path(const char *name)
{
    char *list = copy_text(getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin"), *rest = list;
    bool is_found = false;
    for (const char *folder; !is_found && (folder = strsep(&rest, ":"));) {
        char *path = format_text("%s/%s", *folder ? folder : ".", name);
        is_found = access(path, F_OK) == 0;
        free(path);
    }
    free(list);
    return is_found;
}

/* Exits as a shell does if the command cannot be run. Sets *has_failed then, which may be NULL. */
static _Noreturn void become_command(char **command, const struct inheritance *inheritance, bool *has_failed)
{
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
    execvp(command[0], command);
    int error = errno;
    if (error == EACCES && !strchr(command[0], '/') && !is_on_path(command[0]))
        error = ENOENT;
    if (has_failed)
        *has_failed = true;
    complain("memtrace", "%s: %s", command[0],
             error == ENOENT && !strchr(command[0], '/') ? "command not found" : strerror(error));
    _exit(error == ENOENT ? 127 : 126);
}

static pid_t start_command(char **command, const struct inheritance *inheritance, bool *has_failed)
{
    pid_t launcher = getpid(), pid = fork();
    if (pid != 0)
        return pid;
    /* SIGKILL cannot be forwarded, and whoever sends it to memtrace means the command. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launcher)
        raise(SIGKILL);
    char **last = command;
    while (last[1])
        last++;
    connection_send(MESSAGE_STARTED, getpid(), 0,
                    quote_arguments(command[0], (size_t)(*last - command[0]) + strlen(*last) + 1));
    become_command(command, inheritance, has_failed);
}

static _Noreturn void end_as(int status)
{
    if (WIFSIGNALED(status)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* the command's core dump is the one that matters */
        prctl(PR_SET_DUMPABLE, 0);
        relay_suffer(WTERMSIG(status));
    }
    exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

int main(int count, char **arguments)
{
    struct options options = options_parse(count, arguments);
    if (options.is_mark) {
        marks_make(options.command);
        return 0;
    }
    if (options.attached_pid)
        return attach_run(&options);
    marks_export_module();
    struct inheritance inheritance;
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, &inheritance.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance.on_child);

    bool *has_failed = mmap(NULL, sizeof *has_failed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t command = has_failed != MAP_FAILED && connection_open(&options)
                        ? start_command(options.command, &inheritance, has_failed)
                        : -1;
    if (command < 0) { /* no recorder, or no room for one more process */
        connection_send(MESSAGE_STARTED, getpid(), 0, options.command[0]);
        become_command(options.command, &inheritance, NULL);
    }

    /* A pipe ends when the job closes it. Only the verdict needs stderr. */
    descriptors_close_except(options.is_quiet ? -1 : STDERR_FILENO, connection_descriptor());
    descriptors_fill_standard();
    witness_start(arguments, command);
    int status = relay_until_end(command);
    witness_stop();
    connection_close(command, status, *has_failed);
    end_as(status);
}
