#include "render/export/json_events.h"

#include "base/intern.h"
#include "base/signal_names.h"
#include "memtrace/signals.h"

static void optional_seconds(struct json *json, const char *key, bool is_known, uint64_t time_us)
{
    if (is_known)
        json_seconds(json, key, time_us);
    else
        json_null(json, key);
}

void json_early_signal(struct json *json, const struct report *report)
{
    const struct early_signal_record *asked = report->early_signal.asked;
    if (!asked) {
        json_null(json, "early_signal");
        return;
    }
    json_open(json, "early_signal", '{');
    json_text(json, "name", signal_name(asked->signal));
    json_number(json, "number", asked->signal);
    if (asked->share)
        json_real(json, "percent", (double)asked->share * 100 / WHOLE_SHARE);
    else
        json_null(json, "percent");
    optional_seconds(json, "lead_s", asked->lead_us, asked->lead_us);
    json_open(json, "sent", '[');
    FOR_EACH (sent, &report->facts.early_signals) {
        json_open(json, NULL, '{');
        json_seconds(json, "time_s", sent->time_us);
        json_number(json, "pid", sent->pid);
        json_bool(json, "handled", sent->state == EARLY_SIGNAL_HANDLED);
        json_number(json, "used_bytes", sent->used_bytes);
        optional_seconds(json, "time_to_limit_s", sent->left_us, sent->left_us);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_progress(struct json *json, const struct rounds_seen *rounds)
{
    if (!rounds->last) {
        json_null(json, "progress");
        return;
    }
    bool has_loop = rounds->list.count;
    json_open(json, "progress", '{');
    json_text(json, "mark", rounds->last->text);
    json_text(json, "round", has_loop ? rounds->list.items[rounds->list.count - 1].mark->text : NULL);
    json_optional(json, "gained_bytes_per_round", rounds->gained_bytes, rounds->gained_bytes);
    json_close(json, '}');
}

void json_marks(struct json *json, const struct report *report)
{
    uint64_t omitted = 0;
    json_open(json, "marks", '[');
    FOR_EACH (mark, &report->facts.marks) {
        json_open(json, NULL, '{');
        json_seconds(json, "time_s", mark->time_us);
        json_number(json, "pid", mark->pid);
        json_text(json, "text", mark->text);
        json_close(json, '}');
        omitted += mark->skipped;
    }
    json_close(json, ']');
    json_number(json, "omitted_marks", omitted);
    write_progress(json, &report->rounds);
}

void json_keepers(struct json *json, const struct report *report)
{
    if (!report->keepers.count) {
        json_null(json, "kept_by");
        return;
    }
    json_open(json, "kept_by", '[');
    FOR_EACH (keeper, &report->keepers) {
        json_open(json, NULL, '{');
        json_text(json, "name", keeper->name);
        json_text(json, "function", intern_nonempty(keeper->function));
        json_text(json, "type", keeper_kind_name(keeper->kind));
        json_number(json, "length", keeper->length);
        json_number(json, "containers", keeper->containers);
        json_number(json, "pid", keeper->pid);
        json_seconds(json, "time_s", keeper->time_us);
        json_close(json, '}');
    }
    json_close(json, ']');
}
