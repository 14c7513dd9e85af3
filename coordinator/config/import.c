#include "coordinator/config/import.h"

#include "common/file.h"
#include "common/map.h"
#include "coordinator/config/datasource.h"
#include "coordinator/config/document.h"
#include "coordinator/config/emit.h"
#include "coordinator/config/stored.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_STEM_BYTES = 100
};

struct import {
    struct arena *arena;
    const char *folder;
    const struct json *cluster_config;
    struct map files; /* datasource to the file in the folder that already configures it */
};

const char *import_outcome_name(enum import_outcome outcome)
{
    static const char *const names[] = {
        [IMPORT_WRITTEN] = "written",
        [IMPORT_UNCHANGED] = "unchanged",
        [IMPORT_KEPT] = "kept",
        [IMPORT_SKIPPED] = "skipped",
    };
    return names[outcome];
}

/* A second file for a datasource would stop it, whatever the two are called. */
static bool find_files(struct import *import, struct error *err)
{
    struct document_files files = {0};
    if (!document_list(import->arena, import->folder, &files, err))
        return false;
    for (size_t i = 0; i < files.count; i++) {
        struct arena scratch = {0};
        const struct node *root;
        struct error ignored;
        document_load(&scratch, files.items[i].path, &root, &ignored);
        const char *name = arena_strdup(import->arena, datasource_name(root));
        if (name == NULL)
            name = files.items[i].stem;
        map_put(&import->files, name, strlen(name), (void *)files.items[i].path);
        arena_free(&scratch);
    }
    mem_free(files.items);
    return true;
}

/* Only characters that mean nothing to a shell or a file system, and no start that hides the file. */
static const char *safe_stem(struct arena *arena, const char *datasource)
{
    char *stem = arena_strndup(arena, datasource, MIN_OF(strlen(datasource), (size_t)MAX_STEM_BYTES));
    for (char *letter = stem; *letter != '\0'; letter++) {
        if (!isalnum((unsigned char)*letter) && (letter == stem || strchr("-.", *letter) == NULL))
            *letter = '_';
    }
    return stem;
}

/* Creates the first free one of stem.yaml, stem-2.yaml and so on. On failure: NULL. */
static const char *create_file(struct import *import, const char *datasource, const struct buffer *text,
                               struct error *err)
{
    const char *stem = safe_stem(import->arena, datasource);
    const char *path = arena_printf(import->arena, "%s/%s.yaml", import->folder, stem);
    int fd;
    for (unsigned number = 2; (fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0; number++) {
        if (errno != EEXIST) {
            error_fill_errno(err, "cannot create %s", path);
            return NULL;
        }
        path = arena_printf(import->arena, "%s/%s-%u.yaml", import->folder, stem, number);
    }
    bool ok = file_write_all(fd, text->data, text->size, path, err);
    if (close(fd) != 0 && ok)
        ok = error_errno(err, "cannot write %s", path);
    /* Half a file could be a valid config that has lost its `shadow`. */
    if (!ok)
        unlink(path);
    return ok ? path : NULL;
}

static void note_warning(void *notes, const struct error *warning)
{
    stored_note((struct stored_notes *)notes, "%s (%s)", warning->message, warning->hint);
}

/* Holds the config to the rules of a file, so that an import never leaves one that doesn't load. */
static bool validate(const struct json *config, const char *source, struct stored_notes *notes, struct error *err)
{
    struct arena scratch = {0};
    struct option_reader reader = {.arena = &scratch, .warn = note_warning, .context = notes};
    struct policy policy = {0};
    const struct node *root = document_from_json(&scratch, source, config, err);
    bool ok = root != NULL && datasource_read(&reader, &(struct datasource_base){0}, root, &policy, err);
    datasource_release(&policy);
    arena_free(&scratch);
    return ok;
}

static void put_in_shadow(struct json *config)
{
    struct json *tamp = json_new_object();
    json_set_bool(tamp, "shadow", true);
    JSON_EACH(member, json_get(config, "tamp")) {
        if (json_key(member) != NULL && strcmp(json_key(member), "shadow") != 0)
            json_set(tamp, json_key(member), json_copy(member));
    }
    json_set(config, "tamp", tamp);
}

static bool compose(const struct import *import, const struct stored_config *stored, struct stored_notes *notes,
                    struct buffer *text, struct error *err)
{
    struct json *config = stored_translate(stored, import->cluster_config, notes, err);
    if (config == NULL)
        return false;
    put_in_shadow(config);
    bool ok = validate(config, stored_source(stored), notes, err);
    if (ok) {
        buffer_printf(text, "# Imported from %s. The keys are described in tamp.yaml(5).\n", stored_source(stored));
        emit_comment(text,
                     "In shadow, tamp judges and reports, but starts nothing. To take over, switch off Druid's own "
                     "compaction of this datasource, and set `shadow` to false.");
        for (size_t i = 0; i < notes->count; i++)
            emit_comment(text, arena_printf(import->arena, "Note: %s", notes->items[i]));
        ok = emit_datasource(text, config, NULL, err);
    }
    json_free(config);
    return ok;
}

static bool holds_text(const char *path, const struct buffer *text)
{
    struct buffer old = {0};
    struct error ignored;
    bool same = file_read(path, text->size, &old, &ignored) && strcmp(buffer_text(&old), buffer_text(text)) == 0;
    buffer_free(&old);
    return same;
}

static void note_others(const struct stored_config *first, const struct stored_config *end,
                        const struct stored_config *chosen, struct stored_notes *notes)
{
    if (!chosen->active)
        stored_note(notes,
                    "Druid does not act on this config now: it is suspended, or the cluster uses the other kind.");
    for (const struct stored_config *other = first; other != end; other++) {
        if (other != chosen)
            stored_note(notes, "%s for this datasource was left out.", stored_source(other));
    }
}

static bool import_one(struct import *import, const struct stored_config *stored, struct stored_notes *notes,
                       struct imported *item, struct error *err)
{
    struct buffer text = {0};
    struct error fault;
    const char *existing = map_get(&import->files, stored->datasource, strlen(stored->datasource));
    *item = (struct imported){.datasource = arena_strdup(import->arena, stored->datasource)};
    if (!compose(import, stored, notes, &text, &fault)) {
        item->outcome = IMPORT_SKIPPED;
        stored_note(notes, "%s%s%s%s", fault.message, *fault.hint ? " (" : "", fault.hint, *fault.hint ? ")" : "");
    } else if (existing != NULL) {
        item->file = existing;
        item->outcome = holds_text(existing, &text) ? IMPORT_UNCHANGED : IMPORT_KEPT;
        if (item->outcome == IMPORT_KEPT)
            stored_note(notes, "The file exists and differs. To import the config again, remove the file first.");
    } else {
        item->file = create_file(import, stored->datasource, &text, err);
        item->outcome = IMPORT_WRITTEN;
    }
    buffer_free(&text);
    return item->file != NULL || item->outcome == IMPORT_SKIPPED;
}

static void note_cluster_settings(const struct json *cluster, struct stored_notes *notes)
{
    double ratio = json_get_double(cluster, "compactionTaskSlotRatio", 0.1);
    int64_t max_slots = json_get_int64(cluster, "maxCompactionTaskSlots", INT32_MAX);
    const struct json *policy = json_get(cluster, "compactionPolicy");
    const char *type = json_get_string(policy, "type", "newestSegmentFirst");
    const char *favourite = json_get_string(policy, "priorityDatasource", NULL);
    if (ratio != 0.1)
        stored_note(notes, "compactionTaskSlotRatio is %g. tamp takes a tenth, unless tamp.yaml sets maxSlots.", ratio);
    if (max_slots != INT32_MAX)
        stored_note(notes, "maxCompactionTaskSlots is %lld. For the same, set maxSlots in tamp.yaml.",
                    (long long)max_slots);
    if (strcmp(type, "newestSegmentFirst") != 0)
        stored_note(notes,
                    "compactionPolicy is %.80s. tamp ranks by segments removed for each byte rewritten; "
                    "tamp.minorBelowPercent chooses between major and minor.",
                    type);
    if (favourite != NULL)
        stored_note(notes, "priorityDatasource is %.255s. Give it a larger tamp.weight.", favourite);
}

/* Moves the list itself into the arena as well. */
static const char *const *keep_notes(struct stored_notes *notes, size_t *count)
{
    const char *const *items = arena_copy(notes->arena, notes->items, notes->count, sizeof *notes->items);
    *count = notes->count;
    mem_free(notes->items);
    return items;
}

bool import_configs(const struct catalog *catalog, const char *folder, struct arena *arena,
                    struct import_result *result, struct error *err)
{
    struct import import = {.arena = arena, .folder = folder, .cluster_config = catalog->cluster_config};
    struct imported *items = arena_alloc(arena, catalog->stored_config_count, sizeof *items);
    struct stored_notes notes = {.arena = arena};
    *result = (struct import_result){.items = items};
    note_cluster_settings(catalog->cluster_config, &notes);
    result->notes = keep_notes(&notes, &result->note_count);

    bool ok = file_make_folders(folder, err) && find_files(&import, err);
    for (size_t next = 0; ok && next < catalog->stored_config_count;) {
        const struct stored_config *first = &catalog->stored_configs[next];
        const struct stored_config *chosen = stored_choose(catalog, &next);
        struct imported *item = &items[result->count++];
        notes = (struct stored_notes){.arena = arena};
        note_others(first, catalog->stored_configs + next, chosen, &notes);
        ok = import_one(&import, chosen, &notes, item, err);
        item->notes = keep_notes(&notes, &item->note_count);
    }
    map_free(&import.files);
    return ok;
}
