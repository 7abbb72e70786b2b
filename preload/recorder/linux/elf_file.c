/* Read by hand and in small pieces: libelf would be one more library, and more memory, inside the job's limit. */
#include "recorder/linux/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/linux/procfs.h"

#define LARGE_DATA_BYTES (8 * MIB) /* with less data and bss, a module is not worth reading its symbols */

enum { MAX_LARGE_SYMBOLS = 1024 }; /* for one file; bounds the recorder's memory */

static bool read_exactly(int fd, void *buffer, size_t size, uint64_t offset)
{
    return pread(fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

bool elf_read_header(int fd, Elf64_Ehdr *header)
{
    return read_exactly(fd, header, sizeof *header, 0) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

bool elf_read_segment(int fd, const Elf64_Ehdr *header, size_t index, Elf64_Phdr *segment)
{
    return index < header->e_phnum &&
           read_exactly(fd, segment, sizeof *segment, header->e_phoff + index * sizeof *segment);
}

static bool read_section(int fd, const Elf64_Ehdr *header, size_t index, Elf64_Shdr *section)
{
    return index < header->e_shnum &&
           read_exactly(fd, section, sizeof *section, header->e_shoff + index * sizeof *section);
}

static int by_start(const void *a, const void *b)
{
    return compare_u64(((const struct large_symbol *)a)->start, ((const struct large_symbol *)b)->start);
}

static void read_large_symbols(int fd, const Elf64_Ehdr *header, uint64_t base, struct elf_layout *layout)
{
    Elf64_Shdr section, table = {0}, names;
    for (size_t i = 0; read_section(fd, header, i, &section); i++)
        if (section.sh_type == SHT_SYMTAB || (section.sh_type == SHT_DYNSYM && !table.sh_size))
            table = section;
    if (!read_section(fd, header, table.sh_link, &names))
        return;
    Elf64_Sym symbols[256];
    for (uint64_t done = 0; done < table.sh_size; done += sizeof symbols) {
        size_t size = min_u64(table.sh_size - done, sizeof symbols);
        if (!read_exactly(fd, symbols, size, table.sh_offset + done))
            break;
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + size / sizeof *symbols; symbol++) {
            char name[256] = "";
            if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size >= LARGE_SYMBOL_BYTES &&
                layout->symbols.count < MAX_LARGE_SYMBOLS &&
                pread(fd, name, sizeof name - 1, (off_t)(names.sh_offset + symbol->st_name)) > 0)
                vector_push(&layout->symbols,
                            (struct large_symbol){symbol->st_value - base, symbol->st_value - base + symbol->st_size,
                                                  copy_text(name)});
        }
    }
    vector_sort(&layout->symbols, by_start);
}

static void read_layout(int fd, struct elf_layout *layout)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (!elf_read_header(fd, &header) || header.e_ident[EI_CLASS] != ELFCLASS64)
        return;
    uint64_t base = UINT64_MAX, end = 0, writable_bytes = 0;
    for (size_t i = 0; elf_read_segment(fd, &header, i, &segment); i++) {
        if (segment.p_type == PT_LOAD) {
            base = min_u64(base, segment.p_vaddr - segment.p_vaddr % (uint64_t)getpagesize());
            end = max_u64(end, segment.p_vaddr + segment.p_memsz);
            writable_bytes += segment.p_flags & PF_W ? segment.p_memsz : 0;
        }
    }
    layout->size = round_up(excess(end, base), (uint64_t)getpagesize());
    if (writable_bytes >= LARGE_DATA_BYTES)
        read_large_symbols(fd, &header, base, layout);
}

const struct elf_layout *elf_layout_of(struct table *layouts, pid_t pid, const char *path, uint64_t inode)
{
    uint64_t key = hash_text(inode, path) | 1;
    struct elf_layout *layout = table_find(layouts, key);
    if (layout)
        return layout;
    layout = table_at(layouts, key);
    char *inside = format_text("/proc/%d/root%s", pid, path); /* the process may be in a container */
    int fd = open(inside, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    fd = fd < 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : fd;
    free(inside);
    if (fd >= 0) {
        read_layout(fd, layout);
        close(fd);
    }
    return layout;
}

void elf_layouts_free(struct table *layouts)
{
    TABLE_FOR_EACH (struct elf_layout, layout, layouts) {
        FOR_EACH (symbol, &layout->symbols)
            free(symbol->name);
        vector_free(&layout->symbols);
    }
    table_free(layouts);
}

void elf_find_exports(int fd, const char *const *names, uint64_t *offsets, size_t count)
{
    enum { MOST_TEXT_BYTES = 1 << 20 }; /* many times an interpreter's, and charged to the job while it is read */
    memset(offsets, 0, count * sizeof *offsets);
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr table = {0}, text;
    if (!elf_read_header(fd, &header) || header.e_ident[EI_CLASS] != ELFCLASS64)
        return;
    uint64_t base = UINT64_MAX;
    for (size_t i = 0; elf_read_segment(fd, &header, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            base = min_u64(base, segment.p_vaddr - segment.p_vaddr % (uint64_t)getpagesize());
    for (size_t i = 0; table.sh_type != SHT_DYNSYM && read_section(fd, &header, i, &table); i++) {
    }
    if (table.sh_type != SHT_DYNSYM || !read_section(fd, &header, table.sh_link, &text) ||
        text.sh_size > MOST_TEXT_BYTES)
        return;
    char *all_names = allocate_zeroed(text.sh_size + 1, 1);
    Elf64_Sym symbols[256];
    bool is_read = read_exactly(fd, all_names, text.sh_size, text.sh_offset);
    for (uint64_t done = 0; is_read && done < table.sh_size; done += sizeof symbols) {
        size_t size = min_u64(table.sh_size - done, sizeof symbols);
        is_read = read_exactly(fd, symbols, size, table.sh_offset + done);
        for (const Elf64_Sym *symbol = symbols; is_read && symbol < symbols + size / sizeof *symbols; symbol++)
            for (size_t i = 0; symbol->st_shndx != SHN_UNDEF && symbol->st_name < text.sh_size && i < count; i++)
                offsets[i] = strcmp(all_names + symbol->st_name, names[i]) == 0 ? symbol->st_value - base : offsets[i];
    }
    free(all_names);
}

static const char *examine_program(int fd)
{
    struct stat file;
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (fstat(fd, &file) == 0 && (file.st_mode & (S_ISUID | S_ISGID)))
        return "it is a set-user-id or set-group-id program";
    if (!elf_read_header(fd, &header))
        return NULL;
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return "it is a 32-bit program";
    for (size_t i = 0; elf_read_segment(fd, &header, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return NULL;
    return "it is statically linked";
}

const char *elf_why_untraced(pid_t pid)
{
    int fd = open_process_file(pid, "exe", O_RDONLY);
    if (fd < 0)
        return errno == EACCES ? "it runs with other privileges (set-user-id, or file capabilities)" : NULL;
    const char *reason = examine_program(fd);
    close(fd);
    return reason;
}

static bool has_go_note(int fd, const Elf64_Phdr *segment)
{
    struct {
        Elf64_Nhdr header;
        char name[4];
    } note;
    for (uint64_t at = 0;
         at < min_u64(segment->p_filesz, KIB) && read_exactly(fd, &note, sizeof note, segment->p_offset + at);
         at += sizeof note.header + round_up(note.header.n_namesz, 4) + round_up(note.header.n_descsz, 4))
        if (memcmp(note.name, "Go\0", sizeof note.name) == 0)
            return true;
    return false;
}

bool elf_is_go_program(pid_t pid)
{
    int fd = open_process_file(pid, "exe", O_RDONLY);
    if (fd < 0)
        return false;
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    bool is_elf = elf_read_header(fd, &header), is_go = false;
    for (size_t i = 0; is_elf && !is_go && elf_read_segment(fd, &header, i, &segment); i++)
        is_go = segment.p_type == PT_NOTE && has_go_note(fd, &segment);
    close(fd);
    return is_go;
}
