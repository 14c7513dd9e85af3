/* cmd_verify.c: reads all of each segment, and says which are damaged. */
#include "cli/control/fields.h"
#include "cli/segments/commands.h"
#include "cli/terminal/progress_line.h"
#include "compactor/merge/segment_check.h"

struct verification {
    struct progress_line line;
    size_t done, count; /* segments */
};

static void show_progress(void *context, double fraction)
{
    struct verification *verification = context;
    progress_line_show(&verification->line, "verifying",
                       ((double)verification->done + fraction) / (double)verification->count);
}

static struct json *verify(struct verification *verification, struct segment_files *files, const char *path)
{
    struct error err = {0};
    struct segment_reader *reader = segment_files_open(files, path, &err);
    bool ok = reader != NULL && segment_check(reader, show_progress, verification, &err);
    struct json *json = json_new_object();
    json_set_string(json, "segment", path);
    json_set_string(json, "status", ok ? "ok" : err.kind == ERROR_CORRUPT ? "damaged" : "unverified");
    json_set(json, "rows", ok ? json_new_int64((int64_t)segment_reader_info(reader)->row_count) : NULL);
    json_set_string(json, "message", ok ? NULL : err.message);
    segment_reader_close(reader);
    segment_files_clear(files);
    return json;
}

static bool show_result(const struct json *result, struct error *err)
{
    struct screen screen = screen_for_stdout();
    bool ok = json_get(result, "message") == NULL;
    screen_add(&screen, ok ? STYLE_GOOD : STYLE_BAD, "%-10s", field_text(result, "status"));
    screen_line(&screen, STYLE_PLAIN, " %s: %s", field_text(result, "segment"),
                ok ? counted(json_get_int64(result, "rows", 0), "row").text : field_text(result, "message"));
    return screen_flush(&screen, err);
}

bool command_verify(const struct segment_arguments *arguments, struct segment_files *files, struct error *err)
{
    struct verification verification = {.count = arguments->segment_count};
    struct json *document = json_new_object();
    json_set_int64(document, "version", SEGMENT_DOCUMENT_VERSION);
    struct json *results = json_set(document, "segments", json_new_array());
    bool printed = true, all_ok = true;
    for (; printed && verification.done < verification.count; verification.done++) {
        struct json *result = verify(&verification, files, arguments->segments[verification.done]);
        json_append(results, result);
        all_ok &= json_get(result, "message") == NULL;
        progress_line_end(&verification.line);
        printed = arguments->json || show_result(result, err);
    }
    if (arguments->json)
        printed = stdout_write_json(document, err);
    else
        json_free(document);
    return printed && all_ok;
}
