/* A CPython interpreter, and the one function through which its memory is read.
 *
 * This folder is compiled twice. In the hooks a read is a plain load. In any other program it goes through `read`, and
 * may fail or give anything at all: no content makes the walker crash, or run longer than its `depth`.
 */
#pragma once

#include <stdatomic.h>

#include "interpreters/cpython_layout.h"

#ifdef IN_HOOKS
enum { READS_CAN_FAIL = false };
#else
enum { READS_CAN_FAIL = true };
#endif

enum { KNOWN_PLACES = 1024 }; /* the instructions that a job allocates from are a few hundred */

struct cpython {
    struct cpython_layout layout;
    size_t header_bytes;                          /* what every object has more than in a build with the GIL */
    uintptr_t code_type, string_type, bytes_type; /* the addresses of PyCode_Type and so on */
    uint64_t folder_key;                          /* of the folder that relative file names start from */
    int (*is_finalizing)(void);                   /* in the hooks only */

    /* Outside the hooks only. Gives a copy that is aligned to 8 bytes and lasts until the next call; or NULL. */
    const void *(*read)(void *context, uintptr_t address, size_t size);
    void *context;
    uint64_t salt;   /* differs between processes, whose objects may have the same addresses and versions */
    bool has_failed; /* so that what was found is to be dropped. Nothing is read until the caller clears it */

    /* Starts as zeros, and is written without a lock. `check` is the XOR of the place's identity, the key and the line,
     * so that another place's entry, or a torn one, yields no likely line. */
    struct known_place {
        _Atomic uint64_t check, key;
    } known_places[KNOWN_PLACES];
};

/* Fills in what follows from the layout. */
static inline void cpython_set_layout(struct cpython *python, const struct cpython_layout *layout)
{
    python->layout = *layout;
    python->header_bytes = layout->is_free_threaded ? 16 : 0;
}

static inline bool cpython_has_failed(const struct cpython *python)
{
    return READS_CAN_FAIL && python->has_failed;
}

/* The bytes at this address, until the next read. They are not there if cpython_has_failed. */
static inline const void *cpython_read(struct cpython *python, uintptr_t address, size_t size)
{
    if (!READS_CAN_FAIL)
        return (const void *)address;
    const void *bytes = python->has_failed ? NULL : python->read(python->context, address, size);
    python->has_failed = !bytes;
    return bytes;
}

/* Each gives 0 where the read fails. Volatile, as other threads may write meanwhile. */
#define DEFINE_READER(name, type)                                                                                      \
    static inline type name(struct cpython *python, uintptr_t object, size_t offset)                                   \
    {                                                                                                                  \
        const volatile __typeof__(type) *value = cpython_read(python, object + offset, sizeof *value);                 \
        return cpython_has_failed(python) ? 0 : *value;                                                                \
    }

DEFINE_READER(word_at, uintptr_t)
DEFINE_READER(int_at, int)
DEFINE_READER(byte_at, uint8_t)

static inline bool is_pointer(uintptr_t word)
{
    enum { FIRST_MAPPABLE_ADDRESS = 4096 };
    return word >= FIRST_MAPPABLE_ADDRESS && word % sizeof word == 0;
}
