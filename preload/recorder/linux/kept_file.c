#include "recorder/linux/kept_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "recorder/linux/procfs.h"

enum {
    FEW_DESCRIPTORS = 64, /* each open file holds a page of the kernel's, which is charged to the job */
    DESCRIPTOR_SHARE = 4, /* of ulimit -n; the rest are for hellos and pidfds */
};

int kept_file_open(struct kept_file *file, pid_t thread, const char *name)
{
    if (file->thread != thread) {
        kept_file_close(file);
        file->fd = open_process_file(thread, name, O_RDONLY);
        file->thread = file->fd < 0 ? 0 : thread;
        file->may_stay = file->fd < FEW_DESCRIPTORS && file->fd < sysconf(_SC_OPEN_MAX) / DESCRIPTOR_SHARE;
    }
    return file->fd;
}

void kept_file_rest(struct kept_file *file, bool was_read)
{
    if (!was_read || !file->may_stay)
        kept_file_close(file);
}

void kept_file_close(struct kept_file *file)
{
    if (file->thread)
        close(file->fd);
    file->thread = 0;
}
