#include "trace/catalog.h"

#include <limits.h>

#include "base/intern.h"
#include "memtrace/r_calls.h"

/* Several times what a recorder writes at most. */
enum { MAX_DEFINITIONS = 1 << 21, MAX_DEPTH = 1024, MAX_INLINE_LEVELS = 64 };

enum { MAX_NOTEBOOKS = 256 }; /* a sweep that runs more makes them from one template */

#define DAMAGED "damaged"

struct run {
    size_t first, count;
};

struct catalog catalog_new(uid_t owner)
{
    return (struct catalog){.stored = TABLE_OF(struct run), .stacks = TABLE_OF(void *), .owner = owner};
}

void catalog_free(struct catalog *catalog)
{
    FOR_EACH (module, &catalog->modules)
        free(module->object);
    vector_free(&catalog->modules);
    vector_free(&catalog->codes);
    vector_free(&catalog->links);
    vector_free(&catalog->sites);
    vector_free(&catalog->stored_locations);
    vector_free(&catalog->notebooks);
    table_free(&catalog->cells);
    table_free(&catalog->stored);
    table_free(&catalog->stacks);
    table_free(&catalog->lines);
    table_free(&catalog->gatherers);
}

static const char *define_module(struct catalog *catalog, const struct record *record,
                                 struct circumstances circumstances)
{
    struct module_record module;
    record_unpack(record, &module);
    if (module.id != catalog->modules.count + 1)
        return DAMAGED;
    vector_push(&catalog->modules, (struct module){intern_text(module.path), intern_text(module.build_id),
                                                   circumstances.unix_us, 0, catalog->images, .object = NULL});
    return NULL;
}

static const char *define_object(struct catalog *catalog, const struct record *record)
{
    uint64_t head[OBJECT_FIRST_BYTE];
    record_unpack(record, head);
    if (!head[OBJECT_MODULE] || head[OBJECT_MODULE] > catalog->modules.count)
        return DAMAGED;
    struct module *module = &catalog->modules.items[head[OBJECT_MODULE] - 1];
    if (!module->object && head[OBJECT_FILE_BYTES] &&
        head[OBJECT_FILE_BYTES] <= MOST_OBJECT_BYTES - catalog->object_bytes) {
        module->object_bytes = head[OBJECT_FILE_BYTES];
        module->object = allocate_zeroed(module->object_bytes, 1);
        catalog->object_bytes += module->object_bytes;
    }
    size_t count =
        min_u64(excess(record->number_count, OBJECT_FIRST_BYTE), excess(module->object_bytes, head[OBJECT_OFFSET]));
    for (size_t i = 0; module->object && i < count; i++)
        module->object[head[OBJECT_OFFSET] + i] = (char)record->numbers[OBJECT_FIRST_BYTE + i];
    module->object_hash = hash_bytes(module->object_hash, record->numbers, record->number_count * sizeof *head);
    return NULL;
}

static const char *define_code(struct catalog *catalog, const struct record *record, struct circumstances circumstances)
{
    struct code_record code;
    record_unpack(record, &code);
    if (code.id != catalog->codes.count + 1)
        return DAMAGED;
    if (starts_with(code.file, R_FILE_OF_SCRIPT) && code.file[strlen(R_FILE_OF_SCRIPT)])
        catalog->r_script = intern_text(code.file + strlen(R_FILE_OF_SCRIPT));
    vector_push(&catalog->codes,
                (struct code){intern_text(code.function), intern_text(code.file), intern_nonempty(circumstances.folder),
                              circumstances.unix_us, role_of_function(code.function, code.file), circumstances.image,
                              catalog->r_script});
    return NULL;
}

static const char *define_frame(struct catalog *catalog, const struct record *record)
{
    struct frame_record frame;
    record_unpack(record, &frame);
    bool is_interpreted = is_interpreted_language(frame.language);
    size_t owners = is_interpreted ? catalog->codes.count : catalog->modules.count;
    if (frame.language >= FRAME_LANGUAGE_COUNT) /* a later release's: shown as code of no known module */
        frame.language = frame.owner = frame.position = 0;
    if (frame.id != catalog->links.count + 1 || frame.caller >= frame.id || frame.owner > owners ||
        (is_interpreted && !frame.owner))
        return DAMAGED;
    uint32_t depth = frame.caller ? catalog->links.items[frame.caller - 1].depth + 1 : 1;
    if (depth > MAX_DEPTH)
        return "beyond the limit of 1,024 frames in a stack";
    enum process_role role =
        frame.language == FRAME_PYTHON ? catalog->codes.items[frame.owner - 1].role : PROCESS_ROLE_NONE;
    role = !role && frame.caller ? catalog->links.items[frame.caller - 1].role : role;
    vector_push(&catalog->links, (struct link){(uint32_t)frame.caller, (uint32_t)frame.owner,
                                               (enum frame_language)frame.language, depth, frame.position, role});
    return NULL;
}

static const char *define_site(struct catalog *catalog, const struct record *record)
{
    struct site_record site;
    record_unpack(record, &site);
    if (site.id != catalog->sites.count + 1 || site.stack > catalog->links.count)
        return DAMAGED;
    enum site_role role = (enum site_role)(site.role <= ROLE_WATCHED ? site.role : 0);
    vector_push(&catalog->sites, (struct site){role, (uint32_t)site.stack, intern_nonempty(site.label),
                                               intern_nonempty(site.symbol), 0});
    return NULL;
}

static uint64_t address_key(uint64_t module, uint64_t position)
{
    return hash_pair(module << CHAR_BIT | FRAME_NATIVE, position) | 1;
}

uint64_t link_place_key(const struct link *link)
{
    return hash_pair((uint64_t)link->owner << CHAR_BIT | link->language, link->position) | 1;
}

/* Level 0 starts an address anew, so the latest symbols for it hold. */
static const char *define_symbol(struct catalog *catalog, const struct record *record)
{
    struct symbol_record symbol;
    record_unpack(record, &symbol);
    const struct link *link = !symbol.module && symbol.position - 1 < catalog->links.count
                                  ? &catalog->links.items[symbol.position - 1]
                                  : NULL;
    struct run *run =
        table_at(&catalog->stored, link ? link_place_key(link) : address_key(symbol.module, symbol.position));
    if (symbol.level == 0)
        *run = (struct run){catalog->stored_locations.count, 0};
    if (symbol.level == run->count && run->first + run->count == catalog->stored_locations.count &&
        run->count < MAX_INLINE_LEVELS) {
        vector_push(&catalog->stored_locations,
                    (struct location){intern_nonempty(symbol.function), intern_nonempty(symbol.file), symbol.line});
        run->count++;
    }
    return NULL;
}

const char *catalog_define(struct catalog *catalog, const struct record *record, struct circumstances circumstances)
{
    size_t count = catalog->modules.count + catalog->codes.count + catalog->links.count + catalog->sites.count;
    if (count >= MAX_DEFINITIONS || catalog->stored.count + catalog->stored_locations.count >= MAX_DEFINITIONS)
        return "beyond the limit of 2,097,152 definitions";
    switch (record->type) {
    case RECORD_MODULE:
        return define_module(catalog, record, circumstances);
    case RECORD_OBJECT:
        return define_object(catalog, record);
    case RECORD_CODE:
        return define_code(catalog, record, circumstances);
    case RECORD_FRAME:
        return define_frame(catalog, record);
    case RECORD_SITE:
        return define_site(catalog, record);
    default:
        return define_symbol(catalog, record);
    }
}

static void add_notebook(struct catalog *catalog, const char *path)
{
    FOR_EACH (known, &catalog->notebooks)
        if (*known == path)
            return;
    vector_push(&catalog->notebooks, path);
}

void catalog_note_notebooks(struct catalog *catalog, const struct process_record *process)
{
    const char *rest = strstr(process->command, NOTEBOOK_SUFFIX) ? process->command : "";
    for (const char *word; catalog->notebooks.count < MAX_NOTEBOOKS && (word = command_next_word(&rest));)
        if (ends_with(word, NOTEBOOK_SUFFIX) && (*word == '/' || *process->folder))
            add_notebook(catalog, *word == '/' ? word : intern_format("%s/%s", process->folder, word));
    if (catalog->notebooks.count < MAX_NOTEBOOKS && *process->folder &&
        role_of_command(process->command) == PROCESS_ROLE_JUPYTER_KERNEL)
        add_notebook(catalog, intern_text(process->folder));
}

const struct site *catalog_site(const struct catalog *catalog, uint64_t id)
{
    return id && id <= catalog->sites.count ? &catalog->sites.items[id - 1] : NULL;
}

struct locations catalog_stored(const struct catalog *catalog, const struct link *link)
{
    const struct run *run = table_find(&catalog->stored, link_place_key(link));
    return run && run->count ? (struct locations){catalog->stored_locations.items + run->first, run->count}
                             : (struct locations){0};
}

void catalog_note_image(struct catalog *catalog, const char *image)
{
    const char **paths = catalog->images.paths, *path = intern_text(image);
    size_t place = 0;
    while (place < MOST_IMAGES - 1 && paths[place] != path)
        place++;
    memmove(paths + 1, paths, place * sizeof *paths);
    paths[0] = path;
}
