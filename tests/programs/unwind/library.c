/* A library between a caller and its callback, which each test builds in another way. */
#include <stdlib.h>

void probe(void);
long relay(void (*callback)(void), long depth);

/* Keeps enough alive across the call to need the frame pointer's register for a variable. */
long relay(void (*callback)(void), long depth) /* NOLINT(misc-no-recursion) */
{
    static volatile long source = 3;
    long a = source, b = source, c = source, d = source, e = source, f = source;
    if (depth)
        a += relay(callback, depth - 1);
    else
        callback();
    return (((((source + a) * b + source) * c + source) * d + source) * e + source) * f;
}

__attribute__((constructor)) static void on_load(void)
{
    if (getenv("PROBE_ON_LOAD"))
        relay(probe, 1);
}
