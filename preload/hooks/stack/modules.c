#include "hooks/stack/modules.h"

#include <sys/auxv.h>

#include "hooks/transport/channel.h"
#include "memtrace/records.h"

enum { SLOT_FREE, SLOT_CLAIMED, SLOT_READY };
enum { MAX_BUILD_ID_BYTES = 64 }; /* linkers write 8 to 32 */

SET_ASIDE struct module modules[MAX_MODULES];
_Atomic unsigned modules_runtimes;

static _Atomic unsigned slots_used = 1;

/* Empty for the program that the kernel started, which is the dynamic linker itself in `ld.so PROGRAM`. */
static const char *name_of(const struct object *object)
{
    return *object->map->l_name || getauxval(AT_BASE) ? object->map->l_name : program_invocation_name;
}

/* The same in every process that loads this build from this path. */
static uint64_t key_of(const struct object *object)
{
    const unsigned char *id = NULL;
    size_t id_size = object_build_id(object, &id);
    uint64_t key = hash_text(hash_bytes(object->end - object->start, id, id_size), name_of(object));
    enum { HASHED_PATH_BYTES = 256 }; /* the thread's stack may be small */
    char program[HASHED_PATH_BYTES];
    ssize_t length = *name_of(object) ? 0 : readlink("/proc/self/exe", program, sizeof program);
    return hash_bytes(key, program, length > 0 ? (size_t)length : 0) | 1;
}

static unsigned role_of(const struct object *object)
{
    if ((uintptr_t)modules >= object->start && (uintptr_t)modules < object->end)
        return MODULE_OURS;
    for (unsigned runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
        if (runtimes[runtime]->recognise(object)) {
            modules_runtimes |= 1U << runtime;
            return MODULE_INTERPRETER + runtime;
        }
    }
    return MODULE_ORDINARY;
}

static unsigned claim_slot(void)
{
    for (unsigned number = 1; number < MAX_MODULES; number++) {
        int expected = SLOT_FREE;
        if (atomic_compare_exchange_strong(&modules[number].state, &expected, SLOT_CLAIMED)) {
            for (unsigned used = slots_used; used <= number;)
                atomic_compare_exchange_weak(&slots_used, &used, number + 1);
            return number;
        }
    }
    static atomic_bool has_said;
    struct process_event event = {.time_ns = now_ns(), .value = NOTE_CAPACITY};
    if (!atomic_exchange(&has_said, true))
        channel_send(EVENT_NOTE, 0, &event, sizeof event, NULL, 0);
    return 0;
}

static bool is_same(const struct module *module, const struct object *object)
{
    return module->object.map == object->map && module->object.start == object->start &&
           module->object.end == object->end && module->frame_index == object_segment(object, PT_GNU_EH_FRAME);
}

/* The dynamic linker is asked every time: the C library unloads some modules without calling dlclose. */
unsigned modules_find(uintptr_t address)
{
    struct object object;
    if (!object_at(address, &object))
        return 0;
    for (unsigned number = 1, used = slots_used; number < used; number++)
        if (modules[number].state == SLOT_READY && is_same(&modules[number], &object))
            return number;

    unsigned number = claim_slot();
    if (number) {
        struct module *module = &modules[number];
        module->object = object;
        module->frame_index = object_segment(&object, PT_GNU_EH_FRAME);
        module->key = key_of(&object);
        module->role = role_of(&object);
        module->state = SLOT_READY;
    }
    return number;
}

static void write_path(const char *name, char *buffer, size_t size)
{
    buffer[0] = '\0';
    if (!*name) {
        ssize_t length = readlink("/proc/self/exe", buffer, size - 1);
        buffer[length > 0 ? length : 0] = '\0';
        return;
    }
    if (*name != '/' && strchr(name, '/') && syscall(SYS_getcwd, buffer, size) > 0)
        append_text(buffer, size, "/");
    append_text(buffer, size, name);
}

bool modules_announce(const struct module *module, char *buffer, size_t size)
{
    struct object object;
    if (!object_at(module->object.start, &object) || !is_same(module, &object))
        return false;
    write_path(name_of(&object), buffer, size - (size_t)2 * MAX_BUILD_ID_BYTES - 1);
    char *out = buffer + strlen(buffer) + 1;
    const unsigned char *id = NULL;
    size_t id_size = min_u64(object_build_id(&object, &id), MAX_BUILD_ID_BYTES);
    for (size_t i = 0; i < id_size; i++) {
        *out++ = "0123456789abcdef"[id[i] >> 4];
        *out++ = "0123456789abcdef"[id[i] & 15];
    }
    *out++ = '\0';
    struct definition_event event = {.key = module->key, .load_address = object.bias};
    return channel_send(EVENT_MODULE, 0, &event, sizeof event, buffer, (size_t)(out - buffer));
}

struct generated_code modules_find_generated(uintptr_t address)
{
    struct generated_code code = {0};
    for (unsigned runtime = 0; runtime < RUNTIME_COUNT && !code.object; runtime++)
        if ((modules_runtimes & 1U << runtime) && runtimes[runtime]->locate)
            code = runtimes[runtime]->locate(address);
    return code;
}

/* Returns whether anything is left of the piece. */
static bool blank_loaded_sections(const ElfW(Ehdr) * object, uint64_t offset, char *piece, size_t size)
{
    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)((uintptr_t)object + object->e_shoff);
    size_t blanked = 0;
    for (const ElfW(Shdr) *section = sections; section < sections + object->e_shnum; section++) {
        uint64_t start = max_u64(section->sh_offset, offset),
                 length = excess(min_u64(section->sh_offset + section->sh_size, offset + size), start);
        if ((section->sh_flags & SHF_ALLOC) && section->sh_type != SHT_NOBITS && length) {
            memset(piece + (start - offset), 0, length);
            blanked += length;
        }
    }
    return blanked < size;
}

bool modules_announce_generated(const struct generated_code *code, char *buffer)
{
    static const char names[] = GENERATED_MODULE_PATH "\0";
    struct definition_event module = {.key = code->key};
    bool is_sent = channel_send(EVENT_MODULE, 0, &module, sizeof module, names, sizeof names);
    struct object_event piece = {.key = code->key, .file_bytes = code->size};
    for (; is_sent && piece.offset < code->size && code->size <= MOST_OBJECT_BYTES;
         piece.offset += OBJECT_PIECE_BYTES) {
        size_t size = min_u64(code->size - piece.offset, OBJECT_PIECE_BYTES);
        memcpy(buffer, (const char *)code->object + piece.offset, size);
        is_sent = !blank_loaded_sections(code->object, piece.offset, buffer, size) ||
                  channel_send(EVENT_OBJECT, 0, &piece, sizeof piece, buffer, size);
    }
    return is_sent;
}

bool modules_forget_unloaded(void)
{
    bool forgot = false;
    for (unsigned number = 1, used = slots_used; number < used; number++) {
        struct module *module = &modules[number];
        if (module->state != SLOT_READY || object_is_loaded(&module->object))
            continue;
        if (module->role >= MODULE_INTERPRETER) {
            modules_runtimes &= ~(1U << (module->role - MODULE_INTERPRETER));
            runtimes[module->role - MODULE_INTERPRETER]->forget();
        }
        module->state = SLOT_FREE;
        forgot = true;
    }
    return forgot;
}
