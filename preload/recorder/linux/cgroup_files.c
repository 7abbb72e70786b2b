#include "recorder/linux/cgroup_files.h"

#include "memtrace/containers.h"
#include "recorder/linux/mounts.h"
#include "recorder/linux/procfs.h"

#define NO_LIMIT_BYTES (UINT64_C(1) << 62) /* version 1 spells "none" as a number just below 2^63 */

static bool lists_memory(const char *list, size_t length)
{
    char *padded = format_text(",%.*s,", (int)length, list);
    bool found = strstr(padded, ",memory,");
    free(padded);
    return found;
}

unsigned cgroup_parse_membership(const char *text, char **path)
{
    unsigned version = 0;
    const char *found = NULL;
    while (*text) {
        const char *end = strchrnul(text, '\n');
        const char *controllers = memchr(text, ':', (size_t)(end - text));
        const char *colon = controllers ? memchr(controllers + 1, ':', (size_t)(end - controllers - 1)) : NULL;
        /* On a hybrid host, the controller belongs to version 1 if it is named there. */
        if (colon && lists_memory(controllers + 1, (size_t)(colon - controllers - 1))) {
            version = 1;
            found = colon + 1;
        } else if (colon && !version && starts_with(text, "0::")) {
            version = 2;
            found = colon + 1;
        }
        text = *end ? end + 1 : end;
    }
    *path = found ? copy_span(found, strcspn(found, "\n")) : NULL;
    return version;
}

char *cgroup_locate(char *mount_line, unsigned version, const char *path, size_t *mount_length)
{
    struct mount mount;
    if (!mount_parse(mount_line, &mount) || strcmp(mount.type, version == 2 ? "cgroup2" : "cgroup") != 0 ||
        (version == 1 && !lists_memory(mount.options, strlen(mount.options))))
        return NULL;
    const char *rest = starts_with(path, "/..") ? NULL : path_below(path, mount.root);
    *mount_length = strlen(mount.point);
    return rest ? format_text("%s%s", mount.point, strcmp(rest, "/") == 0 ? "" : rest) : NULL;
}

uint64_t cgroup_parse_limit(const char *text)
{
    uint64_t limit = strtoull(text, NULL, 10);
    return limit >= NO_LIMIT_BYTES ? 0 : limit;
}

static uint64_t sum_of(const char *stat, const char *first, const char *second)
{
    return keyed_number(stat, first) + keyed_number(stat, second);
}

struct cgroup_figures cgroup_parse_usage(unsigned version, uint64_t charged_bytes, const char *stat,
                                         uint64_t kernel_bytes)
{
    struct reading_record reading = {0};
    uint64_t anonymous;
    if (version == 1) {
        anonymous = keyed_number(stat, "total_rss");
        reading.cache_bytes = sum_of(stat, "total_active_file", "total_inactive_file");
        reading.dirty_bytes = sum_of(stat, "total_dirty", "total_writeback");
        reading.shmem_bytes = keyed_number(stat, "total_shmem");
        reading.swap_bytes = keyed_number(stat, "total_swap");
        reading.kernel_bytes = kernel_bytes;
    } else {
        uint64_t reclaimable_slab = keyed_number(stat, "slab_reclaimable");
        kernel_bytes = find_key(stat, "kernel") ? keyed_number(stat, "kernel")
                                                : sum_of(stat, "kernel_stack", "pagetables") +
                                                      sum_of(stat, "percpu", "vmalloc") + keyed_number(stat, "slab");
        anonymous = sum_of(stat, "anon", "hugetlb");
        reading.cache_bytes = sum_of(stat, "active_file", "inactive_file") + reclaimable_slab;
        reading.dirty_bytes = sum_of(stat, "file_dirty", "file_writeback");
        reading.shmem_bytes = keyed_number(stat, "shmem");
        reading.page_table_bytes = keyed_number(stat, "pagetables");
        reading.socket_bytes = keyed_number(stat, "sock");
        reading.kernel_bytes = excess(kernel_bytes, reclaimable_slab) + reading.socket_bytes;
    }
    reading.used_bytes = max_u64(excess(charged_bytes, reading.cache_bytes), 1);
    return (struct cgroup_figures){reading,
                                   excess(reading.used_bytes, anonymous + reading.shmem_bytes + reading.kernel_bytes)};
}

struct pressure_record cgroup_parse_pressure(unsigned version, const char *stat, const char *waits, uint64_t page_bytes)
{
    static const char *const refault_keys[] = {"total_workingset_refault", "total_workingset_refault_file",
                                               "total_workingset_refault_anon"};
    size_t skipped = version == 1 ? 0 : strlen("total_");
    const char *full = find_key(waits, "full"), *total = full ? strstr(full, "total=") : NULL;
    struct pressure_record totals = {.major_faults = keyed_number(stat, &"total_pgmajfault"[skipped]),
                                     .waiting_us = total ? strtoull(total + strlen("total="), NULL, 10) : 0};
    for (size_t i = 0; i < LENGTH_OF(refault_keys); i++) {
        totals.counts_refaults |= find_key(stat, refault_keys[i] + skipped) != NULL;
        totals.refault_bytes += keyed_number(stat, refault_keys[i] + skipped) * page_bytes;
    }
    return totals;
}
