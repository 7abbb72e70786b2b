/* What --signal did, or why it did nothing. */
#include "findings/finders.h"

#include "base/signal_names.h"
#include "memtrace/signals.h"

static const char *what_was_sent(const struct early_signal *early)
{
    const struct early_signal_record *sent = early->sent;
    const char *who = early->receiver
                          ? intern_format("%s (pid %" PRIu64 ")", process_program(early->receiver), sent->pid)
                          : intern_format("pid %" PRIu64, sent->pid);
    return intern_format("memtrace sent %s to %s%s after %s, when the job used %s of its limit%s.",
                         signal_name(sent->signal), who,
                         early->receivers > 1 ? intern_format(" and %zu more", early->receivers - 1) : "",
                         DURATION(sent->time_us), format_percent(sent->used_bytes, sent->limit_bytes).text,
                         sent->lead_us ? intern_format(" and was %s from it", DURATION(sent->left_us)) : "");
}

static const char *what_followed(const struct report *report)
{
    const struct early_signal *early = &report->early_signal;
    const char *later = intern_format("%s later", DURATION(early->after_us));
    bool is_handled = early->sent->state == EARLY_SIGNAL_HANDLED;
    if (early->receiver && early->receiver->signal == early->sent->signal && !is_handled)
        return " It had no handler for that signal, and died of it. To save its work, give it one.";
    if (report->outcome.kill && report->outcome.kill->mark.time_us >= early->sent->time_us)
        return intern_format(" The kill came %s. %s", later,
                             is_handled ? "If that was too little time to save its work, ask for the signal earlier."
                                        : "It had no handler for that signal.");
    if (!early->has_ended_it)
        return report->outcome.kill ? "" : " The job went on.";
    return report->outcome.kind == OUTCOME_COMPLETED
               ? intern_format(" It ended %s. If it stopped at a checkpoint, the whole work needs more than this peak.",
                               later)
               : intern_format(" It ended %s, so its peak is less than the whole work needs.", later);
}

void find_early_signal(const struct report *report, finding_list *found)
{
    const struct early_signal *early = &report->early_signal;
    if (early->sent) {
        finding_add(found, FINDING_EARLY_SIGNAL,
                    early->has_ended_it || report->outcome.kill ? FINDING_RANK_SETUP : FINDING_RANK_CONTEXT, 0, "%s%s",
                    what_was_sent(early), what_followed(report));
    } else if (early->asked && report->outcome.kill) {
        finding_add(found, FINDING_EARLY_SIGNAL, FINDING_RANK_SETUP, 0, "The %s that was asked for was not sent: %s",
                    signal_name(early->asked->signal),
                    early->asked->lead_us
                        ? "no steady rise foretold the kill. A share of the limit, such as @80%, needs none."
                        : "use rose to the limit too fast, or no process had a handler for it. Ask for it at a lower "
                          "share.");
    }
}
