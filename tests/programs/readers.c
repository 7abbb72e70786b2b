/* readers HOW FILE: reads the file in one of several ways, and keeps four bytes for each that it has read. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STEP = 512 << 10, KEPT = 4 * STEP, SPARE_DESCRIPTORS = 900, PAUSE_US = 2000 };

static char buffer[STEP];
static void *volatile last;

static void keep(void)
{
    last = memset(malloc(KEPT), 1, KEPT);
    usleep(PAUSE_US);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const char *how = argv[1];
    for (int i = 0; strcmp(how, "crowded") == 0 && i < SPARE_DESCRIPTORS; i++)
        dup(STDIN_FILENO);
    int fd = open(argv[2], strcmp(how, "update") == 0 ? O_RDWR : O_RDONLY), ends[2];
    off_t size = lseek(fd, 0, SEEK_END), steps = size / STEP;
    lseek(fd, 0, SEEK_SET);
    const char *mapped = strcmp(how, "mmap") == 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (fd < 0 || mapped == MAP_FAILED || pipe(ends) != 0)
        return 1;
    for (off_t step = 0; step < steps; step++, keep()) {
        if (mapped) {
            last = memcpy(buffer, mapped + step * STEP, STEP);
        } else if (strcmp(how, "pread") == 0) {
            (void)!pread(fd, buffer, STEP, step * STEP);
        } else if (strcmp(how, "pipe") == 0) {
            for (int i = 0; i < 8; i++)
                (void)!read(ends[0], buffer, (size_t)write(ends[1], buffer, STEP / 8));
        } else {
            if (strcmp(how, "backward") == 0)
                lseek(fd, (steps - 1 - step) * STEP, SEEK_SET);
            if (strcmp(how, "abandon") == 0 && step == steps / 2)
                close(fd);
            (void)!read(fd, buffer, STEP);
        }
    }
    close(fd);
    for (off_t step = 0; step < steps / 2; step++)
        keep();
    return 0;
}
