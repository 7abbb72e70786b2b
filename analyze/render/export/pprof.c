/* The messages and their field numbers are those of pprof's profile.proto. */
#include "base/intern.h"
#include "memtrace/text.h"
#include "render/call_path.h"
#include "render/export/exports.h"
#include "render/export/gzip.h"
#include "render/headline.h"

enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION, PROFILE_STRING };
enum { PROFILE_TIME_NS = 9, PROFILE_COMMENT = 13, PROFILE_DEFAULT_SAMPLE_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_FILES, MAPPING_HAS_LINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
enum { WIRE_VARINT = 0, WIRE_BYTES = 2, WIRE_BITS = 3 };
enum { ONLY_MAPPING = 1 };

typedef VECTOR(uint8_t) message;

/* Fields may come in any order, so each string, function and location is written when it is first needed. */
struct profile {
    message bytes;
    struct table strings, functions, locations; /* ids from 1 */
};

static void put_varint(message *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        vector_push(out, (uint8_t)(value | 0x80));
    vector_push(out, (uint8_t)value);
}

static void put_number(message *out, unsigned field, uint64_t value)
{
    put_varint(out, field << WIRE_BITS | WIRE_VARINT);
    put_varint(out, value);
}

static void put_bytes(message *out, unsigned field, const void *data, size_t size)
{
    put_varint(out, field << WIRE_BITS | WIRE_BYTES);
    put_varint(out, size);
    for (size_t i = 0; i < size; i++)
        vector_push(out, ((const uint8_t *)data)[i]);
}

/* Frees the inner message. */
static void put_message(message *out, unsigned field, message *inner)
{
    put_bytes(out, field, inner->items, inner->count);
    vector_free(inner);
}

static void put_pair(message *out, unsigned field, unsigned first_field, uint64_t first, unsigned second_field,
                     uint64_t second)
{
    message pair = {0};
    put_number(&pair, first_field, first);
    put_number(&pair, second_field, second);
    put_message(out, field, &pair);
}

/* True if the key is new. */
static bool find_id(struct table *ids, uint64_t key, uint64_t *id)
{
    uint64_t *known = table_at(ids, key | 1);
    bool is_new = !*known;
    *id = *known = is_new ? ids->count : *known;
    return is_new;
}

/* pprof prints names as they are, so they are made safe here. */
static uint64_t string_index(struct profile *profile, const char *text)
{
    uint64_t id;
    if (find_id(&profile->strings, hash_text(0, text), &id)) {
        char *safe = terminal_safe(text ? text : "");
        put_bytes(&profile->bytes, PROFILE_STRING, safe, strlen(safe));
        free(safe);
    }
    return id - 1;
}

static uint64_t function_id(struct profile *profile, const struct step *step)
{
    const char *file = !step->frame ? NULL : step->frame->file ? step->frame->file : step->frame->module;
    uint64_t id;
    if (find_id(&profile->functions, hash_text(hash_text(0, step->name), file), &id)) {
        message function = {0};
        put_number(&function, FUNCTION_ID, id);
        put_number(&function, FUNCTION_NAME, string_index(profile, step->name));
        put_number(&function, FUNCTION_FILE, string_index(profile, file));
        put_message(&profile->bytes, PROFILE_FUNCTION, &function);
    }
    return id;
}

static uint64_t location_id(struct profile *profile, const struct step *step)
{
    uint64_t id;
    if (find_id(&profile->locations, step_key(step), &id)) {
        message location = {0};
        put_number(&location, LOCATION_ID, id);
        put_number(&location, LOCATION_MAPPING, ONLY_MAPPING);
        put_pair(&location, LOCATION_LINE, LINE_FUNCTION, function_id(profile, step), LINE_NUMBER,
                 step->frame ? step->frame->line : 0);
        put_message(&profile->bytes, PROFILE_LOCATION, &location);
    }
    return id;
}

static void put_texts(struct profile *profile, message *out, unsigned field, const char *first, const char *second)
{
    _Static_assert((int)TYPE_NAME == LABEL_KEY && (int)TYPE_UNIT == LABEL_TEXT, "types and labels are written alike");
    uint64_t first_index = string_index(profile, first), second_index = string_index(profile, second);
    put_pair(out, field, TYPE_NAME, first_index, TYPE_UNIT, second_index);
}

static void put_sample(struct profile *profile, const struct holder *holder, call_path *path)
{
    message sample = {0};
    call_path_of(holder, path);
    for (size_t i = path->count; i--;)
        put_number(&sample, SAMPLE_LOCATION, location_id(profile, &path->items[i]));
    put_number(&sample, SAMPLE_VALUE, holder_claim_bytes(holder));
    put_number(&sample, SAMPLE_VALUE, holder->resident_bytes);
    put_texts(profile, &sample, SAMPLE_LABEL, "kind",
              holder->kind < KIND_COUNT ? kind_name(holder->kind) : "unexplained");
    put_message(&profile->bytes, PROFILE_SAMPLE, &sample);
}

/* The mapping says that names are complete, so that pprof looks for no binaries. */
static void put_description(struct profile *profile, const struct report *report)
{
    const struct process *command = report->outcome.command;
    struct headline headline = headline_of(report);
    message mapping = {0};
    put_number(&mapping, MAPPING_ID, ONLY_MAPPING);
    put_number(&mapping, MAPPING_FILE, string_index(profile, command ? process_program(command) : "job"));
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_LINES; field++)
        put_number(&mapping, field, true);
    put_message(&profile->bytes, PROFILE_MAPPING, &mapping);
    put_number(&profile->bytes, PROFILE_TIME_NS,
               (report->facts.header.start_unix_us + asked_ledger(report)->time_us) * MICROSECOND_NS);
    put_number(&profile->bytes, PROFILE_COMMENT,
               string_index(profile, intern_format("%s: %s", headline.title, headline.sentence)));
}

void render_pprof(FILE *out, const struct report *report)
{
    struct profile profile = {{0}, TABLE_OF(uint64_t), TABLE_OF(uint64_t), TABLE_OF(uint64_t)};
    string_index(&profile, "");
    put_texts(&profile, &profile.bytes, PROFILE_SAMPLE_TYPE, "requested", "bytes");
    put_texts(&profile, &profile.bytes, PROFILE_SAMPLE_TYPE, "resident", "bytes");
    put_number(&profile.bytes, PROFILE_DEFAULT_SAMPLE_TYPE, string_index(&profile, "resident"));
    put_description(&profile, report);
    holder_list holders = holders_with_unexplained(asked_ledger(report));
    call_path path = {0};
    FOR_EACH (holder, &holders)
        put_sample(&profile, holder, &path);
    gzip_write(out, profile.bytes.items, profile.bytes.count);
    vector_free(&path);
    vector_free(&holders);
    vector_free(&profile.bytes);
    table_free(&profile.strings);
    table_free(&profile.functions);
    table_free(&profile.locations);
}
