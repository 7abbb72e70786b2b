#include "sources/images.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/intern.h"
#include "memtrace/linux.h"

enum { MOST_SIF_OBJECTS = 256 }; /* Apptainer makes room for 48 */
enum { UNPACKING_S = 20 };       /* then the storage hangs, or the image is damaged */

struct __attribute__((packed)) sif_header {
    char launch_script[32], magic[10], version[3], architecture[3], id[16];
    uint64_t created, modified, free_objects, objects, objects_offset;
};

struct __attribute__((packed)) sif_object {
    uint32_t type;
    uint8_t is_used;
    uint32_t id, group, link;
    uint64_t offset;
    char rest[560];
};

int open_regular_file(const char *path, struct stat *file)
{
    return stat(path, file) == 0 && S_ISREG(file->st_mode) && file->st_size
               ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
               : -1;
}

static bool is_squashfs(int fd, uint64_t offset)
{
    char magic[sizeof "hsqs"] = "";
    return pread(fd, magic, sizeof magic - 1, (off_t)offset) > 0 && strcmp(magic, "hsqs") == 0;
}

static bool find_squashfs(int fd, uint64_t *offset)
{
    struct sif_header header;
    struct sif_object object;
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.magic, "SIF_MAGIC", sizeof header.magic) != 0)
        return is_squashfs(fd, *offset = 0);
    for (uint64_t i = 0; i < min_u64(header.objects, MOST_SIF_OBJECTS); i++)
        if (pread(fd, &object, sizeof object, (off_t)(header.objects_offset + i * sizeof object)) == sizeof object &&
            object.is_used && is_squashfs(fd, *offset = object.offset))
            return true;
    return false;
}

/* Apptainer's own copy comes first, as a system's may be too old to know -cat. By default it takes 512 MiB of buffers.
 */
static _Noreturn void become_unsquashfs(const char *image, const char *offset, const char *path, int output,
                                        uint64_t most_bytes)
{
    static const char *const programs[] = {"/usr/libexec/apptainer/bin/unsquashfs", "unsquashfs",
                                           "/usr/sbin/unsquashfs"};
    int silence = open("/dev/null", O_WRONLY | O_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){most_bytes, most_bytes});
    signal(SIGXFSZ, SIG_IGN);
    alarm(UNPACKING_S);
    if (dup2(output, STDOUT_FILENO) >= 0 && dup2(silence, STDERR_FILENO) >= 0)
        for (size_t i = 0; i < LENGTH_OF(programs); i++)
            execlp(programs[i], "unsquashfs", "-cat", "-no-wildcards", "-processors", "1", "-data-queue", "2",
                   "-frag-queue", "2", "-offset", offset, image, path, (char *)NULL);
    _exit(127);
}

static int unpack(const char *image, uint64_t offset, const char *path, uint64_t most_bytes)
{
    const char *offset_text = intern_format("%" PRIu64, offset);
    int output = (int)syscall(SYS_memfd_create, "memtrace-image-file", LINUX_MFD_CLOEXEC), status = 1;
    pid_t child = output >= 0 ? fork() : -1;
    if (child == 0)
        become_unsquashfs(image, offset_text, path, output, most_bytes);
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status == 0)
        return output;
    close(output);
    return -1;
}

int image_open_file(const char *image, const char *path, uint64_t most_bytes, struct stat *file)
{
    if (image[0] != '/' || path[0] != '/' || stat(image, file) != 0)
        return -1;
    if (S_ISDIR(file->st_mode))
        return open_regular_file(intern_format("%s%s", image, path), file);
    uint64_t offset = 0;
    int image_fd = open_regular_file(image, file);
    int fd = find_squashfs(image_fd, &offset) ? unpack(image, offset, path, most_bytes) : -1;
    close(image_fd);
    if (fd >= 0) {
        file->st_size = lseek(fd, 0, SEEK_END);
        lseek(fd, 0, SEEK_SET);
    }
    return fd;
}
