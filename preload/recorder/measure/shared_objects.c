#include "recorder/measure/shared_objects.h"

struct kept_view {
    struct shared_view view;
    uint64_t generation; /* of the snapshot that measured it; 0 if a part was taken on trust */
};

static void renew(const struct shared_objects *objects, struct shared_object *object)
{
    if (object->generation == objects->generation)
        return;
    const struct shared_view *was = &object->all;
    *object = (struct shared_object){object->path,
                                     object->creator,
                                     object->stack,
                                     objects->generation,
                                     .most_mapped_bytes = was->members ? 0 : object->most_mapped_bytes,
                                     .settled_shared_bytes = was->shared_bytes,
                                     .all = {.pinner = was->is_drivers ? was->pinner : 0,
                                             .pin_stack = was->pin_stack,
                                             .is_drivers = was->is_drivers}};
}

static struct shared_object *see(struct shared_objects *objects, uint64_t key, const char *path, uint32_t process)
{
    struct shared_object *object = table_at(&objects->by_key, key);
    if (!object->path || (object->generation != objects->generation && strcmp(object->path, path) != 0)) {
        free(object->path);
        object->path = copy_text(path);
    }
    object->creator = object->creator ? object->creator : process;
    renew(objects, object);
    return object;
}

struct shared_object *shared_objects_see(struct shared_objects *objects, uint64_t key, const char *path,
                                         uint32_t process)
{
    bool has_room = objects->by_key.count < MAX_SHARED_OBJECTS || table_find(&objects->by_key, key);
    return has_room ? see(objects, key, path, process) : NULL;
}

void shared_objects_forget_views(struct process *process)
{
    process->measured.shared_views.value_size = sizeof(struct kept_view);
    table_clear(&process->measured.shared_views);
}

static void name_pinner(struct shared_view *view, uint32_t process, uint32_t stack, bool is_drivers)
{
    view->pin_stack = view->pinner ? view->pin_stack : stack;
    view->pinner = view->pinner ? view->pinner : process;
    view->is_drivers |= is_drivers;
}

static void add_to_view(struct shared_view *view, uint32_t process, const struct shared_mapping *mapping)
{
    view->size += mapping->size;
    view->reach =
        max_u64(view->reach, mapping->region->offset + mapping->start - mapping->region->start + mapping->size);
    view->private_bytes += mapping->private_bytes;
    view->shared_bytes += mapping->shared_bytes;
    if (!mapping->is_pinned)
        return;
    name_pinner(view, process, mapping->stack, mapping->is_drivers);
    struct shared_pins *pins = &view->pins;
    pins->size += mapping->size;
    pins->private_bytes += mapping->private_bytes;
    pins->shared_bytes += mapping->shared_bytes;
    pins->other_bytes += mapping->is_locked ? excess(mapping->size, mapping->private_bytes) : mapping->shared_bytes;
}

void shared_objects_add_mapping(struct shared_objects *objects, struct tmpfs *tmpfs, struct process *process,
                                const struct shared_mapping *mapping)
{
    dev_t device = starts_with(mapping->path, "/SYSV") ? SYSV_DEVICE : mapping->region->device;
    struct shared_object *object =
        shared_objects_see(objects, shared_object_key(device, mapping->region->inode), mapping->path, process->id);
    bool is_in_batch = !object;
    /* Processes that share an object have mapped it with different stacks, and must still meet in one batch. */
    uint32_t stack = is_in_batch && mapping->shared_bytes ? 0 : mapping->stack;
    /* No search of the folders finds an object without a name, so those of one label and stack count as one. */
    if (is_in_batch && !mapping->is_pinned && ends_with(mapping->path, " (deleted)"))
        object = see(objects, hash_text(hash_add(0, stack), tmpfs_label(tmpfs, mapping->path)) | 1, mapping->path,
                     process->id);
    else if (is_in_batch && stack)
        *(struct mapper *)table_at(&objects->mappers, hash_text(0, tmpfs_label(tmpfs, mapping->path)) | 1) =
            (struct mapper){process->id, stack};
    if (!object)
        return;
    object->stack = object->stack ? object->stack : stack;
    struct kept_view *kept = table_at(&process->measured.shared_views, table_key(object));
    kept->generation = mapping->is_trusted ? 0 : kept->view.size ? kept->generation : objects->generation;
    kept->view.members += is_in_batch;
    add_to_view(&kept->view, process->id, mapping);
}

struct mapper shared_objects_mapper(const struct shared_objects *objects, const char *label)
{
    const struct mapper *mapper = table_find(&objects->mappers, hash_text(0, label) | 1);
    return mapper && objects->by_key.count >= MAX_SHARED_OBJECTS ? *mapper : (struct mapper){0};
}

static void fold(struct shared_view *all, const struct shared_view *view)
{
    /* A process may map one object twice, as a worker does that inherits it and then opens it by name. */
    all->size = max_u64(all->size, view->members ? view->size : min_u64(view->size, view->reach));
    all->reach = max_u64(all->reach, view->reach);
    all->members = max_u64(all->members, view->members);
    all->private_bytes += view->private_bytes;
    all->shared_bytes = max_u64(all->shared_bytes, view->shared_bytes);
    all->pins.size = max_u64(all->pins.size, view->pins.size);
    all->pins.private_bytes += view->pins.private_bytes;
    all->pins.shared_bytes = max_u64(all->pins.shared_bytes, view->pins.shared_bytes);
    all->pins.other_bytes = max_u64(all->pins.other_bytes, view->pins.other_bytes);
    if (view->pinner)
        name_pinner(all, view->pinner, view->pin_stack, view->is_drivers);
}

static bool is_reshared(const struct shared_objects *objects, const struct shared_object *object)
{
    return object->generation == objects->generation && object->all.shared_bytes != object->settled_shared_bytes;
}

void shared_objects_sum_views(struct shared_objects *objects, const struct processes *processes)
{
    TABLE_FOR_EACH (struct shared_object, object, &objects->by_key) {
        if (object->generation == objects->generation) {
            object->all.private_bytes = object->all.shared_bytes = 0;
            object->all.pins = (struct shared_pins){0};
        }
    }
    PROCESS_FOR_EACH (process, processes) {
        TABLE_FOR_EACH (struct kept_view, kept, &process->measured.shared_views) {
            struct shared_object *object = table_find(&objects->by_key, table_key(kept));
            renew(objects, object);
            fold(&object->all, &kept->view);
        }
    }
    objects->any_is_reshared = false;
    TABLE_FOR_EACH (struct shared_object, object, &objects->by_key)
        objects->any_is_reshared |= is_reshared(objects, object);
}

/* A member of a batch moves to another batch once it is shared. */
bool shared_objects_have_outdated(const struct shared_objects *objects, const struct process *process)
{
    if (objects->any_is_reshared)
        TABLE_FOR_EACH (struct kept_view, kept, &process->measured.shared_views)
            if (kept->generation != objects->generation &&
                (kept->view.members || is_reshared(objects, table_find(&objects->by_key, table_key(kept)))))
                return true;
    return false;
}
