/* MEMTRACE_GROUP: lets a support group read a trace. The user is seldom a member of that group, and so cannot give the
 * file to it, but can name it in the file's access list. */
#pragma once

#include "memtrace/base.h"

/* For a trace, or a folder that was made for it. Returns why the group cannot read it, as a new string; or NULL. */
char *share_with_group(int fd);
