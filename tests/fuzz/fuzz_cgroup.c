/* Any text as /proc/PID/cgroup, as lines of mountinfo, as a limit file and as memory.stat. */
#include "fuzz.h"
#include "memtrace/containers.h"
#include "recorder/linux/cgroup_files.h"

static void locate_in_each_line(const char *text, unsigned version, const char *path)
{
    char *lines = copy_text(text);
    for (char *rest = lines; rest;) {
        char *line = copy_text(strsep(&rest, "\n")); /* on its own, so that a read past its end shows */
        size_t mount_length = 0;
        char *folder = cgroup_locate(line, version, path, &mount_length);
        REQUIRE(!folder || mount_length <= strlen(folder));
        free(folder);
        free(line);
    }
    free(lines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = copy_span((const char *)data, size), *path = NULL;
    unsigned version = cgroup_parse_membership(text, &path);
    REQUIRE(version <= 2 && (version != 0) == (path != NULL));
    if (path)
        locate_in_each_line(text, version, path);

    uint64_t charged_bytes = cgroup_parse_limit(text);
    for (version = 1; version <= 2; version++) {
        struct cgroup_figures figures = cgroup_parse_usage(version, charged_bytes, text, charged_bytes / 16);
        REQUIRE(figures.reading.used_bytes >= 1 && figures.reading.used_bytes <= max_u64(charged_bytes, 1));
        REQUIRE(figures.unitemised_bytes <= figures.reading.used_bytes);
    }
    free(path);
    free(text);
    return 0;
}
