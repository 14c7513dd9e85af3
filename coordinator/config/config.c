/* config.c: gathers tamp.yaml and the datasources. A datasource's fault becomes a problem, never a failure. */
#include "coordinator/config/config.h"

#include "coordinator/config/datasource.h"
#include "coordinator/config/document.h"
#include "coordinator/config/settings.h"
#include "coordinator/config/stored.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_WARNINGS_PER_FILE = 20
};

/* One document's claim to a datasource. */
struct named_policy {
    struct policy policy;
    size_t line;     /* of `dataSource` */
    bool is_guessed; /* the name is the file's, because the document didn't tell */
};

struct loaded_config {
    struct main_settings settings; /* first, and its `config` is first in it: the pointer that callers hold is ours */
    struct arena arena;
    const struct config *lender; /* the config whose options this one borrows, or NULL */
    struct json *cluster_index_spec;
    struct {
        struct config_problem *items;
        size_t count, capacity;
    } problems;

    /* Only while it is being built. */
    struct datasource_base base;
    struct {
        struct named_policy *items;
        size_t count, capacity;
    } claims;
};

/* The document that is being read. */
struct config_source {
    struct loaded_config *loaded;
    const char *file;
    const char *datasource; /* NULL for tamp.yaml */
    size_t warning_count;
};

const char *config_path(const char *option, bool *chosen)
{
    const char *path = option != NULL ? option : getenv("TAMP_CONFIG");
    *chosen = option != NULL || (path != NULL && path[0] != '\0');
    return *chosen ? path : SYSCONFDIR "/tamp/tamp.yaml";
}

static const char *add_problem(const struct config_source *source, const struct error *err, bool is_warning)
{
    struct loaded_config *loaded = source->loaded;
    const char *message = err->hint[0] == '\0' ? arena_strdup(&loaded->arena, err->message)
                                               : arena_printf(&loaded->arena, "%s (%s)", err->message, err->hint);
    *LIST_PUSH(&loaded->problems) = (struct config_problem){source->file, source->datasource, message, is_warning};
    return message;
}

static void add_warning(void *context, const struct error *warning)
{
    struct config_source *source = context;
    if (source->warning_count++ < MAX_WARNINGS_PER_FILE)
        add_problem(source, warning, true);
}

static struct option_reader reader_of(struct config_source *source)
{
    return (struct option_reader){.arena = &source->loaded->arena, .warn = add_warning, .context = source};
}

/* Adds the datasource of a document. `fault` is set if the document could not be read whole. Where the document names
 * no datasource, `source` may hold a guess. */
static void add_datasource(struct config_source source, const struct node *root, const struct error *fault,
                           bool trusts_keys)
{
    struct loaded_config *loaded = source.loaded;
    const char *name = datasource_name(root);
    if (name != NULL)
        source.datasource = arena_strdup(&loaded->arena, name);
    const struct node *key = node_get(root, "dataSource");
    struct named_policy claim = {.policy = {.datasource = source.datasource, .file = source.file},
                                 .line = key != NULL ? key->line : 1,
                                 .is_guessed = name == NULL};

    struct node empty = {.kind = NODE_MAP, .file = source.file, .line = 1};
    struct option_reader reader = reader_of(&source);
    reader.trusts_keys = trusts_keys;
    struct error err;
    if (fault == NULL && !datasource_read(&reader, &loaded->base, root != NULL ? root : &empty, &claim.policy, &err))
        fault = &err;
    if (fault != NULL)
        claim.policy.problem = add_problem(&source, fault, false);
    if (name == NULL)
        loaded->settings.config.has_nameless_file = true;
    if (source.datasource != NULL)
        *LIST_PUSH(&loaded->claims) = claim;
}

static void add_file(struct loaded_config *loaded, const struct document_file *file)
{
    struct arena scratch = {0};
    const struct node *root;
    struct error err;
    bool ok = document_load(&scratch, file->path, &root, &err);
    add_datasource((struct config_source){.loaded = loaded, .file = file->path, .datasource = file->stem}, root,
                   ok ? NULL : &err, false);
    arena_free(&scratch);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool add_folder(struct loaded_config *loaded, const struct node *root, struct error *err)
{
    const char *main_file = loaded->settings.config.file;
    struct document_files files = {0};
    if (!document_list(&loaded->arena, loaded->settings.datasource_folder, &files, err)) {
        const char *given = node_get_text(root, "datasourceDir");
        const char *fallback = option_find(&main_table, "datasourceDir", NULL)->fallback;
        if (err->kind == ERROR_NOT_FOUND && (given == NULL || strcmp(given, fallback) == 0))
            return true;
        error_add_hint(err, "a relative path starts at the folder of this file");
        return node_wrap(given != NULL ? root : &(struct node){.file = main_file}, "datasourceDir", err);
    }
    for (size_t i = 0; i < files.count; i++) {
        if (!is_same_file(files.items[i].path, main_file))
            add_file(loaded, &files.items[i]);
    }
    free(files.items);
    return true;
}

/* By datasource; among its claims, guesses come last. */
static int compare_claims(const void *left, const void *right)
{
    const struct named_policy *a = left, *b = right;
    int order = strcmp(a->policy.datasource, b->policy.datasource);
    if (order == 0)
        order = a->is_guessed - b->is_guessed;
    return order != 0 ? order : strcmp(a->policy.file, b->policy.file);
}

/* Neither of two files wins, because either may be the stale one. */
static void refuse_duplicate(struct loaded_config *loaded, struct policy *first, const struct named_policy *second)
{
    struct node place = {.file = second->policy.file, .line = second->line};
    struct error err;
    node_error(&place, "dataSource", &err, "duplicate datasource: \"%.200s\" is also configured in %s",
               first->datasource, first->file);
    error_add_hint(&err, "keep one of the two files");
    struct config_source source = {.loaded = loaded, .file = second->policy.file, .datasource = first->datasource};
    datasource_release(first);
    *first = (struct policy){
        .datasource = first->datasource, .file = first->file, .problem = add_problem(&source, &err, false)};
}

static const struct config *finish(struct loaded_config *loaded)
{
    mem_sort(loaded->claims.items, loaded->claims.count, sizeof *loaded->claims.items, compare_claims);
    struct policy *policies = arena_alloc(&loaded->arena, loaded->claims.count, sizeof *policies);
    size_t count = 0;
    for (size_t i = 0; i < loaded->claims.count; i++) {
        const struct named_policy *claim = &loaded->claims.items[i];
        if (count == 0 || strcmp(policies[count - 1].datasource, claim->policy.datasource) != 0) {
            policies[count++] = claim->policy;
            continue;
        }
        if (!claim->is_guessed)
            refuse_duplicate(loaded, &policies[count - 1], claim);
        datasource_release(&claim->policy);
    }
    free(loaded->claims.items);

    struct config *config = &loaded->settings.config;
    config->policies = policies;
    config->policy_count = count;
    config->problems = loaded->problems.items;
    config->problem_count = loaded->problems.count;
    return config;
}

/* Reads the main document. The defaults stay borrowed from it until finish(). */
static bool read_main(struct loaded_config *loaded, const struct node *root, const char *folder, struct error *err)
{
    struct config_source source = {.loaded = loaded, .file = root != NULL ? root->file : NULL};
    struct option_reader reader = reader_of(&source);
    reader.folder = folder;
    if (!settings_read(&reader, root, &loaded->settings, &loaded->cluster_index_spec, err))
        return false;
    loaded->base = (struct datasource_base){node_get(root, "defaults"), loaded->cluster_index_spec,
                                            loaded->settings.list_handling};
    return datasource_check_defaults(&reader, &loaded->base, err);
}

/* The folder of `path`, which is absolute, without the last slash. */
static const char *folder_of(struct arena *arena, const char *path)
{
    return arena_strndup(arena, path, (size_t)(strrchr(path, '/') - path));
}

/* Links stay unresolved: relative paths start beside the link, as they do for whoever lists that folder. */
static const char *absolute_path(struct arena *arena, const char *path, struct error *err)
{
    if (path[0] == '/')
        return arena_strdup(arena, path);
    char *current = getcwd(NULL, 0);
    if (current == NULL) {
        error_fill_errno(err, "%s: cannot tell the current folder", path);
        err->kind = ERROR_CONFIG;
        return NULL;
    }
    const char *absolute = arena_printf(arena, "%s/%s", current, path + (text_starts_with(path, "./") ? 2 : 0));
    free(current);
    return absolute;
}

static bool load_files(struct loaded_config *loaded, const char *path, struct arena *scratch, struct error *err)
{
    const char *file = absolute_path(&loaded->arena, path, err);
    const struct node *root;
    if (file == NULL)
        return false;
    if (!document_load(scratch, file, &root, err)) {
        if (err->hint[0] == '\0' && root == NULL)
            error_add_hint(err, "name a readable config file with -c or TAMP_CONFIG");
        return false;
    }
    loaded->settings.config.file = file;
    if (!read_main(loaded, root, folder_of(scratch, file), err))
        return false;
    settings_hash_password(&loaded->settings.config);
    return add_folder(loaded, root, err);
}

static const struct config *finish_if(bool ok, struct loaded_config *loaded, struct arena *scratch)
{
    const struct config *config = finish(loaded);
    arena_free(scratch);
    if (ok)
        return config;
    config_release(config);
    return NULL;
}

const struct config *config_load(const char *path, const char *conninfo, struct error *err)
{
    struct loaded_config *loaded = mem_alloc(1, sizeof *loaded);
    struct arena scratch = {0};
    bool ok = path != NULL ? load_files(loaded, path, &scratch, err) : read_main(loaded, NULL, "", err);
    if (conninfo != NULL)
        loaded->settings.config.database.conninfo = arena_strdup(&loaded->arena, conninfo);
    return finish_if(ok, loaded, &scratch);
}

const struct config *config_from_text(const char *main, const char *const *datasources, size_t count, struct error *err)
{
    struct loaded_config *loaded = mem_alloc(1, sizeof *loaded);
    struct arena scratch = {0};
    const struct node *root = NULL;
    bool ok = (main == NULL || document_parse(&scratch, "tamp.yaml", main, strlen(main), &root, err)) &&
              read_main(loaded, root, "", err);
    for (size_t i = 0; ok && i < count; i++) {
        struct config_source source = {.loaded = loaded,
                                       .file = arena_printf(&loaded->arena, "datasource-%zu.yaml", i + 1)};
        struct error fault;
        bool parsed = document_parse(&scratch, source.file, datasources[i], strlen(datasources[i]), &root, &fault);
        add_datasource(source, root, parsed ? NULL : &fault, false);
    }
    return finish_if(ok, loaded, &scratch);
}

static void add_stored(struct loaded_config *loaded, const struct catalog *catalog, const struct stored_config *stored)
{
    struct config_source source = {.loaded = loaded,
                                   .file = stored_source(stored),
                                   .datasource = arena_strdup(&loaded->arena, stored->datasource)};
    struct arena scratch = {0};
    struct stored_notes notes = {.arena = &scratch};
    struct error err;
    struct json *json = stored_translate(stored, catalog->cluster_config, &notes, &err);
    const struct node *root = json != NULL ? document_from_json(&scratch, source.file, json, &err) : NULL;
    add_datasource(source, root, root != NULL ? NULL : &err, true);
    for (size_t i = 0; i < notes.count; i++) {
        error_fill(&err, ERROR_CONFIG, "%s: %s", source.file, notes.items[i]);
        add_warning(&source, &err);
    }
    free(notes.items);
    json_free(json);
    arena_free(&scratch);
}

const struct config *config_from_catalog(const struct config *base, const struct catalog *catalog)
{
    struct loaded_config *loaded = mem_alloc(1, sizeof *loaded);
    loaded->lender = config_retain(base);
    loaded->settings.config = *base;
    loaded->settings.config.refs = (struct refcount){0};
    loaded->settings.config.has_nameless_file = false;
    loaded->cluster_index_spec = json_copy(((const struct loaded_config *)base)->cluster_index_spec);
    loaded->base.cluster_index_spec = loaded->cluster_index_spec;
    loaded->base.list_handling = ((const struct loaded_config *)base)->settings.list_handling;
    for (size_t next = 0; next < catalog->stored_config_count;)
        add_stored(loaded, catalog, stored_choose(catalog, &next));
    return finish(loaded);
}

const struct config *config_retain(const struct config *config)
{
    refcount_retain(&config->refs);
    return config;
}

void config_release(const struct config *config)
{
    if (config == NULL || !refcount_release(&config->refs))
        return;
    struct loaded_config *loaded = (struct loaded_config *)config;
    for (size_t i = 0; i < config->policy_count; i++)
        datasource_release(&config->policies[i]);
    config_release(loaded->lender);
    json_free(loaded->cluster_index_spec);
    free(loaded->problems.items);
    arena_free(&loaded->arena);
    free(loaded);
}

static int compare_name_to_policy(const void *name, const void *policy)
{
    return strcmp(name, ((const struct policy *)policy)->datasource);
}

const struct policy *config_find_policy(const struct config *config, const char *datasource)
{
    return bsearch(datasource, config->policies, config->policy_count, sizeof *config->policies,
                   compare_name_to_policy);
}
