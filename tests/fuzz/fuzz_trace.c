/* Any bytes as a trace, through the reader, the model, the findings and the renderers. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "memtrace/text.h"
#include "render/diff.h"
#include "render/dump.h"
#include "render/exports.h"
#include "render/html.h"
#include "render/json.h"
#include "render/text.h"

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

static void render_all(FILE *out, const struct domains *domains, uint64_t choice)
{
    struct terminal terminal = {.out = out, .has_unicode = choice % 3 == 0, .width = 60 + choice % 61};
    const struct report *report = domains->list.items->report,
                        *last = domains->list.items[domains->list.count - 1].report;
    render_text(&terminal, domains, (struct text_options){.full_stacks = choice % 5 == 0});
    render_brief(&terminal, domains);
    render_warning(&terminal, report);
    render_json(out, domains);

    static FILE *sink; /* for formats with rules of their own about bytes */
    sink = sink ? sink : fopen("/dev/null", "w");
    switch (choice % 17) {
    case 0:
        render_html(out, domains, 0, false);
        break;
    case 1:
        render_folded(out, report);
        break;
    case 2:
        render_pprof(sink, report);
        break;
    case 3:
        render_perfetto(out, domains, 0);
        break;
    case 4:
        render_csv(sink, domains, 0);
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
    struct domains domains =
        domains_read(&(path_list){(const char *[]){path, path}, 1 + (choice % 11 == 0), 2}, &question);
    REQUIRE(domains.list.count || domains.errors.count);
    if (domains.list.count)
        render_all(out, &domains, choice);
    if (choice % 13 == 0)
        render_dump(out, path);
    fclose(out);
    require_harmless(output, output_size);

    domains_free(&domains);
    reports_release();
    free(output);
    free(path);
    close(fd);
    return 0;
}
