/* The rule for each return address is cached in one table for all threads. An entry is two words that are written
 * without a lock: the packed rule, and the address XOR the rule, so that a torn entry matches nothing. */
#include "hooks/stack/unwind.h"

#include <ucontext.h>

#include "hooks/stack/cfi.h"
#include "hooks/stack/modules.h"

enum {
    CACHE_BITS = 13, /* 128 KiB, for several times the call sites that a large job allocates from */
    CACHE_ENTRIES = 1 << CACHE_BITS,
    NEARBY_BYTES = 64 * SMALLEST_PAGE_BYTES, /* further up it may be another stack, and each page costs a system call */
    STEPS_PER_FRAME = 2, /* our own frames take a step and no room, and a damaged stack may go round in them */
};

/* Offsets are in words. */
struct packed_rule {
    uint64_t base : 3;
    uint64_t module : MODULE_BITS;
    int64_t return_offset : 13;
    int64_t frame_pointer_offset : 13;
    int64_t base_offset : 24;
};

union rule_word {
    struct packed_rule rule;
    uint64_t word;
};

struct registers {
    uintptr_t pc, stack_pointer, frame_pointer;
    uintptr_t frame_pointer_slot; /* where that was read; 0 while it is the walk's own */
};

static struct cached_rule {
    _Atomic uint64_t check, word;
} cache[CACHE_ENTRIES] SET_ASIDE;

static atomic_int unloads_under_way;
static _Atomic uint32_t unloads = 1;

static SLOW_PATH uint64_t look_up_rule(uintptr_t address)
{
    unsigned module = modules_find(address);
    static const struct frame_rule by_frame_pointer = {BASE_FRAME_POINTER, 16, -8, -16};
    struct frame_rule rule = !module && modules_find_generated(address).object
                                 ? by_frame_pointer
                                 : cfi_rule_at(modules[module].frame_index, address);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion" /* what does not fit is caught below */
    union rule_word packed = {
        {rule.base, module, rule.return_offset / 8, rule.frame_pointer_offset / 8, rule.base_offset / 8}};
#pragma GCC diagnostic pop
    if (packed.rule.return_offset * 8L != rule.return_offset || packed.rule.base_offset * 8L != rule.base_offset ||
        packed.rule.frame_pointer_offset * 8L != rule.frame_pointer_offset)
        packed.rule.base = BASE_NONE;
    return packed.word;
}

static inline struct cached_rule *entry_for(uintptr_t address)
{
    return &cache[(address ^ address >> CACHE_BITS) % CACHE_ENTRIES];
}

/* Returns the address that the entry is for. */
static inline uintptr_t read_entry(const struct cached_rule *entry, uint64_t *word)
{
    *word = atomic_load_explicit(&entry->word, memory_order_relaxed);
    return atomic_load_explicit(&entry->check, memory_order_relaxed) ^ *word;
}

static void write_entry(struct cached_rule *entry, uintptr_t address, uint64_t word)
{
    atomic_store_explicit(&entry->word, word, memory_order_relaxed);
    atomic_store_explicit(&entry->check, word ^ address, memory_order_relaxed);
}

/* In one run of ten, two frames of a job's busiest stack want the same entry. So the one beside it serves too. */
static SLOW_PATH uint64_t rule_beside(struct cached_rule *entry, uintptr_t address, bool use_cache)
{
    struct cached_rule *beside = &cache[(entry - cache) ^ 1];
    uint64_t word;
    if (use_cache && read_entry(beside, &word) == address)
        return word;
    bool is_taken = read_entry(entry, &word) != 0;
    word = look_up_rule(address);
    write_entry(use_cache && is_taken && hash_add(0, now_ns()) % 2 ? beside : entry, address, word);
    return word;
}

static inline struct packed_rule rule_at(uintptr_t address, bool use_cache)
{
    struct cached_rule *entry = entry_for(address);
    union rule_word packed;
    if (UNLIKELY(read_entry(entry, &packed.word) != address || !use_cache))
        packed.word = rule_beside(entry, address, use_cache);
    return packed.rule;
}

/* Asks the kernel, and extends the thread's known range if the address lies a little above it. */
static SLOW_PATH bool probe(uintptr_t address)
{
    if (address >= thread.readable_end && address - thread.readable_end < NEARBY_BYTES)
        while (address >= thread.readable_end && is_readable(thread.readable_end))
            thread.readable_end += SMALLEST_PAGE_BYTES;
    return (address >= thread.readable_start && address < thread.readable_end) || is_readable(address);
}

static inline bool load(uintptr_t address, uintptr_t *value)
{
    if (UNLIKELY(address - thread.readable_start >= thread.readable_end - thread.readable_start) && !probe(address))
        return false;
    *value = *(const uintptr_t *)(address & ~(uintptr_t)7);
    return true;
}

/* Starts the known range at the present frame, and keeps the old one if it is the same stack further up. */
static SLOW_PATH void restart_readable_range(uintptr_t stack_pointer)
{
    uintptr_t old_start = thread.readable_start, old_end = thread.readable_end;
    thread.readable_start = stack_pointer & ~(uintptr_t)(SMALLEST_PAGE_BYTES - 1);
    thread.readable_end = thread.readable_start + SMALLEST_PAGE_BYTES;
    if (old_start > stack_pointer && old_start - stack_pointer < NEARBY_BYTES && probe(old_start) &&
        thread.readable_end > old_start)
        thread.readable_end = old_end;
}

static SLOW_PATH bool step_over_signal(struct registers *registers)
{
#ifdef __x86_64__
    uintptr_t saved = registers->stack_pointer + offsetof(ucontext_t, uc_mcontext.gregs);
    bool loaded = load(saved + sizeof(greg_t) * REG_RIP, &registers->pc) &&
                  load(saved + sizeof(greg_t) * REG_RBP, &registers->frame_pointer) &&
                  load(saved + sizeof(greg_t) * REG_RSP, &registers->stack_pointer);
    registers->pc++; /* it is an instruction's start, not a return address */
    return loaded;
#else
    (void)registers;
    return false;
#endif
}

static inline bool step(struct registers *registers, struct packed_rule rule)
{
    uintptr_t base = rule.base == BASE_STACK_POINTER ? registers->stack_pointer : registers->frame_pointer;
    uintptr_t frame_end = base + (uintptr_t)rule.base_offset * 8;
    if (UNLIKELY(rule.base != BASE_STACK_POINTER && rule.base != BASE_FRAME_POINTER)) {
        if (rule.base == BASE_SIGNAL)
            return step_over_signal(registers);
        if (rule.base == BASE_OUTERMOST)
            registers->pc = 0; /* which is the other way to mark that frame */
        if (rule.base != BASE_REALIGNED || !load(frame_end, &frame_end) || !load(base, &registers->frame_pointer))
            return false;
    }
    if (frame_end <= registers->stack_pointer || !load(frame_end + (uintptr_t)rule.return_offset * 8, &registers->pc))
        return false;
    registers->stack_pointer = frame_end;
#ifdef __aarch64__
    registers->pc &= (UINT64_C(1) << 48) - 1; /* without its authentication code */
#endif
    if (!rule.frame_pointer_offset)
        return true;
    registers->frame_pointer_slot = frame_end + (uintptr_t)rule.frame_pointer_offset * 8;
    return load(registers->frame_pointer_slot, &registers->frame_pointer);
}

/* Most functions keep a variable in the frame pointer's register, so a saved one counts only once it has been used. */
__attribute__((no_sanitize_address)) static SLOW_PATH bool
step_and_remember(struct registers *registers, struct packed_rule rule, struct cached_walk *cached)
{
    if (rule.base == BASE_FRAME_POINTER)
        cached_walk_add(cached, registers->frame_pointer_slot, registers->frame_pointer);
    bool has_caller = step(registers, rule);
    uintptr_t return_slot = registers->stack_pointer + (uintptr_t)rule.return_offset * 8;
    if (has_caller && (rule.base == BASE_STACK_POINTER || rule.base == BASE_FRAME_POINTER))
        cached_walk_add(cached, return_slot, *(const uintptr_t *)(return_slot & ~(uintptr_t)7));
    else if (rule.base != BASE_NONE && rule.base != BASE_OUTERMOST)
        cached_walk_abandon(cached);
    return has_caller;
}

/* The dynamic linker runs constructors from its entry point, which has no unwind table. */
static bool is_top_of_first_stack(uintptr_t stack_pointer)
{
    enum { STACK_ALIGNMENT = 16 };
    extern void *glibc_stack_top __asm__("__libc_stack_end") __attribute__((weak));
    return &glibc_stack_top && distance(stack_pointer, (uintptr_t)glibc_stack_top) <= STACK_ALIGNMENT;
}

void unwind_prefetch(const struct native_frame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(entry_for(frames[i].address));
        __builtin_prefetch((const uintptr_t *)frames[i].frame_end - 1);
    }
}

__attribute__((no_sanitize_address)) SLOW_PATH size_t unwind_stack(struct native_frame *frames, size_t capacity,
                                                                   struct cached_walk *cached, bool *is_cut)
{
    struct registers registers = {0};
#ifdef __x86_64__
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
                     : "=a"(registers.pc), "=c"(registers.stack_pointer), "=d"(registers.frame_pointer));
#else
    __asm__ volatile("mov %2, x29; mov %1, sp; adr %0, 1f; 1:"
                     : "=&r"(registers.pc), "=&r"(registers.stack_pointer), "=&r"(registers.frame_pointer)
                     :
                     : "x30", "memory");
#endif
    if (registers.stack_pointer - thread.readable_start >= thread.readable_end - thread.readable_start)
        restart_readable_range(registers.stack_pointer);

    bool use_cache = atomic_load_explicit(&unloads_under_way, memory_order_acquire) == 0;
    size_t count = 0;
    for (size_t steps = 0; count < capacity && steps < STEPS_PER_FRAME * capacity && registers.pc > SMALLEST_PAGE_BYTES;
         steps++) {
        uintptr_t address = registers.pc - 1;
        struct packed_rule rule = rule_at(address, use_cache);
        bool has_caller = cached ? step_and_remember(&registers, rule, cached) : step(&registers, rule);
        if (modules[rule.module].role != MODULE_OURS)
            frames[count++] = (struct native_frame){address, registers.stack_pointer, rule.module};
        if (!has_caller)
            break;
    }
    *is_cut = registers.pc != 0 && !is_top_of_first_stack(registers.stack_pointer);
    return count;
}

uint32_t unwind_unloads(void)
{
    return unloads_under_way ? 0 : unloads;
}

void unwind_before_unload(void)
{
    unloads_under_way++;
}

void unwind_after_unload(void)
{
    if (modules_forget_unloaded())
        for (size_t i = 0; i < CACHE_ENTRIES; i++)
            if (atomic_load_explicit(&cache[i].check, memory_order_relaxed))
                cache[i].check = cache[i].word = 0;
    unloads += 2;
    for (int count = unloads_under_way;
         count > 0 && !atomic_compare_exchange_weak(&unloads_under_way, &count, count - 1);) {
    }
}

void unwind_after_fork(void)
{
    unloads += 2; /* another thread may have left a cached walk half written */
    if (unloads_under_way) {
        unloads_under_way = 1;
        unwind_after_unload();
    }
}
