#include "memtrace/containers.h"
#include "recorder/linux/cgroup_files.h"
#include "unit.h"

static void assert_member(const char *text, unsigned version, const char *expected)
{
    char *path;
    assert_int_equal(cgroup_parse_membership(text, &path), version);
    assert_string_equal(path ? path : "", expected);
    free(path);
}

static void assert_located(const char *mount_line, unsigned version, const char *path, const char *expected)
{
    char *line = copy_text(mount_line), *folder = cgroup_locate(line, version, path, &(size_t){0});
    assert_string_equal(folder ? folder : "", expected);
    free(folder);
    free(line);
}

TEST(membership)
{
    assert_member("0::/system.slice/slurmstepd.scope/job_7\n", 2, "/system.slice/slurmstepd.scope/job_7");
    assert_member("7:cpu,cpuacct:/a\n4:memory:/slurm/job_7\n0::/b\n", 1, "/slurm/job_7");
    assert_member("0::/b\n4:cpuset,memory:/pod:one", 1, "/pod:one");
    assert_member("3:name=memory_watch:/a\n0::/b\n", 2, "/b");
    assert_member("7:cpu:/memory\n", 0, "");
    assert_member("", 0, "");
}

TEST(where_a_group_is_mounted)
{
    const char *v2 = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate";
    assert_located(v2, 2, "/job_7", "/sys/fs/cgroup/job_7");
    assert_located(v2, 2, "/", "/sys/fs/cgroup");
    assert_located(v2, 2, "/../outside", "");
    assert_located(v2, 1, "/job_7", "");

    const char *container = "31 24 0:27 /docker/abc /my\\040groups ro - cgroup cgroup rw,memory";
    assert_located(container, 1, "/docker/abc", "/my groups");
    assert_located(container, 1, "/docker/abc/job", "/my groups/job");
    assert_located(container, 1, "/docker/abcd", "");
    assert_located("32 24 0:28 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu", 1, "/job", "");
    assert_located("32 24 - cgroup", 1, "/job", "");
}

TEST(limits)
{
    assert_int_equal(cgroup_parse_limit("268435456\n"), 256 * MIB);
    assert_int_equal(cgroup_parse_limit("max\n"), 0);
    assert_int_equal(cgroup_parse_limit("9223372036854771712\n"), 0);
    assert_int_equal(cgroup_parse_limit(""), 0);
}

TEST(version_1_counts_the_whole_subtree)
{
    struct cgroup_figures figures =
        cgroup_parse_usage(1, 1000,
                           "rss 1\nshmem 1\nactive_file 1\ntotal_rss_huge 9\ntotal_rss 500\n"
                           "total_shmem 100\ntotal_dirty 30\ntotal_writeback 5\ntotal_swap 7\n"
                           "total_inactive_file 200\ntotal_active_file 150\n",
                           40);
    struct reading_record expected = {.used_bytes = 650,
                                      .cache_bytes = 350,
                                      .dirty_bytes = 35,
                                      .swap_bytes = 7,
                                      .shmem_bytes = 100,
                                      .kernel_bytes = 40};
    assert_memory_equal(&figures.reading, &expected, sizeof expected);
    assert_int_equal(figures.unitemised_bytes, 10);
}

#define VERSION_2_STAT                                                                                                 \
    "anon 500\nfile 400\nkernel_stack 10\npagetables 20\npercpu 1\nsock 8\nvmalloc 1\nshmem 100\nfile_dirty 30\n"      \
    "file_writeback 5\ninactive_anon 600\ninactive_file 200\nactive_file 100\nslab_reclaimable 50\nslab 60\n"

/* The line `kernel` came with Linux 5.18. */
TEST(version_2_with_and_without_the_kernel_line)
{
    static const char *const stats[] = {VERSION_2_STAT, VERSION_2_STAT "kernel 92\n"};
    struct reading_record expected = {.used_bytes = 650,
                                      .cache_bytes = 350,
                                      .dirty_bytes = 35,
                                      .shmem_bytes = 100,
                                      .kernel_bytes = 50,
                                      .page_table_bytes = 20,
                                      .socket_bytes = 8};
    for (size_t i = 0; i < LENGTH_OF(stats); i++) {
        struct cgroup_figures figures = cgroup_parse_usage(2, 1000, stats[i], 0);
        assert_memory_equal(&figures.reading, &expected, sizeof expected);
        assert_int_equal(figures.unitemised_bytes, 0);
    }
}

TEST(more_cache_than_charge_does_not_wrap_around)
{
    assert_int_equal(cgroup_parse_usage(2, 100, VERSION_2_STAT, 0).reading.used_bytes, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(membership),
        cmocka_unit_test(where_a_group_is_mounted),
        cmocka_unit_test(limits),
        cmocka_unit_test(version_1_counts_the_whole_subtree),
        cmocka_unit_test(version_2_with_and_without_the_kernel_line),
        cmocka_unit_test(more_cache_than_charge_does_not_wrap_around),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
