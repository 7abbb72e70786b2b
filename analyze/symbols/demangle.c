#include "symbols/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#include "base/intern.h"
#include "memtrace/containers.h"

enum { LONGEST_SYMBOL = 4096 }; /* the demangler recurses, and its stack use grows with the name */

char *cxa_demangle(const char *mangled, char *buffer, size_t *size, int *status) __asm__("__cxa_demangle");

/* libiberty's. It is NULL in a build without that. */
__attribute__((weak)) int rust_demangle_callback(const char *mangled, int options,
                                                 void (*add)(const char *text, size_t length, void *context),
                                                 void *context);

/* `at` is an opening bracket. Returns what follows its partner. */
static const char *skip_brackets(const char *at)
{
    char opening = *at;
    const char *closing = opening == '<' ? ">" : opening == '(' ? ")" : opening == '[' ? "]" : "}";
    for (size_t depth = 0; *at; at++) {
        depth += *at == opening;
        if (*at == *closing && !(*at == '>' && at[-1] == '-') && --depth == 0)
            return at + 1;
    }
    return at;
}

static size_t operator_length(const char *at)
{
    const char *rest = at + strlen("operator");
    if (!starts_with(at, "operator") || isalnum((unsigned char)*rest) || *rest == '_')
        return 0;
    if (starts_with(rest, "()"))
        return (size_t)(rest - at) + 2;
    return (size_t)(rest - at) + (*rest == ' ' ? strcspn(rest, "(") : strspn(rest, "<>=!+-*/%&|^~[],"));
}

/* What is left is never longer than the name, so it is written in place. */
static void shorten(char *name)
{
    static const char *const noise[] = {"(anonymous namespace)::", "__cxx11::", "__1::", " const", " &&", " &"};
    char *out = name;
    for (const char *at = name; *at;) {
        size_t length = at == name || !isalnum((unsigned char)at[-1]) ? operator_length(at) : 0, skipped = 0;
        for (size_t i = 0; i < LENGTH_OF(noise) && !skipped; i++)
            skipped = starts_with(at, noise[i]) && (noise[i][0] != ' ' || !isalnum((unsigned char)at[strlen(noise[i])]))
                          ? strlen(noise[i])
                          : 0;
        if (length) {
            out = (char *)memmove(out, at, length) + length;
            at += length + starts_with(at + length, " <");
        } else if (skipped) {
            at += skipped;
        } else if (*at == '{') {
            bool is_lambda = starts_with(at, "{lambda(");
            at = skip_brackets(at);
            out = is_lambda ? mempcpy(out, "{lambda}", strlen("{lambda}")) : out;
        } else if (strchr("<([", *at)) {
            at = skip_brackets(at);
        } else if (*at == ' ') { /* what came before was the return type */
            out = at[1] == '[' ? out : name;
            at++;
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
}

/* Rust's symbols are C++'s with a hash at the end, and with escapes for punctuation. */
static bool tidy_rust(char *name)
{
    static const char *const escapes[][2] = {
        {"$LT$", "<"},  {"$GT$", ">"},  {"$RF$", "&"}, {"$C$", ","},  {"$u20$", " "}, {"$u7b$", "{"}, {"$u7d$", "}"},
        {"$u5b$", "["}, {"$u5d$", "]"}, {"$LP$", "("}, {"$RP$", ")"}, {"..", "::"},   {"_$LT$", "<"}};
    enum { HASH_LENGTH = 16 };
    size_t length = strlen(name), tail = strlen("::h") + HASH_LENGTH;
    if (length <= tail || !starts_with(name + length - tail, "::h") ||
        strspn(name + length - HASH_LENGTH, "0123456789abcdef") != HASH_LENGTH)
        return false;
    name[length - tail] = '\0';
    char *out = name;
    for (const char *at = name; *at;) {
        size_t i = 0;
        while (i < LENGTH_OF(escapes) && !starts_with(at, escapes[i][0]))
            i++;
        size_t written = i < LENGTH_OF(escapes) ? strlen(escapes[i][1]) : 1;
        out = (char *)memmove(out, i < LENGTH_OF(escapes) ? escapes[i][1] : at, written) + written;
        at += i < LENGTH_OF(escapes) ? strlen(escapes[i][0]) : 1;
    }
    *out = '\0';
    return true;
}

struct rust_name {
    char text[4 * LONGEST_SYMBOL];
    size_t length;
    jmp_buf is_too_long; /* a symbol may refer back to itself, and double in length each time */
};

static void add_to_rust_name(const char *text, size_t length, void *context)
{
    struct rust_name *name = context;
    if (length >= sizeof name->text - name->length)
        longjmp(name->is_too_long, 1);
    memcpy(name->text + name->length, text, length);
    name->length += length;
}

/* <Table<u8> as Grow>::grow::<u32> becomes Table::grow. */
static void shorten_rust(char *name)
{
    char *out = name;
    size_t open_types = 0;
    for (const char *at = name; *at;) {
        bool follows_name = out > name && (isalnum((unsigned char)out[-1]) || out[-1] == '_' || out[-1] == '}');
        if (starts_with(at, "::<") || (*at == '<' && follows_name)) {
            at = skip_brackets(strchr(at, '<'));
        } else if (open_types && starts_with(at, " as ")) {
            while (*at && *at != '>')
                at = *at == '<' ? skip_brackets(at) : at + 1;
        } else if (*at == '<' || (*at == '>' && open_types && out > name && out[-1] != '-')) {
            open_types = *at++ == '<' ? open_types + 1 : open_types - 1;
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
}

/* Rust's own scheme, v0. Gives a new string, or NULL. */
static char *demangle_rust(const char *symbol)
{
    if (!rust_demangle_callback)
        return NULL;
    struct rust_name *name = allocate_zeroed(1, sizeof *name);
    char *volatile result = NULL;
    if (setjmp(name->is_too_long) == 0) {
        if (rust_demangle_callback(symbol, 0, add_to_rust_name, name)) {
            shorten_rust(name->text);
            result = copy_text(name->text);
        }
    }
    free(name);
    return result;
}

static void drop_suffixes(char *name)
{
    static const char *const suffixes[] = {".isra.", ".constprop.", ".part.",    ".cold", ".lto_priv.",
                                           ".llvm.", ".localalias", "._omp_fn.", "@"};
    for (size_t i = 0; i < LENGTH_OF(suffixes); i++) {
        char *suffix = strstr(name, suffixes[i]);
        if (suffix && suffix != name)
            *suffix = '\0';
    }
}

/* gfortran writes __module_MOD_name, and Intel's compilers module_mp_name_. */
static const char *fortran_name(const char *name)
{
    const char *gnu = starts_with(name, "__") ? strstr(name, "_MOD_") : NULL,
               *intel = ends_with(name, "_") ? strstr(name, "_mp_") : NULL;
    if (gnu && gnu > name + 2)
        return intern_format("%.*s::%s", (int)(gnu - name - 2), name + 2, gnu + strlen("_MOD_"));
    if (intel && strlen(intel) > strlen("_mp__"))
        return intern_format("%.*s::%.*s", (int)(intel - name), name, (int)(strlen(intel) - strlen("_mp__")),
                             intel + strlen("_mp_"));
    return intern_text(name);
}

const char *demangle(const char *symbol)
{
    char *name = copy_span(symbol, strnlen(symbol, LONGEST_SYMBOL));
    drop_suffixes(name);
    char *full = starts_with(name, "_Z") ? cxa_demangle(name, NULL, NULL, &(int){0}) : NULL;
    if (full && !tidy_rust(full))
        shorten(full);
    full = starts_with(name, "_R") ? demangle_rust(name) : full;
    const char *result = full && *full ? intern_text(full) : fortran_name(name);
    free(full);
    free(name);
    return result;
}
