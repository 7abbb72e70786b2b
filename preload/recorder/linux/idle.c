#include "recorder/linux/idle.h"

#define TICK_NS (20 * MILLISECOND_NS)    /* a running process's CPU time moves only at the kernel's ticks */
#define LONGEST_HOLD_NS (10 * SECOND_NS) /* the kernel takes pages from a process that does not run */

/* What clock_getcpuclockid gives, without its system call. */
static clockid_t cpu_clock_of(pid_t pid)
{
    enum { SCHEDULER_CLOCK = 2 };
    return (clockid_t)(~(unsigned)pid << 3 | SCHEDULER_CLOCK);
}

bool idle_still_holds(struct idle *idle, pid_t pid, enum idle_reading reading)
{
    struct timespec time;
    uint64_t time_ns = now_ns(), read_ns = idle->read_ns[reading];
    uint64_t cpu_ns =
        clock_gettime(cpu_clock_of(pid), &time) == 0 ? (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec : 0;
    if (!cpu_ns || cpu_ns != idle->cpu_ns) {
        idle->cpu_ns = cpu_ns;
        idle->since_ns = time_ns;
    }
    bool holds = read_ns > idle->since_ns + TICK_NS && time_ns - read_ns < LONGEST_HOLD_NS;
    idle->read_ns[reading] = holds ? read_ns : time_ns;
    return holds;
}

bool idle_read_stat(struct idle *idle, pid_t pid, struct process_stat *stat)
{
    if (!idle_still_holds(idle, pid, IDLE_STAT) && !read_process_stat(pid, &idle->stat)) {
        idle->read_ns[IDLE_STAT] = 0;
        return false;
    }
    *stat = idle->stat;
    return true;
}
