#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "memtrace/units.h"

PRINTF_LIKE(1) static struct short_text shortly(const char *format, ...)
{
    struct short_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct short_text format_size(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes < KIB)
        return shortly("%" PRIu64 " B", bytes);
    double value = (double)bytes / 1024;
    size_t unit = 0;
    for (; value >= 1023.5; unit++)
        value /= 1024;
    bool wants_tenths = unit > 1 ? value < 99.95 : unit == 1 && value < 9.95;
    bool is_whole = (uint64_t)(value * 10 + 0.5) % 10 == 0;
    return shortly("%.*f %s", wants_tenths && !is_whole, value, units[unit]);
}

struct short_text format_duration(uint64_t duration_us)
{
    uint64_t seconds = duration_us / SECOND_US;
    if (duration_us && duration_us < 10 * MILLISECOND_US)
        return shortly("%" PRIu64 " ms", (duration_us + MILLISECOND_US - 1) / MILLISECOND_US);
    if (seconds < 120)
        return shortly("%.*f s", !duration_us || seconds >= 10 ? 0 : seconds >= 1 ? 1 : 2, (double)duration_us / 1e6);
    if (seconds < 3600)
        return shortly("%" PRIu64 " min %" PRIu64 " s", seconds / 60, seconds % 60);
    if (seconds < UINT64_C(48) * 3600)
        return shortly("%" PRIu64 " h %" PRIu64 " min", seconds / 3600, seconds / 60 % 60);
    return shortly("%" PRIu64 " d %" PRIu64 " h", seconds / 86400, seconds / 3600 % 24);
}

struct short_text format_mem_option(uint64_t bytes)
{
    if (bytes && bytes % GIB == 0)
        return shortly("%" PRIu64 "G", bytes / GIB);
    return shortly("%" PRIu64 "M", (bytes + MIB - 1) / MIB);
}

struct short_text format_percent(uint64_t part, uint64_t whole)
{
    return shortly("%.0f%%", whole ? 100.0 * (double)part / (double)whole : 0.0);
}
