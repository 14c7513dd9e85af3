/* show_candidates.c: `candidates`, `explain` and `states`: how segments stand against the config. */
#include "cli/control/fields.h"
#include "cli/control/show.h"

#include <string.h>

enum {
    FINGERPRINT_DIGITS = 12
};

static void add_segment_notes(struct table *table, const struct json *candidate)
{
    int64_t rest = json_get_int64(json_get(candidate, "segments"), "total", 0);
    FOR_EACH_ITEM(segment, candidate, "segmentList") {
        bool stale = json_get_bool(segment, "stale", false), rewritten = json_get_bool(segment, "rewritten", false);
        table_note(table, stale ? STYLE_PLAIN : STYLE_FAINT, "%-5s  %-7s  %9s  %s%s", stale ? "stale" : "ok",
                   rewritten ? "rewrite" : "keep", field_bytes(segment, "bytes").text, field_text(segment, "id"),
                   json_get_bool(segment, "tombstone", false) ? " (tombstone)" : "");
        rest--;
    }
    if (json_get(candidate, "segmentList") != NULL && rest > 0)
        table_note(table, STYLE_FAINT, "... and %s more segments (--json lists them all)", text_count(rest).text);
}

/* The message, and whatever of the setting and the first difference it does not already name. */
static void add_reason(struct buffer *out, const struct json *candidate)
{
    const struct json *reason = json_get(candidate, "reason"), *difference = field_first(candidate, "differences");
    const char *message = field_text(reason, "message"), *setting = json_get_string(reason, "setting", NULL);
    buffer_add_text(out, message);
    if (setting != NULL && strstr(message, setting) == NULL)
        buffer_printf(out, " [%s]", setting);
    if (difference == NULL || strstr(message, field_text(difference, "field")) != NULL)
        return;
    buffer_add_text(out, "; ");
    field_add_difference(out, difference);
    if (json_next(difference) != NULL)
        buffer_printf(out, ", and %zu more", json_count(json_get(candidate, "differences")) - 1);
}

static void add_candidate(struct table *table, const struct json *candidate)
{
    const char *verdict = field_text(candidate, "verdict");
    const struct json *segments = json_get(candidate, "segments");
    struct buffer reason = {0};
    add_reason(&reason, candidate);

    table_cell(table, STYLE_PLAIN, "%s", field_count(candidate, "rank").text);
    table_cell(table, STYLE_PLAIN, "%s", field_text(candidate, "dataSource"));
    table_cell(table, STYLE_PLAIN, "%s", field_short_interval(candidate).text);
    table_cell(table, style_of_code(verdict), "%s%s", verdict,
               json_get_bool(candidate, "shadow", false) ? " (shadow)" : "");
    table_cell(table, STYLE_PLAIN, "%s", field_text(candidate, "mode"));
    table_cell(table, STYLE_PLAIN, "%s/%s", field_count(segments, "stale").text, field_count(segments, "total").text);
    table_cell(table, STYLE_PLAIN, "%s",
               json_get(candidate, "mode") != NULL ? field_bytes(candidate, "rewriteBytes").text : "-");
    table_cell(table, STYLE_PLAIN, "%s", buffer_text(&reason));
    add_segment_notes(table, candidate);
    buffer_free(&reason);
}

void show_candidates(struct screen *screen, const struct json *document, int64_t offset)
{
    if (json_get_int64(document, "total", 0) == 0)
        screen_line(screen, STYLE_PLAIN, "Nothing needs work.");
    struct table table =
        TABLE_OF(">RANK", "DATASOURCE", "INTERVAL", "VERDICT", "MODE", ">STALE", ">TO REWRITE", "REASON");
    FOR_EACH_ITEM(candidate, document, "candidates")
        add_candidate(&table, candidate);
    table_finish(&table, screen);
    show_rest(screen, document, "candidates", offset);
}

static void add_differences(struct table *facts, const struct json *object)
{
    const char *heading = "Differs";
    FOR_EACH_ITEM(difference, object, "differences") {
        struct buffer text = {0};
        field_add_difference(&text, difference);
        int64_t segments = json_get_int64(difference, "segments", 0);
        if (segments > 0)
            buffer_printf(&text, "  (%s)", counted(segments, "segment").text);
        table_fact(facts, heading, STYLE_WARNING, "%s", buffer_text(&text));
        buffer_free(&text);
        heading = "";
    }
}

static void add_verdict_facts(struct table *facts, const struct json *candidate)
{
    const char *verdict = field_text(candidate, "verdict");
    const struct json *reason = json_get(candidate, "reason");
    table_fact(facts, "Verdict", style_of_code(verdict), "%s%s", verdict,
               json_get_bool(candidate, "shadow", false) ? " (in shadow: nothing is started)" : "");
    table_fact(facts, "Reason", STYLE_PLAIN, "%s (%s)", field_text(reason, "message"), field_text(reason, "code"));
    fact_if_given(facts, "Setting", STYLE_PLAIN, reason, "setting");
    if (json_get(candidate, "notBefore") != NULL)
        table_fact(facts, "Not before", STYLE_PLAIN, "%s (%s)", field_text(candidate, "notBefore"),
                   field_relative_time(candidate, "notBefore").text);
    const struct json *lock = json_get(candidate, "lock");
    if (lock != NULL)
        table_fact(facts, "Lock", STYLE_PLAIN, "%s on %s, held by %s at priority %s", field_text(lock, "type"),
                   field_short_interval(lock).text, field_text(lock, "groupId"), field_count(lock, "priority").text);
    fact_if_given(facts, "Task", STYLE_PLAIN, candidate, "taskId");
    fact_if_given(facts, "Audit", STYLE_BAD, candidate, "finding");
    if (json_get_int64(candidate, "failures", 0) > 0)
        table_fact(facts, "Failures", STYLE_PLAIN, "%s in a row", field_count(candidate, "failures").text);
}

static void add_work_facts(struct table *facts, const struct json *candidate)
{
    const struct json *segments = json_get(candidate, "segments"), *bytes = json_get(candidate, "bytes");
    if (json_get(candidate, "rank") != NULL)
        table_fact(facts, "Rank", STYLE_PLAIN, "%s", field_count(candidate, "rank").text);
    if (json_get(candidate, "mode") != NULL)
        table_fact(facts, "Work", STYLE_PLAIN, "a %s task that rewrites %s; runner: %s", field_text(candidate, "mode"),
                   field_bytes(candidate, "rewriteBytes").text,
                   json_get_string(candidate, "runner", "none is enabled"));
    add_differences(facts, candidate);
    const char *heading = "Drops data";
    FOR_EACH_ITEM(loss, candidate, "losses") {
        table_fact(facts, heading, style_of_loss(loss), "%s", field_text(loss, "message"));
        heading = "";
    }
    table_fact(facts, "Segments", STYLE_PLAIN, "%s (%s), of which %s stale (%s)", field_count(segments, "total").text,
               field_bytes(bytes, "total").text, field_count(segments, "stale").text, field_bytes(bytes, "stale").text);
    add_segment_notes(facts, candidate);
}

void show_explanation(struct screen *screen, const struct json *document, int64_t offset)
{
    if (json_get_int64(document, "total", 0) == 0)
        screen_line(screen, STYLE_PLAIN, "%s has no used segment in %s.", field_text(document, "dataSource"),
                    field_text(document, "interval"));
    FOR_EACH_ITEM(candidate, document, "candidates") {
        screen_line(screen, STYLE_HEADING, "%s  %s", field_text(candidate, "dataSource"),
                    field_text(candidate, "interval"));
        struct table facts = table_of_facts(STYLE_FAINT, FACTS_INDENT);
        add_verdict_facts(&facts, candidate);
        add_work_facts(&facts, candidate);
        fact_if_given(&facts, "Config", STYLE_PLAIN, document, "file");
        table_finish(&facts, screen);
        if (field_first(candidate, "attempts") != NULL) {
            screen_end_line(screen);
            show_task_table(screen, candidate, "attempts", FACTS_INDENT);
        }
        if (json_next(candidate) != NULL)
            screen_end_line(screen);
    }
    show_rest(screen, document, "candidates", offset);
}

static void show_state_heading(struct screen *screen, const struct json *state)
{
    int64_t segments = json_get_int64(state, "segments", 0);
    screen_add(screen, STYLE_HEADING, "%s  %.*s", field_text(state, "dataSource"), FINGERPRINT_DIGITS,
               field_text(state, "fingerprint"));
    screen_add(screen, STYLE_PLAIN, "  %s, %s", counted(segments, "segment").text, field_bytes(state, "bytes").text);
    if (json_get_int64(state, "overshadowedSegments", 0) > 0)
        screen_add(screen, STYLE_FAINT, " (and %s overshadowed)", field_count(state, "overshadowedSegments").text);
    if (json_get(state, "matches") == NULL)
        screen_line(screen, STYLE_FAINT, "  no config to match");
    else if (!json_get_bool(state, "matches", false))
        screen_line(screen, STYLE_WARNING, "  differs");
    else if (json_get(state, "olderThan") != NULL)
        screen_line(screen, STYLE_GOOD, "  matches the rule for data older than %s", field_text(state, "olderThan"));
    else
        screen_line(screen, STYLE_GOOD, "  matches");
}

void show_states(struct screen *screen, const struct json *document, int64_t offset)
{
    if (json_get_int64(document, "total", 0) == 0)
        screen_line(screen, STYLE_PLAIN, "No segment has a compaction state: none has been compacted.");
    FOR_EACH_ITEM(state, document, "states") {
        show_state_heading(screen, state);
        struct table facts = table_of_facts(STYLE_FAINT, FACTS_INDENT);
        add_differences(&facts, state);
        fact_if_given(&facts, "Druid's fingerprint", STYLE_PLAIN, state, "druidFingerprint");
        FOR_EACH_ITEM(spec, state, "specs") {
            char *json = json_print(spec);
            table_fact(&facts, json_key(spec), STYLE_PLAIN, "%s", json);
            mem_free(json);
        }
        table_finish(&facts, screen);
        if (json_next(state) != NULL)
            screen_end_line(screen);
    }
    show_rest(screen, document, "states", offset);
}
