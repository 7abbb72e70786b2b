/* Exports what marks a Python, with a version that does not exist yet. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const unsigned long Py_Version = 0x036300f0; /* 3.99.0 */
char *volatile kept;

void *PyGILState_GetThisThreadState(void)
{
    abort();
}

int Py_IsFinalizing(void)
{
    abort();
}

int main(void)
{
    kept = malloc(48 << 20);
    memset(kept, 1, 48 << 20);
    return usleep(300000);
}
