/* Every way to make a process. */
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "fixture.h"

#if __GLIBC_MINOR__ >= 34
#define HAS_GLIBC_2_34
#else
#define _Fork fork /* NOLINT(bugprone-reserved-identifier): its test is skipped */
#endif

static atomic_int is_over;

static int allocate_under_loader_lock(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    churn();
    return 0;
}

static void *keep_busy(void *kind)
{
    for (void *frames[8]; !is_over; usleep(50)) {
        churn();
        if (kind == (void *)0)
            backtrace(frames, 8);
        else if (kind == (void *)1)
            dlclose(dlopen("libm.so.6", RTLD_NOW));
        else
            dl_iterate_phdr(allocate_under_loader_lock, NULL);
    }
    return NULL;
}

static void fork_among_threads(void)
{
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, keep_busy, (void *)i) == 0);
    for (int left = 60; left--;) {
        pid_t child = fork();
        if (child == 0) {
            hold(left ? 1 : 32);
            _exit(0);
        }
        expect_success(child);
    }
    is_over = 1;
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

/* Prints its environment, less what a shell sets. */
static void started(void)
{
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "PWD=", 4) != 0 && strncmp(*entry, "SHLVL=", 6) != 0 && strncmp(*entry, "_=", 2) != 0)
            puts(*entry);
    hold(32);
}

static void replace_image(const char *way, char **words, char **environment)
{
    char *self = words[0];
    if (!strcmp(way, "execve"))
        execve(self, words, environment);
    if (!strcmp(way, "execle"))
        execle(self, self, words[1], NULL, environment);
    if (!strcmp(way, "execvpe"))
        execvpe(self, words, environment);
    if (!strcmp(way, "fexecve"))
        fexecve(open(self, O_RDONLY), words, environment);
#ifdef HAS_GLIBC_2_34
    if (!strcmp(way, "execveat"))
        execveat(open(self, O_PATH), "", words, environment, AT_EMPTY_PATH);
#endif
    environ = environment;
    if (!strcmp(way, "execv"))
        execv(self, words);
    if (!strcmp(way, "execvp"))
        execvp(self, words);
    if (!strcmp(way, "execl"))
        execl(self, self, words[1], NULL);
    if (!strcmp(way, "execlp"))
        execlp(self, self, words[1], NULL);
}

/* `scrubbed WAY` starts the case `started` with an environment of its own. */
static void scrubbed(void)
{
    static char *environment[] = {"MINE=it's kept", NULL};
    char *way = arguments[2], *words[] = {arguments[0], "started", NULL}, text[4096];
    snprintf(text, sizeof text, "'%s' started", words[0]);
    CHECK(execl("/no/such/program", "none", NULL) == -1 && errno == ENOENT);
    replace_image(way, words, environment);
    pid_t child = 0;
    if (!strcmp(way, "system")) {
        CHECK(system(NULL) && system("exit 7") == W_EXITCODE(7, 0) && system(text) == 0);
    } else if (!strcmp(way, "popen")) {
        FILE *stream = popen(text, "r");
        while (fgets(text, sizeof text, stream))
            fputs(text, stdout);
        CHECK(pclose(stream) == 0);
    } else if (!strcmp(way, "vfork")) {
        if ((child = vfork()) == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
            execve(words[0], words, environment);
            _exit(127);
        }
        expect_success(child);
    } else {
        CHECK((strcmp(way, "posix_spawn") ? posix_spawnp : posix_spawn)(&child, words[0], 0, 0, words, environ) == 0);
        expect_success(child);
    }
    CHECK(environ == environment && !environment[1]);
}

/* As the wrappers of some applications do. */
static void restart_until_preload_fits(void)
{
    const char *preload = getenv("LD_PRELOAD");
    if (!preload || strcmp(preload, "libm.so.6") != 0) {
        CHECK(!getenv("RESTARTED") && !setenv("RESTARTED", "1", 1) && !setenv("LD_PRELOAD", "libm.so.6", 1));
        execv(arguments[0], arguments);
    }
    hold(32);
}

/* The child shares the parent's ring, and its exit is not the parent's. */
static void vfork_that_exits(void)
{
    int status = 0;
    if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        _exit(9);
    CHECK(wait(&status) > 0 && status == W_EXITCODE(9, 0));
    hold(32);
}

/* The child runs no fork handler, so what it frees must not count as freed by the parent. */
static void raw_clone(void)
{
    hold(32);
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L);
    if (child == 0) {
        free(last_block);
        churn();
        _exit(0);
    }
    expect_success(child);
    fill(malloc(8 * MiB), 8 * MiB);
}

static volatile pid_t handlers_child;

static void fork_in_handler(int number)
{
    (void)number;
    handlers_child = _Fork(); /* NOLINT(bugprone-signal-handler): POSIX made it for this */
}

static void forbidden_handler(void)
{
    CHECK(!"_Fork runs no handler");
}

static void fork_without_handlers(void)
{
    CHECK(pthread_atfork(forbidden_handler, forbidden_handler, forbidden_handler) == 0);
    CHECK(signal(SIGUSR1, fork_in_handler) != SIG_ERR && raise(SIGUSR1) == 0);
    if (handlers_child == 0) {
        hold(32);
        _exit(0);
    }
    expect_success(handlers_child);
}

static void fork_with_cancellation_pending(void)
{
    pthread_cancel(pthread_self());
    churn();
    pid_t child = fork();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    if (child == 0) {
        hold(32);
        _exit(5);
    }
    int status = 0;
    CHECK(wait(&status) == child && status == W_EXITCODE(5, 0));
}

static void has_no_children(void)
{
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
    hold(32);
}

/* `as_subreaper LIBRARY`: orphans come to this process, and the recorder is started as one. */
static void as_subreaper(void)
{
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1L) == 0 && setenv("LD_PRELOAD", arguments[2], 1) == 0);
    execl(arguments[0], arguments[0], "has_no_children", NULL);
}

/* `daemonize FIFO`: the daemon allocates once something has opened the FIFO for writing. */
static void daemonize(void)
{
    CHECK(daemon(1, 0) == 0 && open(arguments[2], O_RDONLY) >= 0);
    hold(32);
}

CASES(CASE(fork_among_threads), CASE(started), CASE(scrubbed), CASE(restart_until_preload_fits), CASE(vfork_that_exits),
      CASE(raw_clone), CASE(fork_without_handlers), CASE(fork_with_cancellation_pending), CASE(has_no_children),
      CASE(as_subreaper), CASE(daemonize))
