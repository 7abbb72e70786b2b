#include "sources/r_tokens.h"

#include <ctype.h>

static const char *const keywords[] = {"if",       "else",        "for",      "while",         "repeat",     "in",
                                       "function", "TRUE",        "FALSE",    "NULL",          "Inf",        "NaN",
                                       "NA",       "NA_integer_", "NA_real_", "NA_character_", "NA_complex_"};
static const char *const long_signs[] = {"<<-", ":::", "<-", "::", "==", "<=", ">=", "!=", "|>", ":="};

bool r_token_is(const struct r_token *token, const char *text)
{
    return token->kind != R_TOKEN_STRING && token->kind != R_TOKEN_END && token->length == strlen(text) &&
           memcmp(token->text, text, token->length) == 0;
}

const struct r_token *r_token_after(const struct r_token *token)
{
    token += token->span;
    return token + (token->kind != R_TOKEN_END);
}

static bool is_in_name(char letter)
{
    return isalnum((unsigned char)letter) || letter == '.' || letter == '_' || (letter & 0x80);
}

/* r"(...)", also with dashes and other brackets. Returns its end, or NULL if it is not one. */
static const char *take_raw_string(const char *at, struct r_token *token)
{
    size_t dashes = (*at == 'r' || *at == 'R') && (at[1] == '"' || at[1] == '\'') ? strspn(at + 2, "-") : SIZE_MAX;
    const char *openers = "([{", *opener = dashes < SIZE_MAX && at[2 + dashes] ? strchr(openers, at[2 + dashes]) : NULL;
    if (!opener)
        return NULL;
    char *closer = format_text("%c%.*s%c", ")]}"[opener - openers], (int)dashes, at + 2, at[1]);
    const char *text = at + 3 + dashes, *end = strstr(text, closer);
    free(closer);
    *token = (struct r_token){R_TOKEN_STRING, text, end ? (size_t)(end - text) : strlen(text), .span = 0};
    return end ? end + dashes + 2 : text + token->length;
}

static const char *take_quoted(const char *at, struct r_token *token)
{
    const char *end = at + 1;
    while (*end && *end != *at)
        end += *end == '\\' && end[1] ? 2 : 1;
    *token = (struct r_token){*at == '`' ? R_TOKEN_NAME : R_TOKEN_STRING, at + 1, (size_t)(end - at - 1), .span = 0};
    return end + (*end != '\0');
}

static const char *take_word(const char *at, struct r_token *token)
{
    bool is_number = isdigit((unsigned char)at[*at == '.']);
    const char *end = at;
    while (is_in_name(*end) || (is_number && (*end == '-' || *end == '+') && tolower(end[-1]) == 'e'))
        end++;
    *token = (struct r_token){is_number ? R_TOKEN_NUMBER : R_TOKEN_NAME, at, (size_t)(end - at), .span = 0};
    for (size_t i = 0; i < LENGTH_OF(keywords); i++)
        token->kind = r_token_is(token, keywords[i]) ? R_TOKEN_KEYWORD : token->kind;
    return end;
}

static const char *take_sign(const char *at, struct r_token *token)
{
    size_t length = 1, inner = *at == '%' ? strcspn(at + 1, "%\n") : 0;
    for (size_t i = 0; i < LENGTH_OF(long_signs) && length == 1; i++)
        length = starts_with(at, long_signs[i]) ? strlen(long_signs[i]) : 1;
    *token = (struct r_token){R_TOKEN_SIGN, at, *at == '%' && at[1 + inner] == '%' ? inner + 2 : length, .span = 0};
    return at + token->length;
}

static const char *take_token(const char *at, struct r_token *token)
{
    const char *end = take_raw_string(at, token);
    return end                   ? end
           : strchr("\"'`", *at) ? take_quoted(at, token)
           : is_in_name(*at)     ? take_word(at, token)
                                 : take_sign(at, token);
}

static void add_margin(r_token_list *tokens)
{
    for (size_t i = 0; i < R_TOKEN_MARGIN; i++)
        vector_push(tokens, (struct r_token){.text = ""});
}

r_token_list r_tokens_of(const char *source)
{
    r_token_list tokens = {0};
    VECTOR(size_t) open = {0};
    uint64_t line = 1;
    add_margin(&tokens);
    for (const char *at = source, *end; *at; at = end) {
        struct r_token token = {0};
        end = *at == '#' ? strchrnul(at, '\n') : isspace((unsigned char)*at) ? at + 1 : take_token(at, &token);
        token.line = line;
        for (; at < end; at++)
            line += *at == '\n';
        if (token.kind == R_TOKEN_SIGN && strchr("([{", *token.text)) {
            vector_push(&open, tokens.count);
        } else if (token.kind == R_TOKEN_SIGN && strchr(")]}", *token.text) && open.count) {
            size_t opener = open.items[--open.count];
            tokens.items[opener].span = tokens.count - opener;
        }
        if (token.kind != R_TOKEN_END)
            vector_push(&tokens, token);
    }
    FOR_EACH (opener, &open)
        tokens.items[*opener].span = tokens.count - *opener;
    vector_free(&open);
    add_margin(&tokens);
    return tokens;
}
