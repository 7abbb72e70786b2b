/* The figures that the page's scripts draw. Every list is bounded, so a page stays small whatever the job did. */
#pragma once

#include "job/merge.h"
#include "render/json_writer.h"

enum { PAGE_NAME_COLUMNS = 200 };

/* One JSON object. */
void page_data_write(FILE *out, const struct job *job, size_t top);

/* Whether the page has the verdict, chart and stacks of the domain at this place, and not only its row. */
bool page_details(const struct job *job, size_t place);

/* Users' text as the page shows it: shortened, with control characters spelled out. NULL stays null. */
void page_text(struct json *json, const char *key, const char *text);

/* The fields of a frame. Its source line is read only if `with_source`. */
void page_frame_fields(struct json *json, const struct frame *frame, bool with_source);

/* The flame graph of the ledger that the report is about. */
void page_flame(struct json *json, const struct report *report);
