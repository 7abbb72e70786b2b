/* The timeline as it is drawn: with the peak and the kill among its moments, and its rows ranked. */
#pragma once

#include "model/report.h"

struct layers {
    struct timeline timeline;
    VECTOR(uint32_t) ranking; /* indexes of rows; the one that held most at any moment comes first */
};

struct layers layers_of(const struct report *report);
void layers_free(struct layers *layers);

/* Kept: the label of the row with that rank, numbered if an earlier one reads the same. */
const char *layer_label(const struct layers *layers, size_t rank);
