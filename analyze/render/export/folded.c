#include <inttypes.h>

#include "base/intern.h"
#include "memtrace/text.h"
#include "render/call_path.h"
#include "render/export/exports.h"

/* The format has no way to quote its separator. */
static void put_name(FILE *out, const char *name)
{
    char *safe = terminal_safe(name);
    for (const char *at = safe; *at; at++)
        fputc(*at == ';' ? ',' : *at, out);
    free(safe);
}

/* flamegraph.pl takes a number before the count for a second count. */
static bool ends_in_number(const char *name)
{
    const char *blank = strrchr(name, ' ');
    return blank && !blank[1 + strspn(blank + 1, "0123456789.")];
}

void render_folded(FILE *out, const struct report *report)
{
    holder_list holders = holders_with_unexplained(asked_ledger(report));
    call_path path = {0};
    FOR_EACH (holder, &holders) {
        if (!holder->resident_bytes)
            continue;
        call_path_of(holder, &path);
        FOR_EACH (step, &path) {
            const char *name = step->frame && step->frame->function
                                   ? intern_format("%s (%s)", step->name, frame_place(step->frame))
                                   : step->name;
            fputs(step == path.items ? "" : ";", out);
            put_name(out, ends_in_number(name) ? intern_format("(%s)", name) : name);
        }
        fprintf(out, " %" PRIu64 "\n", holder->resident_bytes);
    }
    vector_free(&path);
    vector_free(&holders);
}
