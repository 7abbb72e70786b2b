/* How far a process has come in the files that it reads. Pure arithmetic on what the kernel shows.
 *
 * There are three kinds of reader. One moves a descriptor's position, which counts while it only goes forward, and no
 * faster than the process reads. One uses pread, which shows only in the process's count of bytes, so those go to a
 * file if no other could have given them. One maps the file, and has read the pages that were ever seen in the mapping.
 * A file for which the facts stop fitting is given up for good: no figure is better than a wrong one.
 */
#pragma once

#include "memtrace/records.h"

enum { MAPPING_PROBES = 64 }; /* pages at even steps, one bit for each */

/* The process's counts of all reads, from files, pipes and sockets. */
struct read_counts {
    uint64_t bytes, calls;
};

struct progress {
    uint64_t size_bytes;
    bool is_open, is_mapped, is_given_up;
    uint64_t position, counted_bytes;
    uint64_t touched_probes, resident_probes; /* ever, and at the last look */
};

/* `most_bytes` is what the process can have read since the last position, or since it opened the file. Returns how far
 * the position has moved. */
uint64_t progress_note_position(struct progress *file, uint64_t position, uint64_t most_bytes);

void progress_note_probes(struct progress *file, uint64_t resident_probes);

/* Whether the file is open, and neither its position nor a mapping shows any reading. */
bool progress_is_silent(const struct progress *file);

/* Of an interval's reads, the bytes that came from a file and that `moved_bytes` of positions do not explain. */
uint64_t progress_unexplained_bytes(struct read_counts interval, uint64_t moved_bytes);

/* Gives those bytes to one of `silent_files`. `is_new`: it was opened at some time in the interval. */
void progress_note_reads(struct progress *file, uint64_t bytes, size_t silent_files, bool is_new);

/* The process has read `most_bytes` since the last position. A file that was not read to its end is given up. */
void progress_note_closed(struct progress *file, uint64_t most_bytes);

/* 0 if it is not known. */
uint64_t progress_read_bytes(const struct progress *file, enum input_basis *basis);
