/* The cells of Jupyter notebooks.
 *
 * A kernel names a cell's code after a hash of its text. So the cell is found by hashing those of the notebooks that
 * the job may have run. A cell that has been edited since is not found, and the trace need hold none of its source.
 */
#pragma once

#include "trace/catalog.h"

struct cell {
    uint64_t number;  /* among the code cells that are not empty, from 1; 0 if it is not known */
    const char *text; /* interned, from its line 1; or NULL */
};

/* Whether Python's name for a file is that of a cell. */
bool is_cell_file(const char *file);

struct cell cell_find(struct catalog *catalog, const char *file);
