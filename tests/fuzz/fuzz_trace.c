/* Any bytes as a trace, through the reader, the model, the findings and the renderers. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "memtrace/text.h"
#include "render/export/dump.h"
#include "render/export/exports.h"
#include "render/export/json.h"
#include "render/html/html.h"
#include "render/text/diff.h"
#include "render/text/text.h"

/* Whatever a trace holds, the output is UTF-8 with no control character but the newline. */
static void require_harmless(const char *text, size_t size)
{
    for (const char *at = text; at < text + size;) {
        const char *start = at;
        uint32_t character = utf8_next(&at);
        REQUIRE(character >= ' ' || character == '\n');
        REQUIRE(character != INVALID_CHARACTER || at > start + 1);
    }
}

/* A hash of the input chooses the options, so that every seed is a plain trace. */
static struct question question_for(uint64_t choice)
{
    return (struct question){.limit_bytes = choice % 4 == 1 ? 100 * MIB : 0,
                             .has_time = choice % 4 == 2,
                             .time_us = choice % 4 == 2 ? choice / 4 % SECOND_US : 0,
                             .pid = choice % 7 == 0 ? 100 : 0};
}

static void render_all(FILE *out, const struct job *job, uint64_t choice)
{
    struct terminal terminal = {.out = out, .has_unicode = choice % 3 == 0, .width = 60 + choice % 61};
    const struct report *report = job->domains.items->report, *last = job->domains.items[job->domains.count - 1].report;
    render_text(&terminal, job, (struct text_options){.full_stacks = choice % 5 == 0});
    render_brief(&terminal, job);
    render_warning(&terminal, report);
    render_json(out, job);

    static FILE *sink; /* for formats with rules of their own about bytes */
    sink = sink ? sink : fopen("/dev/null", "w");
    switch (choice % 17) {
    case 0:
        render_html(out, job, 0, false);
        break;
    case 1:
        render_folded(out, report);
        break;
    case 2:
        render_pprof(sink, report);
        break;
    case 3:
        render_perfetto(out, job, 0);
        break;
    case 4:
        render_csv(sink, job, 0);
        break;
    case 5:
        render_diff(&terminal, report, last, 0);
        render_diff_json(out, report, last);
        break;
    default:
        break;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("trace", 0);
    REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    uint64_t choice = hash_bytes(0, data, size);
    char *path = format_text("/proc/self/fd/%d", fd), *output = NULL;
    size_t output_size = 0;
    FILE *out = open_memstream(&output, &output_size);
    REQUIRE(out);

    struct question question = question_for(choice);
    struct job job = job_read(&(path_list){(const char *[]){path, path}, 1 + (choice % 11 == 0), 2}, &question);
    REQUIRE(job.domains.count || job.errors.count);
    if (job.domains.count)
        render_all(out, &job, choice);
    if (choice % 13 == 0)
        render_dump(out, path);
    fclose(out);
    require_harmless(output, output_size);

    job_free(&job);
    reports_release();
    free(output);
    free(path);
    close(fd);
    return 0;
}
