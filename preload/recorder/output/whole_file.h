/* Makes a file that is never seen empty, whenever its maker is killed. */
#pragma once

#include <stddef.h>

/* Writes a file that has no name yet, locks it, and then links it to `path`. Returns a descriptor that appends; or -1,
 * with nothing left behind, if the path exists or the file system cannot do this, as NFS cannot. */
int whole_file_create(const char *path, const void *content, size_t size);
