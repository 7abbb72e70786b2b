#include "recorder/job/shell_lines.h"

#define BLANKS " \t"
#define WORD_ENDS BLANKS "\n;|&<>()"

enum opening {
    TOP,
    SINGLE_QUOTE,
    ESCAPING_QUOTE, /* $'...' */
    DOUBLE_QUOTE,
    COMMANDS,   /* (...) and $(...) */
    ARITHMETIC, /* one bracket of ((...)), or one inside it */
};

static enum opening innermost(const struct shell_lines *shell)
{
    return shell->depth ? (enum opening)shell->open[shell->depth - 1] : TOP;
}

static void push(struct shell_lines *shell, enum opening opening)
{
    if (shell->depth < MOST_SHELL_NESTING)
        shell->open[shell->depth++] = (char)opening;
}

static const char *next_line(const char *at)
{
    at = strchrnul(at, '\n');
    return at + (*at != '\0');
}

/* `at` follows the <<. Returns the end of the word. If no line closes the document, it was none, but a shift in some
 * place that is not followed here, or the script is in another language. */
static const char *announce_document(struct shell_lines *shell, const char *at)
{
    const char *indent = *at == '-' ? "\t" : "";
    char word[64];
    size_t length = 0;
    at += *at == '-';
    at += strspn(at, BLANKS);
    for (char quote = '\0'; *at && *at != '\n' && (quote || !strchr(WORD_ENDS, *at)); at++) {
        if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? '\0' : *at);
        else if (*at != '\\' && length < sizeof word)
            word[length++] = *at;
    }
    const char *line = next_line(at);
    for (line = shell->documents_end && shell->documents_end > line ? shell->documents_end : line; length && *line;
         line = next_line(line)) {
        const char *text = line + strspn(line, indent);
        if (strncmp(text, word, length) == 0 && (text[length] == '\n' || !text[length])) {
            shell->documents_end = next_line(line);
            break;
        }
    }
    return at;
}

static const char *open_brackets(struct shell_lines *shell, const char *at)
{
    if (innermost(shell) != ARITHMETIC && starts_with(at, "((")) {
        push(shell, ARITHMETIC);
        at++;
    }
    push(shell, innermost(shell) == ARITHMETIC ? ARITHMETIC : COMMANDS);
    return at + 1;
}

/* Returns where the next piece of the line starts. */
static const char *take_piece(struct shell_lines *shell, const char *line, const char *at)
{
    enum opening inside = innermost(shell);
    if (*at == '\\' && inside != SINGLE_QUOTE)
        return at + 1 + (at[1] && at[1] != '\n');
    if (inside == SINGLE_QUOTE || inside == ESCAPING_QUOTE) {
        shell->depth -= *at == '\'';
    } else if (starts_with(at, "$(")) {
        return open_brackets(shell, at + 1);
    } else if (inside == DOUBLE_QUOTE) {
        shell->depth -= *at == '"';
    } else if (*at == '"' || *at == '\'') {
        push(shell, *at == '"' ? DOUBLE_QUOTE : at > line && at[-1] == '$' ? ESCAPING_QUOTE : SINGLE_QUOTE);
    } else if (*at == '(') {
        return open_brackets(shell, at);
    } else if (*at == ')') {
        shell->depth -= inside != TOP;
    } else if (inside != ARITHMETIC && *at == '#' && (at == line || strchr(BLANKS ";|&(", at[-1]))) {
        return strchrnul(at, '\n');
    } else if (inside != ARITHMETIC && starts_with(at, "<<")) {
        return at[2] == '<' ? at + strlen("<<<") : announce_document(shell, at + strlen("<<"));
    }
    return at + 1;
}

bool shell_take_line(struct shell_lines *shell, const char *line)
{
    if (shell->documents_end && line < shell->documents_end)
        return true;
    enum opening inside = innermost(shell);
    for (const char *at = line; *at && *at != '\n';)
        at = take_piece(shell, line, at);
    return inside == SINGLE_QUOTE || inside == ESCAPING_QUOTE || inside == DOUBLE_QUOTE;
}
