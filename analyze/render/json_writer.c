#include "render/json_writer.h"

#include <inttypes.h>

#include "memtrace/text.h"

static void put_text(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    while (*text) {
        const char *start = text;
        uint32_t character = utf8_next(&text);
        bool is_control = character < 0x20 || (character >= 0x7f && character < 0xa0);
        bool reorders = (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
        if (character == '"' || character == '\\')
            fprintf(out, "\\%c", (char)character);
        else if (is_control || reorders || character == '<' || character == INVALID_CHARACTER)
            fprintf(out, "\\u%04" PRIx32, character);
        else
            while (start < text)
                putc_unlocked(*start++, out);
    }
    putc_unlocked('"', out);
}

static void begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        putc_unlocked(',', json->out);
    if (key) {
        put_text(json->out, key);
        putc_unlocked(':', json->out);
    }
    json->needs_comma = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->out);
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    putc_unlocked(bracket, json->out);
    json->needs_comma = true;
}

void json_text(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    if (text)
        put_text(json->out, text);
    else
        fputs("null", json->out);
}

void json_number(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    fprintf(json->out, "%" PRIu64, value);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    fprintf(json->out, "%" PRId64, value);
}

void json_real(struct json *json, const char *key, double value)
{
    begin_value(json, key);
    fprintf(json->out, "%.6f", value);
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs(value ? "true" : "false", json->out);
}

void json_seconds(struct json *json, const char *key, uint64_t time_us)
{
    begin_value(json, key);
    fprintf(json->out, "%" PRIu64 ".%06" PRIu64, time_us / SECOND_US, time_us % SECOND_US);
}

void json_null(struct json *json, const char *key)
{
    json_text(json, key, NULL);
}

void json_optional(struct json *json, const char *key, bool is_known, uint64_t value)
{
    if (is_known)
        json_number(json, key, value);
    else
        json_null(json, key);
}
