#include "recorder/outside/python_finder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interpreters/cpython_layout.h"
#include "memtrace/ring.h"
#include "recorder/linux/elf_file.h"
#include "recorder/linux/procfs.h"
#include "recorder/linux/regions.h"

enum symbol { CODE_TYPE, STRING_TYPE, BYTES_TYPE, RUNTIME, VERSION, FREE_THREADED, DEBUG, EVALUATOR, SYMBOL_COUNT };

static const char *const symbol_names[SYMBOL_COUNT] = {
    [CODE_TYPE] = "PyCode_Type",      [STRING_TYPE] = "PyUnicode_Type",
    [BYTES_TYPE] = "PyBytes_Type",    [RUNTIME] = "_PyRuntime",
    [VERSION] = "Py_Version",         [FREE_THREADED] = "_Py_DecRefShared",
    [DEBUG] = "_Py_NegativeRefcount", [EVALUATOR] = "_PyEval_EvalFrameDefault",
};

struct finding {
    uint64_t addresses[SYMBOL_COUNT];
    uint64_t start, end; /* of the module that has the interpreter's code */
    unsigned minor;      /* by that module's name */
};

/* The first definition counts, as it does for the dynamic linker: a program may have copies of a library's variables.
 */
static void search_module(struct finding *found, const struct region_list *list, const struct region *code, int fd)
{
    uint64_t start = code->start, end = code->end, offsets[SYMBOL_COUNT];
    FOR_EACH (region, &list->regions) {
        if (region->inode == code->inode && region->device == code->device) {
            start = min_u64(start, region->start);
            end = max_u64(end, region->end);
        }
    }
    elf_find_exports(fd, symbol_names, offsets, SYMBOL_COUNT);
    for (size_t i = 0; i < SYMBOL_COUNT; i++)
        found->addresses[i] = found->addresses[i] || !offsets[i] ? found->addresses[i] : start + offsets[i];
    const char *version = strstr(base_name(region_path(list, code)), "python3.");
    if (offsets[EVALUATOR] && !found->start) {
        found->start = start;
        found->end = end;
        found->minor = version ? (unsigned)strtoul(version + strlen("python3."), NULL, 10) : 0;
    }
}

static struct finding search_modules(pid_t pid)
{
    struct finding found = {0};
    struct region_list list = regions_new();
    int maps_fd = open_process_file(pid, "maps", O_RDONLY);
    if (maps_fd >= 0) {
        regions_read(&list, pid, maps_fd);
        close(maps_fd);
    }
    char *link = format_text("/proc/%d/exe", pid), program[PATH_MAX] = "";
    (void)!readlink(link, program, sizeof program - 1);
    free(link);
    for (int is_library = false; is_library <= true; is_library++) {
        FOR_EACH (region, &list.regions) {
            const char *path = region_path(&list, region);
            if (found.start || region->access[2] != 'x' || !*path ||
                !(is_library ? starts_with(base_name(path), "libpython3") : strcmp(path, program) == 0))
                continue;
            char *inside = is_library ? format_text("/proc/%d/root%s", pid, path) : format_text("/proc/%d/exe", pid);
            int fd = open(inside, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
            free(inside);
            if (fd >= 0) {
                search_module(&found, &list, region, fd);
                close(fd);
            }
        }
    }
    regions_free(&list);
    return found;
}

static uint64_t read_word(int fd, uint64_t address)
{
    uint64_t word = 0;
    return address && pread(fd, &word, sizeof word, (off_t)address) == sizeof word ? word : 0;
}

/* _PyRuntime has the newest interpreter, and then the main one. From 3.13 it starts with a table of offsets. */
static uint64_t main_interpreter(int fd, uint64_t runtime, unsigned minor)
{
    enum { DEBUG_OFFSETS_NEWEST = 40 };
    uint64_t newest = minor == 7    ? 24
                      : minor <= 10 ? 32
                      : minor <= 12 ? 40
                                    : read_word(fd, runtime + DEBUG_OFFSETS_NEWEST);
    return read_word(fd, runtime + newest + sizeof runtime);
}

static uint64_t folder_key_of(pid_t pid)
{
    struct stat folder;
    char *link = format_text("/proc/%d/cwd", pid);
    uint64_t key = stat(link, &folder) == 0 ? hash_pair(folder.st_dev, folder.st_ino) : 0;
    free(link);
    return key;
}

/* As the process itself knows it, which differs in a container. */
static uint64_t inner_pid_of(pid_t pid)
{
    struct file_text status;
    file_text_read_process(&status, pid, "status");
    const char *at = find_key(status.text, "NSpid");
    uint64_t inner = (uint64_t)pid;
    for (char *end; at && *at != '\n' && strtoull(at, &end, 10); at = end)
        inner = strtoull(at, NULL, 10);
    file_text_free(&status);
    return inner;
}

enum python_search python_find(pid_t pid, struct python_offer *offer, int *memory_fd)
{
    enum { RELEASE_CANDIDATE = 0xc0 };
    struct finding found = search_modules(pid);
    const uint64_t *addresses = found.addresses;
    if (!found.start)
        return PYTHON_ABSENT;
    int fd = open_process_file(pid, "mem", O_RDONLY);
    if (fd < 0)
        return PYTHON_FORBIDDEN;
    uint32_t version = (uint32_t)read_word(fd, addresses[VERSION]);
    unsigned minor = !version ? found.minor : (version & 0xf0) >= RELEASE_CANDIDATE ? version >> 16 & 0xff : 0;
    bool is_known = addresses[RUNTIME] && !addresses[DEBUG] && cpython_layout(minor, addresses[FREE_THREADED]);
    *offer = (struct python_offer){.type = MESSAGE_PYTHON,
                                   .ring_version = RING_VERSION,
                                   .minor = minor,
                                   .is_free_threaded = addresses[FREE_THREADED] != 0,
                                   .module_start = found.start,
                                   .module_end = found.end,
                                   .runtime = addresses[RUNTIME],
                                   .interpreter = is_known ? main_interpreter(fd, addresses[RUNTIME], minor) : 0,
                                   .code_type = addresses[CODE_TYPE],
                                   .string_type = addresses[STRING_TYPE],
                                   .bytes_type = addresses[BYTES_TYPE],
                                   .folder_key = folder_key_of(pid),
                                   .thread_id = inner_pid_of(pid)};
    *memory_fd = fd;
    if (offer->interpreter)
        return PYTHON_FOUND;
    close(fd);
    return is_known ? PYTHON_ABSENT : PYTHON_UNKNOWN;
}
