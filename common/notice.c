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

static void print_line(const char *label, const char *text, int fd)
{
    char *safe = terminal_safe(text);
    dprintf(fd, "memtrace: %s%s\n", label, safe);
    free(safe);
}

/* `warning` may be NULL, and is printed if the report cannot be run. */
static int start_report(const char *prefix, const char *option, const char *trace, int fd, const char *warning)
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
            execl(path, path, option ? option : "--", option ? "--" : trace, option ? trace : NULL, (char *)NULL);
        if (warning)
            print_line("warning: ", warning, fd);
        _exit(127);
    }
    free(path);
    return pid;
}

int notice_start_report(const char *prefix, const char *option, const char *trace, int fd)
{
    return start_report(prefix, option, trace, fd, NULL);
}

static int start_warning(const char *prefix, const char *text, int fd)
{
    size_t length = strcspn(text, "\n");
    char *warning = copy_span(text, length), *option = format_text("--warning=%s", warning);
    int pid = start_report(prefix, option, text + length + (text[length] != '\0'), fd, warning);
    if (pid < 0)
        print_line("warning: ", warning, fd);
    free(option);
    free(warning);
    return pid;
}

int notice_deliver(const char *prefix, enum notice_kind kind, const char *text, int fd)
{
    if (kind == NOTICE_VERDICT)
        return notice_start_report(prefix, "--brief", text, fd);
    if (kind == NOTICE_LOW_HEADROOM)
        return start_warning(prefix, text, fd);
    if (kind != NOTICE_NONE && *text)
        print_line(kind == NOTICE_WARNING ? "warning: " : "", text, fd);
    return 0;
}
