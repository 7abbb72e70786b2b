/* mmap and its relatives, and the program break. */
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/statfs.h>

#include "hooks/elf/next.h"
#include "hooks/runtimes/table.h"
#include "hooks/track/marks.h"
#include "hooks/track/track.h"
#include "memtrace/linux.h"

EXPORT void *hook_mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset) __asm__("mmap64");

static unsigned caller_flags(const void *caller)
{
    return BLOCK_MAPPING | (next_is_allocator_code(caller) ? BLOCK_ALLOCATOR : 0U);
}

static void *finish(struct call *call, void *result)
{
    if (result == MAP_FAILED)
        track_fail(call, (uint64_t)errno);
    else
        track_succeed(call, EVENT_MAP, result);
    return result;
}

/* To the kernel, all explicit huge pages are those of a file. */
static SLOW_PATH bool is_of_huge_pages(int flags, int fd)
{
    if (flags & MAP_ANONYMOUS)
        return flags & MAP_HUGETLB;
    int saved_errno = errno;
    struct statfs system;
    bool is_huge = syscall(SYS_fstatfs, (long)fd, &system) == 0 && system.f_type == HUGETLBFS_MAGIC;
    errno = saved_errno;
    return is_huge;
}

static bool is_for_frames(const void *caller, size_t size, int flags)
{
    for (size_t i = 0; i < RUNTIME_COUNT && flags == (MAP_PRIVATE | MAP_ANONYMOUS); i++)
        if (runtimes[i]->maps_frames && runtimes[i]->maps_frames((uintptr_t)caller, size))
            return true;
    return false;
}

static void *map(void *address, size_t size, int protection, int flags, int fd, off_t offset, const void *caller)
{
    next_resolve();
    if (!track_is_on())
        return next.mmap(address, size, protection, flags, fd, offset);
    unsigned kind = caller_flags(caller) | (protection == PROT_NONE ? BLOCK_RESERVED : 0U) |
                    (flags & MAP_SHARED ? BLOCK_SHARED : 0U) |
                    ((flags & (MAP_ANONYMOUS | MAP_HUGETLB)) == MAP_ANONYMOUS ? 0U : BLOCK_FILE);
    bool is_routine = is_for_frames(caller, size, flags);
    struct call call =
        is_routine ? track_begin_frames(size, kind) : track_begin(size, kind, flags & (MAP_POPULATE | MAP_LOCKED));
    void *result = next.mmap(address, size, protection, flags, fd, offset);
    if (result == MAP_FAILED && is_routine)
        call = track_begin(size, kind, false);
    if (result == MAP_FAILED && errno == ENOMEM && is_of_huge_pages(flags, fd))
        call.flags |= BLOCK_HUGE_PAGES;
    return finish(&call, result);
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return map(address, size, protection, flags, fd, offset, __builtin_return_address(0));
}

void *hook_mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return map(address, size, protection, flags, fd, offset, __builtin_return_address(0));
}

static bool is_page_start(const void *address)
{
    return (uintptr_t)address % (uintptr_t)getpagesize() == 0;
}

EXPORT int munmap(void *address, size_t size)
{
    next_resolve();
    bool recorded = size && is_page_start(address);
    if (recorded)
        track_release(EVENT_UNMAP, address, size);
    int result = next.munmap(address, size);
    if (result != 0 && recorded)
        track_restore(address, 0);
    return result;
}

EXPORT int madvise(void *address, size_t size, int advice)
{
    next_resolve();
    if ((advice == MARK_ADVICE || advice == MARK_OF_PARENT_ADVICE) &&
        marks_note(address, size, advice == MARK_OF_PARENT_ADVICE))
        return 0;
    if (advice == MADV_DONTNEED || advice == LINUX_MADV_FREE || advice == MADV_REMOVE)
        track_discard(size);
    return next.madvise(address, size, advice);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    enum { DONT_UNMAP = 4 };
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & (MREMAP_FIXED | DONT_UNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    next_resolve();
    if (!track_is_on())
        return next.mremap(old, old_size, size, flags, target);

    struct call call = track_begin(size, caller_flags(__builtin_return_address(0)) | BLOCK_RESIZED, false);
    bool releases = old_size && is_page_start(old) && !(flags & DONT_UNMAP);
    track_remap(&call, old);
    if (releases)
        track_release(EVENT_UNMAP, old, old_size);
    void *result = next.mremap(old, old_size, size, flags, target);
    if (result == MAP_FAILED && releases)
        track_restore(old, 0);
    return finish(&call, result);
}

/* `move` makes the real call, and says whether it worked. glibc's malloc moves the break without coming here. */
static bool move_break(intptr_t step, const void *caller, bool (*move)(intptr_t step, void **old), void **old)
{
    if (step == 0 || !track_is_on())
        return move(step, old);
    if (step < 0) {
        char *new_break = (char *)next.sbrk(0) + step;
        track_release(EVENT_UNMAP, new_break, -(uint64_t)step);
        bool moved = move(step, old);
        if (!moved)
            track_restore(new_break, 0);
        return moved;
    }
    struct call call = track_begin((uint64_t)step, caller_flags(caller) | BLOCK_BREAK, false);
    bool moved = move(step, old);
    finish(&call, moved ? *old : MAP_FAILED);
    return moved;
}

static bool move_with_sbrk(intptr_t step, void **old)
{
    *old = next.sbrk(step);
    return *old != MAP_FAILED;
}

static bool move_with_brk(intptr_t step, void **old)
{
    return next.brk((char *)*old + step) == 0;
}

EXPORT void *sbrk(intptr_t step)
{
    void *old = MAP_FAILED;
    next_resolve();
    move_break(step, __builtin_return_address(0), move_with_sbrk, &old);
    return old;
}

EXPORT int brk(void *address)
{
    next_resolve();
    void *old = next.sbrk(0);
    if (!address) /* asks where the break is */
        return next.brk(address);
    return move_break((char *)address - (char *)old, __builtin_return_address(0), move_with_brk, &old) ? 0 : -1;
}
