/* Any text as a batch script. */
#include "fuzz.h"
#include "memtrace/containers.h"
#include "recorder/job/sbatch.h"

static void check(const struct directive_record *directive, void *last_line)
{
    REQUIRE(directive->line >= *(uint64_t *)last_line && directive->line > 0);
    REQUIRE(!strchr(directive->text, '\n') && strlen(directive->text) <= MAX_STRING_BYTES);
    REQUIRE(!directive->correction || !strchr(directive->correction, '\n'));
    *(uint64_t *)last_line = directive->line;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *script = copy_span((const char *)data, size);
    uint64_t last_line = 0;
    sbatch_scan(script, check, &last_line);
    REQUIRE(last_line <= size);
    free(script);
    return 0;
}
