/* Any bytes as a JVM's file of counters, and as an R script. */
#include "base/intern.h"
#include "fuzz.h"
#include "memtrace/r_calls.h"
#include "recorder/activity/java_counters.h"
#include "sources/r_script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct java_counters counters;
    if (java_counters_parse((const char *)data, size, &counters))
        REQUIRE(counters.most_bytes && strlen(counters.arguments) < size);

    char *text = copy_span((const char *)data, size);
    struct source source = {.path = intern_text("/nowhere/job.R"), .text = text};
    uint64_t position = r_position_of(r_hash_of_name("f", 1), 0) | R_POSITION_IS_INDIRECT;
    struct location place = r_script_find(source, NULL, intern_text(R_TOP_LEVEL), position);
    REQUIRE(place.function && place.line <= size && (place.file || !place.line));
    r_scripts_release();
    intern_release();
    free(text);
    return 0;
}
