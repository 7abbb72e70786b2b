/* `every_damage TRACE VALUES` reads every truncation of a trace, and the trace with each byte changed to so many other
 * values (255 for all). Each must give a report or an error. Where frames have checksums, the records that are read
 * must also be the true ones. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "render/export/json.h"
#include "render/text/text.h"

enum { MOST_BYTES = 1 << 20 };

static int fd;
static const char *path;
static FILE *sink;
static bool has_checksums;
static VECTOR(uint64_t) true_hashes; /* of the first N records */
static struct table reported = {.value_size = sizeof(bool)};
static uint64_t reports, errors;

static uint64_t hash_record(uint64_t hash, const struct record *record)
{
    hash = hash_bytes(hash_add(hash, record->type), record->numbers, record->number_count * sizeof *record->numbers);
    for (size_t i = 0; i < record->string_count; i++)
        hash = hash_text(hash, record->strings[i]);
    return hash;
}

/* Whether the file reads in a way that no earlier one did. `is_cut`: a frame's end is then no sign of damage. */
static bool reads_differently(bool is_cut)
{
    const char *error = NULL;
    struct reader *reader = reader_open(path, &error);
    if (!reader)
        return true;
    reader_include_calls(reader);
    bool is_original = !true_hashes.count;
    uint64_t hash = 0;
    for (const struct record *record; (record = reader_next(reader));) {
        hash = hash_record(hash, record);
        uint64_t count = reader_count(reader);
        if (is_original)
            vector_push(&true_hashes, hash);
        REQUIRE(!has_checksums || (count <= true_hashes.count && hash == true_hashes.items[count - 1]));
    }
    REQUIRE(!has_checksums || is_cut || reader_count(reader) == true_hashes.count || reader_damage(reader));
    bool *is_known = table_at(&reported, hash_text(hash, reader_damage(reader)) | 1), is_new = !*is_known;
    *is_known = true;
    reader_close(reader);
    return is_new;
}

static void try_file(bool is_cut)
{
    if (!reads_differently(is_cut))
        return;
    struct job job = job_read(&(path_list){&path, 1, 1}, &(struct question){0});
    REQUIRE(job.domains.count + job.errors.count == 1);
    if (job.domains.count) {
        render_text(&(struct terminal){.out = sink, .width = 100}, &job, (struct text_options){0});
        render_json(sink, &job);
    } else {
        REQUIRE(starts_with(job.errors.items[0], path) && !strchr(job.errors.items[0], '\n'));
    }
    reports += job.domains.count;
    errors += job.errors.count;
    job_free(&job);
    reports_release();
}

int main(int count, char **arguments)
{
    static uint8_t bytes[MOST_BYTES];
    REQUIRE(count == 3);
    ssize_t size = read(open(arguments[1], O_RDONLY), bytes, sizeof bytes);
    unsigned values = (unsigned)strtoul(arguments[2], NULL, 10);
    fd = memfd_create("trace", 0);
    path = format_text("/proc/self/fd/%d", fd);
    sink = fopen("/dev/null", "w");
    REQUIRE(size > 0 && sink && write(fd, bytes, (size_t)size) == size);
    has_checksums = memcmp(bytes, TRACE_MAGIC, TRACE_MAGIC_SIZE) != 0;
    try_file(false);
    REQUIRE(reports == 1);

    for (ssize_t at = 0; at < size; at++) {
        for (unsigned n = 0; n < values; n++) {
            /* 127 and 255 share no factor, so this goes through every mask; a few are far apart. */
            uint8_t changed = bytes[at] ^ (uint8_t)(1 + n * 127 % 255);
            REQUIRE(pwrite(fd, &changed, 1, at) == 1);
            try_file(false);
        }
        REQUIRE(pwrite(fd, &bytes[at], 1, at) == 1);
    }
    for (ssize_t kept = size; kept--;) {
        REQUIRE(ftruncate(fd, kept) == 0);
        try_file(true);
    }
    printf("%zd files: %" PRIu64 " errors, and %" PRIu64 " reports that differ\n", size * (values + 1), errors,
           reports);
    return 0;
}
