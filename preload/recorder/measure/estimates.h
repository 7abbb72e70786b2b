/* What keeps a scan's cost from following the size of the process, and its sum right all the same.
 *
 * A holding may have a hundred thousand pieces of a like size. Of such a crowd, the first are measured, and then a
 * share that falls as the crowd grows. Those stand for the rest. The choice goes by address, so that it is much the
 * same in the next scan. Where they lie side by side, the others are not even visited.
 *
 * A small block that was found full stays so, unless the job gives pages back or they are swapped out. It is measured
 * again only in its turn, or when the sum shows that pages have gone.
 *
 * Every estimate, of a crowd or of a range that was only probed, carries its likely error. The kernel's own count of
 * the process's pages is exact, so the difference from it is shared out by those errors.
 */
#pragma once

#include "recorder/ingest/processes.h"

struct estimates {
    struct table *holdings;
    struct pagemap *pagemap;
    unsigned detail_shift;
    struct table crowds, errors;
    struct crowd *recent[2];
    unsigned turn;        /* counts the scans; 0 if every block is to be measured */
    bool has_trusted;     /* that a block is still full */
    struct residency sum; /* of all but the samples, which lie within other holdings */
};

struct estimates estimates_new(struct table *holdings, struct pagemap *pagemap, unsigned detail_shift, unsigned turn);
void estimates_free(struct estimates *estimates);

/* Measures a range for the sum alone. */
struct residency estimates_measure(struct estimates *estimates, uint64_t start, uint64_t end);

/* Give a range's pages to the holding with this key, now or in estimates_finish. A sample counts `factor` times.
 * The first returns what was found, which is nothing for a piece that is left to its crowd. */
struct residency estimates_add(struct estimates *estimates, uint64_t key, uint64_t start, uint64_t end);
void estimates_add_sample(struct estimates *estimates, uint64_t key, uint64_t start, uint64_t end, double factor);

/* Whether a range that was found full need not be measured in this scan. */
bool estimates_trusts(const struct estimates *estimates, const struct range *block);

/* estimates_add for all of a recorded block. Its `fullness` is 0, or one more than the few pages that it lacked. */
void estimates_add_block(struct estimates *estimates, uint64_t key, struct range *block);

/* Adds a run of like pieces to its crowd, and says how many of them are to be measured; or 0 if it is too short. Each
 * is then given with the bytes that it stands for. */
uint64_t estimates_join_run(struct estimates *estimates, uint64_t key, uint64_t count, uint64_t size);
void estimates_add_for_run(struct estimates *estimates, uint64_t key, uint64_t start, uint64_t end, double run_bytes);

/* What varies the choice among pieces of this size; see struct pagemap. */
uint64_t estimates_salt(struct estimates *estimates, uint64_t key, uint64_t size);

void estimates_finish(struct estimates *estimates);

/* How far the sum can be off because pages are scattered. */
uint64_t estimates_plausible_error_bytes(const struct estimates *estimates);

/* The likely error of all but the roughest holding: so much may go to the wrong one in a fit. */
uint64_t estimates_ambiguous_bytes(const struct estimates *estimates);

/* Where a range is so large that probes say next to nothing, its earlier holding is the better start for a fit. */
void estimates_recall(struct estimates *estimates, const struct table *earlier);

/* Moves the holdings whose pages were found scattered, so that the sum comes as near to `bytes` as their errors allow.
 */
void estimates_fit(struct estimates *estimates, uint64_t bytes);

/* The same with holdings that are so large that their probes can have missed the difference altogether. */
void estimates_fit_unseen(struct estimates *estimates, uint64_t bytes);
