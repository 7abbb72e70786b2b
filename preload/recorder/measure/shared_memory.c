#include "recorder/measure/shared_memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memtrace/pins.h"
#include "recorder/ingest/processes.h"
#include "recorder/ingest/sites.h"
#include "recorder/linux/tmpfs.h"

#define NOTICEABLE_BYTES MIB
#define FREEING_NS (5 * SECOND_NS)

enum { MAX_OBJECTS = 16384, SYSV_DEVICE = 1 };

/* What is pinned of one object. Several processes may pin the same pages, as the ranks on one node do. */
struct pins {
    uint64_t size;
    uint64_t private_bytes; /* counted by the process that maps them */
    uint64_t shared_bytes;  /* mapped more than once */
    uint64_t other_bytes;   /* those, and what is pinned but not mapped, if it is in memory at all */
};

struct object {
    char *path;
    uint32_t creator, stack; /* the first process that was seen with it */
    uint64_t generation;     /* of the last snapshot that saw it */
    uint64_t size, file_bytes, most_mapped_bytes;
    bool has_file_bytes; /* its size in RAM is known without its mappings */
    bool is_old;         /* unchanged since before the job, so probably charged elsewhere */

    /* Pages mapped once add up; of those mapped more often, the largest view is taken to hold the others. */
    uint64_t private_bytes, shared_bytes;
    struct pins pins;
    uint32_t pinner, pin_stack;
    bool is_drivers; /* it stays pinned until it is gone, though the hooks report its release sooner */
    struct {
        uint32_t process;
        uint64_t size, private_bytes, shared_bytes;
        struct pins pins;
    } latest;
};

/* What the cgroup's figure leaves to be given out. */
struct share {
    struct table *holdings;
    uint64_t left_bytes, given_bytes;
};

/* An object that no process has any more. The cgroup pays for it until the kernel has freed it, page by page. */
struct deleted_object {
    uint32_t site, creator;
    uint64_t bytes, deleted_ns;
};

static VECTOR(struct deleted_object) deleted_objects;
static uint64_t unknown_bytes; /* of the last snapshot */
static struct table objects = {.value_size = sizeof(struct object)};
static uint64_t generation;

bool shared_memory_is_device(dev_t device)
{
    return tmpfs_has_device(device);
}

static uint64_t key_of(dev_t device, uint64_t inode)
{
    return hash_pair(device, inode) | 1;
}

static struct object *see(dev_t device, uint64_t inode, const char *path, uint32_t process)
{
    uint64_t key = key_of(device, inode);
    if (objects.count >= MAX_OBJECTS && !table_find(&objects, key))
        return NULL;
    struct object *object = table_at(&objects, key);
    if (object->generation != generation) {
        free(object->path);
        *object = (struct object){copy_text(path),
                                  object->creator ? object->creator : process,
                                  object->stack,
                                  generation,
                                  .most_mapped_bytes = object->most_mapped_bytes,
                                  .pinner = object->is_drivers ? object->pinner : 0,
                                  .pin_stack = object->pin_stack,
                                  .is_drivers = object->is_drivers};
    }
    return object;
}

static void see_file(struct object *object, const struct stat *file)
{
    object->has_file_bytes = true;
    object->file_bytes = (uint64_t)file->st_blocks * 512;
    object->size = max_u64(object->size, (uint64_t)file->st_size);
    object->is_old = tmpfs_is_old(file);
}

static void fold_latest(struct object *object)
{
    object->size = max_u64(object->size, object->latest.size);
    object->private_bytes += object->latest.private_bytes;
    object->shared_bytes = max_u64(object->shared_bytes, object->latest.shared_bytes);
    const struct pins *all = &object->pins, *latest = &object->latest.pins;
    object->pins =
        (struct pins){max_u64(all->size, latest->size), all->private_bytes + latest->private_bytes,
                      max_u64(all->shared_bytes, latest->shared_bytes), max_u64(all->other_bytes, latest->other_bytes)};
    memset(&object->latest, 0, sizeof object->latest);
}

void shared_memory_begin(void)
{
    generation++;
}

void shared_memory_forget_process(uint32_t process)
{
    TABLE_FOR_EACH (struct object, object, &objects)
        if (object->latest.process == process)
            memset(&object->latest, 0, sizeof object->latest);
}

void shared_memory_add_mapping(const struct shared_mapping *mapping)
{
    dev_t device = starts_with(mapping->path, "/SYSV") ? SYSV_DEVICE : mapping->region->device;
    struct object *object = see(device, mapping->region->inode, mapping->path, mapping->process);
    if (!object)
        return;
    if (object->latest.process != mapping->process)
        fold_latest(object);
    object->stack = object->stack ? object->stack : mapping->stack;
    object->latest.process = mapping->process;
    object->latest.size += mapping->size;
    object->latest.private_bytes += mapping->private_bytes;
    object->latest.shared_bytes += mapping->shared_bytes;
    if (!mapping->is_pinned)
        return;
    object->pin_stack = object->pinner ? object->pin_stack : mapping->stack;
    object->pinner = object->pinner ? object->pinner : mapping->process;
    object->is_drivers |= mapping->is_drivers;
    struct pins *pins = &object->latest.pins;
    pins->size += mapping->size;
    pins->private_bytes += mapping->private_bytes;
    pins->shared_bytes += mapping->shared_bytes;
    pins->other_bytes += mapping->is_locked ? excess(mapping->size, mapping->private_bytes) : mapping->shared_bytes;
}

/* The link is read first, because to stat a file on a network file system can block. */
static void see_open_files(const struct process *process)
{
    int fd = open_process_file(process->visible_thread, "fd", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char path[PATH_MAX];
        ssize_t length = readlinkat(fd, entry->d_name, path, sizeof path - 1);
        path[length > 0 ? length : 0] = '\0';
        struct stat file;
        if (!tmpfs_may_hold(path) || fstatat(fd, entry->d_name, &file, 0) != 0 || !S_ISREG(file.st_mode) ||
            !tmpfs_has_device(file.st_dev))
            continue;
        struct object *object = see(file.st_dev, file.st_ino, path, process->id);
        if (object)
            see_file(object, &file);
    }
    if (folder)
        closedir(folder);
}

static void see_segment(char *line, void *unused)
{
    enum { ID = 1, SIZE = 3, CREATOR, RESIDENT = 14 };
    (void)unused;
    uint64_t fields[RESIDENT + 1];
    for (size_t i = 0; i <= RESIDENT; i++)
        fields[i] = strtoull(line, &line, 10);
    uint32_t creator = fields[CREATOR] ? process_id_of((pid_t)fields[CREATOR]) : 0;
    if (!creator && !(fields[SIZE] && table_find(&objects, key_of(SYSV_DEVICE, fields[ID]))))
        return;
    struct object *object = see(SYSV_DEVICE, fields[ID], "/SYSV", creator);
    if (object) {
        object->has_file_bytes = true;
        object->file_bytes = fields[RESIDENT];
        object->size = fields[SIZE];
    }
}

static uint32_t site_of(const struct object *object, bool is_pinned)
{
    return is_pinned ? site_for(ROLE_PINNED, object->pin_stack, NULL, PIN_SITE_SHARED)
                     : site_for(ROLE_SHARED, object->stack, tmpfs_label(object->path), NULL);
}

/* A file stays while its name leads to it. Any other object is gone once no process has it. */
static void look_up_by_name(void)
{
    VECTOR(uint64_t) gone = {0};
    TABLE_FOR_EACH (struct object, object, &objects) {
        struct stat file;
        bool is_seen = object->generation == generation;
        if (is_seen && object->has_file_bytes)
            continue;
        if (tmpfs_may_hold(object->path) && lstat(object->path, &file) == 0 &&
            key_of(file.st_dev, file.st_ino) == table_key(object)) {
            if (!is_seen)
                *object = (struct object){object->path, object->creator, object->stack, .generation = generation};
            see_file(object, &file);
        } else if (!is_seen) {
            uint64_t bytes = max_u64(object->file_bytes, object->most_mapped_bytes);
            if (bytes >= NOTICEABLE_BYTES && !object->is_old)
                vector_push(&deleted_objects,
                            (struct deleted_object){site_of(object, object->is_drivers),
                                                    object->is_drivers ? object->pinner : object->creator, bytes,
                                                    now_ns()});
            free(object->path);
            vector_push(&gone, table_key(object));
        }
    }
    FOR_EACH (key, &gone)
        table_remove(&objects, table_at(&objects, *key));
    vector_free(&gone);
}

static void give(struct share *share, uint32_t site, uint32_t creator, uint64_t bytes, uint64_t size)
{
    bytes = min_u64(bytes, share->left_bytes);
    share->left_bytes -= bytes;
    share->given_bytes += bytes;
    struct holding *holding = table_at(share->holdings, holding_key(site, creator));
    holding->private_bytes += bytes;
    holding->requested_bytes += size;
    holding->blocks += size > 0;
}

/* Pages that a process wrote and then unmapped are still there, so without a file to ask, the most ever mapped counts.
 */
static void give_objects(struct share *share, bool old)
{
    TABLE_FOR_EACH (struct object, object, &objects) {
        fold_latest(object);
        object->most_mapped_bytes = max_u64(object->most_mapped_bytes, object->private_bytes + object->shared_bytes);
        if (object->is_old != old || (old && share->left_bytes < NOTICEABLE_BYTES))
            continue;
        const struct pins *pins = &object->pins;
        uint64_t bytes =
            excess(object->has_file_bytes ? object->file_bytes : object->most_mapped_bytes, pins->private_bytes);
        uint64_t pinned_bytes = object->is_drivers ? bytes : min_u64(bytes, pins->other_bytes);
        if (pinned_bytes)
            give(share, site_of(object, true), object->pinner, pinned_bytes,
                 pins->size ? min_u64(pinned_bytes, pins->shared_bytes) : pinned_bytes);
        if (!object->is_drivers && (!pins->size || (bytes > pinned_bytes && object->size > pins->size)))
            give(share, site_of(object, false), object->creator, bytes - pinned_bytes,
                 excess(object->size, pins->size));
    }
}

static void give_deleted_objects(struct share *share)
{
    size_t kept = 0;
    for (size_t i = deleted_objects.count; i--;) {
        struct deleted_object *deleted = &deleted_objects.items[i];
        deleted->bytes = min_u64(deleted->bytes, excess(share->left_bytes, unknown_bytes));
        if (deleted->bytes < NOTICEABLE_BYTES || now_ns() - deleted->deleted_ns > FREEING_NS)
            deleted->bytes = 0;
        else
            give(share, deleted->site, deleted->creator, deleted->bytes, deleted->bytes);
    }
    FOR_EACH (deleted, &deleted_objects)
        if (deleted->bytes)
            deleted_objects.items[kept++] = *deleted;
    deleted_objects.count = kept;
}

static void give_closed_file(const char *path, const struct stat *file, void *context)
{
    struct share *share = context;
    if (share->left_bytes && !table_find(&objects, key_of(file->st_dev, file->st_ino)))
        give(share, site_for(ROLE_SHARED, 0, tmpfs_label(path), NULL), 0, (uint64_t)file->st_blocks * 512,
             (uint64_t)file->st_size);
}

uint64_t shared_memory_end(struct table *holdings, uint64_t charged_bytes, uint64_t possible_bytes)
{
    if (charged_bytes >= NOTICEABLE_BYTES / 4) {
        PROCESS_FOR_EACH (process)
            if (!(process->flags & PROCESS_OUTSIDER))
                see_open_files(process);
        int fd = open("/proc/sysvipc/shm", O_RDONLY | O_CLOEXEC);
        for_each_line(fd, see_segment, NULL);
        close(fd);
    }
    look_up_by_name();

    uint64_t pinned_bytes = 0;
    TABLE_FOR_EACH (struct object, object, &objects)
        pinned_bytes += object->pins.private_bytes + object->latest.pins.private_bytes;
    struct share share = {holdings, excess(charged_bytes, pinned_bytes), pinned_bytes};
    give_objects(&share, false);
    /* Only the cgroup can say that an old file, or memory that no file accounts for, is the job's. */
    if (charged_bytes != UINT64_MAX && share.left_bytes >= NOTICEABLE_BYTES) {
        tmpfs_for_each_new_file(give_closed_file, &share);
        give_objects(&share, true);
        give_deleted_objects(&share);
        unknown_bytes = share.left_bytes;
        if (share.left_bytes >= NOTICEABLE_BYTES)
            give(&share, site_for(ROLE_SHARED, 0, NULL, NULL), 0, share.left_bytes, 0);
    } else {
        share.left_bytes = charged_bytes == UINT64_MAX ? excess(possible_bytes, share.given_bytes) : 0;
        if (share.left_bytes >= NOTICEABLE_BYTES)
            tmpfs_for_each_new_file(give_closed_file, &share);
        unknown_bytes = deleted_objects.count = 0;
    }
    return share.given_bytes;
}
