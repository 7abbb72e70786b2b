#include "recorder/activity/progress.h"

#define HEADER_BYTES (256 * KIB)   /* a reader of any kind may start with one buffer of plain reads */
#define PIPE_READ_BYTES (64 * KIB) /* the most that a pipe gives at once, and more than an import takes on average */

/* A share is one part in this many of the file. */
enum {
    UNSURE_SHARE = 4,  /* the most that may have come from other files, before this one was opened */
    REREAD_SHARE = 16, /* indexes and footers are read twice; beyond that, the reader is going round again */
};

uint64_t progress_note_position(struct progress *file, uint64_t position, uint64_t most_bytes)
{
    uint64_t moved_bytes = excess(position, file->position);
    file->is_given_up |=
        !file->is_mapped && (position + HEADER_BYTES < file->position || moved_bytes > most_bytes + HEADER_BYTES);
    file->position = position;
    return min_u64(moved_bytes, most_bytes);
}

/* If all that was there at the last look has been evicted, other pages may have come and gone unseen. */
void progress_note_probes(struct progress *file, uint64_t resident_probes)
{
    bool has_gap = file->resident_probes && !(file->resident_probes & resident_probes);
    file->is_given_up |= has_gap && file->touched_probes != UINT64_MAX;
    file->resident_probes = resident_probes;
    file->touched_probes |= resident_probes;
}

bool progress_is_silent(const struct progress *file)
{
    return file->is_open && !file->is_mapped && (file->position <= HEADER_BYTES || file->is_given_up);
}

uint64_t progress_unexplained_bytes(struct read_counts interval, uint64_t moved_bytes)
{
    uint64_t bytes = excess(interval.bytes, moved_bytes);
    return bytes > moved_bytes && bytes / max_u64(interval.calls, 1) > PIPE_READ_BYTES ? bytes : 0;
}

void progress_note_reads(struct progress *file, uint64_t bytes, size_t silent_files, bool is_new)
{
    bool is_certain = silent_files == 1 && !(is_new && bytes > file->size_bytes / UNSURE_SHARE);
    if (is_certain)
        file->counted_bytes += bytes;
    else if (bytes > file->size_bytes / REREAD_SHARE) /* the count has a hole; a position may yet tell */
        file->counted_bytes = 2 * file->size_bytes;
}

void progress_note_closed(struct progress *file, uint64_t most_bytes)
{
    enum input_basis basis;
    uint64_t read_bytes = progress_read_bytes(file, &basis);
    if (basis == INPUT_POSITION && read_bytes && read_bytes + most_bytes >= file->size_bytes)
        file->position = file->size_bytes;
    else if (read_bytes < file->size_bytes)
        file->is_given_up = true;
}

uint64_t progress_read_bytes(const struct progress *file, enum input_basis *basis)
{
    uint64_t size = file->size_bytes;
    *basis = file->touched_probes ? INPUT_MAPPED : file->position > HEADER_BYTES ? INPUT_POSITION : INPUT_COUNTED;
    uint64_t bytes = *basis == INPUT_MAPPED
                         ? scale(size, (uint64_t)__builtin_popcountll(file->touched_probes), MAPPING_PROBES)
                     : *basis == INPUT_POSITION ? file->position
                                                : file->counted_bytes;
    return file->is_given_up || bytes > size + size / REREAD_SHARE ? 0 : min_u64(bytes, size);
}
