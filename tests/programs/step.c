/* step [-n] COMMAND...: runs a task as slurmstepd does, only less patiently: the moment that the task has ended, all
 * that it left behind is killed. With -n, none of them may use ptrace. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void forbid_ptrace(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules}) != 0)
        exit(125);
}

/* Orphans have become this process's children. */
static void kill_children(void)
{
    char path[64], list[4096] = "", *at = list;
    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    FILE *file = fopen(path, "r");
    if (!file)
        exit(125);
    (void)!fread(list, 1, sizeof list - 1, file);
    fclose(file);
    for (long pid; (pid = strtol(at, &at, 10)) > 0;)
        kill((pid_t)pid, SIGKILL);
}

int main(int count, char **arguments)
{
    if (count < 2)
        return 2;
    if (strcmp(arguments[1], "-n") == 0 && arguments++)
        forbid_ptrace();
    prctl(PR_SET_CHILD_SUBREAPER, 1L);
    pid_t task = fork();
    if (task == 0) {
        char pid[16];
        snprintf(pid, sizeof pid, "%d", getpid());
        setenv("SLURM_TASK_PID", pid, 1);
        execvp(arguments[1], arguments + 1);
        _exit(127);
    }
    int status = 0;
    waitpid(task, &status, 0);
    do
        kill_children();
    while (wait(NULL) > 0);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
