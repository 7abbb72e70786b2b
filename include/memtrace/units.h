/* Sizes and times, as people type and read them. */
#pragma once

#include "memtrace/base.h"

/* Reads 16G, 16GB, 16GiB, 16g or 1.5G; units are powers of 1024, and a bare number counts in `bare_unit`.
 * May be used inside a hook. */
bool parse_size(const char *text, uint64_t bare_unit, uint64_t *bytes);

/* Reads 90, 1.5s, 250ms, 5m, 2h, 1d, 05:30, 1:05:30 or 2-01:05:30. */
bool parse_duration(const char *text, uint64_t *duration_us);

/* Returned by value, so that several fit in one printf: `format_size(bytes).text`. */
struct short_text {
    char text[40];
};

struct short_text format_size(uint64_t bytes);           /* 305 MiB, 3.7 GiB */
struct short_text format_duration(uint64_t duration_us); /* 0.25 s, 4 min 10 s, 3 h 20 min */
struct short_text format_mem_option(uint64_t bytes);     /* 700M, 12G: as Slurm's --mem takes it */
struct short_text format_percent(uint64_t part, uint64_t whole);

#define SIZE(bytes) (format_size(bytes).text)
#define DURATION(duration_us) (format_duration(duration_us).text)
