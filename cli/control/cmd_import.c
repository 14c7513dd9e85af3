/* cmd_import.c: `tampctl import`. */
#include "cli/control/commands.h"
#include "cli/terminal/table.h"
#include "coordinator/config/import.h"
#include "metadata/catalog/loader.h"

static struct json *notes_to_json(const char *const *notes, size_t count)
{
    struct json *list = json_new_array();
    for (size_t i = 0; i < count; i++)
        json_append(list, json_new_string(notes[i]));
    return list;
}

static struct json *result_to_json(const struct import_result *result)
{
    struct json *json = json_new_object();
    json_set_int64(json, "version", VIEW_FORMAT_VERSION);
    struct json *list = json_set(json, "imports", json_new_array());
    for (size_t i = 0; i < result->count; i++) {
        const struct imported *imported = &result->items[i];
        struct json *item = json_new_object();
        json_set_string(item, "dataSource", imported->datasource);
        json_set_string(item, "file", imported->file);
        json_set_string(item, "outcome", import_outcome_name(imported->outcome));
        json_set(item, "notes", notes_to_json(imported->notes, imported->note_count));
        json_append(list, item);
    }
    json_set(json, "notes", notes_to_json(result->notes, result->note_count));
    return json;
}

static bool print_result(const struct import_result *result, struct error *err)
{
    bool wrote = false;
    struct table table = TABLE_OF("DATASOURCE", "OUTCOME", "FILE");
    for (size_t i = 0; i < result->count; i++) {
        const struct imported *imported = &result->items[i];
        table_cell(&table, STYLE_PLAIN, "%s", imported->datasource);
        table_cell(&table, imported->outcome == IMPORT_SKIPPED ? STYLE_BAD : STYLE_PLAIN, "%s",
                   import_outcome_name(imported->outcome));
        table_cell(&table, STYLE_PLAIN, "%s", imported->file != NULL ? imported->file : "-");
        for (size_t j = 0; j < imported->note_count; j++)
            table_note(&table, STYLE_WARNING, "%s", imported->notes[j]);
        wrote |= imported->outcome == IMPORT_WRITTEN;
    }

    struct screen screen = screen_for_stdout();
    table_finish(&table, &screen);
    if (result->count == 0)
        screen_line(&screen, STYLE_PLAIN, "Druid has stored no compaction config.");
    for (size_t i = 0; i < result->note_count; i++)
        screen_line(&screen, STYLE_WARNING, "%s", result->notes[i]);
    if (wrote) {
        screen_end_line(&screen);
        screen_line(&screen, STYLE_PLAIN,
                    "The files are in shadow, so tampd will judge these datasources and start nothing.");
    }
    return screen_flush(&screen, err);
}

bool command_import(struct query_client *client, struct error *err)
{
    if (!query_client_knows_database(client, err))
        return false;
    const struct catalog *catalog = loader_load_once(&client->config->database, err);
    if (catalog == NULL)
        return false;
    /* One of them may be that the role can't read the configs at all. */
    for (size_t i = 0; i < catalog->warning_count; i++)
        stderr_say("warning: %s", catalog->warnings[i]);

    struct arena arena = {0};
    struct import_result result;
    bool as_json = arguments_have(client->arguments, OPTION_JSON);
    bool ok = import_configs(catalog, client->arguments->operands[0], &arena, &result, err) &&
              (as_json ? stdout_write_json(result_to_json(&result), err) : print_result(&result, err));
    arena_free(&arena);
    catalog_release(catalog);
    return ok;
}
