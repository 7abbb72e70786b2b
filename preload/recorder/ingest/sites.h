/* Gives modules, interpreted functions, stacks and sites their numbers in the trace, and writes each once.
 * A site is what holds memory: a role, and a stack or a label. */
#pragma once

#include "memtrace/containers.h"
#include "recorder/ingest/ring_reader.h"
#include "recorder/output/trace.h"

struct site {
    uint32_t stack;
    enum site_role role;
    double calls, allocated_bytes; /* since the totals were last written */
};

struct recent_site {
    uint64_t key;
    uint32_t site;
    enum site_role role;
};

struct sites {
    struct trace *trace;
    struct table owners, frames; /* an owner is a module or a function */
    struct table builds;         /* the key of a module, by its build id or else its path */
    struct table stacks;         /* the innermost frame, by key */
    struct table ids;
    VECTOR(struct site) list; /* site N is item N - 1 */
    uint32_t module_count, code_count;
    struct table objects; /* how far the file of a generated module has been written, by its key */
    uint64_t object_bytes;
    bool has_cut_note;
    struct recent_site recent[256]; /* with --sample 0, a site is looked up for every call */
};

void sites_start(struct sites *sites, struct trace *trace);

/* Takes in EVENT_MODULE, EVENT_CODE, EVENT_STACK or EVENT_OBJECT. */
void sites_define(struct sites *sites, const union event *event, uint32_t process);

/* The ring's kept_frames. The fuller the table, the shorter new stacks must be, so that it has room for those that
 * matter. */
uint32_t sites_kept_frames(struct sites *sites);

/* The key of a module that the recorder has found by itself: that of the same build, if the hooks have sent it. */
uint64_t sites_module(struct sites *sites, const char *path, const char *build_id, uint64_t load_address);

/* The number of a stack whose frames are given from the innermost on. */
uint32_t sites_stack(struct sites *sites, const struct stack_frame *frames, size_t count, bool is_cut);

/* Python frames that the recorder has read by itself. A function is added once, under the key that the hooks give it.
 * A frame is 0 if its function is not known, or the table is full. */
bool sites_has_function(const struct sites *sites, uint64_t key);
void sites_add_function(struct sites *sites, uint64_t key, uint32_t process, const char *name, const char *file);
uint32_t sites_python_frame(struct sites *sites, uint32_t caller, uint64_t key, uint64_t line);

/* The site of a block. A key that was never defined gives one without a stack. */
uint32_t site_for_key(struct sites *sites, enum site_role role, uint64_t stack_key);

/* `stack` is a frame's number or 0; the strings may be NULL. */
uint32_t site_for(struct sites *sites, enum site_role role, uint32_t stack, const char *label, const char *symbol);

enum site_role site_role(const struct sites *sites, uint32_t site);
uint32_t site_stack(const struct sites *sites, uint32_t site);

/* Most blocks are gone before any snapshot sees them. They count in their site's totals, and nowhere else. */
void site_count_calls(struct sites *sites, uint32_t site, double calls, uint64_t size);
void sites_write_totals(struct sites *sites);
