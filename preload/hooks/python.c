#include "python.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "channel.h"
#include "memtrace/records.h"
#include "python_layout.h"

enum {
    /* Offsets in any object; free-threaded builds have a longer header. */
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16,
    BYTES_DATA = 32,
    STRING_STATE = 32,
    FREE_THREADED_HEADER = 16,

    OWNED_BY_GENERATOR = 1,
    OWNED_BY_C_STACK = 3,
    MAX_NAME_CHARACTERS = 1024,

    EXACT_FRAMES = 96, /* this many are kept whether or not they repeat */
    SEEN_CALLS = 128,  /* more than the frames that fit beyond those */
};

static struct {
    _Atomic(const struct python_layout *) layout; /* set last */
    void *(*thread_state)(void);
    int (*is_finalizing)(void);
    void *const volatile *finalizing_thread; /* 3.6 has this variable instead */
    uintptr_t code_type, string_type, bytes_type;
    uintptr_t evaluate_start;
    size_t evaluate_size, header;
    struct object loader; /* set if asking for the thread state may enter the dynamic linker */
    uint64_t folder_key;  /* of the folder that relative file names start from */
} python;

static atomic_int walkers;

/* Frames that stand for something other than a call. Real keys are hashes. */
enum { KEY_LEFT_OUT = 0x1f, KEY_NO_LINE = 0x21 };

struct python_string {
    const unsigned char *data;
    size_t length, width;
};

static void send_note(enum note_code code)
{
    struct process_event event = {.time_ns = now_ns(), .value = code};
    channel_send(EVENT_NOTE, 0, &event, sizeof event, NULL, 0);
}

/* The minor version of a Python 3 whose structures are final, or 0. */
static unsigned minor_version(const struct object *object)
{
    const unsigned long *hex = (const unsigned long *)object_symbol(object, "Py_Version", NULL);
    if (hex)
        return *hex >> 24 == 3 && (*hex & 0xf0) >= 0xc0 ? (*hex >> 16) & 0xff : 0;
    const char *(*describe)(void) = (const char *(*)(void))object_symbol(object, "Py_GetVersion", NULL);
    const char *text = describe ? describe() : "";
    unsigned minor = 0;
    for (text = starts_with(text, "3.") ? text + 2 : ""; *text >= '0' && *text <= '9'; text++)
        minor = minor * 10 + (unsigned)(*text - '0');
    return minor;
}

/* A program that links libpython may have its own copy of a variable, to which the library is then bound. */
static uintptr_t variable(const struct object *object, const char *name)
{
    uintptr_t copy = objects_find_program_symbol(name);
    return copy ? copy : object_symbol(object, name, NULL);
}

static uint64_t working_folder_key(void)
{
    struct stat folder;
    return syscall(SYS_newfstatat, AT_FDCWD, ".", &folder, 0) == 0 ? hash_pair(folder.st_dev, folder.st_ino) : 0;
}

bool python_recognise(const struct object *object)
{
    uintptr_t thread_state = object_symbol(object, "PyGILState_GetThisThreadState", NULL);
    if (!thread_state || python.layout)
        return thread_state && thread_state == (uintptr_t)python.thread_state;

    bool is_free_threaded = object_symbol(object, "_Py_DecRefShared", NULL);
    /* Up to 3.12, a build that traces references has longer objects. Later, every build has that function. */
    unsigned minor = minor_version(object);
    bool is_debug = object_symbol(object, "_Py_NegativeRefcount", NULL) ||
                    (minor <= 12 && object_symbol(object, "_Py_ForgetReference", NULL));
    const struct python_layout *layout = is_debug ? NULL : python_layout(minor, is_free_threaded);
    uintptr_t is_finalizing = object_symbol(object, "Py_IsFinalizing", NULL);
    python.is_finalizing =
        (int (*)(void))(is_finalizing ? is_finalizing : object_symbol(object, "_Py_IsFinalizing", NULL));
    python.finalizing_thread = (void *const *)variable(object, "_Py_Finalizing");
    if (!layout || !(python.is_finalizing || python.finalizing_thread)) {
        send_note(NOTE_PYTHON_UNSUPPORTED);
        return false;
    }
    python.thread_state = (void *(*)(void))thread_state;
    python.code_type = variable(object, "PyCode_Type");
    python.string_type = variable(object, "PyUnicode_Type");
    python.bytes_type = variable(object, "PyBytes_Type");
    python.evaluate_start = object_symbol(object, "_PyEval_EvalFrameDefault", &python.evaluate_size);
    python.header = is_free_threaded ? FREE_THREADED_HEADER : 0;
    python.folder_key = working_folder_key();
    if (layout->state_is_thread_local && *object->map->l_name)
        object_at(getauxval(AT_BASE), &python.loader);
    python.layout = layout;
    if (is_free_threaded)
        send_note(NOTE_PYTHON_FREE_THREADED);
    return true;
}

void python_forget(void)
{
    python.layout = NULL;
}

static bool is_finalizing(void)
{
    return python.is_finalizing ? python.is_finalizing() != 0 : *python.finalizing_thread != NULL;
}

bool python_begin_walk(void)
{
    if (!atomic_load_explicit(&python.layout, memory_order_acquire))
        return false;
    walkers++;
    return true;
}

void python_end_walk(void)
{
    walkers--;
}

void python_before_unmap(void)
{
    if (!walkers || !python.layout || !is_finalizing())
        return;
    for (uint64_t start = now_ns(); walkers > 0 && now_ns() - start < 100 * MILLISECOND_NS;)
        sched_yield();
}

void python_after_fork(void)
{
    walkers = 0;
}

static const char *pointer_at(const char *object, size_t offset)
{
    return *(const char *const volatile *)(const void *)(object + offset);
}

static int int_at(const char *object, size_t offset)
{
    return *(const volatile int *)(const void *)(object + offset);
}

static bool is_pointer(const char *pointer)
{
    return (uintptr_t)pointer >= 4096 && (uintptr_t)pointer % 8 == 0;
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

/* False for a frame that Python's own tracebacks hide too. Names are hashed afresh on every walk, because a code
 * object's address is reused as soon as it is freed. */
/* Decoding a line table takes ten times as long as hashing it. Addresses are reused, so only its content can be a key.
 */
static int line_at(const struct python_layout *layout, const uint8_t *table, size_t size, int first_line, long position)
{
    enum { LINE_BITS = 20, NEAR_START = 32 };
    static _Atomic uint64_t known_lines[1024];
    if (position < NEAR_START || size > 32 * (size_t)position)
        return python_line_at(layout->lines, table, size, first_line, position);
    uint64_t key = hash_bytes(hash_pair((uint64_t)first_line, (uint64_t)position), table, size),
             mask = (1U << LINE_BITS) - 1;
    _Atomic uint64_t *slot = &known_lines[key % LENGTH_OF(known_lines)];
    uint64_t known = atomic_load_explicit(slot, memory_order_relaxed);
    if ((known & ~mask) == (key & ~mask))
        return (int)(known & mask);
    int line = python_line_at(layout->lines, table, size, first_line, position);
    if ((uint64_t)line <= mask)
        atomic_store_explicit(slot, (key & ~mask) | (uint64_t)line, memory_order_relaxed);
    return line;
}

static bool describe(const struct python_layout *layout, const char *frame, struct python_frame *described)
{
    const char *code = (const char *)((uintptr_t)pointer_at(frame, layout->code) & ~(uintptr_t)3);
    if (!has_type(code, python.code_type))
        return false;
    long position = position_of(layout, frame, code);
    if (layout->first_traceable && frame[layout->owner] != OWNED_BY_GENERATOR &&
        position < 2L * int_at(code, layout->first_traceable))
        return false;

    const char *table = pointer_at(code, layout->line_table);
    int line = 0;
    if (has_type(table, python.bytes_type))
        line = line_at(layout, (const uint8_t *)table + python.header + BYTES_DATA, size_of(table),
                       int_at(code, layout->first_line), position);
    struct python_string file = string_at(layout, code, layout->filename);
    bool is_relative = file.data[0] != '/' && file.data[0] != '<';
    uint64_t key =
        hash_string(hash_string(is_relative ? python.folder_key : 0, file), string_at(layout, code, layout->name));
    *described = (struct python_frame){.code = code, .key = key | 1, .line = line > 0 ? (uint64_t)line : 0};
    return true;
}

/* An exiting interpreter frees the states of daemon threads, so a pointer counts only if it was read before that. */
static const char *follow(const char *object, size_t offset)
{
    const char *pointer = object ? pointer_at(object, offset) : NULL;
    return is_pointer(pointer) && !is_finalizing() ? pointer : NULL;
}

/* Adds the frame's call site to a small set, and says whether it was there. */
static bool is_repeat(const struct python_layout *layout, const char *frame, uint32_t seen[SEEN_CALLS])
{
    uint64_t hash = hash_pair((uintptr_t)pointer_at(frame, layout->code), (uint32_t)int_at(frame, layout->position));
    uint32_t mark = (uint32_t)(hash >> 32) | 1;
    for (size_t i = 0; i < SEEN_CALLS; i++) {
        uint32_t *slot = &seen[(hash + i) % SEEN_CALLS];
        if (*slot == mark)
            return true;
        if (!*slot) {
            *slot = mark;
            break;
        }
    }
    return false;
}

size_t python_walk(struct python_frame *frames, size_t capacity, size_t depth, uintptr_t caller)
{
    /* The dynamic linker calls malloc while it rearranges thread-local storage, and cannot be entered again then. */
    const struct python_layout *layout = python.layout;
    if (!layout || (caller >= python.loader.start && caller < python.loader.end) || is_finalizing())
        return 0;
    const char *state = python.thread_state(), *frame = follow(state, layout->current_frame);
    const char *c_frame = layout->first_c_frame ? follow(state, layout->first_c_frame) : NULL;
    if (layout->has_c_frame)
        frame = follow(frame, layout->c_frame_current);

    uint32_t seen[SEEN_CALLS] = {0};
    const char *skipped = NULL;
    size_t count = 0, run_start = 0;
    uintptr_t runs = 0;
    for (; frame && count < capacity && depth; depth--, frame = follow(frame, layout->caller)) {
        bool is_shim = layout->entries == ENTRY_SHIM && frame[layout->owner] >= OWNED_BY_C_STACK;
        if (!is_shim && (count < EXACT_FRAMES || !is_repeat(layout, frame, seen))) {
            if (skipped && count + 1 < capacity) /* what this frame called */
                count += describe(layout, skipped, &frames[count]);
            count += describe(layout, frame, &frames[count]);
            skipped = NULL;
        } else if (!is_shim) {
            if (skipped && frames[count - 1].code)
                frames[count++] = (struct python_frame){.key = KEY_LEFT_OUT};
            skipped = frame;
        }
        if (is_shim || layout->entries == ENTRY_EVERY_FRAME || (layout->is_entry && frame[layout->is_entry])) {
            runs++;
            while (run_start < count)
                frames[run_start++].run = is_shim ? (uintptr_t)frame : c_frame ? (uintptr_t)c_frame : runs;
            c_frame = follow(c_frame, layout->next_c_frame);
        }
    }
    while (run_start < count)
        frames[run_start++].run = UINTPTR_MAX;
    return count;
}

size_t python_stand_in(struct python_frame *frame)
{
    *frame = (struct python_frame){.key = KEY_NO_LINE, .run = UINTPTR_MAX};
    const struct python_layout *layout = python.layout;
    return layout && layout->is_free_threaded;
}

uintptr_t python_evaluates(const struct native_frame *frame, uintptr_t *evaluations)
{
    const struct python_layout *layout = python.layout;
    if (layout && (layout->entries == ENTRY_SHIM || layout->first_c_frame))
        return frame->frame_end;
    return *evaluations += frame->address - python.evaluate_start < python.evaluate_size;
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

bool python_announce(const struct python_frame *frame, char *buffer, size_t size)
{
    const struct python_layout *layout = python.layout;
    struct definition_event event = {.key = frame->key};
    if (!frame->code) {
        static const char left_out[] = "(repeated calls left out)\0<python>",
                          no_line[] = "(objects, from any line)\0<python>";
        return frame->key == KEY_LEFT_OUT ? channel_send(EVENT_CODE, 0, &event, sizeof event, left_out, sizeof left_out)
                                          : channel_send(EVENT_CODE, 0, &event, sizeof event, no_line, sizeof no_line);
    }
    if (!layout || is_finalizing())
        return false;
    char *out = put_utf8(buffer, buffer + size / 4, string_at(layout, frame->code, layout->name));
    out = put_utf8(out, buffer + size, string_at(layout, frame->code, layout->filename));
    return channel_send(EVENT_CODE, 0, &event, sizeof event, buffer, (size_t)(out - buffer));
}
