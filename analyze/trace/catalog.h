/* What a trace defines once and then names by id: modules, interpreted functions, frames and sites. Id N is item N - 1.
 */
#pragma once

#include <sys/types.h>

#include "memtrace/containers.h"
#include "memtrace/records.h"
#include "trace/roles.h"

#define NOTEBOOK_SUFFIX ".ipynb"

enum { MOST_IMAGES = 8 }; /* more containers than one trace has running at once */

/* Of the containers that were started last, the latest first. The rest are NULL. */
struct images {
    const char *paths[MOST_IMAGES];
};

struct module {
    const char *path, *build_id;
    uint64_t loaded_unix_us; /* a file that changed after this is another one */
    uint64_t built_unix_us;  /* 0 until it is asked for */
    struct images images;    /* where it may be, if not on the host */
    char *object;            /* generated code: its ELF file, as the trace has it */
    size_t object_bytes;
    uint64_t object_hash;
};

struct code {
    const char *function, *file;
    const char *folder; /* of the process, for a relative file name */
    uint64_t loaded_unix_us;
    enum process_role role; /* of a process that is inside it */
    const char *image;      /* of the process's container, or NULL */
    const char *r_script;   /* where R code with no file may stand; or NULL */
};

struct link {
    uint32_t caller, owner;
    enum frame_language language;
    uint32_t depth; /* 1 without a caller */
    uint64_t position;
    enum process_role role; /* of a process that has this stack */
};

struct site {
    enum site_role role; /* 0 for one that this release does not know */
    uint32_t stack;
    const char *label, *symbol;
    uint32_t counts_as; /* of a minor site: the one under which it is summed with its like */
};

/* One level of inlining at an address. A field that is not known is NULL or 0. */
struct location {
    const char *function, *file;
    uint64_t line;
};

struct locations {
    const struct location *items; /* innermost first */
    size_t count;
};

struct catalog {
    VECTOR(struct module) modules;
    VECTOR(struct code) codes;
    VECTOR(struct link) links;
    VECTOR(struct site) sites;
    VECTOR(struct location) stored_locations;
    VECTOR(const char *) notebooks; /* those named on a command line, and the folders of kernels */
    struct table cells;             /* theirs, once one has been asked for */
    struct table stored;            /* symbol records: a run of stored_locations, by module and position */
    struct table stacks;            /* those resolved so far, by id */
    struct table lines;             /* what stack_line has found, by id */
    struct table gatherers;         /* see ledger/gatherers.h */
    uint64_t resolved_frames;       /* in its stacks */
    uint64_t most_minor_bytes;      /* that a minor site ever held */
    struct images images;
    const char *r_script; /* the last that was run. A cluster's workers have none of their own */
    uint64_t object_bytes;
    uid_t owner; /* of the trace */
};

/* Where and when the definitions that come next were made. */
struct circumstances {
    const char *folder;
    uint64_t unix_us;
    const char *image;
};

struct catalog catalog_new(uid_t owner);
void catalog_free(struct catalog *catalog);

/* Takes in a module, object, code, frame, site or symbol record. Returns why it cannot be, or NULL. */
const char *catalog_define(struct catalog *catalog, const struct record *record, struct circumstances circumstances);

/* Takes in where the notebooks that a process runs may be. */
void catalog_note_notebooks(struct catalog *catalog, const struct process_record *process);

/* Takes in that a process has started in a container. */
void catalog_note_image(struct catalog *catalog, const char *image);

/* NULL for an id that was never defined. */
const struct site *catalog_site(const struct catalog *catalog, uint64_t id);

/* Equal for frames at one place, whoever called them. */
uint64_t link_place_key(const struct link *link);

/* The symbols that the trace itself holds for that place; none if it has none. */
struct locations catalog_stored(const struct catalog *catalog, const struct link *link);
