/* Allocation at awkward times, and on awkward stacks. */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>

#include "fixture.h"

static void *early_block;

/* Runs before every library's constructor, and before the C library knows the environment. */
static void before_constructors(void)
{
    early_block = fill(realloc(calloc(1, 100), 2 * MiB), 2 * MiB);
    munmap(mmap(NULL, MiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MiB);
}

__attribute__((section(".preinit_array"), used)) static void (*const preinit)(void) = before_constructors;

static void early(void)
{
    free(fill(realloc(early_block, 4 * MiB), 4 * MiB));
    hold(32);
}

static void run_thread(void *(*body)(void *), size_t stack_bytes)
{
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, stack_bytes));
    CHECK(!pthread_create(&thread, &attributes, body, NULL) && !pthread_join(thread, NULL));
}

static pthread_key_t key;

/* Asks to run again, until the C library's last round. */
SITE void in_key_destructor(void *round)
{
    hold(8);
    pthread_setspecific(key, (char *)round + 1);
    last_block = round;
}

static void *set_key(void *unused)
{
    pthread_setspecific(key, (void *)1);
    return unused;
}

static void key_destructor(void)
{
    CHECK(pthread_key_create(&key, in_key_destructor) == 0);
    run_thread(set_key, MiB);
}

SITE void *on_small_stack(void *unused)
{
    volatile char used[4096];
    used[0] = 1;
    hold(32);
    pid_t child = fork();
    if (child == 0)
        execle("/bin/true", "true", NULL, (char *[]){NULL});
    expect_success(child);
    return used[0] ? unused : NULL;
}

static void small_stack(void)
{
    run_thread(on_small_stack, PTHREAD_STACK_MIN);
}

/* With a guard page on each side. */
static char *map_stack(size_t size)
{
    size_t page = (size_t)getpagesize();
    char *area = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(area + page, size, PROT_READ | PROT_WRITE) == 0);
    return area + page;
}

static volatile sig_atomic_t ticks;

static void on_tick(int signal)
{
    (void)signal;
    munmap(mmap(NULL, MiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MiB);
    ticks++;
}

static void on_request(int signal)
{
    (void)signal;
    hold(32);
    ticks = 0;
}

SITE void interrupted(void)
{
    CHECK(raise(SIGUSR1) == 0);
}

/* The timer's handler interrupts the hooks themselves. */
static void signal_handlers(void)
{
    size_t size = (size_t)SIGSTKSZ;
    CHECK(sigaltstack(&(stack_t){.ss_sp = map_stack(size), .ss_size = size}, NULL) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_request, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (ticks < 500)
        churn();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    interrupted();
}

SITE void in_coroutine(void)
{
    hold(8);
    last_block = NULL;
}

static void coroutines(void)
{
    for (size_t size = 512 << 10; size >= 64 << 10; size /= 2) {
        ucontext_t caller, coroutine;
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){.ss_sp = map_stack(size), .ss_size = size};
        coroutine.uc_link = &caller;
        makecontext(&coroutine, in_coroutine, 0);
        CHECK(swapcontext(&caller, &coroutine) == 0 && munmap(coroutine.uc_stack.ss_sp, size) == 0);
    }
}

SITE void from_generated_code(void)
{
    hold(32);
    last_block = NULL;
}

/* The code has no unwind table, and leaves rubbish in the frame pointer while it calls its argument. */
static void generated_code(void)
{
#ifdef __x86_64__
    static const unsigned char code[] = {0x55, 0xbd, 0x10, 0, 0, 0, 0xff, 0xd7, 0x5d, 0xc3};
#else
    static const unsigned code[] = {0xa9bf7bfd, 0xd280021d, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    ((void (*)(void (*)(void)))page)(from_generated_code);
}

SITE void descend(int levels)
{
    if (levels)
        descend(levels - 1);
    else
        hold(32);
    last_block = NULL;
}

static void deep_recursion(void)
{
    descend(20000);
}

CASES(CASE(early), CASE(key_destructor), CASE(small_stack), CASE(signal_handlers), CASE(coroutines),
      CASE(generated_code), CASE(deep_recursion))
