/* Files inside a container's image: a folder, a SIF file or a bare squashfs. Nothing in an image is ever run. */
#pragma once

#include <sys/stat.h>

#include "memtrace/base.h"

/* A path in a trace may lead anywhere, so devices and pipes are never opened. Returns a descriptor, or -1. */
int open_regular_file(const char *path, struct stat *file);

/* The same for a file in an image. One that has to be unpacked may have at most so many bytes, and has the image's
 * owner and times. */
int image_open_file(const char *image, const char *path, uint64_t most_bytes, struct stat *file);
