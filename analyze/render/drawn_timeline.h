/* The timeline as it is drawn: with the peak and the kill among its moments, and its rows ranked. */
#pragma once

#include "explain/report.h"

struct drawn_timeline {
    struct timeline timeline;
    VECTOR(uint32_t) ranking; /* indexes of rows; the one that held most at any moment comes first */
};

struct drawn_timeline drawn_timeline_of(const struct report *report);
void drawn_timeline_free(struct drawn_timeline *drawn);

/* Interned: the label of the row with that rank, numbered if an earlier one reads the same. */
const char *drawn_row_label(const struct drawn_timeline *drawn, size_t rank);
