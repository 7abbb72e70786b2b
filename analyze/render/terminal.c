#include "render/terminal.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/intern.h"
#include "memtrace/containers.h"
#include "memtrace/text.h"

enum { NARROWEST = 60, WIDEST = 120, LOG_WIDTH = 110 };

static bool is_set(const char *name)
{
    const char *value = getenv(name);
    return value && *value;
}

/* The variables are read directly, as a compute node often lacks the locale that they name. */
static bool locale_is_utf8(void)
{
    const char *locale = getenv(is_set("LC_ALL") ? "LC_ALL" : is_set("LC_CTYPE") ? "LC_CTYPE" : "LANG");
    return locale && (strcasestr(locale, "UTF-8") || strcasestr(locale, "utf8"));
}

struct terminal terminal_open(FILE *out)
{
    struct winsize size = {0};
    const char *type = getenv("TERM");
    bool is_terminal = isatty(fileno(out)), is_capable = is_terminal && !(type && strcmp(type, "dumb") == 0);
    if (is_terminal)
        ioctl(fileno(out), TIOCGWINSZ, &size);
    return (struct terminal){out, is_capable && !is_set("NO_COLOR"), is_capable && locale_is_utf8(),
                             size.ws_col ? clamp_u64(size.ws_col, NARROWEST, WIDEST) : LOG_WIDTH, 0};
}

static size_t columns_of(uint32_t character)
{
    static const uint32_t wide[][2] = {{0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},  {0xf900, 0xfaff},
                                       {0xff00, 0xff60}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd}};
    for (size_t i = 0; i < LENGTH_OF(wide); i++)
        if (character >= wide[i][0] && character <= wide[i][1])
            return 2;
    return character < 0x300 || character > 0x36f;
}

size_t terminal_columns(const char *text)
{
    char *safe = terminal_safe(text);
    size_t columns = 0;
    for (const char *at = safe; *at;)
        columns += columns_of(utf8_next(&at));
    free(safe);
    return columns;
}

const char *terminal_shorten(const char *text, size_t width)
{
    size_t columns = terminal_columns(text), room = excess(width, strlen("...")), head = (room + 1) / 2, passed = 0;
    if (columns <= width)
        return intern_text(text);
    char *safe = terminal_safe(text);
    const char *at = safe, *head_end = safe;
    while (*at && columns - passed > room - head) {
        passed += columns_of(utf8_next(&at));
        head_end = passed <= head ? at : head_end;
    }
    const char *result = intern_format("%.*s...%s", (int)(head_end - safe), safe, at);
    free(safe);
    return result;
}

void terminal_print(struct terminal *terminal, enum style style, const char *format, ...)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "1", [STYLE_DIM] = "2", [STYLE_BAD] = "1;31", [STYLE_WARNING] = "1;33", [STYLE_GOOD] = "1;32"};
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text_list(format, arguments);
    va_end(arguments);
    char *safe = terminal_safe(text);
    if (terminal->has_colour && style != STYLE_PLAIN)
        fprintf(terminal->out, "\033[%sm%s\033[0m", codes[style], safe);
    else
        fputs(safe, terminal->out);
    terminal->column += terminal_columns(text);
    free(safe);
    free(text);
}

void terminal_end_line(struct terminal *terminal)
{
    fputc('\n', terminal->out);
    terminal->column = 0;
}

void terminal_move_to(struct terminal *terminal, size_t column)
{
    terminal_print(terminal, STYLE_PLAIN, "%*s", (int)excess(column, terminal->column), "");
}

void terminal_cell(struct terminal *terminal, enum style style, const char *text, size_t width,
                   enum alignment alignment)
{
    size_t end = terminal->column + width;
    text = terminal_shorten(text, width);
    if (alignment == ALIGN_RIGHT)
        terminal_move_to(terminal, excess(end, terminal_columns(text)));
    terminal_print(terminal, style, "%s", text);
    terminal_move_to(terminal, end);
}

/* A number stays on one line with its unit. */
static size_t word_length(const char *text)
{
    size_t length = strcspn(text, " ");
    bool is_number = length && text[length] && text[length - 1] >= '0' && text[length - 1] <= '9';
    return is_number ? length + 1 + strcspn(text + length + 1, " ") : length;
}

void terminal_paragraph(struct terminal *terminal, enum style style, size_t indent, const char *text)
{
    terminal_move_to(terminal, indent);
    for (size_t blanks = 0; *text; text += blanks) {
        const char *word = intern_span(text, word_length(text));
        if (blanks && terminal->column + blanks + terminal_columns(word) > terminal->width) {
            terminal_end_line(terminal);
            terminal_move_to(terminal, indent);
            blanks = 0;
        }
        terminal_print(terminal, style, "%*s%s", (int)blanks, "", word);
        text += strlen(word);
        blanks = strspn(text, " ");
    }
    terminal_end_line(terminal);
}
