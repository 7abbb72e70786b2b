/* How the hooks tell the report where in the user's R code a call stands.
 *
 * Under Rscript, R keeps no lines. It does keep the code, so the frame's position is then two hashes, which the report
 * also makes of the script's text. One is of the call: the callee's name and its plain arguments. The other is of its
 * scope, which is a function or a statement at the top level: all the names in it, in any order.
 */
#pragma once

#include "memtrace/base.h"

#define R_POSITION_IS_HASHED (UINT64_C(1) << 32)
#define R_POSITION_IS_INDIRECT (UINT64_C(1) << 33) /* other code made the call on this frame's behalf */

/* A code record's file, where R has none. The first is followed by a name, the second by a path or by nothing. */
#define R_FILE_OF_PACKAGE "package:"
#define R_FILE_OF_SCRIPT "script:"

#define R_TOP_LEVEL "(top level)"
#define R_ANONYMOUS "(anonymous)"

enum { R_HASHED_ARGUMENTS = 8, R_HASH_BITS = 24 }; /* enough to tell a script's calls apart */
enum { R_SCOPE_SHIFT = 34 };

/* What an argument adds to the call's hash. Any other than these three adds 0, and so do the two kinds of constant in
 * an indirect call, which may have been built from the job's data. */
static inline uint64_t r_hash_of_name(const char *name, size_t length)
{
    return hash_bytes(1, name, length);
}

static inline uint64_t r_hash_of_string(const char *text, size_t length)
{
    return hash_bytes(2, text, length);
}

static inline uint64_t r_hash_of_number(uint64_t bits_of_double)
{
    return hash_pair(3, bits_of_double);
}

/* What a name adds to its scope's hash. Operators and keywords are names to R, but not in the text. */
static inline uint64_t r_hash_in_scope(const char *name, size_t length)
{
    static const char keywords[][sizeof "function"] = {"if", "for", "while", "repeat", "function"};
    bool counts = length && (*name == '.' || (*name & 0x80) || ((*name | 0x20) >= 'a' && (*name | 0x20) <= 'z'));
    for (size_t i = 0; counts && i < LENGTH_OF(keywords); i++)
        counts = length >= sizeof *keywords || keywords[i][length] || memcmp(keywords[i], name, length) != 0;
    return counts ? r_hash_of_name(name, length) : 0;
}

/* A call's hash starts as that of the callee's name, and takes each argument's with hash_add. A scope's is a sum.
 * Either is 0 if it is not known. */
static inline uint64_t r_position_of(uint64_t call_hash, uint64_t scope_hash)
{
    return R_POSITION_IS_HASHED | call_hash >> (64 - R_HASH_BITS) | scope_hash >> (64 - R_HASH_BITS) << R_SCOPE_SHIFT;
}

static inline uint64_t r_call_in(uint64_t position)
{
    return position & ((UINT64_C(1) << R_HASH_BITS) - 1);
}

static inline uint64_t r_scope_in(uint64_t position)
{
    return position >> R_SCOPE_SHIFT;
}
