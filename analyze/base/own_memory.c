#include "base/own_memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct own_memory own_memory_read(void)
{
    char text[128] = "", *at = text;
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    (void)!read(fd, text, sizeof text - 1);
    close(fd);
    uint64_t pages = strtoull(at, &at, 10), resident_pages = strtoull(at, &at, 10), file_pages = strtoull(at, &at, 10),
             page_bytes = (uint64_t)getpagesize();
    return (struct own_memory){pages * page_bytes, excess(resident_pages, file_pages) * page_bytes};
}
