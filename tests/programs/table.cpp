// Allocates through templates, an inlined function and a wrapper of its own.
#include <cstdlib>
#include <cstring>
#include <unistd.h>
#include <vector>

__attribute__((noipa)) void *xmalloc(size_t size)
{
    void *block = malloc(size);
    return block ? memset(block, 1, size) : nullptr;
}

namespace grid
{
template <typename Cell> struct Table {
    std::vector<Cell> cells;

    __attribute__((always_inline)) void grow(size_t count)
    {
        cells.resize(count, 1); // in grow
    }
};
} // namespace grid

void *volatile kept;

__attribute__((noipa)) void fill_table(grid::Table<double> &table)
{
    table.grow(8 << 20); // in fill_table
    kept = xmalloc(32 << 20);
}

int main()
{
    grid::Table<double> table;
    fill_table(table);
    usleep(200000);
}
