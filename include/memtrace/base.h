/* Units and one-line helpers. Everything here may be used inside a hook. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define MEMTRACE_VERSION "0.1.0"

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)

#define MICROSECOND_NS UINT64_C(1000)
#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)
#define MILLISECOND_US UINT64_C(1000)
#define SECOND_US UINT64_C(1000000)

#define GOLDEN_RATIO_BITS UINT64_C(0x9e3779b97f4a7c15) /* its fraction, times 2^64 */

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t clamp_u64(uint64_t value, uint64_t least, uint64_t most)
{
    return min_u64(max_u64(value, least), most);
}

/* a - b, or 0 where b is larger. */
static inline uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* value × part ÷ whole without overflow; 0 where whole is 0. */
static inline uint64_t scale(uint64_t value, uint64_t part, uint64_t whole)
{
    return whole ? (uint64_t)((__uint128_t)value * part / whole) : 0;
}

static inline uint64_t percent_of(uint64_t value, uint64_t percent)
{
    return scale(value, percent, 100);
}

static inline uint64_t round_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step * step;
}

/* The result of a qsort comparison that puts smaller values first. */
static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

static inline uint64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t hash_add(uint64_t hash, uint64_t value)
{
    __uint128_t product = (__uint128_t)(hash ^ value ^ UINT64_C(0xa0761d6478bd642f)) * GOLDEN_RATIO_BITS;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return hash_add(hash_add(0, first), second);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t word = 0;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_add(hash, word);
    }
    for (word = 1; size; size--)
        word = word << 8 | bytes[size - 1];
    return hash_add(hash, word);
}

/* NULL hashes as the empty string. */
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(hash, text, text ? strlen(text) : 0);
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static inline const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Appends as much of `text` as fits to the string in `buffer`. Returns false if it was cut. */
static inline bool append_text(char *buffer, size_t capacity, const char *text)
{
    size_t used = strlen(buffer), length = strlen(text), kept = min_u64(length, capacity - used - 1);
    memcpy(buffer + used, text, kept);
    buffer[used + kept] = '\0';
    return kept == length;
}
