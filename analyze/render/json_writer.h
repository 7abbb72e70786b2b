/* Writes JSON, and keeps track of the commas. A key is NULL for an item of an array. */
#pragma once

#include <stdio.h>

#include "memtrace/base.h"

struct json {
    FILE *out;
    bool needs_comma;
};

/* `bracket` is one of { [ and } ]. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* NULL is written as null. Invalid UTF-8 becomes U+FFFD, and the text is safe inside an HTML script element. */
void json_text(struct json *json, const char *key, const char *text);
void json_number(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
void json_seconds(struct json *json, const char *key, uint64_t time_us);
void json_null(struct json *json, const char *key);

/* null unless `is_known`. */
void json_optional(struct json *json, const char *key, bool is_known, uint64_t value);
