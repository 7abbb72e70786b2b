/* Finds the traces in folders. Paths are interned. */
#pragma once

#include "job/merge.h"

enum reach {
    REACH_FOLDER, /* every trace in it, whatever its name */
    REACH_BELOW,  /* and each NAME.zst in the folders below it, other than hidden ones and links to folders */
};

/* A folder that cannot be opened adds a sentence to `problems`. */
void folder_list(const char *folder, enum reach reach, path_list *paths, path_list *problems);

/* The folders that MEMTRACE_OUTPUT can stand for, for this user. */
path_list output_folders(void);

/* Whether it can be read more than once, unlike stdin or a pipe. */
bool is_plain_file(const char *path);
bool is_folder(const char *path);

/* A file that is there under two names keeps the first. */
void paths_drop_repeats(path_list *paths);
