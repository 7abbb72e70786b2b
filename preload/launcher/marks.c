#include "launcher/marks.h"

#include <sys/mman.h>

#include "memtrace/containers.h"
#include "memtrace/marks.h"
#include "memtrace/notice.h"

#define PYTHON_PATH "/share/memtrace/python"

void marks_make(char *const *words)
{
    char text[MARK_TEXT_BYTES + 1] = "";
    for (; *words; words++) {
        append_text(text, sizeof text, *words);
        append_text(text, sizeof text, words[1] ? " " : "");
    }
    madvise(text, strlen(text), MARK_OF_PARENT_ADVICE);
}

/* An empty entry would be the working folder. */
void marks_export_module(void)
{
    char *prefix = installation_prefix(1);
    const char *old = getenv("PYTHONPATH");
    old = old ? old : "";
    char *path = format_text("%s%s%s" PYTHON_PATH, old, *old ? ":" : "", prefix ? prefix : "");
    if (prefix && !strchr(prefix, ':') && !strstr(old, PYTHON_PATH))
        setenv("PYTHONPATH", path, 1);
    free(path);
    free(prefix);
}
