/* A library that is linked to a runtime, as a Python extension is. */
#include "api.h"

void *pin_buffer(size_t size);

void *pin_buffer(size_t size)
{
    void *block;
#ifdef USE_HIP
    return hipHostMalloc(&block, size, 0) == 0 ? block : NULL;
#else
    return cudaHostAlloc(&block, size, 0) == 0 ? block : NULL;
#endif
}
