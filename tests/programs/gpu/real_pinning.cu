/* Pins memory in each way, and prints after each how much the kernel says that the process has gained, in MiB. */
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define STEP extern "C" __attribute__((noinline)) void

static void *block;

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "CUDA error %d\n", (int)error);
        exit(1);
    }
}

static long resident_kib(void)
{
    long total = 0, kib;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (sscanf(line, "RssAnon: %ld", &kib) == 1 || sscanf(line, "RssShmem: %ld", &kib) == 1)
            total += kib;
    fclose(status);
    return total;
}

STEP pin_then_reset(void)
{
    check(cudaMallocHost(&block, 32 * MIB));
    check(cudaDeviceReset());
    check(cudaFree(NULL));
}

STEP pin_then_free(void)
{
    check(cudaMallocHost(&block, 32 * MIB));
    check(cudaFreeHost(block));
}

STEP pin_block(void)
{
    check(cudaHostAlloc(&block, 96 * MIB, cudaHostAllocDefault));
}

STEP pin_pieces(void)
{
    for (int i = 0; i < 512; i++)
        check(cudaMallocHost(&block, MIB / 16));
}

STEP pin_in_place(void)
{
    check(cudaHostRegister(aligned_alloc(2 * MIB, 64 * MIB), 64 * MIB, cudaHostRegisterDefault));
}

STEP fill_device(void)
{
    check(cudaMalloc(&block, 512 * MIB));
}

STEP write_managed(void)
{
    check(cudaMallocManaged(&block, 512 * MIB, cudaMemAttachGlobal));
    memset(block, 1, 48 * MIB);
}

STEP pin_too_much(size_t size)
{
    check(cudaHostAlloc(&block, size * MIB, cudaHostAllocDefault));
}

#define MEASURE(step)                                                                                                  \
    do {                                                                                                               \
        long before = resident_kib();                                                                                  \
        step();                                                                                                        \
        printf("%s %ld\n", #step, (resident_kib() - before) / 1024);                                                   \
    } while (0)

int main(int count, char **words)
{
    check(cudaFree(NULL));
    if (count > 1) {
        pin_too_much(strtoul(words[1], NULL, 10));
        return 0;
    }
    pin_then_reset();
    MEASURE(pin_then_free);
    MEASURE(fill_device);
    MEASURE(write_managed);
    MEASURE(pin_pieces);
    MEASURE(pin_in_place);
    MEASURE(pin_block);
    return 0;
}
