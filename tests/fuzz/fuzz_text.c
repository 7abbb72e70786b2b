/* Any text as a size, a time, a command line, a symbol, a job's output, and something to show on a terminal. */
#include "base/intern.h"
#include "fuzz.h"
#include "memtrace/containers.h"
#include "memtrace/notice.h"
#include "memtrace/text.h"
#include "memtrace/units.h"
#include "recorder/context/last_words.h"
#include "symbols/demangle.h"

static const struct phrases *the_phrases(void)
{
    static struct phrases phrases;
    if (!phrases.is_read) {
        char *prefix = installation_prefix(1);
        phrases = phrases_read(prefix);
        free(prefix);
    }
    REQUIRE(phrases.rules.count);
    return &phrases;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = copy_span((const char *)data, size);
    uint64_t value;
    if (parse_size(text, MIB, &value))
        REQUIRE(value < UINT64_C(1) << 63 && ends_with(format_size(value).text, "B"));
    if (parse_duration(text, &value))
        REQUIRE(value < UINT64_C(1) << 63 && *format_duration(value).text);

    char *safe = terminal_safe(text), *again = terminal_safe(safe);
    REQUIRE(strcmp(safe, again) == 0 && !strpbrk(safe, "\033\r\n\t"));
    free(quote_arguments((const char *)data, size));
    REQUIRE(demangle(text));

    char *output = memcpy(allocate_zeroed(size + 1, 1), data, size);
    struct words_record words = last_words_find(the_phrases(), output, size, size / 2);
    REQUIRE(words.phrase ? words.said && words.kind && words.kind < PHRASE_LINK : !words.kind);
    free(output);

    intern_release();
    free(again);
    free(safe);
    free(text);
    return 0;
}
