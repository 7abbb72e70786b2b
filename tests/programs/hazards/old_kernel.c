/* `old_kernel COMMAND...` runs the command as on Linux 3.10: no pidfd, PAGEMAP_SCAN or MADV_WIPEONFORK. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define UNLESS(value, skipped) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skipped)
#define FAIL(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define NO_CALL(call) LOAD(nr), UNLESS(call, 1), FAIL(ENOSYS)
#define NO_ARGUMENT(call, index, value, error)                                                                         \
    LOAD(nr), UNLESS(call, 3), LOAD(args[index]), UNLESS(value, 1), FAIL(error)

int main(int count, char **arguments)
{
    enum { PIDFD_SEND_SIGNAL = 424, PIDFD_OPEN = 434, CLONE3 = 435, CLOSE_RANGE = 436, WIPE_ON_FORK = 18 };
    const unsigned pagemap_scan = 0xc0606610;
    struct sock_filter rules[] = {
        NO_CALL(PIDFD_SEND_SIGNAL),
        NO_CALL(PIDFD_OPEN),
        NO_CALL(CLONE3),
        NO_CALL(CLOSE_RANGE),
        NO_ARGUMENT(SYS_ioctl, 1, pagemap_scan, ENOTTY),
        NO_ARGUMENT(SYS_madvise, 2, WIPE_ON_FORK, EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    if (count > 1 && !prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) &&
        !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) && syscall(PIDFD_OPEN, getpid(), 0) == -1)
        execvp(arguments[1], arguments + 1);
    perror("old_kernel");
    return 125;
}
