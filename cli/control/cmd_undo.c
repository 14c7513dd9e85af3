/* cmd_undo.c: shows what an undo would do, or asks the leader for it. Both plan it here first, so that a refusal is
 * told at once, also while no tampd runs. */
#include "cli/control/commands.h"
#include "cli/control/fields.h"
#include "compactor/audit/undo.h"
#include "compactor/storage/storage.h"
#include "metadata/ledger/migrations.h"

#include <string.h>

struct undo_command {
    const struct arguments *arguments;
    struct undo_source source;
    struct undo_selection selection;
    struct storage *storage; /* NULL unless files are looked for */
};

static bool select_tasks(struct undo_command *command, struct error *err)
{
    const struct arguments *arguments = command->arguments;
    const struct undo_source *source = &command->source;
    int version;
    if (!migrations_read_version(source->db, source->schema, &version, err))
        return false;
    if (version == 0)
        return error_set(err, ERROR_NOT_FOUND, "there is no ledger in schema \"%s\", and so no task to undo",
                         source->schema);
    const char *task_id = arguments_have(arguments, OPTION_SINCE) ? NULL : arguments->operands[0];
    if (!undo_select(source, task_id, arguments->operands[0], arguments->since_ms, &command->selection, err))
        return false;
    if (command->selection.groups.count > 0)
        return true;
    undo_explain_empty(&command->selection, arguments->since_ms, err);
    return false;
}

static void look_for_files(struct storage *storage, struct undo *undo)
{
    struct json *load_specs = undo_load_specs(undo);
    size_t position = 0;
    JSON_EACH(load_spec, load_specs) {
        struct error why;
        if (!storage_find(storage, load_spec, &why)) {
            undo_explain_missing_file(undo, position, &why);
            undo->refusal = why;
            break;
        }
        position++;
    }
    json_free(load_specs);
}

static struct json *describe_segments(const struct segment_row *const *rows, size_t count)
{
    struct json *json = json_new_object(), *ids = json_new_array();
    int64_t bytes = 0, data_rows = 0;
    for (size_t i = 0; i < count; i++) {
        const struct segment *segment = &rows[i]->data.segment;
        bytes = report_sum(bytes, segment->size_bytes);
        data_rows = data_rows < 0 || segment->rows < 0 ? -1 : data_rows + segment->rows;
        json_append(ids, json_new_string(rows[i]->id));
    }
    json_set_int64(json, "segments", (int64_t)count);
    json_set_int64(json, "bytes", bytes);
    json_set(json, "rows", data_rows < 0 ? NULL : json_new_int64(data_rows));
    json_set(json, "ids", ids);
    return json;
}

static struct json *describe_undo(const char *datasource, const struct undo *undo)
{
    struct json *json = json_new_object();
    json_set_string(json, "dataSource", datasource);
    json_set_string(json, "interval", interval_format(undo->group.interval).text);
    struct json *tasks = json_set(json, "tasks", json_new_array());
    for (size_t i = 0; i < undo->group.task_count; i++)
        json_append(tasks, json_new_string(undo->group.task_ids[i]));
    const struct undo_plan *plan = &undo->plan;
    bool is_refused = undo->refusal.kind != ERROR_NONE;
    json_set(json, "hides", is_refused ? NULL : describe_segments(plan->hidden.items, plan->hidden.count));
    json_set(json, "restores", is_refused ? NULL : describe_segments(plan->restored.items, plan->restored.count));
    json_set_string(json, "refused", is_refused ? undo->refusal.message : NULL);
    return json;
}

static void add_segments_fact(struct table *facts, const char *label, const struct json *sums)
{
    if (sums == NULL)
        return;
    bool has_rows = json_get(sums, "rows") != NULL;
    table_fact(facts, label, STYLE_PLAIN, "%s, %s%s%s", counted(json_get_int64(sums, "segments", 0), "segment").text,
               field_bytes(sums, "bytes").text, has_rows ? ", " : "",
               has_rows ? counted(json_get_int64(sums, "rows", 0), "row").text : "");
}

static bool show_undos(const struct json *document, struct error *err)
{
    struct screen screen = screen_for_stdout();
    FOR_EACH_ITEM(undo, document, "undos") {
        screen_line(&screen, STYLE_HEADING, "%s %s", field_text(undo, "dataSource"), field_short_interval(undo).text);
        struct table facts = table_of_facts(STYLE_FAINT, FACTS_INDENT);
        FOR_EACH_ITEM(task, undo, "tasks")
            table_fact(&facts, task == field_first(undo, "tasks") ? "Undoes" : "", STYLE_PLAIN, "%s",
                       json_string(task));
        add_segments_fact(&facts, "Hides", json_get(undo, "hides"));
        add_segments_fact(&facts, "Restores", json_get(undo, "restores"));
        fact_if_given(&facts, "Refused", STYLE_BAD, undo, "refused");
        table_finish(&facts, &screen);
    }
    screen_line(&screen, STYLE_FAINT, "Nothing was changed: this is a dry run.");
    return screen_flush(&screen, err);
}

static void keep_first_refusal(struct error *first, const struct undo *undo)
{
    if (first->kind != ERROR_NONE || undo->refusal.kind == ERROR_NONE)
        return;
    *first = undo->refusal;
    error_add_prefix(first, "can't undo %s", interval_format(undo->group.interval).text);
}

/* Prints the plan, and then fails if a part of it is refused. */
static bool dry_run(struct query_client *client, const struct undo_command *command, struct error *err)
{
    const struct undo_selection *selection = &command->selection;
    struct json *document = json_new_object();
    json_set_int64(document, "version", VIEW_FORMAT_VERSION);
    struct json *undos = json_set(document, "undos", json_new_array());
    struct error refusal = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < selection->groups.count; i++) {
        struct undo undo;
        ok = undo_read(&command->source, selection->datasource, &selection->groups.items[i], &undo, err);
        if (ok && command->storage != NULL && undo.refusal.kind == ERROR_NONE)
            look_for_files(command->storage, &undo);
        if (ok)
            json_append(undos, describe_undo(selection->datasource, &undo));
        keep_first_refusal(&refusal, &undo);
        undo_free(&undo);
    }
    if (ok && arguments_have(command->arguments, OPTION_JSON))
        client->result = json_copy(document);
    else if (ok)
        ok = show_undos(document, err);
    json_free(document);
    if (!ok || refusal.kind == ERROR_NONE)
        return ok;
    *err = refusal;
    return false;
}

/* Fails if every group is sure to be refused. Files are left to the leader, which may see what this machine can't. */
static bool check_worth_asking(const struct undo_command *command, struct error *err)
{
    const struct undo_selection *selection = &command->selection;
    struct error refusal = {0};
    for (size_t i = 0; i < selection->groups.count; i++) {
        struct undo undo;
        bool ok = undo_read(&command->source, selection->datasource, &selection->groups.items[i], &undo, err);
        bool may_work = undo.refusal.kind == ERROR_NONE || undo.refusal.kind == ERROR_UNAVAILABLE;
        keep_first_refusal(&refusal, &undo);
        undo_free(&undo);
        if (!ok || may_work)
            return ok;
    }
    *err = refusal;
    return false;
}

static bool ask_leader(struct query_client *client, const struct undo_command *command, struct error *err)
{
    const struct arguments *arguments = command->arguments;
    struct request request = {
        .kind = REQUEST_UNDO,
        .datasource = command->selection.datasource,
        .interval = INTERVAL_ETERNITY,
        .task_id = arguments_have(arguments, OPTION_SINCE) ? NULL : arguments->operands[0],
        .since_ms = arguments->since_ms,
        .skips_file_check = arguments_have(arguments, OPTION_NO_FILE_CHECK),
    };
    if (request.task_id != NULL)
        request.interval = command->selection.groups.items->interval;
    return check_worth_asking(command, err) && command_send(client, command->source.db, &request, err);
}

bool command_undo(struct query_client *client, struct error *err)
{
    const struct config *config = client->config;
    if (!query_client_knows_database(client, err))
        return false;
    struct undo_command command = {
        client->arguments,
        .source = {db_open(&config->database, err), config->database.ledger_schema, config->overlord.url_count > 0},
    };
    bool ok = false;
    if (command.source.db == NULL || !select_tasks(&command, err))
        goto out;
    if (!arguments_have(command.arguments, OPTION_DRY_RUN)) {
        ok = ask_leader(client, &command, err);
        goto out;
    }
    if (!arguments_have(command.arguments, OPTION_NO_FILE_CHECK) &&
        (command.storage = storage_open(&config->deep_storage, err)) == NULL)
        goto out;
    ok = dry_run(client, &command, err);
out:
    storage_close(command.storage);
    undo_selection_free(&command.selection);
    db_close(command.source.db);
    return ok;
}
