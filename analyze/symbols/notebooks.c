#include "symbols/notebooks.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "base/intern.h"
#include "sources/source.h"

#define MOST_READ_BYTES (256 * MIB) /* of all notebooks, whose pictures can be large: about a second */
#define LARGEST_CELL_BYTES MIB
#define MOST_KEPT_BYTES (16 * MIB) /* of all cells */
#define OLD_PREFIX "<ipython-input-"

bool is_cell_file(const char *file)
{
    return starts_with(file, OLD_PREFIX) ||
           (strstr(file, "/ipykernel_") && fnmatch("*/ipykernel_[0-9]*/[0-9]*.py", file, 0) == 0);
}

/* MurmurHash2 with the seed of ipykernel. */
static uint32_t hash_as_kernel(const char *text, size_t length)
{
    const uint32_t factor = 0x5bd1e995;
    uint32_t hash = 0xc70f6907 ^ (uint32_t)length, word;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        word *= factor;
        hash = hash * factor ^ (word ^ word >> 24) * factor;
    }
    word = 0;
    memcpy(&word, text, length);
    hash = length ? (hash ^ word) * factor : hash;
    hash = (hash ^ hash >> 13) * factor;
    return hash ^ hash >> 15;
}

/* A notebook is JSON. It is read as a stream, and only the type and source of each cell are kept. */
struct scanner {
    struct table *cells;
    FILE *file;
    uint64_t read_bytes, kept_bytes;
    VECTOR(char) text, source;
};

static int next_byte(struct scanner *scanner)
{
    return scanner->read_bytes++ < MOST_READ_BYTES ? getc_unlocked(scanner->file) : EOF;
}

static void keep_byte(struct scanner *scanner, unsigned byte)
{
    if (scanner->text.count < LARGEST_CELL_BYTES)
        vector_push(&scanner->text, (char)byte);
}

static unsigned read_code_unit(struct scanner *scanner)
{
    char digits[sizeof "ffff"] = "";
    for (size_t i = 0; i < sizeof digits - 1; i++)
        digits[i] = (char)next_byte(scanner);
    return (unsigned)strtoul(digits, NULL, 16);
}

static void read_escape(struct scanner *scanner)
{
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    int letter = next_byte(scanner);
    const char *known = letter > 0 ? strchr(letters, letter) : NULL;
    unsigned character = letter == 'u' ? read_code_unit(scanner)
                         : known       ? (unsigned)meanings[known - letters]
                                       : (unsigned char)letter;
    if ((character & 0xfc00) == 0xd800 && next_byte(scanner) == '\\' && next_byte(scanner) == 'u')
        character = 0x10000 + ((character & 0x3ff) << 10 | (read_code_unit(scanner) & 0x3ff));
    unsigned more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    keep_byte(scanner, more ? 0xff80U >> more | character >> (6 * more) : character);
    while (more--)
        keep_byte(scanner, 0x80 | ((character >> (6 * more)) & 0x3f));
}

/* Leaves the string in `text`, with a NUL. */
static void read_string(struct scanner *scanner)
{
    scanner->text.count = 0;
    for (int byte; (byte = next_byte(scanner)) != '"' && byte != EOF;) {
        if (byte == '\\')
            read_escape(scanner);
        else
            keep_byte(scanner, (unsigned)byte);
    }
    vector_push(&scanner->text, '\0');
}

/* IPython drops the empty lines at a cell's start before it counts lines. */
static void add_cell(struct scanner *scanner, uint64_t *number)
{
    size_t length = scanner->source.count;
    vector_push(&scanner->source, '\0');
    const char *source = scanner->source.items, *start = source + strspn(source, " \t\r\n");
    if (!*start)
        return;
    while (start > source && start[-1] != '\n')
        start--;
    ++*number;
    uint64_t key = hash_as_kernel(source, length) + UINT64_C(1);
    if (!table_find(scanner->cells, key) && (scanner->kept_bytes += length + sizeof(struct cell)) < MOST_KEPT_BYTES)
        *(struct cell *)table_at(scanner->cells, key) = (struct cell){*number, intern_text(start)};
}

static void scan_notebook(struct scanner *scanner)
{
    enum { CELL_DEPTH = 3 }; /* the notebook, its list of cells, and one of them */
    enum { KEY_OTHER, KEY_TYPE, KEY_SOURCE } key = KEY_OTHER;
    bool is_value = false, is_code = false;
    uint64_t depth = 0, number = 0;
    for (int byte; (byte = next_byte(scanner)) != EOF;) {
        if (byte == '{' || byte == '[') {
            if (++depth == CELL_DEPTH) {
                scanner->source.count = 0;
                is_value = is_code = false;
            }
        } else if (byte == '}' || byte == ']') {
            if (depth-- == CELL_DEPTH && is_code)
                add_cell(scanner, &number);
        } else if (depth == CELL_DEPTH && (byte == ':' || byte == ',')) {
            is_value = byte == ':';
        } else if (byte == '"') {
            read_string(scanner);
            const char *text = scanner->text.items;
            if (depth == CELL_DEPTH && !is_value)
                key = strcmp(text, "source") == 0 ? KEY_SOURCE : strcmp(text, "cell_type") == 0 ? KEY_TYPE : KEY_OTHER;
            else if (depth == CELL_DEPTH && key == KEY_TYPE)
                is_code = strcmp(text, "code") == 0;
            else if (depth >= CELL_DEPTH && key == KEY_SOURCE)
                while (*text && scanner->source.count < LARGEST_CELL_BYTES)
                    vector_push(&scanner->source, *text++);
        }
    }
}

static void read_notebook(struct scanner *scanner, const char *path, uid_t reader)
{
    struct stat status;
    int fd = ends_with(path, NOTEBOOK_SUFFIX) ? open_regular_file(path, &status) : -1;
    scanner->file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!scanner->file)
        return;
    if (may_be_quoted(&status, reader))
        scan_notebook(scanner);
    fclose(scanner->file);
}

static void read_folder(struct scanner *scanner, const char *folder, uid_t reader)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = format_text("%s/%s", folder, entries[i]->d_name);
        read_notebook(scanner, path, reader);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

static void read_notebooks(struct catalog *catalog)
{
    catalog->cells = TABLE_OF(struct cell);
    struct scanner scanner = {.cells = &catalog->cells};
    FOR_EACH (path, &catalog->notebooks)
        read_notebook(&scanner, *path, catalog->owner);
    FOR_EACH (path, &catalog->notebooks)
        if (!ends_with(*path, NOTEBOOK_SUFFIX))
            read_folder(&scanner, *path, catalog->owner);
    vector_free(&scanner.text);
    vector_free(&scanner.source);
}

struct cell cell_find(struct catalog *catalog, const char *file)
{
    if (starts_with(file, OLD_PREFIX))
        return (struct cell){strtoull(file + strlen(OLD_PREFIX), NULL, 10), NULL};
    if (!catalog->cells.value_size)
        read_notebooks(catalog);
    const struct cell *cell = table_find(&catalog->cells, (uint32_t)strtoull(base_name(file), NULL, 10) + UINT64_C(1));
    return cell ? *cell : (struct cell){0};
}
