/* A code object's address is reused as soon as it is freed, unseen by any hook. So what has been worked out for a frame
 * is remembered under the object's version number, or before Python 3.12 under its content. */
#include "hooks/runtimes/python_code.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    /* Offsets in any object; free-threaded builds have a longer header. */
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16,
    BYTES_DATA = 32,
    STRING_STATE = 32,
    FREE_THREADED_HEADER = 16,

    OWNED_BY_GENERATOR = 1,
    MAX_NAME_CHARACTERS = 1024,
    KNOWN_PLACES = 1024,
    LAST_LIKELY_LINE = 1 << 18,
};

static struct {
    uintptr_t code_type, string_type, bytes_type;
    size_t header;
    uint64_t folder_key; /* of the folder that relative file names start from */
} python;

/* Written without a lock. `check` is the XOR of the place's identity, the key and the line, so that another place's
 * entry, or a torn one, yields no likely line. */
static struct known_place {
    _Atomic uint64_t check, key;
} known_places[KNOWN_PLACES];

struct python_string {
    const unsigned char *data;
    size_t length, width;
};

static uint64_t working_folder_key(void)
{
    struct stat folder;
    return syscall(SYS_newfstatat, AT_FDCWD, ".", &folder, 0) == 0 ? hash_pair(folder.st_dev, folder.st_ino) : 0;
}

void python_code_prepare(const struct python_layout *layout, const struct object *interpreter)
{
    python.code_type = object_variable(interpreter, "PyCode_Type");
    python.string_type = object_variable(interpreter, "PyUnicode_Type");
    python.bytes_type = object_variable(interpreter, "PyBytes_Type");
    python.header = layout->is_free_threaded ? FREE_THREADED_HEADER : 0;
    python.folder_key = working_folder_key();
}

static bool has_type(const char *object, uintptr_t type)
{
    return is_pointer(object) && (uintptr_t)pointer_at(object, python.header + OBJECT_TYPE) == type;
}

static size_t size_of(const char *object)
{
    return (uintptr_t)pointer_at(object, python.header + OBJECT_SIZE);
}

/* Long strings keep their end, which is the telling part of a path. */
static struct python_string string_at(const struct python_layout *layout, const char *code, size_t offset)
{
    const char *string = pointer_at(code, offset);
    unsigned state = has_type(string, python.string_type) ? (unsigned)int_at(string, python.header + STRING_STATE) : 0;
    size_t width = (state >> layout->kind_shift) & 7;
    if (!((state >> layout->compact_shift) & 1) || (width != 1 && width != 2 && width != 4))
        return (struct python_string){(const unsigned char *)"?", 1, 1};
    bool is_ascii = (state >> layout->compact_shift) & 2;
    size_t skipped = excess(size_of(string), MAX_NAME_CHARACTERS);
    const char *data = string + (is_ascii ? layout->ascii_data : layout->wide_data) + skipped * width;
    return (struct python_string){(const unsigned char *)data, size_of(string) - skipped, width};
}

static uint64_t hash_string(uint64_t hash, struct python_string string)
{
    return hash_bytes(hash, string.data, string.length * string.width);
}

/* The frame's byte offset in its bytecode; negative before the first instruction. */
static long position_of(const struct python_layout *layout, const char *frame, const char *code)
{
    if (!layout->bytecode)
        return (long)int_at(frame, layout->position) * (layout->lines == LINES_BY_RANGE ? 2 : 1);
    const char *bytecode = code + layout->bytecode;
    int copy = layout->bytecode_copy ? int_at(frame, layout->bytecode_copy) : 0;
    if (copy > 0) { /* an array's length, then each thread's copy */
        const char *copies = pointer_at(code, layout->bytecode_copies);
        if ((uintptr_t)copy >= (uintptr_t)pointer_at(copies, 0))
            return -1;
        bytecode = pointer_at(copies, 8 + 8 * (size_t)copy);
    }
    return (long)((uintptr_t)pointer_at(frame, layout->position) - (uintptr_t)bytecode);
}

static uint64_t function_key(const struct python_layout *layout, const char *code)
{
    struct python_string file = string_at(layout, code, layout->filename);
    bool is_relative = file.data[0] != '/' && file.data[0] != '<';
    return hash_string(hash_string(is_relative ? python.folder_key : 0, file), string_at(layout, code, layout->name)) |
           1;
}

/* NULL if the code has none. */
static const uint8_t *line_table_of(const struct python_layout *layout, const char *code, size_t *size)
{
    const char *table = pointer_at(code, layout->line_table);
    if (!has_type(table, python.bytes_type))
        return NULL;
    *size = size_of(table);
    return (const uint8_t *)table + python.header + BYTES_DATA;
}

static uint64_t line_at(const struct python_layout *layout, const char *code, long position)
{
    size_t size;
    const uint8_t *table = line_table_of(layout, code, &size);
    int line = table ? python_line_at(layout->lines, table, size, int_at(code, layout->first_line), position) : 0;
    return line > 0 ? (uint64_t)line : 0;
}

/* A module's line table may take many KiB, and four multiplications can be under way at once. */
static uint64_t hash_table(uint64_t hash, const uint8_t *table, size_t size)
{
    uint64_t lanes[4] = {0}, word;
    for (; size >= sizeof lanes; table += sizeof lanes, size -= sizeof lanes) {
#pragma GCC unroll 4
        for (size_t i = 0; i < LENGTH_OF(lanes); i++) {
            memcpy(&word, table + i * sizeof word, sizeof word);
            lanes[i] = hash_add(lanes[i], word);
        }
    }
    return hash_bytes(hash_bytes(hash, lanes, sizeof lanes), table, size);
}

/* Tells this instruction from any other that the process has run; or 0 if that takes longer than finding its line. */
static uint64_t identity_of(const struct python_layout *layout, const char *code, long position)
{
    enum { NEAR_START = 32, HASHING_SPEEDUP = 32 };
    uint64_t place = (uint64_t)int_at(code, layout->first_line) << 32 | (uint32_t)position;
    uint32_t version = layout->version ? (uint32_t)int_at(code, layout->version) : 0;
    if (version) /* each subinterpreter counts versions by itself, and import may replace the file's name */
        return hash_add(hash_pair(place, (uintptr_t)code ^ (uint64_t)version << 32),
                        (uintptr_t)pointer_at(code, layout->filename));
    size_t size;
    const uint8_t *table = position < NEAR_START ? NULL : line_table_of(layout, code, &size);
    if (!table || size > HASHING_SPEEDUP * (size_t)position)
        return 0;
    return hash_table(hash_pair(place, function_key(layout, code)), table, size);
}

bool python_code_describe(const struct python_layout *layout, const char *frame, struct python_frame *described)
{
    const char *code = (const char *)((uintptr_t)pointer_at(frame, layout->code) & ~(uintptr_t)3);
    if (!has_type(code, python.code_type))
        return false;
    long position = position_of(layout, frame, code);
    if (layout->first_traceable && frame[layout->owner] != OWNED_BY_GENERATOR &&
        position < 2L * int_at(code, layout->first_traceable))
        return false;

    uint64_t identity = identity_of(layout, code, position);
    struct known_place *known = &known_places[identity % KNOWN_PLACES];
    uint64_t key = atomic_load_explicit(&known->key, memory_order_relaxed);
    uint64_t line = atomic_load_explicit(&known->check, memory_order_relaxed) ^ key ^ identity;
    if (!identity || line > LAST_LIKELY_LINE) {
        key = function_key(layout, code);
        line = line_at(layout, code, position);
        if (identity) {
            atomic_store_explicit(&known->key, key, memory_order_relaxed);
            atomic_store_explicit(&known->check, identity ^ key ^ line, memory_order_relaxed);
        }
    }
    *described = (struct python_frame){.code = code, .key = key, .line = line};
    return true;
}

/* Writes the string as UTF-8 and a NUL, cut to fit. Python spells an undecodable byte of a path as a lone surrogate. */
static char *put_utf8(char *out, const char *end, struct python_string string)
{
    for (size_t i = 0; i < string.length && end - out > 5; i++) {
        uint32_t character = 0;
        memcpy(&character, string.data + i * string.width, string.width);
        if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
            *out++ = (char)(character ? character : '?');
            continue;
        }
        unsigned more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
        *out++ = (char)(0xff80U >> more | character >> (6 * more));
        while (more--)
            *out++ = (char)(0x80 | ((character >> (6 * more)) & 0x3f));
    }
    *out++ = '\0';
    return out;
}

size_t python_code_spell(const struct python_layout *layout, const char *code, char *buffer, size_t size)
{
    char *out = put_utf8(buffer, buffer + size / 4, string_at(layout, code, layout->name));
    return (size_t)(put_utf8(out, buffer + size, string_at(layout, code, layout->filename)) - buffer);
}
