// MPI ranks that send from blocks which they then release, as that is what the libraries' memory hooks watch for.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include "../hazards/fixture.h"

SITE void map_after_start(size_t size)
{
    last_block = fill(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
}

int main(int count, char **words)
{
    int rank = 0;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (char round = 1; round < 4; round++) {
        char *block =
            static_cast<char *>(mmap(nullptr, MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        memset(block, rank ? 0 : round, MiB);
        MPI_Bcast(block, MiB, MPI_CHAR, 0, MPI_COMM_WORLD);
        CHECK(block[MiB - 1] == round && munmap(block, MiB) == 0);
    }
    map_after_start(16 * MiB);
    hold(32);
    usleep(300000); // two ranks that spin on two cores leave the recorder little time
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        puts("done");
    return MPI_Finalize();
}
