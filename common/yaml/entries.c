#include "memtrace/entries.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <yaml.h>

struct file {
    struct entries *entries;
    const char *path;
    FILE *in;
    size_t layer;
    yaml_document_t document;
};

static bool complain(const struct file *file, yaml_mark_t mark, const char *why)
{
    vector_push(&file->entries->problems, format_text("%s:%zu: %s", file->path, mark.line + 1, why));
    return false;
}

static void entry_free(struct entry *entry)
{
    FOR_EACH (field, &entry->fields) {
        FOR_EACH (text, &field->texts)
            free(*text);
        vector_free(&field->texts);
        free(field->key);
    }
    vector_free(&entry->fields);
    free(entry->path);
}

/* One line with plain spaces. A text may be written over several, and one from a web page has no-break spaces. */
static char *copy_as_line(const char *text)
{
    static const char no_break[] = "\u00a0";
    char *line = copy_text(text), *end = line;
    while (*text) {
        bool is_no_break = starts_with(text, no_break), is_blank = is_no_break || *text == '\n' || *text == '\t';
        *end = (char)(is_blank ? ' ' : *text);
        end += end > line || *end != ' ';
        text += is_no_break ? strlen(no_break) : 1;
    }
    while (end > line && end[-1] == ' ')
        end--;
    *end = '\0';
    return line;
}

static bool add_text(const struct file *file, struct entry_field *field, const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return complain(file, node->start_mark, "a value must be a text or a list of texts; put it in quotes");
    char *text = *vector_push(&field->texts, copy_as_line((const char *)node->data.scalar.value));
    if (node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
        (starts_with(text, "\u201c") || starts_with(text, "\u2018")))
        return complain(file, node->start_mark, "YAML does not know curly quotes; type straight ones");
    return *text || complain(file, node->start_mark, "a key has no value");
}

static bool add_field(struct file *file, struct entry *entry, const yaml_node_pair_t *pair)
{
    const yaml_node_t *key = yaml_document_get_node(&file->document, pair->key),
                      *value = yaml_document_get_node(&file->document, pair->value);
    if (key->type != YAML_SCALAR_NODE || entry_field(entry, (const char *)key->data.scalar.value))
        return complain(file, key->start_mark, "a key must be a word, and stand once in an entry");
    struct entry_field *field =
        vector_push(&entry->fields, (struct entry_field){copy_text((const char *)key->data.scalar.value),
                                                         .line = key->start_mark.line + 1});
    if (value->type != YAML_SEQUENCE_NODE)
        return add_text(file, field, value);
    for (const yaml_node_item_t *item = value->data.sequence.items.start; item < value->data.sequence.items.top; item++)
        if (!add_text(file, field, yaml_document_get_node(&file->document, *item)))
            return false;
    return field->texts.count || complain(file, key->start_mark, "a key has no value");
}

static void add_entry(struct file *file, const yaml_node_t *node)
{
    if (node->type != YAML_MAPPING_NODE) {
        complain(file, node->start_mark, "an entry must be lines of \"key: value\"");
        return;
    }
    struct entry entry = {copy_text(file->path), node->start_mark.line + 1, .layer = file->layer};
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++) {
        if (!add_field(file, &entry, pair)) {
            entry_free(&entry);
            return;
        }
    }
    if (file->entries->only_key && !entry_field(&entry, file->entries->only_key))
        entry_free(&entry);
    else
        vector_push(&file->entries->list, entry);
}

/* For a bad byte, libyaml gives only the offset. */
static yaml_mark_t mark_at(FILE *in, size_t offset)
{
    yaml_mark_t mark = {0};
    if (fseek(in, 0, SEEK_SET) == 0)
        for (int byte; mark.index < offset && (byte = getc(in)) != EOF; mark.index++)
            mark.line += byte == '\n';
    return mark;
}

static void complain_of_yaml(const struct file *file, const yaml_parser_t *parser)
{
    bool is_encoding = parser->error == YAML_READER_ERROR;
    char *why = format_text("%s, so the whole file is skipped; %s", parser->problem ? parser->problem : "not YAML",
                            is_encoding ? "save it as UTF-8"
                                        : "use plain spaces and no tabs, and quote a text that has any of : * @ [ {");
    /* A quote that is not closed, or a key with no colon, is noticed only further on. */
    bool is_noticed_late = parser->error == YAML_SCANNER_ERROR && parser->context &&
                           (strstr(parser->context, "quoted") || strstr(parser->context, "simple key"));
    complain(file,
             is_encoding       ? mark_at(file->in, parser->problem_offset)
             : is_noticed_late ? parser->context_mark
                               : parser->problem_mark,
             why);
    free(why);
}

/* False at the end of the file, or of what can be read of it. One entry may stand alone, without its dash. */
static bool read_document(struct file *file, yaml_parser_t *parser)
{
    if (!yaml_parser_load(parser, &file->document)) {
        complain_of_yaml(file, parser);
        return false;
    }
    const yaml_node_t *root = yaml_document_get_root_node(&file->document);
    if (root && root->type == YAML_SEQUENCE_NODE)
        for (const yaml_node_item_t *item = root->data.sequence.items.start; item < root->data.sequence.items.top;
             item++)
            add_entry(file, yaml_document_get_node(&file->document, *item));
    else if (root && (root->type != YAML_SCALAR_NODE || root->data.scalar.length))
        add_entry(file, root);
    yaml_document_delete(&file->document);
    return root;
}

static void read_file(struct entries *entries, const char *path, size_t layer)
{
    struct stat status;
    errno = 0;
    FILE *in = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    yaml_parser_t parser;
    if (!in || !yaml_parser_initialize(&parser)) {
        vector_push(&entries->problems, format_text("%s: %s", path, errno ? strerror(errno) : "not a file"));
    } else {
        yaml_parser_set_input_file(&parser, in);
        struct file file = {.entries = entries, .path = path, .in = in, .layer = layer};
        while (read_document(&file, &parser))
            continue;
        yaml_parser_delete(&parser);
    }
    if (in)
        fclose(in);
}

/* Notepad adds .txt to a name. */
static int is_table_file(const struct dirent *item)
{
    static const char *const patterns[] = {"*.yaml", "*.yml", "*.yaml.txt", "*.yml.txt"};
    for (size_t i = 0; i < LENGTH_OF(patterns); i++)
        if (fnmatch(patterns[i], item->d_name, FNM_CASEFOLD | FNM_PERIOD) == 0)
            return true;
    return false;
}

static void read_folder(struct entries *entries, const char *folder, size_t layer)
{
    struct dirent **items = NULL;
    int count = scandir(folder, &items, is_table_file, alphasort);
    if (count < 0 && errno == ENOTDIR)
        read_file(entries, folder, layer);
    else if (count <= 0)
        vector_push(&entries->problems,
                    format_text("%s: %s", folder, count ? strerror(errno) : "no .yaml file is there"));
    for (int i = 0; i < count; i++) {
        char *path = format_text("%s/%s", folder, items[i]->d_name);
        read_file(entries, path, layer);
        free(path);
        free(items[i]);
    }
    free(items);
}

struct entries entries_read(const char *prefix, const char *only_key)
{
    struct entries entries = {.only_key = only_key};
    char *own = format_text("%s/share/memtrace/cures%s", prefix ? prefix : "", only_key ? "/last-words.yaml" : "");
    read_folder(&entries, own, 0);
    free(own);
    const char *variable = getenv(CURES_VARIABLE);
    char *folders = copy_text(variable ? variable : ""), *rest = NULL;
    size_t layer = 0;
    for (const char *folder = strtok_r(folders, ":", &rest); folder; folder = strtok_r(NULL, ":", &rest))
        read_folder(&entries, folder, ++layer);
    free(folders);
    return entries;
}

void entries_free(struct entries *entries)
{
    FOR_EACH (entry, &entries->list)
        entry_free(entry);
    FOR_EACH (problem, &entries->problems)
        free(*problem);
    vector_free(&entries->list);
    vector_free(&entries->problems);
}

const struct entry_field *entry_field(const struct entry *entry, const char *key)
{
    FOR_EACH (field, &entry->fields)
        if (strcasecmp(field->key, key) == 0)
            return field;
    return NULL;
}

const char *entry_text(const struct entry *entry, const char *key)
{
    const struct entry_field *field = entry_field(entry, key);
    return field && field->texts.count ? field->texts.items[0] : NULL;
}

size_t entry_word_index(const char *word, const char *const *names, size_t count)
{
    size_t index = 0;
    while (index < count && strcasecmp(word, names[index]) != 0)
        index++;
    return index;
}

bool entry_number(const char *text, long *number)
{
    char *end = NULL;
    *number = strtol(text, &end, 10);
    return !*end;
}
