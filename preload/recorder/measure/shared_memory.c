#include "recorder/measure/shared_memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memtrace/pins.h"

#define NOTICEABLE_BYTES MIB                         /* less is within the error of the cgroup's figure */
#define WORTH_SEARCHING_BYTES (NOTICEABLE_BYTES / 4) /* for less, the open files of every process are not listed */
#define FREEING_NS (5 * SECOND_NS)                   /* the kernel frees even a very large object in this time */

enum {
    MAX_OBJECTS = 16384,     /* bounds the recorder's memory; the rest count as of no known object */
    SEARCH_REST_TIMES = 100, /* as long as it took */
    SYSV_DEVICE = 1,         /* keeps the ids of segments apart from the inodes of other objects */
};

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
struct charge {
    struct shared_memory *shared;
    struct table *holdings;
    uint64_t left_bytes, given_bytes;
};

void shared_memory_start(struct shared_memory *shared, const struct processes *processes)
{
    shared->processes = processes;
    shared->objects = TABLE_OF(struct object);
    tmpfs_start(&shared->tmpfs);
}

static uint64_t key_of(dev_t device, uint64_t inode)
{
    return hash_pair(device, inode) | 1;
}

static struct object *see(struct shared_memory *shared, dev_t device, uint64_t inode, const char *path,
                          uint32_t process)
{
    uint64_t key = key_of(device, inode);
    if (shared->objects.count >= MAX_OBJECTS && !table_find(&shared->objects, key)) {
        trace_note_capacity(shared->processes->trace, CAPACITY_MEMORY_FILES);
        return NULL;
    }
    struct object *object = table_at(&shared->objects, key);
    if (object->generation != shared->generation) {
        free(object->path);
        *object = (struct object){copy_text(path),
                                  object->creator ? object->creator : process,
                                  object->stack,
                                  shared->generation,
                                  .most_mapped_bytes = object->most_mapped_bytes,
                                  .pinner = object->is_drivers ? object->pinner : 0,
                                  .pin_stack = object->pin_stack,
                                  .is_drivers = object->is_drivers};
    }
    return object;
}

static void see_file(struct shared_memory *shared, struct object *object, const struct stat *file)
{
    object->has_file_bytes = true;
    object->file_bytes = (uint64_t)file->st_blocks * S_BLKSIZE;
    object->size = max_u64(object->size, (uint64_t)file->st_size);
    object->is_old = tmpfs_is_old(&shared->tmpfs, file);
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

void shared_memory_begin(struct shared_memory *shared)
{
    shared->generation++;
}

void shared_memory_forget_process(struct shared_memory *shared, uint32_t process)
{
    TABLE_FOR_EACH (struct object, object, &shared->objects)
        if (object->latest.process == process)
            memset(&object->latest, 0, sizeof object->latest);
}

void shared_memory_add_mapping(struct shared_memory *shared, const struct shared_mapping *mapping)
{
    dev_t device = starts_with(mapping->path, "/SYSV") ? SYSV_DEVICE : mapping->region->device;
    struct object *object = see(shared, device, mapping->region->inode, mapping->path, mapping->process);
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
static void see_open_files(struct shared_memory *shared, struct process *process)
{
    if (process->measured.lacks_memory_files && process_reading_holds(shared->processes, process, IDLE_FILES))
        return;
    process->measured.lacks_memory_files = true;
    int fd = open_process_file(process->visible_thread, "fd", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char path[PATH_MAX];
        ssize_t length = readlinkat(fd, entry->d_name, path, sizeof path - 1);
        path[length > 0 ? length : 0] = '\0';
        struct stat file;
        if (!tmpfs_may_hold(&shared->tmpfs, path) || fstatat(fd, entry->d_name, &file, 0) != 0 ||
            !S_ISREG(file.st_mode) || !tmpfs_has_device(&shared->tmpfs, file.st_dev))
            continue;
        process->measured.lacks_memory_files = false;
        struct object *object = see(shared, file.st_dev, file.st_ino, path, process->id);
        if (object)
            see_file(shared, object, &file);
    }
    if (folder)
        closedir(folder);
}

static void see_segment(char *line, void *context)
{
    enum { ID = 1, SIZE = 3, CREATOR, RESIDENT = 14 };
    struct shared_memory *shared = context;
    uint64_t fields[RESIDENT + 1];
    for (size_t i = 0; i <= RESIDENT; i++)
        fields[i] = strtoull(line, &line, 10);
    uint32_t creator = fields[CREATOR] ? process_id_of(shared->processes, (pid_t)fields[CREATOR]) : 0;
    if (!creator && !(fields[SIZE] && table_find(&shared->objects, key_of(SYSV_DEVICE, fields[ID]))))
        return;
    struct object *object = see(shared, SYSV_DEVICE, fields[ID], "/SYSV", creator);
    if (object) {
        object->has_file_bytes = true;
        object->file_bytes = fields[RESIDENT];
        object->size = fields[SIZE];
    }
}

static uint32_t site_of(struct shared_memory *shared, const struct object *object, bool is_pinned)
{
    return is_pinned ? site_for(shared->processes->sites, ROLE_PINNED, object->pin_stack, NULL, PIN_SITE_SHARED)
                     : site_for(shared->processes->sites, ROLE_SHARED, object->stack,
                                tmpfs_label(&shared->tmpfs, object->path), NULL);
}

/* A file stays while its name leads to it. Any other object is gone once no process has it. */
static void look_up_by_name(struct shared_memory *shared)
{
    VECTOR(uint64_t) gone = {0};
    TABLE_FOR_EACH (struct object, object, &shared->objects) {
        struct stat file;
        bool is_seen = object->generation == shared->generation;
        if (is_seen && object->has_file_bytes)
            continue;
        if (tmpfs_may_hold(&shared->tmpfs, object->path) && lstat(object->path, &file) == 0 &&
            key_of(file.st_dev, file.st_ino) == table_key(object)) {
            if (!is_seen)
                *object =
                    (struct object){object->path, object->creator, object->stack, .generation = shared->generation};
            see_file(shared, object, &file);
        } else if (!is_seen) {
            uint64_t bytes = max_u64(object->file_bytes, object->most_mapped_bytes);
            if (bytes >= NOTICEABLE_BYTES && !object->is_old)
                vector_push(&shared->deleted_objects,
                            (struct deleted_object){site_of(shared, object, object->is_drivers),
                                                    object->is_drivers ? object->pinner : object->creator, bytes,
                                                    now_ns()});
            free(object->path);
            vector_push(&gone, table_key(object));
        }
    }
    FOR_EACH (key, &gone)
        table_remove(&shared->objects, table_at(&shared->objects, *key));
    vector_free(&gone);
}

static struct holding *give(struct charge *charge, uint32_t site, uint32_t creator, uint64_t bytes, uint64_t size)
{
    bytes = min_u64(bytes, charge->left_bytes);
    charge->left_bytes -= bytes;
    charge->given_bytes += bytes;
    struct holding *holding = table_at(charge->holdings, holding_key(site, creator));
    holding->private_bytes += bytes;
    holding->requested_bytes += size;
    holding->blocks += size > 0;
    return holding;
}

/* Pages that a process wrote and then unmapped are still there, so without a file to ask, the most ever mapped counts.
 */
static void give_objects(struct charge *charge, bool old)
{
    struct shared_memory *shared = charge->shared;
    TABLE_FOR_EACH (struct object, object, &shared->objects) {
        fold_latest(object);
        object->most_mapped_bytes = max_u64(object->most_mapped_bytes, object->private_bytes + object->shared_bytes);
        if (object->is_old != old || (old && charge->left_bytes < NOTICEABLE_BYTES))
            continue;
        const struct pins *pins = &object->pins;
        uint64_t bytes =
            excess(object->has_file_bytes ? object->file_bytes : object->most_mapped_bytes, pins->private_bytes);
        uint64_t pinned_bytes = object->is_drivers ? bytes : min_u64(bytes, pins->other_bytes);
        if (pinned_bytes)
            give(charge, site_of(shared, object, true), object->pinner, pinned_bytes,
                 pins->size ? min_u64(pinned_bytes, pins->shared_bytes) : pinned_bytes);
        if (!object->is_drivers && (!pins->size || (bytes > pinned_bytes && object->size > pins->size)))
            give(charge, site_of(shared, object, false), object->creator, bytes - pinned_bytes,
                 excess(object->size, pins->size));
    }
}

static void give_deleted_objects(struct charge *charge)
{
    struct shared_memory *shared = charge->shared;
    size_t kept = 0;
    for (size_t i = shared->deleted_objects.count; i--;) {
        struct deleted_object *deleted = &shared->deleted_objects.items[i];
        deleted->bytes = min_u64(deleted->bytes, excess(charge->left_bytes, shared->unknown_bytes));
        if (deleted->bytes < NOTICEABLE_BYTES || now_ns() - deleted->deleted_ns > FREEING_NS)
            deleted->bytes = 0;
        else
            give(charge, deleted->site, deleted->creator, deleted->bytes, deleted->bytes);
    }
    FOR_EACH (deleted, &shared->deleted_objects)
        if (deleted->bytes)
            shared->deleted_objects.items[kept++] = *deleted;
    shared->deleted_objects.count = kept;
}

static void list_closed_file(const char *path, const struct stat *file, uint64_t count, void *context)
{
    struct shared_memory *shared = context;
    struct closed_files *closed = &shared->closed;
    if (!closed->left_bytes || table_find(&shared->objects, key_of(file->st_dev, file->st_ino)))
        return;
    uint64_t bytes = (uint64_t)file->st_blocks * S_BLKSIZE;
    count = min_u64(count, closed->left_bytes / bytes + 1);
    closed->left_bytes = excess(closed->left_bytes, count * bytes);
    uint32_t site = site_for(shared->processes->sites, ROLE_SHARED, 0, tmpfs_label(&shared->tmpfs, path), NULL);
    struct holding *holding = table_at(&closed->by_site, site);
    holding->private_bytes += count * bytes;
    holding->requested_bytes += count * (uint64_t)file->st_size;
    holding->blocks += count;
}

/* A slow search is repeated only once what it has to explain has changed, or it has had a long rest. */
static void give_closed_files(struct charge *charge)
{
    struct shared_memory *shared = charge->shared;
    struct closed_files *closed = &shared->closed;
    uint64_t start_ns = now_ns();
    if (distance(charge->left_bytes, closed->sought_bytes) >= WORTH_SEARCHING_BYTES || start_ns >= closed->stale_ns) {
        table_free(&closed->by_site);
        *closed = (struct closed_files){TABLE_OF(struct holding), charge->left_bytes, .left_bytes = charge->left_bytes};
        if (!tmpfs_for_each_new_file(&shared->tmpfs, list_closed_file, shared))
            trace_note_capacity(shared->processes->trace, CAPACITY_MEMORY_FILES);
        closed->stale_ns = start_ns + (now_ns() - start_ns) * SEARCH_REST_TIMES;
    }
    TABLE_FOR_EACH (struct holding, files, &closed->by_site)
        give(charge, (uint32_t)table_key(files), 0, files->private_bytes, files->requested_bytes)->blocks +=
            files->blocks - 1;
}

uint64_t shared_memory_end(struct shared_memory *shared, struct table *holdings, uint64_t charged_bytes,
                           uint64_t possible_bytes)
{
    if (charged_bytes >= WORTH_SEARCHING_BYTES) {
        PROCESS_FOR_EACH (process, shared->processes)
            if (!(process->flags & PROCESS_OUTSIDER))
                see_open_files(shared, process);
        int fd = open("/proc/sysvipc/shm", O_RDONLY | O_CLOEXEC);
        for_each_line(fd, see_segment, shared);
        close(fd);
    }
    look_up_by_name(shared);

    uint64_t pinned_bytes = 0;
    TABLE_FOR_EACH (struct object, object, &shared->objects)
        pinned_bytes += object->pins.private_bytes + object->latest.pins.private_bytes;
    struct charge charge = {.shared = shared,
                            .holdings = holdings,
                            .left_bytes = excess(charged_bytes, pinned_bytes),
                            .given_bytes = pinned_bytes};
    give_objects(&charge, false);
    /* Only the cgroup can say that an old file, or memory that no file accounts for, is the job's. */
    if (charged_bytes != UINT64_MAX && charge.left_bytes >= NOTICEABLE_BYTES) {
        give_closed_files(&charge);
        give_objects(&charge, true);
        give_deleted_objects(&charge);
        shared->unknown_bytes = charge.left_bytes;
        if (charge.left_bytes >= NOTICEABLE_BYTES)
            give(&charge, site_for(shared->processes->sites, ROLE_SHARED, 0, NULL, NULL), 0, charge.left_bytes, 0);
    } else {
        charge.left_bytes = charged_bytes == UINT64_MAX ? excess(possible_bytes, charge.given_bytes) : 0;
        if (charge.left_bytes >= NOTICEABLE_BYTES)
            give_closed_files(&charge);
        shared->unknown_bytes = shared->deleted_objects.count = 0;
    }
    return charge.given_bytes;
}
