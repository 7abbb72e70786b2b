#include "memtrace/signals.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define NAMED(signal) [SIG##signal] = #signal
#define DIGITS "0123456789"

static const char *const names[] = {
    NAMED(HUP),  NAMED(INT),  NAMED(QUIT), NAMED(ILL),    NAMED(TRAP), NAMED(ABRT),  NAMED(BUS),  NAMED(FPE),
    NAMED(KILL), NAMED(USR1), NAMED(SEGV), NAMED(USR2),   NAMED(PIPE), NAMED(ALRM),  NAMED(TERM), NAMED(CHLD),
    NAMED(CONT), NAMED(STOP), NAMED(TSTP), NAMED(TTIN),   NAMED(TTOU), NAMED(URG),   NAMED(XCPU), NAMED(XFSZ),
    NAMED(PROF), NAMED(IO),   NAMED(PWR),  NAMED(VTALRM), NAMED(SYS),  NAMED(WINCH),
};

struct short_text format_signal(uint64_t number)
{
    struct short_text name;
    if (number < LENGTH_OF(names) && names[number])
        snprintf(name.text, sizeof name.text, "SIG%s", names[number]);
    else if (number >= (uint64_t)SIGRTMIN && number <= (uint64_t)SIGRTMAX)
        snprintf(name.text, sizeof name.text, "SIGRTMIN+%d", (int)number - SIGRTMIN);
    else
        snprintf(name.text, sizeof name.text, "signal %" PRIu64, number);
    return name;
}

/* A number of one or two digits; else -1. */
static int small_number(const char *text)
{
    size_t length = strlen(text);
    return length && length <= 2 && strspn(text, DIGITS) == length ? (int)strtol(text, NULL, 10) : -1;
}

/* 0 if there is none. The C library keeps the numbers just below SIGRTMIN for itself. */
static int signal_named(const char *name)
{
    int number = small_number(name);
    name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    for (int known = 1; known < (int)LENGTH_OF(names); known++)
        if (names[known] && (known == number || strcasecmp(name, names[known]) == 0))
            return known;
    if (strcasecmp(name, "RTMIN") == 0)
        number = SIGRTMIN;
    else if (strncasecmp(name, "RTMIN+", 6) == 0)
        number = SIGRTMIN + small_number(name + 6);
    return number >= SIGRTMIN && number <= SIGRTMAX ? number : 0;
}

static const char *parse_moment(const char *text, struct signal_request *request)
{
    size_t length = strspn(text, DIGITS ".");
    const char *unit = text + length + (length && text[length] == ' ');
    if (length && !*unit) /* seconds to Slurm's --signal, but as likely a share here */
        return "needs a unit. Write a share of the limit, as in USR1@85%, or a time, as in USR1@120s.";
    if (strcmp(unit, "%") != 0)
        return parse_duration(text, &request->lead_us) && request->lead_us
                   ? NULL
                   : "has neither a share nor a time after the @. Write it like USR1@85% or USR1@120s.";
    char *end;
    double percent = strtod(text, &end);
    if (end == text + length && percent <= 100)
        request->share = (uint64_t)(percent * WHOLE_SHARE / 100 + 0.5);
    return request->share ? NULL : "needs a share between 0% and 100% of the limit, as in USR1@85%.";
}

const char *signal_request_parse(const char *text, struct signal_request *request)
{
    *request = (struct signal_request){0};
    char name[16] = "";
    size_t length = strcspn(text, "@");
    memcpy(name, text, min_u64(length, sizeof name - 1));
    if (strncasecmp(name, "B:", 2) == 0 || strncasecmp(name, "R:", 2) == 0)
        return "has a prefix that only Slurm's --signal takes. This one goes to the command: write it like USR1@85%.";
    request->signal = signal_named(name);
    if (!request->signal)
        return "does not start with the name of a signal. Write it like USR1@85% or TERM@120s.";
    if (!text[length])
        return "does not say when. Write it like USR1@85% or USR1@120s.";
    char moment[32] = ""; /* less the blanks after it, which a script with Windows' line ends has */
    bool fits = append_text(moment, sizeof moment, text + length + 1);
    for (size_t end = strlen(moment); end && isspace((unsigned char)moment[end - 1]);)
        moment[--end] = '\0';
    return parse_moment(fits ? moment : "", request);
}
