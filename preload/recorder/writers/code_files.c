#include "recorder/writers/code_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/linux/elf_file.h"

enum { MOST_NOTE_BYTES = 1024 }; /* a build id comes before any note that is large */

static void read_build_id(struct code_file *file, const Elf64_Phdr *segment)
{
    uint8_t notes[MOST_NOTE_BYTES];
    ssize_t size = pread(file->fd, notes, min_u64(segment->p_filesz, sizeof notes), (off_t)segment->p_offset);
    uint64_t step = segment->p_align == sizeof(uint64_t) ? sizeof(uint64_t) : sizeof(uint32_t);
    Elf64_Nhdr note;
    for (uint64_t at = 0; size > 0 && at + sizeof note <= (uint64_t)size;) {
        memcpy(&note, notes + at, sizeof note);
        uint64_t name = at + sizeof note, id = round_up(name + note.n_namesz, step);
        if (id + note.n_descsz > (uint64_t)size)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
            !memcmp(notes + name, "GNU", sizeof "GNU"))
            for (size_t i = 0; i < min_u64(note.n_descsz, MOST_BUILD_ID_BYTES); i++)
                snprintf(file->build_id + 2 * i, sizeof "ff", "%02x", notes[id + i]);
        at = round_up(id + note.n_descsz, step);
    }
}

static void read_segments(struct code_file *file)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (!elf_read_header(file->fd, &header) || header.e_ident[EI_CLASS] != ELFCLASS64)
        return;
    for (size_t i = 0; elf_read_segment(file->fd, &header, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && file->segment_count < MOST_SEGMENTS)
            file->segments[file->segment_count++] =
                (struct segment){segment.p_vaddr, segment.p_offset, segment.p_filesz, segment.p_flags & PF_X};
        else if (segment.p_type == PT_GNU_EH_FRAME)
            file->frame_index = segment.p_vaddr;
        else if (segment.p_type == PT_NOTE)
            read_build_id(file, &segment);
    }
}

/* It is looked at before it is opened, as the name may have become a device's. An overlay file system changes the upper
 * half of an inode's number. */
static int open_if_same(const char *path, uint64_t inode)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || (uint32_t)status.st_ino != (uint32_t)inode)
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0)
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM); /* what is read ahead is charged to the job */
    return fd;
}

static void close_file(struct code_file *file)
{
    if (file->key && file->fd >= 0)
        close(file->fd);
    *file = (struct code_file){0};
}

static const struct code_file *file_for(struct code_files *files, pid_t pid, const char *path, uint64_t inode)
{
    uint64_t key = hash_text(inode, path) | 1;
    struct code_file *file = files->files;
    for (struct code_file *other = files->files; other < files->files + OPEN_CODE_FILES && file->key != key; other++)
        if (other->key == key || other->used < file->used)
            file = other;
    if (file->key != key) {
        close_file(file);
        file->key = key;
        file->fd = open_if_same(path, inode);
        if (file->fd < 0) { /* the process may be in a container */
            char *inside = format_text("/proc/%d/root%s", pid, path);
            file->fd = open_if_same(inside, inode);
            free(inside);
        }
        if (file->fd >= 0)
            read_segments(file);
    }
    file->used = ++files->uses;
    return file;
}

struct code code_at(struct code_files *files, pid_t pid, const struct region_list *regions, uint64_t address)
{
    const struct region *region = regions_find(regions, address);
    if (!region || region->access[2] != 'x' || *region_path(regions, region) != '/')
        return (struct code){0};
    const char *path = region_path(regions, region);
    const struct code_file *file = file_for(files, pid, path, region->inode);
    uint64_t offset = address - region->start + region->offset;
    for (const struct segment *segment = file->segments; segment < file->segments + file->segment_count; segment++)
        if (segment->is_code && offset - segment->offset < segment->file_bytes)
            return (struct code){file, path, region->start, region->end,
                                 address - (offset - segment->offset + segment->address)};
    return (struct code){0};
}

static const uint8_t *block_of(struct code_files *files, const struct code_file *file, uint64_t number)
{
    uint64_t key = hash_add(file->key, number) | 1;
    struct code_block *block = &files->blocks[(key >> 1) % CODE_BLOCKS];
    if (block->key != key) {
        *block = (struct code_block){0};
        if (pread(file->fd, block->bytes, CODE_BLOCK_BYTES, (off_t)(number * CODE_BLOCK_BYTES)) < 0)
            return NULL;
        block->key = key;
    }
    return block->bytes;
}

static bool read_file(struct code_files *files, const struct code_file *file, uint64_t offset, uint8_t *out,
                      size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        const uint8_t *block = block_of(files, file, (offset + done) / CODE_BLOCK_BYTES);
        if (!block)
            return false;
        size_t start = (offset + done) % CODE_BLOCK_BYTES;
        part = min_u64(size - done, CODE_BLOCK_BYTES - start);
        memcpy(out + done, block + start, part);
    }
    return true;
}

bool code_read(struct code_files *files, const struct code *code, uint64_t address, void *out, size_t size)
{
    const struct code_file *file = code->file;
    for (size_t i = 0; file && i < file->segment_count; i++) {
        uint64_t distance_bytes = address - code->load_address - file->segments[i].address;
        if (distance_bytes < file->segments[i].file_bytes)
            return read_file(files, file, file->segments[i].offset + distance_bytes, out, size);
    }
    return false;
}

void code_files_close(struct code_files *files)
{
    for (size_t i = 0; i < OPEN_CODE_FILES; i++)
        close_file(&files->files[i]);
}
