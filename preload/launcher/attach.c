#include "launcher/attach.h"

#include <errno.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "launcher/connection.h"
#include "memtrace/containers.h"
#include "memtrace/text.h"

struct target {
    pid_t pid; /* of the process, if a thread's id was given */
    uid_t user;
    bool has_memory, is_zombie;
};

static FILE *open_about(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

/* Its pid is 0 if there is none. */
static struct target read_target(pid_t pid)
{
    struct target target = {0};
    FILE *status = open_about(pid, "status");
    char *line = NULL;
    for (size_t size = 0; status && getline(&line, &size, status) > 0;) {
        if (starts_with(line, "Tgid:"))
            target.pid = (pid_t)strtol(line + strlen("Tgid:"), NULL, 10);
        if (starts_with(line, "Uid:"))
            target.user = (uid_t)strtoul(line + strlen("Uid:"), NULL, 10);
        target.has_memory |=
            starts_with(line, "VmSize:") || (starts_with(line, "Threads:") && strcmp(line, "Threads:\t1\n") != 0);
        target.is_zombie |= starts_with(line, "State:\tZ");
    }
    free(line);
    if (status)
        fclose(status);
    return target;
}

/* Says why, if it cannot be watched. */
static bool can_watch(pid_t pid, const struct target *target)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    const struct passwd *owner = target->pid ? getpwuid(target->user) : NULL;
    if (!target->pid && kill(pid, 0) != 0 && errno == ESRCH)
        complain("memtrace",
                 "there is no process %d on %s. Run this on the job's node, as with srun --overlap --jobid ID.", pid,
                 host);
    else if (!target->pid || target->user != geteuid())
        complain("memtrace", "process %d belongs to another user%s%s%s, and only its own user can attach to it.", pid,
                 owner ? " (" : "", owner ? owner->pw_name : "", owner ? ")" : "");
    else if (!target->has_memory)
        complain("memtrace", "process %d %s.", pid,
                 target->is_zombie ? "has already ended" : "is a part of the kernel");
    else if (target->pid == getpid())
        complain("memtrace", "process %d is this memtrace itself.", pid);
    else
        return true;
    return false;
}

static bool is_schedulers(const char *entry)
{
    static const char *const starts[] = {
        "SLURM_", "SLURMD_", "PBS_", "LSB_", "LS_SUBCWD=", "SGE_", "JOB_", "NSLOTS=", "NCPUS="};
    for (size_t i = 0; i < LENGTH_OF(starts); i++)
        if (starts_with(entry, starts[i]) && strchr(entry, '='))
            return true;
    return false;
}

/* The trace is of the process's job and step, and not of those from which memtrace was started. */
static void adopt_job(pid_t pid)
{
    for (size_t i = 0; environ[i];) {
        char *name = is_schedulers(environ[i]) ? copy_span(environ[i], strcspn(environ[i], "=")) : NULL;
        i += !name || unsetenv(name) != 0;
        free(name);
    }
    FILE *variables = open_about(pid, "environ");
    char *entry = NULL;
    for (size_t size = 0; variables && getdelim(&entry, &size, '\0', variables) > 0;) {
        if (is_schedulers(entry)) {
            char *value = strchr(entry, '=');
            *value = '\0';
            setenv(entry, value + 1, 1);
        }
    }
    free(entry);
    if (variables)
        fclose(variables);
}

/* A shell ignores SIGINT in what it starts with &, and yet that signal must end this. Blocked, it arrives all the same.
 * nohup is obeyed. */
static int open_signals(void)
{
    sigset_t signals;
    struct sigaction on_hangup;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

int attach_run(const struct options *options)
{
    struct target target = read_target(options->attached_pid);
    if (!can_watch(options->attached_pid, &target))
        return 1;
    struct pollfd sources[] = {{open_signals(), POLLIN, 0}, {-1, POLLIN, 0}};
    adopt_job(target.pid);
    if (!connection_attach(options, target.pid))
        return 1;
    sources[1].fd = connection_descriptor();
    while (poll(sources, LENGTH_OF(sources), -1) > 0 && !sources[0].revents && connection_hear_of_target()) {
    }
    return connection_detach(target.pid) ? 0 : 1;
}
