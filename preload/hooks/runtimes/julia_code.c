/* LLVM adds each object to the front of the list before its code runs, and Julia removes none. The list grows to tens
 * of thousands, so each address is sought once, and kept in a table that is written without a lock. */
#include "hooks/runtimes/julia_code.h"

enum {
    PLACE_BITS = 15, /* several times the calls that a large job allocates from */
    PLACES = 1 << PLACE_BITS,
    MOST_PROBES = 64,
    MOST_OBJECTS = 1 << 20,
};

/* GDB's JIT interface. */
struct listed_object {
    const struct listed_object *next, *previous;
    const ElfW(Ehdr) * header;
    uint64_t size;
};

struct object_list {
    uint32_t version, action;
    const struct listed_object *changed, *volatile first;
};

struct place {
    _Atomic uintptr_t address;
    _Atomic(const struct listed_object *) object; /* NULL while it is being sought */
    uint64_t offset;
};

static const struct listed_object in_no_object;
static _Atomic(const struct object_list *) list;
static _Atomic uint64_t salt; /* another process may have another object at the same address */
static _Atomic(void *) places;

/* Julia loads LLVM after its runtime, and so it is sought only once compiled code has been met. */
static RARE_PATH bool find_list(void)
{
    uint64_t none = 0;
    const struct object_list *found =
        (const struct object_list *)objects_find_symbol_after_us("__jit_debug_descriptor");
    bool is_first = atomic_compare_exchange_strong(&salt, &none, hash_pair(now_ns(), (uint64_t)getpid()) | 1);
    if (found && found->version == 1 && found->first)
        list = found;
    else if (is_first)
        runtime_send_note(NOTE_JULIA_UNLISTED);
    return list;
}

/* Where the address is in the object's file, or 0. */
static uint64_t offset_in(const struct listed_object *object, uintptr_t address)
{
    const ElfW(Ehdr) *header = object->header;
    if (object->size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr)) > object->size)
        return 0;
    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)((uintptr_t)header + header->e_shoff);
    for (const ElfW(Shdr) *section = sections; section < sections + header->e_shnum; section++)
        if ((section->sh_flags & SHF_EXECINSTR) && address - section->sh_addr < section->sh_size)
            return section->sh_offset + address - section->sh_addr;
    return 0;
}

static RARE_PATH const struct listed_object *seek(uintptr_t address, uint64_t *offset)
{
    const struct listed_object *object = list->first;
    for (size_t seen = 0; object && seen < MOST_OBJECTS; seen++, object = object->next)
        if ((*offset = offset_in(object, address)))
            return object;
    return &in_no_object;
}

static struct generated_code describe(const struct listed_object *object, uint64_t offset)
{
    return (struct generated_code){object->header, object->size, hash_pair(salt, (uintptr_t)object->header) | 1,
                                   offset};
}

struct generated_code julia_code_at(uintptr_t address)
{
    struct place *table = list || find_list() ? map_once(&places, PLACES * sizeof *table) : NULL;
    for (size_t i = 0; table && i < MOST_PROBES; i++) {
        struct place *place = &table[(hash_pair(address, 0) + i) % PLACES];
        uintptr_t known = place->address;
        bool is_new = !known && atomic_compare_exchange_strong(&place->address, &known, address);
        if (!is_new && known != address)
            continue;
        const struct listed_object *object = place->object;
        if (object)
            return describe(object, place->offset);
        uint64_t offset = 0;
        object = seek(address, &offset);
        if (is_new) {
            place->offset = offset;
            place->object = object;
        }
        return describe(object, offset);
    }
    return (struct generated_code){0};
}
