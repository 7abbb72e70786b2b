/* Integer arithmetic only: hooks read sizes too, and must leave the floating-point flags alone. */
#include "memtrace/units.h"

#define BILLION UINT64_C(1000000000)

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static char upper(char c)
{
    return (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

/* Reads digits with an optional fraction, as billionths. */
static bool parse_decimal(const char **cursor, __uint128_t *billionths)
{
    const char *at = *cursor;
    size_t digits = 0;
    __uint128_t value = 0;
    for (; is_digit(*at) && digits < 18; at++, digits++)
        value = value * 10 + (unsigned)(*at - '0');
    value *= BILLION;
    if (*at == '.' && is_digit(at[1])) {
        uint64_t place = BILLION;
        for (at++; is_digit(*at); at++, digits++)
            value += (__uint128_t)(place /= 10) * (unsigned)(*at - '0');
    }
    *cursor = at;
    *billionths = value;
    return digits > 0;
}

static bool multiply(__uint128_t billionths, uint64_t unit, uint64_t *result)
{
    if (billionths / BILLION >= (UINT64_C(1) << 62) / unit)
        return false;
    *result = (uint64_t)(billionths * unit / BILLION);
    return true;
}

bool parse_size(const char *text, uint64_t bare_unit, uint64_t *bytes)
{
    static const char prefixes[] = "KMGTP";
    __uint128_t billionths;
    if (!parse_decimal(&text, &billionths))
        return false;
    text += text[0] == ' ' && text[1];

    uint64_t unit = *text ? 1 : bare_unit;
    const char *prefix = *text ? strchr(prefixes, upper(*text)) : NULL;
    if (prefix) {
        unit = KIB << (10 * (prefix - prefixes));
        text += upper(text[1]) == 'I' ? 2 : 1;
    }
    text += upper(*text) == 'B';
    return *text == '\0' && multiply(billionths, unit, bytes);
}

bool parse_duration(const char *text, uint64_t *duration_us)
{
    static const struct {
        const char *name;
        uint64_t us;
    } units[] = {{"", SECOND_US},         {"s", SECOND_US},        {"ms", MILLISECOND_US},  {"m", 60 * SECOND_US},
                 {"min", 60 * SECOND_US}, {"h", 3600 * SECOND_US}, {"d", 86400 * SECOND_US}};
    __uint128_t billionths, part;
    if (!parse_decimal(&text, &billionths))
        return false;
    bool has_days = *text == '-'; /* as sacct prints them */
    if (has_days) {
        text++;
        if (!parse_decimal(&text, &part))
            return false;
        billionths = billionths * 24 + part;
    }
    unsigned colons = 0;
    for (; *text == ':' && colons < 2; colons++) {
        text++;
        if (!parse_decimal(&text, &part) || (*text && *text != ':'))
            return false;
        billionths = billionths * 60 + part;
    }
    if (has_days && colons < 2)
        return false;
    text += text[0] == ' ' && text[1];
    for (size_t i = 0; i < LENGTH_OF(units); i++)
        if (strcmp(text, units[i].name) == 0)
            return multiply(billionths, units[i].us, duration_us);
    return false;
}
