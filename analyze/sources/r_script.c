#include "sources/r_script.h"

#include "base/intern.h"
#include "memtrace/r_calls.h"
#include "sources/r_tokens.h"

enum {
    MOST_FILES = 64,   /* that one script reads with source() */
    MOST_NESTING = 32, /* of functions within functions, each of which is read again for its own hash */
};

/* A function, or a statement at the top level. */
struct scope {
    uint64_t hash;         /* as a position has it */
    struct location place; /* with a line only where that says which statement is running */
};

struct written_call {
    uint64_t hash, line;
    bool is_indirect; /* which of its two hashes that is */
    size_t scope;
};

struct script {
    bool is_read, is_readable;
    VECTOR(const char *) paths;
    VECTOR(struct scope) scopes;
    VECTOR(struct written_call) calls;
};

struct reading {
    struct script *script;
    const char *path, *folder;
};

static struct table scripts = {.value_size = sizeof(struct script)};

static uint64_t hash_of(const struct r_token *value, bool is_indirect)
{
    if (value->kind == R_TOKEN_NAME)
        return r_hash_of_name(value->text, value->length);
    if (is_indirect)
        return 0;
    if (value->kind == R_TOKEN_STRING)
        return r_hash_of_string(value->text, value->length);
    char *end = NULL;
    union {
        double number;
        uint64_t bits;
    } constant = {value->kind == R_TOKEN_NUMBER ? strtod(value->text, &end) : 0};
    return end == value->text + value->length ? r_hash_of_number(constant.bits) : 0;
}

/* `piped` is the hash of the argument that a pipe puts first, or NULL. */
static uint64_t hash_of_call(const struct r_token *name, const uint64_t *piped, bool is_indirect)
{
    const struct r_token *end = name + 1 + name[1].span;
    uint64_t hash = r_hash_of_name(name->text, name->length);
    hash = piped ? hash_add(hash, *piped) : hash;
    const struct r_token *at = name + 2;
    for (size_t count = piped != NULL; count < R_HASHED_ARGUMENTS && at <= end && name + 2 < end; count++, at++) {
        const struct r_token *value = at + 1 < end && r_token_is(at + 1, "=") ? at + 2 : at;
        while (at < end && !r_token_is(at, ","))
            at = r_token_after(at);
        hash = hash_add(hash, value + 1 == at ? hash_of(value, is_indirect) : 0);
    }
    return r_call_in(r_position_of(hash, 0));
}

static void add_call(const struct reading *reading, const struct r_token *name, size_t scope)
{
    const struct r_token *before = r_token_is(name - 1, "::") && name[-2].kind == R_TOKEN_NAME ? name - 3 : name - 1;
    bool is_piped = r_token_is(before, "|>"), is_dot_piped = r_token_is(before, "%>%");
    for (int is_indirect = 0; is_indirect < 2; is_indirect++) {
        /* What stands before |> may be a name, or only end with one. magrittr passes a dot, unless one is written. */
        uint64_t firsts[] = {is_piped ? hash_of(before - 1, is_indirect) : r_hash_of_name(".", 1), 0};
        const uint64_t *variants[] = {is_piped || is_dot_piped ? &firsts[0] : NULL, is_piped ? &firsts[1] : NULL};
        for (size_t i = 0; i < 1U + (is_piped || is_dot_piped); i++)
            vector_push(&reading->script->calls, (struct written_call){hash_of_call(name, variants[i], is_indirect),
                                                                       name->line, is_indirect, scope});
    }
}

static void add_path(struct script *script, const char *folder, const char *name)
{
    const char *path = *name == '/' || !folder ? name : intern_format("%s/%s", folder, name);
    FOR_EACH (known, &script->paths)
        if (*known == path)
            return;
    if (script->paths.count < MOST_FILES)
        vector_push(&script->paths, path);
}

/* A statement, or a body without braces, ends with its line, unless an operator, a condition or `else` carries it on.
 */
static const struct r_token *end_of_body(const struct r_token *body)
{
    const struct r_token *at = body;
    for (bool is_whole = false; at->kind != R_TOKEN_END; at = r_token_after(at)) {
        if ((at->kind == R_TOKEN_SIGN && strchr(",;)]}", *at->text)) ||
            (is_whole && at->line > at[-1].line && !r_token_is(at, "else")))
            break;
        bool is_head = at->span && at[-1].kind == R_TOKEN_KEYWORD && *at->text == '(' && !r_token_is(at - 1, "else");
        is_whole = at->span ? !is_head : at->kind != R_TOKEN_SIGN && !r_token_is(at, "else");
    }
    return at;
}

struct open_scope {
    size_t index;
    const struct r_token *end;
};

/* A name may be written as a string where it names an argument. */
static struct open_scope add_scope(const struct reading *reading, const char *name, const struct r_token *start,
                                   const struct r_token *end, uint64_t line)
{
    uint64_t sum = 0;
    for (const struct r_token *token = start; token < end; token++)
        if (token->kind == R_TOKEN_NAME || (token->kind == R_TOKEN_STRING && r_token_is(token + 1, "=")))
            sum += r_hash_in_scope(token->text, token->length);
    vector_push(&reading->script->scopes,
                (struct scope){r_scope_in(r_position_of(0, sum)), {name, reading->path, line}});
    return (struct open_scope){reading->script->scopes.count - 1, end};
}

static struct open_scope add_function(const struct reading *reading, const struct r_token *keyword)
{
    const struct r_token *name = keyword - 2, *end = end_of_body(r_token_after(keyword + 1));
    bool is_named = name->kind == R_TOKEN_NAME &&
                    (r_token_is(name + 1, "<-") || r_token_is(name + 1, "=") || r_token_is(name + 1, "<<-"));
    return add_scope(reading, is_named ? intern_span(name->text, name->length) : intern_text(R_ANONYMOUS), keyword, end,
                     end[-1].line == keyword->line ? keyword->line : 0);
}

static void read_tokens(const struct reading *reading, const r_token_list *tokens)
{
    VECTOR(struct open_scope) open = {0};
    for (const struct r_token *token = tokens->items + R_TOKEN_MARGIN; token->kind != R_TOKEN_END; token++) {
        while (open.count && token >= open.items[open.count - 1].end)
            open.count--;
        if (!open.count)
            vector_push(&open, add_scope(reading, intern_text(R_TOP_LEVEL), token, end_of_body(token), token->line));
        if (token[1].kind != R_TOKEN_SIGN || *token[1].text != '(')
            continue;
        if ((r_token_is(token, "function") || r_token_is(token, "\\")) && open.count < MOST_NESTING) {
            vector_push(&open, add_function(reading, token));
        } else if (token->kind == R_TOKEN_NAME) {
            add_call(reading, token, open.items[open.count - 1].index);
            if (r_token_is(token, "source") && token[2].kind == R_TOKEN_STRING)
                add_path(reading->script, reading->folder, intern_span(token[2].text, token[2].length));
        }
    }
    vector_free(&open);
}

static void read_file(const struct reading *reading, struct source source)
{
    source.path = reading->path;
    source.line = 1;
    FILE *file = source_open(&source);
    char *text = NULL;
    size_t capacity = 0;
    if (file && getdelim(&text, &capacity, '\0', file) > 0) {
        r_token_list tokens = r_tokens_of(text + (starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
        read_tokens(reading, &tokens);
        reading->script->is_readable = true;
        vector_free(&tokens);
    }
    free(text);
    if (file)
        fclose(file);
}

static const struct script *script_of(struct source source, const char *folder)
{
    uint64_t key = hash_pair(hash_pair((uintptr_t)source.path, (uintptr_t)folder), source.read_unix_us);
    struct script *script = table_at(&scripts, hash_pair(key, source.reader) | 1);
    if (!script->is_read) {
        add_path(script, folder, source.path);
        for (size_t i = 0; i < script->paths.count; i++)
            read_file(&(struct reading){script, script->paths.items[i], folder}, source);
    }
    script->is_read = true;
    return script;
}

/* The one place among some candidates. */
struct choice {
    struct location place;
    bool is_ambiguous;
};

static void offer(struct choice *choice, struct location place)
{
    choice->is_ambiguous |= choice->place.file && memcmp(&choice->place, &place, sizeof place) != 0;
    choice->place = place;
}

/* Like functions are told apart by their names, but one that was passed as an argument runs under another. */
static bool is_meant(const struct scope *scope, uint64_t position, const char *name)
{
    return scope->hash == r_scope_in(position) && (!name || scope->place.function == name);
}

struct location r_script_find(struct source source, const char *folder, const char *function, uint64_t position)
{
    const struct script *script = script_of(source, folder);
    bool is_top = strcmp(function, R_TOP_LEVEL) == 0, is_indirect = position & R_POSITION_IS_INDIRECT;
    const char *name = is_top ? function : NULL;
    FOR_EACH (scope, &script->scopes)
        name = is_meant(scope, position, function) ? function : name;
    struct choice scopes = {0}, calls = {0}, calls_anywhere = {0};
    FOR_EACH (scope, &script->scopes)
        if (is_meant(scope, position, name) && !is_indirect)
            offer(&scopes, scope->place);
    FOR_EACH (call, &script->calls) {
        const struct scope *scope = &script->scopes.items[call->scope];
        if (call->hash == r_call_in(position) && call->is_indirect == is_indirect)
            offer(is_meant(scope, position, name) ? &calls : &calls_anywhere,
                  (struct location){scope->place.function, scope->place.file, call->line});
    }
    /* Evaluated code may be any part of the script, as in source(), with() or a future. */
    const struct choice *choice = calls.place.file || !is_indirect || !is_top ? &calls : &calls_anywhere;
    choice = choice->place.file && !choice->is_ambiguous ? choice : &scopes;
    if (choice->place.file && !choice->is_ambiguous)
        return choice->place;
    /* R runs some statements of its own before the script. */
    bool is_in_script = is_top && !is_indirect && (scopes.place.file || !script->is_readable || !r_scope_in(position));
    return (struct location){function, is_in_script ? script->paths.items[0] : NULL, 0};
}

void r_scripts_release(void)
{
    TABLE_FOR_EACH (struct script, script, &scripts) {
        vector_free(&script->paths);
        vector_free(&script->calls);
        vector_free(&script->scopes);
    }
    table_free(&scripts);
}
