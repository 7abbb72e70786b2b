/* cmocka, with the headers that it needs before it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* A vector that lends the items of an array. */
#define LEND(array)                                                                                                    \
    {                                                                                                                  \
        (array), LENGTH_OF(array), LENGTH_OF(array)                                                                    \
    }

#define TEST(name) static void name(__attribute__((unused)) void **state)
