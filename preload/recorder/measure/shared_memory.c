#include "recorder/measure/shared_memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memtrace/pins.h"

#define NOTICEABLE_BYTES MIB                         /* less is within the error of the cgroup's figure */
#define WORTH_SEARCHING_BYTES (NOTICEABLE_BYTES / 4) /* for less, the open files of every process are not listed */
#define FREEING_NS (5 * SECOND_NS)                   /* the kernel frees even a very large object in this time */

enum { SEARCH_REST_TIMES = 100 }; /* as long as it took */

/* What the cgroup's figure leaves to be given out. */
struct charge {
    struct shared_memory *shared;
    struct table *holdings;
    uint64_t left_bytes, given_bytes;
};

void shared_memory_start(struct shared_memory *shared, const struct processes *processes)
{
    shared->processes = processes;
    shared->objects.by_key = TABLE_OF(struct shared_object);
    shared->objects.mappers = TABLE_OF(struct mapper);
    tmpfs_start(&shared->tmpfs);
}

static void see_file(struct shared_memory *shared, struct shared_object *object, const struct stat *file)
{
    object->has_file_bytes = true;
    object->file_bytes = (uint64_t)file->st_blocks * S_BLKSIZE;
    object->all.size = max_u64(object->all.size, (uint64_t)file->st_size);
    object->is_old = tmpfs_is_old(&shared->tmpfs, file);
}

void shared_memory_begin(struct shared_memory *shared)
{
    shared->objects.generation++;
}

/* A slow search is repeated only once what it has to explain has changed, or it has had a long rest. */
static bool is_search_due(const struct file_search *last, uint64_t sought_bytes)
{
    return distance(sought_bytes, last->sought_bytes) >= WORTH_SEARCHING_BYTES || now_ns() >= last->stale_ns;
}

static struct file_search search_since(uint64_t start_ns, uint64_t sought_bytes)
{
    return (struct file_search){sought_bytes, start_ns + (now_ns() - start_ns) * SEARCH_REST_TIMES};
}

/* False unless it is a file in memory. The link is read first, because to stat a file on a network file system can
 * block. */
static bool see_open_file(struct shared_memory *shared, const struct process *process, int folder, const char *name)
{
    char path[PATH_MAX];
    ssize_t length = readlinkat(folder, name, path, sizeof path - 1);
    path[length > 0 ? length : 0] = '\0';
    struct stat file;
    if (!tmpfs_may_hold(&shared->tmpfs, path) || fstatat(folder, name, &file, 0) != 0 || !S_ISREG(file.st_mode) ||
        !tmpfs_has_device(&shared->tmpfs, file.st_dev))
        return false;
    struct shared_object *object =
        shared_objects_see(&shared->objects, shared_object_key(file.st_dev, file.st_ino), path, process->id);
    if (object)
        see_file(shared, object, &file);
    return true;
}

static void see_open_files(struct shared_memory *shared, struct process *process, uint64_t sought_bytes)
{
    struct measurement *last = &process->measured;
    bool is_due = is_search_due(&last->file_search, sought_bytes) &&
                  !process_reading_holds(shared->processes, process, IDLE_FILES);
    uint64_t start_ns = now_ns();
    int fd = is_due || last->memory_files.count
                 ? open_process_file(process->visible_thread, "fd", O_RDONLY | O_DIRECTORY)
                 : -1;
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return;
    if (is_due) {
        last->memory_files.count = 0;
        for (struct dirent *entry; (entry = readdir(folder));)
            if (see_open_file(shared, process, fd, entry->d_name))
                vector_push(&last->memory_files, (unsigned)strtoul(entry->d_name, NULL, 10));
        last->file_search = search_since(start_ns, sought_bytes);
    } else {
        FOR_EACH (number, &last->memory_files) {
            char name[16];
            snprintf(name, sizeof name, "%u", *number);
            see_open_file(shared, process, fd, name);
        }
    }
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
    if (!creator && !(fields[SIZE] && table_find(&shared->objects.by_key, shared_object_key(SYSV_DEVICE, fields[ID]))))
        return;
    struct shared_object *object =
        shared_objects_see(&shared->objects, shared_object_key(SYSV_DEVICE, fields[ID]), "/SYSV", creator);
    if (object) {
        object->has_file_bytes = true;
        object->file_bytes = fields[RESIDENT];
        object->all.size = fields[SIZE];
    }
}

static uint32_t site_of(struct shared_memory *shared, const struct shared_object *object, bool is_pinned)
{
    return is_pinned ? site_for(shared->processes->sites, ROLE_PINNED, object->all.pin_stack, NULL, PIN_SITE_SHARED)
                     : site_for(shared->processes->sites, ROLE_SHARED, object->stack,
                                tmpfs_label(&shared->tmpfs, object->path), NULL);
}

/* A file stays while its name leads to it. Any other object is gone once no process has it. */
static void look_up_by_name(struct shared_memory *shared)
{
    VECTOR(uint64_t) gone = {0};
    TABLE_FOR_EACH (struct shared_object, object, &shared->objects.by_key) {
        struct stat file;
        bool is_seen = object->generation == shared->objects.generation;
        if (is_seen && object->has_file_bytes)
            continue;
        if (!ends_with(object->path, " (deleted)") && tmpfs_may_hold(&shared->tmpfs, object->path) &&
            lstat(object->path, &file) == 0 && shared_object_key(file.st_dev, file.st_ino) == table_key(object)) {
            if (!is_seen)
                *object = (struct shared_object){object->path, object->creator, object->stack,
                                                 .generation = shared->objects.generation};
            see_file(shared, object, &file);
        } else if (!is_seen) {
            uint64_t bytes = max_u64(object->file_bytes, object->most_mapped_bytes);
            if (bytes >= NOTICEABLE_BYTES && !object->is_old)
                vector_push(&shared->deleted_objects,
                            (struct deleted_object){site_of(shared, object, object->all.is_drivers),
                                                    object->all.is_drivers ? object->all.pinner : object->creator,
                                                    bytes, now_ns()});
            free(object->path);
            vector_push(&gone, table_key(object));
        }
    }
    FOR_EACH (key, &gone)
        table_remove(&shared->objects.by_key, table_at(&shared->objects.by_key, *key));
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
    holding_add_fill(holding, bytes, size);
    return holding;
}

/* Pages that a process wrote and then unmapped are still there, so without a file to ask, the most ever mapped counts.
 */
static void give_objects(struct charge *charge, bool old)
{
    struct shared_memory *shared = charge->shared;
    TABLE_FOR_EACH (struct shared_object, object, &shared->objects.by_key) {
        object->most_mapped_bytes = max_u64(object->most_mapped_bytes, shared_object_mapped_bytes(object));
        if (object->is_old != old || (old && charge->left_bytes < NOTICEABLE_BYTES))
            continue;
        const struct shared_pins *pins = &object->all.pins;
        uint64_t bytes =
            excess(object->has_file_bytes ? object->file_bytes : object->most_mapped_bytes, pins->private_bytes);
        uint64_t pinned_bytes = object->all.is_drivers ? bytes : min_u64(bytes, pins->other_bytes);
        if (pinned_bytes)
            give(charge, site_of(shared, object, true), object->all.pinner, pinned_bytes,
                 pins->size ? min_u64(pinned_bytes, pins->shared_bytes) : pinned_bytes);
        if (!object->all.is_drivers && (!pins->size || (bytes > pinned_bytes && object->all.size > pins->size)))
            give(charge, site_of(shared, object, false), object->creator, bytes - pinned_bytes,
                 excess(object->all.size, pins->size))
                ->blocks += excess(object->all.members, 1);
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
    if (!closed->left_bytes || table_find(&shared->objects.by_key, shared_object_key(file->st_dev, file->st_ino)))
        return;
    uint64_t bytes = (uint64_t)file->st_blocks * S_BLKSIZE;
    count = min_u64(count, closed->left_bytes / bytes + 1);
    closed->left_bytes = excess(closed->left_bytes, count * bytes);
    const char *label = tmpfs_label(&shared->tmpfs, path);
    struct mapper mapper = shared_objects_mapper(&shared->objects, label);
    uint32_t site = site_for(shared->processes->sites, ROLE_SHARED, mapper.stack, label, NULL);
    struct holding *holding = table_at(&closed->holdings, holding_key(site, mapper.process));
    holding->private_bytes += count * bytes;
    holding->requested_bytes += count * (uint64_t)file->st_size;
    holding->blocks += count;
}

static void give_closed_files(struct charge *charge)
{
    struct shared_memory *shared = charge->shared;
    struct closed_files *closed = &shared->closed;
    uint64_t start_ns = now_ns();
    if (is_search_due(&closed->search, charge->left_bytes)) {
        table_free(&closed->holdings);
        *closed = (struct closed_files){TABLE_OF(struct holding), .left_bytes = charge->left_bytes};
        if (!tmpfs_for_each_new_file(&shared->tmpfs, list_closed_file, shared))
            trace_note_capacity(shared->processes->trace, CAPACITY_MEMORY_FILES);
        closed->search = search_since(start_ns, charge->left_bytes);
    }
    TABLE_FOR_EACH (struct holding, files, &closed->holdings)
        give(charge, (uint32_t)(table_key(files) >> 32), (uint32_t)table_key(files), files->private_bytes,
             files->requested_bytes)
            ->blocks += files->blocks - 1;
}

uint64_t shared_memory_end(struct shared_memory *shared, struct table *holdings, uint64_t charged_bytes,
                           uint64_t node_bytes, uint64_t possible_bytes)
{
    if (charged_bytes >= WORTH_SEARCHING_BYTES) {
        PROCESS_FOR_EACH (process, shared->processes)
            if (!(process->flags & PROCESS_OUTSIDER))
                see_open_files(shared, process, charged_bytes == UINT64_MAX ? node_bytes : charged_bytes);
        int fd = open("/proc/sysvipc/shm", O_RDONLY | O_CLOEXEC);
        for_each_line(fd, see_segment, shared);
        close(fd);
    }
    look_up_by_name(shared);

    uint64_t pinned_bytes = 0;
    TABLE_FOR_EACH (struct shared_object, object, &shared->objects.by_key)
        pinned_bytes += object->all.pins.private_bytes;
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
    if (shared->objects.by_key.count >= MAX_SHARED_OBJECTS &&
        charge.left_bytes + shared->unknown_bytes >= NOTICEABLE_BYTES)
        trace_note_capacity(shared->processes->trace, CAPACITY_MEMORY_FILES);
    return charge.given_bytes;
}
