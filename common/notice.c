#include "memtrace/notice.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "memtrace/containers.h"
#include "memtrace/text.h"

char *installation_prefix(unsigned depth)
{
    char *path = realpath("/proc/self/exe", NULL);
    for (unsigned level = 0; path && level <= depth; level++) {
        char *slash = strrchr(path, '/');
        if (slash)
            *slash = '\0';
    }
    return path;
}

/* The report shares the job's limit: if one of them has to go, it is the report. */
static void volunteer_for_oom_kill(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        dprintf(fd, "1000");
        close(fd);
    }
}

int notice_start_report(const char *prefix, const char *option, const char *trace, int fd)
{
    char *path = format_text("%s%s", prefix, REPORT_PATH);
    pid_t pid = fork();
    if (pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        volunteer_for_oom_kill();
        unsetenv("LD_PRELOAD");
        setenv(ENV_DISABLE, "1", 1);
        if (dup2(fd, STDOUT_FILENO) >= 0 && dup2(fd, STDERR_FILENO) >= 0)
            execl(path, path, option, "--", trace, (char *)NULL);
        _exit(127);
    }
    free(path);
    return pid;
}

int notice_deliver(const char *prefix, enum notice_kind kind, const char *text, int fd)
{
    if (kind == NOTICE_VERDICT || kind == NOTICE_LOW_HEADROOM)
        return notice_start_report(prefix, kind == NOTICE_VERDICT ? "--brief" : "--warning", text, fd);
    if (kind != NOTICE_NONE && *text) {
        char *safe = terminal_safe(text);
        dprintf(fd, "memtrace: %s%s\n", kind == NOTICE_WARNING ? "warning: " : "", safe);
        free(safe);
    }
    return 0;
}
