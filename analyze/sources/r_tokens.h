/* R source, cut into tokens. It is enough to find calls and functions, and checks nothing. */
#pragma once

#include "memtrace/containers.h"

enum r_token_kind { R_TOKEN_END, R_TOKEN_NAME, R_TOKEN_KEYWORD, R_TOKEN_STRING, R_TOKEN_NUMBER, R_TOKEN_SIGN };

struct r_token {
    enum r_token_kind kind;
    const char *text; /* without quotes */
    size_t length;
    uint64_t line;
    size_t span; /* of an opening bracket: how many tokens further on it is closed, or the source ends */
};

typedef VECTOR(struct r_token) r_token_list;

/* A rule may look this many tokens back from any token, or ahead: so many of R_TOKEN_END stand at both ends. */
enum { R_TOKEN_MARGIN = 3 };

r_token_list r_tokens_of(const char *source);

/* False for a string. */
bool r_token_is(const struct r_token *token, const char *text);

/* The token that follows this one, or its closing bracket. */
const struct r_token *r_token_after(const struct r_token *token);
