/* Stacks of many shapes, each of which ends in probe(). */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#include "../hazards/fixture.h"

void probe(void);
long relay(void (*callback)(void), long depth);

static volatile size_t length = 100;

SITE void plain(void)
{
    relay(probe, 3);
    last_block = NULL;
}

SITE void with_alloca(void)
{
    last_block = alloca(length);
    relay(plain, 1);
    last_block = NULL;
}

SITE void realigned(void)
{
    _Alignas(128) char aligned[128];
    char varying[length];
    last_block = aligned;
    last_block = varying;
    relay(with_alloca, 1);
    last_block = NULL;
}

SITE void large_frame(void)
{
    char large[2 << 20];
    last_block = large;
    with_alloca();
    last_block = NULL;
}

static int compare(const void *first, const void *second)
{
    probe();
    return *(const int *)first - *(const int *)second;
}

static void through_libc(void)
{
    qsort((int[]){5, 3, 8, 1, 9, 2}, 6, sizeof(int), compare);
}

static void at_exit(void)
{
    atexit(plain);
}

static void *in_thread(void *unused)
{
    with_alloca();
    return unused;
}

static void thread(void)
{
    pthread_t started;
    CHECK(!pthread_create(&started, NULL, in_thread, NULL) && !pthread_join(started, NULL));
}

static void coroutine(void)
{
    static char stack[1 << 18];
    ucontext_t caller, context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    context.uc_link = &caller;
    makecontext(&context, with_alloca, 0);
    CHECK(swapcontext(&caller, &context) == 0);
}

static void on_signal(int signal)
{
    if (signal == SIGUSR1)
        raise(SIGUSR2);
    probe(); /* NOLINT(bugprone-signal-handler): it interrupts nothing that allocates */
    last_block = NULL;
}

static void raise_first(void)
{
    raise(SIGUSR1);
}

/* One handler interrupts another, and runs on a stack of its own. */
static void signals(void)
{
    static char stack[1 << 18];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    last_block = alloca(length);
    relay(raise_first, 1);
    last_block = NULL;
}

SITE void leaf(void)
{
    last_block = alloca(length);
    last_block = NULL;
}

/* With the trap flag set, a signal interrupts every instruction of prologues, epilogues and the linkage table. */
static void every_instruction(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = on_signal}, NULL);
    relay(leaf, 0); /* binds the name */
    last_block = alloca(length);
#ifdef __x86_64__
    __asm__ volatile("pushf; orl $0x100, (%%rsp); popf" ::: "memory");
    relay(leaf, 1);
    __asm__ volatile("pushf; andl $~0x100, (%%rsp); popf" ::: "memory");
#endif
    last_block = NULL;
}

SITE void too_deep(void)
{
    relay(probe, 1000);
    last_block = NULL;
}

static void nothing(void)
{
}

CASES(CASE(plain), CASE(with_alloca), CASE(realigned), CASE(large_frame), CASE(through_libc), CASE(at_exit),
      CASE(thread), CASE(coroutine), CASE(signals), CASE(every_instruction), CASE(too_deep), CASE(nothing))
