/* The job's marks, as renderers show them. All strings are interned. */
#pragma once

#include "explain/report.h"

/* "It was killed in epoch 12; each epoch gained 41 MiB." NULL where no mark says where the job was. */
const char *marks_sentence(const struct report *report);

struct drawn_mark {
    uint64_t time_us;
    const char *text;
    bool is_minor; /* it recurs within the rounds, whose own texts say more */
};

typedef VECTOR(struct drawn_mark) drawn_mark_list;

/* One from each of so many stretches of the run. The caller frees the list, and the texts stay the report's. */
drawn_mark_list marks_to_draw(const struct report *report, size_t most);
