/* A code object's address is reused as soon as it is freed, unseen by any hook. So what has been worked out for a frame
 * is remembered under the object's version number, or before Python 3.12 under its content. */
#include "interpreters/cpython_code.h"

enum {
    /* Offsets in any object; free-threaded builds have a longer header. */
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16,
    BYTES_DATA = 32,
    STRING_STATE = 32,

    OWNED_BY_GENERATOR = 1,
    MAX_NAME_CHARACTERS = 1024, /* longer than any real path, and quick to hash */
    LAST_LIKELY_LINE = 1 << 18, /* a wrong entry passes for a right one once in 2^46 times */
    NEAR_START_BYTES = 32,      /* up to this position, a line is found sooner than it is looked up */
    HASHING_SPEEDUP = 32,       /* bytes of a line table that are hashed in the time that one is decoded */
};

struct python_string {
    const unsigned char *data;
    size_t length, width;
};

static bool has_type(struct cpython *python, uintptr_t object, uintptr_t type)
{
    return is_pointer(object) && word_at(python, object, python->header_bytes + OBJECT_TYPE) == type;
}

static size_t size_of(struct cpython *python, uintptr_t object)
{
    return word_at(python, object, python->header_bytes + OBJECT_SIZE);
}

/* Lasts until the next read. Long strings keep their end, which is the telling part of a path. */
static struct python_string string_of(struct cpython *python, uintptr_t string)
{
    const struct python_string unknown = {(const unsigned char *)"?", 1, 1};
    unsigned state = has_type(python, string, python->string_type)
                         ? (unsigned)int_at(python, string, python->header_bytes + STRING_STATE)
                         : 0;
    size_t width = (state >> python->layout.kind_shift) & 7;
    if (!((state >> python->layout.compact_shift) & 1) || (width != 1 && width != 2 && width != 4))
        return unknown;
    bool is_ascii = (state >> python->layout.compact_shift) & 2;
    size_t length = size_of(python, string), skipped = excess(length, MAX_NAME_CHARACTERS);
    uintptr_t start = string + (is_ascii ? python->layout.ascii_data : python->layout.wide_data) + skipped * width;
    const unsigned char *data = cpython_read(python, start, (length - skipped) * width);
    return cpython_has_failed(python) ? unknown : (struct python_string){data, length - skipped, width};
}

static struct python_string string_at(struct cpython *python, uintptr_t code, size_t offset)
{
    return string_of(python, word_at(python, code, offset));
}

static uint64_t hash_string(uint64_t hash, struct python_string string)
{
    return hash_bytes(hash, string.data, string.length * string.width);
}

/* The frame's byte offset in its bytecode; negative before the first instruction. */
static long position_of(struct cpython *python, uintptr_t frame, uintptr_t code)
{
    if (!python->layout.bytecode)
        return (long)int_at(python, frame, python->layout.position) * (python->layout.lines == LINES_BY_RANGE ? 2 : 1);
    uintptr_t bytecode = code + python->layout.bytecode;
    int copy = python->layout.bytecode_copy ? int_at(python, frame, python->layout.bytecode_copy) : 0;
    if (copy > 0) { /* an array's length, then each thread's copy */
        uintptr_t copies = word_at(python, code, python->layout.bytecode_copies);
        if (!is_pointer(copies) || (uintptr_t)copy >= word_at(python, copies, 0))
            return -1;
        bytecode = word_at(python, copies, 8 + 8 * (size_t)copy);
    }
    return (long)(word_at(python, frame, python->layout.position) - bytecode);
}

uint64_t cpython_function_key(struct cpython *python, uintptr_t code)
{
    struct python_string file = string_at(python, code, python->layout.filename);
    bool is_relative = !file.length || (file.data[0] != '/' && file.data[0] != '<');
    uint64_t file_key = hash_string(is_relative ? python->folder_key : 0, file);
    return hash_string(file_key, string_at(python, code, python->layout.name)) | 1;
}

/* The address of its bytes, or 0 if the code has none. */
static inline uintptr_t line_table_of(struct cpython *python, uintptr_t code, size_t *size)
{
    uintptr_t table = word_at(python, code, python->layout.line_table);
    if (!has_type(python, table, python->bytes_type))
        return 0;
    *size = size_of(python, table);
    return table + python->header_bytes + BYTES_DATA;
}

static uint64_t line_at(struct cpython *python, uintptr_t code, long position)
{
    size_t size;
    uintptr_t table = line_table_of(python, code, &size);
    if (!table)
        return 0;
    int first_line = int_at(python, code, python->layout.first_line);
    const uint8_t *bytes = cpython_read(python, table, size);
    long line =
        cpython_has_failed(python) ? 0 : cpython_line_at(python->layout.lines, bytes, size, first_line, position);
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
static uint64_t identity_of(struct cpython *python, uintptr_t code, long position)
{
    uint64_t place = (uint64_t)int_at(python, code, python->layout.first_line) << 32 | (uint32_t)position;
    uint32_t version = python->layout.version ? (uint32_t)int_at(python, code, python->layout.version) : 0;
    if (version) /* each subinterpreter counts versions by itself, and import may replace the file's name */
        return hash_add(hash_pair(place, code ^ (uint64_t)version << 32 ^ (READS_CAN_FAIL ? python->salt : 0)),
                        word_at(python, code, python->layout.filename));
    size_t size;
    uintptr_t table = position < NEAR_START_BYTES ? 0 : line_table_of(python, code, &size);
    if (!table || size > HASHING_SPEEDUP * (size_t)position)
        return 0;
    uint64_t hash = hash_pair(place, cpython_function_key(python, code));
    const uint8_t *bytes = cpython_read(python, table, size);
    return cpython_has_failed(python) ? 0 : hash_table(hash, bytes, size);
}

bool cpython_describe(struct cpython *python, uintptr_t frame, struct interpreted_frame *described)
{
    uintptr_t code = word_at(python, frame, python->layout.code) & ~(uintptr_t)3;
    if (!has_type(python, code, python->code_type))
        return false;
    long position = position_of(python, frame, code);
    if (python->layout.first_traceable && byte_at(python, frame, python->layout.owner) != OWNED_BY_GENERATOR &&
        position < 2L * int_at(python, code, python->layout.first_traceable))
        return false;

    uint64_t identity = identity_of(python, code, position);
    struct known_place *known = &python->known_places[identity % KNOWN_PLACES];
    uint64_t key = atomic_load_explicit(&known->key, memory_order_relaxed);
    uint64_t line = atomic_load_explicit(&known->check, memory_order_relaxed) ^ key ^ identity;
    if (!identity || line > LAST_LIKELY_LINE) {
        key = cpython_function_key(python, code);
        line = line_at(python, code, position);
        if (identity && !cpython_has_failed(python)) {
            atomic_store_explicit(&known->key, key, memory_order_relaxed);
            atomic_store_explicit(&known->check, identity ^ key ^ line, memory_order_relaxed);
        }
    }
    *described = (struct interpreted_frame){.address = frame, .function = code, .key = key, .line = line};
    return true;
}

/* Writes the string as UTF-8 and a NUL, cut to fit. Python spells an undecodable byte of a path as a lone surrogate. */
static char *put_utf8(char *out, const char *end, struct python_string string)
{
    enum { ROOM_BYTES = 5 }; /* the longest character, and the NUL */
    for (size_t i = 0; i < string.length && end - out > ROOM_BYTES; i++) {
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

size_t cpython_spell(struct cpython *python, uintptr_t code, char *buffer, size_t size)
{
    enum { NAME_SHARE = 4 }; /* the name gets one part in this many, as paths are longer */
    char *out = put_utf8(buffer, buffer + size / NAME_SHARE, string_at(python, code, python->layout.name));
    return (size_t)(put_utf8(out, buffer + size, string_at(python, code, python->layout.filename)) - buffer);
}

bool cpython_spell_string(struct cpython *python, uintptr_t string, char *buffer, size_t size)
{
    bool is_string = has_type(python, string, python->string_type);
    put_utf8(buffer, buffer + size, string_of(python, string));
    return is_string && !cpython_has_failed(python);
}
