/* Ordinary folders stand for a step and its job. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/linux/cgroup.h"
#include "unit.h"

enum { STEP, JOB };

static void put(const struct cgroups *cgroups, size_t level, const char *name, const char *key, uint64_t value)
{
    int fd = openat(cgroups->levels.items[level].folder, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_true(dprintf(fd, "%s%" PRIu64 "\n", key, value) > 0);
    close(fd);
}

static void use(const struct cgroups *cgroups, size_t level, uint64_t bytes)
{
    put(cgroups, level, "memory.current", "", bytes);
    put(cgroups, level, "memory.stat", "anon ", bytes);
}

static struct cgroups new_cgroups(uint64_t step_limit_bytes, uint64_t job_limit_bytes)
{
    struct cgroups cgroups = cgroups_new();
    for (size_t i = STEP; i <= JOB; i++) {
        struct cgroup_level level = {.path = copy_text(i == STEP ? "step" : "job"), .version = 2, .usage_fd = -1};
        mkdir(level.path, 0700);
        level.folder = open(level.path, O_RDONLY | O_DIRECTORY);
        level.counts_kills = i == STEP;
        vector_push(&cgroups.levels, level);
        put(&cgroups, i, "memory.max", "", i == STEP ? step_limit_bytes : job_limit_bytes);
        put(&cgroups, i, "memory.events", "oom ", 0);
        use(&cgroups, i, 10 * MIB);
    }
    cgroup_reread_limits(&cgroups);
    return cgroups;
}

static const char *limiting(struct cgroups *cgroups)
{
    assert_int_equal(cgroup_read(cgroups, &(struct reading_record){0}), CGROUP_READ);
    return cgroup_limit(cgroups).cgroup;
}

TEST(the_level_with_the_least_headroom_limits)
{
    struct cgroups cgroups = new_cgroups(100 * MIB, 200 * MIB);
    assert_string_equal(limiting(&cgroups), "step");
    use(&cgroups, JOB, 150 * MIB);
    assert_string_equal(limiting(&cgroups), "job");
    assert_int_equal(cgroup_limit_bytes(&cgroups), 200 * MIB);
}

TEST(equal_levels_do_not_take_turns)
{
    struct cgroups cgroups = new_cgroups(100 * MIB, 100 * MIB);
    assert_string_equal(limiting(&cgroups), "job");
    use(&cgroups, STEP, 10 * MIB + 256 * KIB);
    assert_string_equal(limiting(&cgroups), "job");
}

TEST(a_charge_that_no_list_explains_counts_once_it_has_lasted)
{
    struct cgroups cgroups = new_cgroups(100 * MIB, 200 * MIB);
    struct reading_record reading;
    put(&cgroups, STEP, "memory.current", "", 50 * MIB);
    unsigned dropped = 0;
    while (dropped < 100 && cgroup_read(&cgroups, &reading) == CGROUP_UNSTEADY)
        dropped++;
    assert_in_range(dropped, 1, 10);
    assert_int_equal(reading.used_bytes, 50 * MIB);
}

TEST(a_kill_is_news_once)
{
    struct cgroups cgroups = new_cgroups(100 * MIB, 200 * MIB);
    struct kill_record kill;
    put(&cgroups, STEP, "memory.events", "oom_kill ", 2);
    put(&cgroups, JOB, "memory.events", "oom ", 1);
    assert_true(cgroup_has_new_kills(&cgroups, &kill));
    assert_int_equal(kill.kills, 2);
    assert_true(kill.limit_hit);
    assert_false(cgroup_has_new_kills(&cgroups, &kill));
}

/* A version 1 group of 300 MiB, which file cache filled long ago, and which now holds 100 MiB. */
static struct cgroups once_full_of_cache(uint64_t failures)
{
    struct cgroups cgroups = cgroups_new();
    struct cgroup_level level = {.path = copy_text("v1"), .version = 1, .usage_fd = -1, .counts_kills = true};
    mkdir(level.path, 0700);
    level.folder = open(level.path, O_RDONLY | O_DIRECTORY);
    vector_push(&cgroups.levels, level);
    put(&cgroups, 0, "memory.limit_in_bytes", "", 300 * MIB);
    put(&cgroups, 0, "memory.usage_in_bytes", "", 100 * MIB);
    put(&cgroups, 0, "memory.stat", "total_rss ", 100 * MIB);
    put(&cgroups, 0, "memory.failcnt", "", 0);
    put(&cgroups, 0, "memory.max_usage_in_bytes", "", 0);
    cgroup_reread_limits(&cgroups);
    put(&cgroups, 0, "memory.failcnt", "", failures);
    put(&cgroups, 0, "memory.max_usage_in_bytes", "", 300 * MIB);
    for (int round = 0; round < 3; round++) {
        limiting(&cgroups);
        cgroup_next_round(&cgroups);
    }
    return cgroups;
}

static bool is_next_kill_at_limit(struct cgroups *cgroups)
{
    struct kill_record kill;
    put(cgroups, 0, "memory.oom_control", "oom_kill ", cgroups->levels.items[0].kills + 1);
    assert_true(cgroup_has_new_kills(cgroups, &kill));
    return kill.limit_hit;
}

TEST(old_cache_does_not_make_a_kill_the_limits)
{
    struct cgroups cgroups = once_full_of_cache(5000);
    assert_false(is_next_kill_at_limit(&cgroups));
    put(&cgroups, 0, "memory.failcnt", "", 5020);
    assert_true(is_next_kill_at_limit(&cgroups));
}

TEST(without_a_count_of_failures_the_readings_decide)
{
    struct cgroups cgroups = once_full_of_cache(0);
    assert_false(is_next_kill_at_limit(&cgroups));
    put(&cgroups, 0, "memory.usage_in_bytes", "", 200 * MIB);
    put(&cgroups, 0, "memory.stat", "total_rss ", 200 * MIB);
    limiting(&cgroups);
    assert_true(is_next_kill_at_limit(&cgroups));
}

TEST(pressure_is_read_under_version_2s_names)
{
    struct cgroups cgroups = new_cgroups(100 * MIB, 200 * MIB);
    limiting(&cgroups);
    put(&cgroups, STEP, "memory.stat", "pgmajfault 7\nworkingset_refault_anon 1\nworkingset_refault_file ", 2);
    put(&cgroups, STEP, "memory.pressure", "some avg10=0.00 total=900\nfull avg10=0.00 total=", 800);
    struct pressure_record totals;
    assert_true(cgroup_read_pressure(&cgroups, &totals));
    assert_int_equal(totals.major_faults, 7);
    assert_int_equal(totals.refault_bytes, 3 * getpagesize());
    assert_int_equal(totals.waiting_us, 800);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_level_with_the_least_headroom_limits),
        cmocka_unit_test(equal_levels_do_not_take_turns),
        cmocka_unit_test(a_charge_that_no_list_explains_counts_once_it_has_lasted),
        cmocka_unit_test(a_kill_is_news_once),
        cmocka_unit_test(old_cache_does_not_make_a_kill_the_limits),
        cmocka_unit_test(without_a_count_of_failures_the_readings_decide),
        cmocka_unit_test(pressure_is_read_under_version_2s_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
