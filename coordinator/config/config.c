/* config.c: gathers tamp.yaml and the datasources. A datasource's fault becomes a problem, never a failure. */
#include "coordinator/config/config.h"

#include "common/file.h"
#include "coordinator/config/datasource.h"
#include "coordinator/config/document.h"
#include "coordinator/config/lossy_keys.h"
#include "coordinator/config/settings.h"
#include "coordinator/config/stored.h"

#include <fnmatch.h>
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

/* A document with `dataSources`. It is read anew for each datasource, whose name is part of Druid's fingerprints. */
struct pattern_file {
    const char *file;
    const struct node *root;
    struct arena nodes;
    const char *problem; /* NULL if it is sound */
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

    struct datasource_base base;
    struct {
        struct pattern_file *items;
        size_t count, capacity;
    } patterns;
    const struct policy *own_policies; /* a config that config_match() made borrows the others */
    size_t own_policy_count;
    bool is_matched;

    /* Only while it is being built. */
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

static bool merges_nothing(const char *key)
{
    (void)key;
    return false;
}

/* The pattern file's document as if it named the datasource. */
static const struct node *with_name(struct arena *arena, const struct node *root, const char *name)
{
    struct node *over = node_add(arena, NULL, root);
    struct node *member = node_add(arena, over, node_get(root, "dataSources"));
    member->key = "dataSource";
    member->kind = NODE_SCALAR;
    member->text = name;
    member->quoted = true;
    return node_merge(arena, root, over, merges_nothing);
}

/* A list, or just one. */
static const struct node *next_pattern(const struct node *root, const struct node *pattern)
{
    const struct node *list = node_get(root, "dataSources");
    if (list->kind == NODE_LIST)
        return pattern != NULL ? pattern->next : list->first;
    return pattern != NULL ? NULL : list;
}

static bool takes_in(const struct pattern_file *file, const char *datasource)
{
    bool is_included = false;
    for (const struct node *pattern = NULL; (pattern = next_pattern(file->root, pattern)) != NULL;) {
        if (pattern->kind != NODE_SCALAR)
            continue;
        bool excludes = pattern->text[0] == '!';
        if (fnmatch(pattern->text + excludes, datasource, 0) != 0)
            continue;
        if (excludes)
            return false;
        is_included = true;
    }
    return is_included;
}

static bool check_pattern_file(struct config_source *source, const struct node *root, struct error *err)
{
    if (node_is_set(node_get(root, "dataSource"))) {
        node_error(root, "dataSources", err, "this file names a dataSource too");
        return error_hint(err, "keep one of the two keys");
    }
    struct arena scratch = {0};
    struct option_reader reader = reader_of(source);
    reader.in_defaults = true;
    struct policy policy = {0};
    bool ok = lossy_keys_refuse(root, err) &&
              datasource_read(&reader, &source->loaded->base, with_name(&scratch, root, "any"), &policy, err);
    datasource_release(&policy);
    arena_free(&scratch);
    for (const struct node *pattern = NULL; ok && (pattern = next_pattern(root, pattern)) != NULL;) {
        if (pattern->kind == NODE_SCALAR && pattern->text[0] != '!')
            return true;
    }
    if (!ok)
        return false;
    node_error(root, "dataSources", err, "no pattern takes a datasource in");
    return error_hint(err, "for all but some, write [\"*\", \"!some\"]");
}

/* Takes `nodes`, the arena of the document. `fault` is set if the document could not be read whole. */
static void add_document(struct config_source source, struct arena *nodes, const struct node *root,
                         const struct error *fault)
{
    if (!node_is_set(node_get(root, "dataSources"))) {
        add_datasource(source, root, fault, false);
        arena_free(nodes);
        return;
    }
    source.datasource = NULL;
    struct error err;
    if (fault == NULL && !check_pattern_file(&source, root, &err))
        fault = &err;
    struct loaded_config *loaded = source.loaded;
    const char *problem = fault != NULL ? add_problem(&source, fault, false) : NULL;
    /* The fault may lie in the patterns, so the file may be meant for other datasources than they say. */
    if (fault != NULL)
        loaded->settings.config.has_nameless_file = true;
    *LIST_PUSH(&loaded->patterns) = (struct pattern_file){source.file, root, *nodes, problem};
    loaded->settings.config.pattern_count++;
}

static void add_file(struct loaded_config *loaded, const struct document_file *file)
{
    struct arena scratch = {0};
    const struct node *root;
    struct error err;
    bool ok = document_load(&scratch, file->path, &root, &err);
    add_document((struct config_source){.loaded = loaded, .file = file->path, .datasource = file->stem}, &scratch, root,
                 ok ? NULL : &err);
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
    mem_free(files.items);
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
    mem_free(loaded->claims.items);

    struct config *config = &loaded->settings.config;
    config->policies = loaded->own_policies = policies;
    config->policy_count = loaded->own_policy_count = count;
    config->problems = loaded->problems.items;
    config->problem_count = loaded->problems.count;
    return config;
}

/* Reads the main document. The defaults stay borrowed from it. */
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
    mem_free(current);
    return absolute;
}

/* What is no regular file, such as a pipe, can be read only once, and so counts as empty. */
static struct digest hash_file(const char *path)
{
    struct stat status;
    struct buffer text = {0};
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        file_read(path, DOCUMENT_MAX_BYTES, &text, &(struct error){0});
    struct digest hash = text_sha256(buffer_text(&text), text.size);
    buffer_free(&text);
    return hash;
}

/* Where the folder lies is no part of it, so that equal files give an equal hash on every host. */
static struct digest hash_folder(struct digest hash, const char *folder)
{
    struct arena scratch = {0};
    struct document_files files = {0};
    document_list(&scratch, folder, &files, &(struct error){0});
    for (size_t i = 0; i < files.count; i++)
        hash =
            digest_printf("%s %s %s", hash.hex, hash_file(files.items[i].path).hex, strrchr(files.items[i].path, '/'));
    mem_free(files.items);
    arena_free(&scratch);
    return hash;
}

struct digest config_hash_files(const struct config *config)
{
    return hash_folder(hash_file(config->file), ((const struct loaded_config *)config)->settings.datasource_folder);
}

/* Each file is hashed before it is read, so that a change in between shows as one that is yet to be loaded. */
static bool load_files(struct loaded_config *loaded, const char *path, struct arena *scratch, struct error *err)
{
    const char *file = absolute_path(&loaded->arena, path, err);
    const struct node *root;
    if (file == NULL)
        return false;
    struct digest main_hash = hash_file(file);
    if (!document_load(&loaded->arena, file, &root, err)) {
        if (err->hint[0] == '\0' && root == NULL)
            error_add_hint(err, "name a readable config file with -c or TAMP_CONFIG");
        return false;
    }
    loaded->settings.config.file = file;
    if (!read_main(loaded, root, folder_of(scratch, file), err))
        return false;
    settings_hash_password(&loaded->settings.config);
    loaded->settings.config.files_hash = hash_folder(main_hash, loaded->settings.datasource_folder);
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

const struct config *config_load_datasource(const char *path, struct error *err)
{
    struct loaded_config *loaded = mem_alloc(1, sizeof *loaded);
    struct arena scratch = {0};
    bool ok = read_main(loaded, NULL, "", err);
    if (ok)
        add_file(loaded, &(struct document_file){.path = arena_strdup(&loaded->arena, path)});
    for (size_t i = 0; ok && i < loaded->problems.count; i++) {
        if (!loaded->problems.items[i].is_warning)
            ok = error_set(err, ERROR_CONFIG, "%s", loaded->problems.items[i].message);
    }
    return finish_if(ok, loaded, &scratch);
}

const struct config *config_from_text(const char *main, const char *const *datasources, size_t count, struct error *err)
{
    struct loaded_config *loaded = mem_alloc(1, sizeof *loaded);
    struct arena scratch = {0};
    const struct node *root = NULL;
    bool ok = (main == NULL || document_parse(&loaded->arena, "tamp.yaml", main, strlen(main), &root, err)) &&
              read_main(loaded, root, "", err);
    for (size_t i = 0; ok && i < count; i++) {
        struct config_source source = {.loaded = loaded,
                                       .file = arena_printf(&loaded->arena, "datasource-%zu.yaml", i + 1)};
        struct error fault;
        struct arena nodes = {0};
        bool parsed = document_parse(&nodes, source.file, datasources[i], strlen(datasources[i]), &root, &fault);
        add_document(source, &nodes, root, parsed ? NULL : &fault);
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
    mem_free(notes.items);
    json_free(json);
    arena_free(&scratch);
}

const struct config *config_from_catalog(const struct config *base, const struct catalog *catalog)
{
    struct loaded_config *loaded = mem_alloc(1, sizeof *loaded);
    loaded->lender = config_retain(base);
    refcount_copy_object(&loaded->settings.config, base, sizeof *base);
    loaded->settings.config.has_nameless_file = false;
    loaded->settings.config.pattern_count = 0;
    loaded->cluster_index_spec = json_copy(((const struct loaded_config *)base)->cluster_index_spec);
    loaded->base.cluster_index_spec = loaded->cluster_index_spec;
    loaded->base.list_handling = ((const struct loaded_config *)base)->settings.list_handling;
    for (size_t next = 0; next < catalog->stored_config_count;)
        add_stored(loaded, catalog, stored_choose(catalog, &next));
    return finish(loaded);
}

/* The first that takes the datasource in, from `from` on; NULL if there is none, or a file names the datasource. */
static const struct pattern_file *find_pattern(const struct loaded_config *origin, const char *datasource,
                                               const struct pattern_file *from)
{
    if (config_find_policy(&origin->settings.config, datasource) != NULL)
        return NULL;
    for (; from < origin->patterns.items + origin->patterns.count; from++) {
        if (takes_in(from, datasource))
            return from;
    }
    return NULL;
}

static bool has_same_matches(const struct loaded_config *loaded, const struct loaded_config *origin,
                             const struct catalog *catalog)
{
    size_t count = loaded->is_matched ? loaded->own_policy_count : 0, found = 0;
    for (size_t i = 0; i < catalog->snapshot_count; i++) {
        const char *name = catalog->snapshots[i]->datasource;
        if (find_pattern(origin, name, origin->patterns.items) == NULL)
            continue;
        if (found == count || strcmp(loaded->own_policies[found++].datasource, name) != 0)
            return false;
    }
    return found == count;
}

static void add_match(struct loaded_config *loaded, const struct loaded_config *origin, const char *name)
{
    const struct pattern_file *first = find_pattern(origin, name, origin->patterns.items);
    if (first == NULL)
        return;
    /* The file's warnings were given when it was loaded. */
    struct config_source source = {loaded, first->file, arena_strdup(&loaded->arena, name), MAX_WARNINGS_PER_FILE};
    const struct pattern_file *second = find_pattern(origin, name, first + 1);
    struct arena scratch = {0};
    struct error err;
    if (second != NULL) {
        node_error(first->root, "dataSources", &err, "\"%.200s\" also matches a pattern in %s", name, second->file);
        error_add_hint(&err, "leave it out of one with a pattern that starts with \"!\", or give it a file of its own");
    }
    if (second == NULL && first->problem != NULL)
        LIST_PUSH(&loaded->claims)->policy =
            (struct policy){.datasource = source.datasource, .file = first->file, .problem = first->problem};
    else
        add_datasource(source, with_name(&scratch, first->root, name), second != NULL ? &err : NULL, false);
    arena_free(&scratch);
}

static int compare_policies(const void *left, const void *right)
{
    return strcmp(((const struct policy *)left)->datasource, ((const struct policy *)right)->datasource);
}

const struct config *config_match(const struct config *config, const struct catalog *catalog)
{
    const struct loaded_config *given = (const struct loaded_config *)config;
    const struct config *base = given->is_matched ? given->lender : config;
    const struct loaded_config *origin = (const struct loaded_config *)base;
    if (config->pattern_count == 0 || has_same_matches(given, origin, catalog))
        return config_retain(config);

    struct loaded_config *loaded = mem_alloc(1, sizeof *loaded);
    loaded->lender = config_retain(base);
    loaded->is_matched = true;
    refcount_copy_object(&loaded->settings, &origin->settings, sizeof origin->settings);
    loaded->base = origin->base;
    for (size_t i = 0; i < base->problem_count; i++)
        *LIST_PUSH(&loaded->problems) = base->problems[i];
    for (size_t i = 0; i < catalog->snapshot_count; i++)
        add_match(loaded, origin, catalog->snapshots[i]->datasource);
    finish(loaded);

    struct config *matched = &loaded->settings.config;
    matched->policy_count += base->policy_count;
    struct policy *all = arena_alloc(&loaded->arena, matched->policy_count, sizeof *all);
    for (size_t i = 0; i < matched->policy_count; i++)
        all[i] = i < base->policy_count ? base->policies[i] : loaded->own_policies[i - base->policy_count];
    mem_sort(all, matched->policy_count, sizeof *all, compare_policies);
    matched->policies = all;
    return matched;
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
    for (size_t i = 0; i < loaded->own_policy_count; i++)
        datasource_release(&loaded->own_policies[i]);
    for (size_t i = 0; i < loaded->patterns.count; i++)
        arena_free(&loaded->patterns.items[i].nodes);
    mem_free(loaded->patterns.items);
    config_release(loaded->lender);
    json_free(loaded->cluster_index_spec);
    mem_free(loaded->problems.items);
    arena_free(&loaded->arena);
    mem_free(loaded);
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
