/* Names for addresses, from the job's binaries. A file is used only if it is the one that the job ran. */
#pragma once

#include "trace/catalog.h"

/* Whether it is a library or an interpreter, and not what the user builds. */
bool module_is_foreign(const struct module *module);

/* Whether the module's file is here, unchanged. */
bool binary_is_available(const struct module *module);

/* None if the file is not available, or knows nothing of the address. */
struct locations binary_locate(const struct module *module, uint64_t position);

/* For a report that runs inside the job's own limit: from now on, large libraries and interpreters get no names. */
void binaries_save_memory(void);

/* How many have been opened, or sought in vain, since the last release. */
size_t binaries_count(void);

/* Closes the files. */
void binaries_release(void);

/* Whether ulimit -v has kept a binary, or its lines, from being read. */
bool binaries_lack_room(void);
