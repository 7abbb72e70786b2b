/* Probes of this very process's pages, against what it has written. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/linux/pagemap.h"
#include "recorder/linux/procfs.h"
#include "unit.h"

TEST(an_unwritten_block_keeps_its_headers_pages_under_the_coarsest_probing)
{
    char *memory = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, MIB, MADV_NOHUGEPAGE);
    memory[0] = memory[MIB - 1] = 1;
    struct pagemap pagemap = {open_process_file(getpid(), "pagemap", O_RDONLY), -1, .spacing_pages = 1 << 20};
    struct residency found = pagemap_measure(&pagemap, (uintptr_t)memory + 16, (uintptr_t)memory + MIB - 16);
    assert_int_equal(found.private_bytes, 2 * (getpagesize() - 16));
    close(pagemap.fd);
    munmap(memory, MIB);
}

TEST(a_heap_is_measured_exactly_wherever_near_its_end_it_is_written_to)
{
    size_t size = 64 * MIB, page = (size_t)getpagesize();
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    struct pagemap pagemap = {open_process_file(getpid(), "pagemap", O_RDONLY), -1, size / page / 8, .most_probes = 8};
    for (size_t written = page; written <= size; written += page) {
        memory[written - 1] = 1;
        if (size - written > 40 * page && written > 40 * page)
            continue;
        struct residency found = pagemap_measure(&pagemap, (uintptr_t)memory, (uintptr_t)memory + size);
        assert_in_range(distance(found.private_bytes, written), 0, 8 * page);
    }
    close(pagemap.fd);
    munmap(memory, size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unwritten_block_keeps_its_headers_pages_under_the_coarsest_probing),
        cmocka_unit_test(a_heap_is_measured_exactly_wherever_near_its_end_it_is_written_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
