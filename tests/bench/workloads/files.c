/* files THOUSANDS: writes that many files of one page into a new folder in /dev/shm, and removes them. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    static const char page[4096];
    char folder[] = "/dev/shm/memtrace-bench-XXXXXX", name[32];
    long files = count > 1 ? 1000 * atol(arguments[1]) : 0;
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    for (long i = 0; i < files; i++) {
        snprintf(name, sizeof name, "%ld", i);
        int file = creat(name, 0600);
        if (write(file, page, sizeof page) < 0 || close(file) != 0)
            return 1;
    }
    for (long i = 0; i < files; i++) {
        snprintf(name, sizeof name, "%ld", i);
        unlink(name);
    }
    return rmdir(folder) != 0;
}
