/* problems.c: the errors and warnings that end each document made from a plan. */
#include "coordinator/view/document.h"

enum {
    MAX_BAD_ROWS_SHOWN = 10 /* for each datasource */
};

static void write_problem(struct json_writer *json, const char *code, const char *datasource, const char *message)
{
    json_open_object(json, NULL);
    json_write_string(json, "code", code);
    json_write_string(json, "dataSource", datasource);
    json_write_string(json, "message", message);
    json_close_object(json);
}

static void write_config_problems(struct view *view, bool warnings)
{
    const struct config *config = view->source.plan->input.config;
    const char *selected = view->query.datasource;
    for (size_t i = 0; i < config->problem_count; i++) {
        const struct config_problem *problem = &config->problems[i];
        /* A file that doesn't even name its datasource may be the one that was asked about. */
        bool relevant = selected == NULL || problem->datasource == NULL || text_equal(problem->datasource, selected);
        if (relevant && problem->is_warning == warnings)
            write_problem(&view->json, "config", problem->datasource, problem->message);
    }
}

static void write_bad_rows(struct view *view, const struct snapshot *snapshot)
{
    size_t shown = MIN_OF(snapshot->bad_row_count, (size_t)MAX_BAD_ROWS_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const struct bad_row *row = &snapshot->bad_rows[i];
        write_problem(&view->json, "unreadable_row", snapshot->datasource,
                      arena_printf(&view->scratch, "segment %s: %s", row->id, row->message));
    }
    if (shown < snapshot->bad_row_count)
        write_problem(&view->json, "unreadable_row", snapshot->datasource,
                      arena_printf(&view->scratch, "%zu more rows of %s can't be read", snapshot->bad_row_count - shown,
                                   snapshot->datasource));
}

const char *view_warning_text(struct arena *arena, const char *consequence, const struct error *cause)
{
    if (cause->hint[0] == '\0')
        return arena_printf(arena, "%s: %s", consequence, cause->message);
    return arena_printf(arena, "%s: %s (%s)", consequence, cause->message, cause->hint);
}

/* The daemon goes on answering while its database is away, so the answer must say that it may be out of date. */
static void write_health_warnings(struct view *view, const struct health *health)
{
    for (size_t i = 0; i < LINK_COUNT; i++) {
        const struct link *link = &health->links[i];
        if (link->state != LINK_DOWN)
            continue;
        const char *down = arena_printf(&view->scratch, "tampd's %s connection has been down since %s", link_names[i],
                                        instant_format(link->since_ms).text);
        write_problem(&view->json, "connection", NULL, view_warning_text(&view->scratch, down, &link->error));
    }
    if (health->files_differ && health->reload_error.kind == ERROR_NONE)
        write_problem(
            &view->json, "config_changed", NULL,
            "the config's files differ from those that tampd has loaded (send it SIGHUP, or set watchConfig)");
    if (health->reload_error.kind != ERROR_NONE)
        write_problem(&view->json, "reload", NULL,
                      view_warning_text(&view->scratch, "tampd refused the last reload and keeps its old config",
                                        &health->reload_error));
}

void view_write_problems(struct view *view)
{
    struct json_writer *json = &view->json;
    json_open_array(json, "errors");
    write_config_problems(view, false);
    for (size_t i = 0; i < view->datasource_count; i++)
        if (view->datasources[i]->snapshot != NULL)
            write_bad_rows(view, view->datasources[i]->snapshot);
    json_close_array(json);

    const struct catalog *catalog = view->source.plan->input.catalog;
    json_open_array(json, "warnings");
    write_config_problems(view, true);
    for (size_t i = 0; i < catalog->warning_count; i++)
        write_problem(json, "catalog", NULL, catalog->warnings[i]);
    for (size_t i = 0; i < view->source.warning_count; i++)
        write_problem(json, "connection", NULL, view->source.warnings[i]);
    if (view->source.health != NULL)
        write_health_warnings(view, view->source.health);
    json_close_array(json);
}
