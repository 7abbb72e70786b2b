#include "symbols/binaries.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/own_memory.h"
#include "memtrace/linux.h"
#include "sources/source.h"
#include "symbols/debug_info.h"
#include "symbols/demangle.h"
#include "symbols/frame_rank.h"

#define SMALL_LIBRARY_BYTES (4 * MIB)
#define LIBRARY_LINES_BYTES (512 * MIB) /* of room: a library's debug information may lie elsewhere, and compressed */

/* What is unpacked from an image is held in memory. */
#define UNPACKED_PROGRAM_BYTES GIB
#define UNPACKED_LIBRARY_BYTES (128 * MIB)
enum { SAVING_SHARE = 32 }; /* of those, inside the job's own limit */

enum { ROOM_SHARE = 4 }; /* of the room that ulimit -v leaves: what one binary may take */

struct function {
    uint64_t start;
    uint32_t size, index;
};

struct binary {
    Dwfl *session;
    Dwfl_Module *module; /* NULL if the file cannot be used */
    struct stat file;
    bool is_indexed, is_passed_over;
    VECTOR(struct function) functions; /* libdw's own lookup reads the whole table for each address */
    unit_index units;
    Dwarf_Addr dwarf_bias;
    struct table located; /* of struct locations */
};

static struct table binaries = {.value_size = sizeof(struct binary)};

static struct table generated = {.value_size = sizeof(struct locations)}; /* by object and offset */

static bool is_saving_memory, lacks_room;

void binaries_save_memory(void)
{
    is_saving_memory = true;
}

size_t binaries_count(void)
{
    return binaries.count;
}

bool module_is_foreign(const struct module *module)
{
    return is_library_path(module->path) || starts_with(base_name(module->path), "python") ||
           starts_with(base_name(module->path), "libpython");
}

static bool has_build_id(Dwfl_Module *module, const char *wanted)
{
    const unsigned char *bytes = NULL;
    int count = dwfl_module_build_id(module, &bytes, &(GElf_Addr){0});
    char text[2 * 64 + 1] = "";
    for (size_t i = 0; (int)i < count && 2 * i + 2 < sizeof text; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return strcmp(text, wanted) == 0;
}

/* libdw maps whole files, and login nodes often limit the address space. */
static uint64_t address_room_bytes(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    return excess(limit.rlim_cur, own_memory_read().address_bytes);
}

bool binaries_lack_room(void)
{
    return lacks_room;
}

/* `image` is NULL for the host's own files. */
static int open_in(const char *image, const struct module *module, struct stat *file)
{
    uint64_t most_bytes = module_is_foreign(module) ? UNPACKED_LIBRARY_BYTES : UNPACKED_PROGRAM_BYTES;
    return image ? image_open_file(image, module->path, most_bytes / (is_saving_memory ? SAVING_SHARE : 1), file)
                 : open_regular_file(module->path, file);
}

static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                         .find_debuginfo = dwfl_standard_find_debuginfo,
                                         .section_address = dwfl_offline_section_address};

static void load(struct binary *binary, const struct module *module, int fd)
{
    binary->is_passed_over = (uint64_t)binary->file.st_size > address_room_bytes() / ROOM_SHARE;
    if (binary->is_passed_over) {
        lacks_room = true;
        close(fd);
        return;
    }
    dwfl_end(binary->session);
    binary->session = dwfl_begin(&callbacks);
    binary->module = binary->session ? dwfl_report_elf(binary->session, module->path, module->path, fd, 0, true) : NULL;
    if (!binary->module)
        close(fd);
    else if (dwfl_report_end(binary->session, NULL, NULL) != 0 || !has_build_id(binary->module, module->build_id))
        binary->module = NULL;
}

/* The host and the job's images may each have a file of that name. Only a build id tells which of them ran. */
static void open_binary(struct binary *binary, const struct module *module)
{
    binary->located = TABLE_OF(struct locations);
    for (size_t place = 0; place <= MOST_IMAGES && !(binary->module && *module->build_id); place++) {
        const char *image = place ? module->images.paths[place - 1] : NULL;
        struct stat file;
        int fd = !place || image ? open_in(image, module, &file) : -1;
        if (fd >= 0 && binary->module) {
            binary->module = NULL;
            close(fd);
            return;
        }
        if (fd >= 0) {
            binary->file = file;
            load(binary, module, fd);
        }
    }
}

static struct binary *opened(const struct module *module)
{
    uint64_t key = hash_pair((uintptr_t)module->path, (uintptr_t)module->build_id);
    struct binary *binary = table_at(&binaries, hash_pair(key, (uintptr_t)module->images.paths[0]) | 1);
    if (!binary->located.value_size)
        open_binary(binary, module);
    return binary;
}

static struct binary *binary_of(const struct module *module)
{
    struct binary *binary = opened(module);
    return binary->module && (*module->build_id || is_unchanged_since(&binary->file, module->loaded_unix_us)) ? binary
                                                                                                              : NULL;
}

/* Of aliases, the last is found, and global symbols come after local ones. */
static int lowest_first(const void *a, const void *b)
{
    const struct function *first = a, *second = b;
    int order = compare_u64(first->start, second->start);
    return order ? order : compare_u64(first->index, second->index);
}

static void index_binary(struct binary *binary, bool with_lines)
{
    for (int i = 1, count = dwfl_module_getsymtab(binary->module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(binary->module, i, &symbol, &address, NULL, NULL, NULL);
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size && symbol.st_shndx != SHN_UNDEF)
            vector_push(&binary->functions, (struct function){address, (uint32_t)symbol.st_size, (uint32_t)i});
    }
    vector_sort(&binary->functions, lowest_first);
    Dwarf *dwarf = with_lines ? dwfl_module_getdwarf(binary->module, &binary->dwarf_bias) : NULL;
    if (dwarf) {
        dwarf_new_oom_handler(dwarf, exit_for_memory);
        binary->units = debug_info_index(dwarf);
    }
    binary->is_indexed = true;
}

static const char *symbol_at(const struct binary *binary, uint64_t address)
{
    size_t low = 0, high = binary->functions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (binary->functions.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct function *function = low ? &binary->functions.items[low - 1] : NULL;
    if (!function || address - function->start >= function->size)
        return NULL;
    return dwfl_module_getsym_info(binary->module, (int)function->index, &(GElf_Sym){0}, &(GElf_Addr){0}, NULL, NULL,
                                   NULL);
}

/* Beside Python's frames, native names add little. */
static bool is_large(const struct module *module)
{
    bool is_pythons = strstr(module->path, "python") || strstr(module->path, "/envs/");
    struct stat file;
    return stat(module->path, &file) == 0 && (uint64_t)file.st_size > SMALL_LIBRARY_BYTES * (is_pythons ? 1 : 16);
}

bool binary_is_available(const struct module *module)
{
    return module->object || binary_of(module) || opened(module)->is_passed_over;
}

static struct locations locate(const struct binary *binary, uint64_t address)
{
    struct location found[MAX_INLINED] = {0};
    size_t count = debug_info_locate(&binary->units, address - binary->dwarf_bias, found);
    /* DWARF has no qualified name for a C++ function that is local to its file. */
    const char *symbol = symbol_at(binary, address);
    struct location *outermost = &found[count ? count - 1 : 0];
    if (symbol && (!outermost->function || starts_with(symbol, "_Z"))) {
        outermost->function = demangle(symbol);
        count = max_u64(count, 1);
    }
    return (struct locations){intern_copy(found, count * sizeof *found), count};
}

static void close_binary(struct binary *binary)
{
    dwfl_end(binary->session);
    vector_free(&binary->functions);
    vector_free(&binary->units);
    table_free(&binary->located);
}

/* libdw relocates the debug information wrongly where the sections have the addresses that they had in the job. */
static bool clear_addresses(int fd)
{
    Elf64_Ehdr header;
    Elf64_Addr none = 0;
    bool is_done = pread(fd, &header, sizeof header, 0) == sizeof header && header.e_shoff < MOST_OBJECT_BYTES;
    for (size_t i = 0; is_done && i < header.e_shnum; i++)
        is_done = pwrite(fd, &none, sizeof none,
                         (off_t)(header.e_shoff + i * sizeof(Elf64_Shdr) + offsetof(Elf64_Shdr, sh_addr))) > 0;
    return is_done;
}

/* libdw gives each section of an object file an address. Returns that of the code at this offset, or 0. */
static uint64_t address_of_offset(Dwfl_Module *module, uint64_t offset)
{
    Dwarf_Addr bias = 0;
    Elf *file = dwfl_module_getelf(module, &bias);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
            offset - header.sh_offset < header.sh_size)
            return bias + header.sh_addr + offset - header.sh_offset;
    return 0;
}

/* A trace can have thousands of these small files, and each open one takes a descriptor. So none stays open. */
static struct locations locate_generated(const struct module *module, uint64_t offset)
{
    struct binary binary = {.session = dwfl_begin(&callbacks)};
    int fd = (int)syscall(SYS_memfd_create, "generated", LINUX_MFD_CLOEXEC);
    if (binary.session && write(fd, module->object, module->object_bytes) == (ssize_t)module->object_bytes &&
        clear_addresses(fd))
        binary.module = dwfl_report_offline(binary.session, module->path, module->path, fd);
    if (!binary.module)
        close(fd);
    uint64_t address = binary.module && dwfl_report_end(binary.session, NULL, NULL) == 0
                           ? address_of_offset(binary.module, offset)
                           : 0;
    if (address)
        index_binary(&binary, true);
    struct locations found = address ? locate(&binary, address) : (struct locations){0};
    close_binary(&binary);
    return found;
}

static struct locations locate_generated_once(const struct module *module, uint64_t offset)
{
    const struct locations *known = table_find(&generated, hash_pair(module->object_hash, offset) | 1);
    struct locations found = known ? *known : locate_generated(module, offset);
    return *(struct locations *)table_at(&generated, hash_pair(module->object_hash, offset) | 1) = found;
}

struct locations binary_locate(const struct module *module, uint64_t position)
{
    if (module->object)
        return locate_generated_once(module, position);
    bool is_passed_over = is_saving_memory && module_is_foreign(module);
    struct binary *binary = is_passed_over && is_large(module) ? NULL : binary_of(module);
    if (!binary || !position)
        return (struct locations){0};
    const struct locations *known = table_find(&binary->located, position);
    if (known)
        return *known;
    if (!binary->is_indexed) {
        bool is_tight = module_is_foreign(module) && address_room_bytes() < LIBRARY_LINES_BYTES;
        lacks_room |= is_tight;
        index_binary(binary, !is_passed_over && !is_tight);
    }
    return *(struct locations *)table_at(&binary->located, position) = locate(binary, position);
}

void binaries_release(void)
{
    TABLE_FOR_EACH (struct binary, binary, &binaries)
        close_binary(binary);
    table_free(&binaries);
    table_free(&generated);
}
