#include "cures/traits.h"

#include <fnmatch.h>

#include "base/intern.h"

static const char *file_of(const struct frame *frame)
{
    const char *path = frame->language == FRAME_NATIVE ? frame->module : frame->file,
               *below = frame_library_file(frame);
    return below ? below : path ? base_name(path) : "";
}

bool frame_matches(const struct frame *frame, const char *pattern)
{
    const char *blank = strchr(pattern, ' ');
    return fnmatch(blank ? intern_span(pattern, (size_t)(blank - pattern)) : pattern, file_of(frame), FNM_EXTMATCH) ==
               0 &&
           (!blank || (frame->function && fnmatch(blank + strspn(blank, " "), frame->function, FNM_EXTMATCH) == 0));
}

bool frame_has_trait(const struct frame *frame, enum trait trait)
{
    const struct cure_table *table = cure_table();
    FOR_EACH (rule, &table->rules)
        if (rule->trait == trait)
            FOR_EACH (pattern, &rule->conditions.items->patterns->texts)
                if (frame_matches(frame, *pattern))
                    return true;
    return false;
}
