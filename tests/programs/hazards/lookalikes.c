/* Different stacks that reach malloc at the same depth, by turns. Each asks for a size of its own. */
#include <alloca.h>
#include <stdint.h>

#include "fixture.h"

enum { ROUNDS = 100 };

typedef void function(size_t size);

static const void *volatile kept;
static uintptr_t floor_address;

SITE void leaf(size_t size)
{
    kept = malloc(size);
}

SITE void inner_left(size_t size)
{
    leaf(size);
    kept = "left";
}

SITE void inner_right(size_t size)
{
    leaf(size);
    kept = "right";
}

SITE void outer_left(function *inner, size_t size)
{
    inner(size);
    kept = "left";
}

SITE void outer_right(function *inner, size_t size)
{
    inner(size);
    kept = "right";
}

/* Calls from the same address, however deep its own caller is. */
SITE void to_the_floor(size_t size)
{
    char *volatile room = alloca((uintptr_t)__builtin_frame_address(0) - floor_address);
    leaf(size);
    room[0] = 0;
}

SITE void shallow(size_t size)
{
    volatile char untouched[256];
    to_the_floor(size);
    untouched[0] = 0;
}

/* Its variable covers the return address that `shallow` left behind. */
SITE void deep(size_t size)
{
    volatile char untouched[1024];
    to_the_floor(size);
    untouched[0] = 0;
}

static void by_turns(void)
{
    static void (*volatile const outers[])(function *, size_t) = {outer_left, outer_right};
    static function *volatile const inners[] = {inner_left, inner_right}, *volatile const depths[] = {shallow, deep};
    floor_address = (uintptr_t)__builtin_frame_address(0) - 8192;
    for (unsigned call = 0; call < 4 * ROUNDS; call++)
        outers[call / 2 % 2](inners[call % 2], 1000 + call % 4);
    for (unsigned call = 0; call < 2 * ROUNDS; call++)
        depths[call % 2](2000 + call % 2);
    hold(32);
}

CASES(CASE(by_turns))
