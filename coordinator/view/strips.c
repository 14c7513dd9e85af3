/* strips.c: every interval's verdict, in a few bytes each. A run is four numbers: the gap since the previous run's end
 * (or since 1970), the length of each interval, how many of them follow one another, and the verdict's position. */
#include "coordinator/view/document.h"

/* The years 1 to 9999, inside which a browser's numbers and dates are exact. */
#define EARLIEST_MS INT64_C(-62135596800000)
#define LATEST_MS INT64_C(253402300799999)

struct verdict_run {
    int64_t start_ms;
    int64_t length_ms;
    int64_t count;
    enum verdict verdict;
};

static int64_t clamp(int64_t instant_ms)
{
    return MIN_OF(MAX_OF(instant_ms, EARLIEST_MS), LATEST_MS);
}

static struct verdict_run run_of(const struct datasource_plan *datasource, size_t index)
{
    struct interval interval = plan_interval(datasource, index);
    int64_t start_ms = clamp(interval.start_ms);
    return (struct verdict_run){start_ms, clamp(interval.end_ms) - start_ms, 1, plan_verdict(datasource, index)};
}

static int64_t run_end_ms(const struct verdict_run *run)
{
    return run->start_ms + run->count * run->length_ms;
}

static struct verdict_run longest_run(const struct datasource_plan *datasource, size_t first)
{
    struct verdict_run run = run_of(datasource, first);
    for (size_t index = first + 1; index < datasource->interval_count; index++) {
        struct verdict_run next = run_of(datasource, index);
        if (next.start_ms != run_end_ms(&run) || next.length_ms != run.length_ms || next.verdict != run.verdict)
            break;
        run.count++;
    }
    return run;
}

static void write_strip(struct json_writer *json, const struct datasource_plan *datasource)
{
    json_open_object(json, NULL);
    json_write_string(json, "dataSource", datasource->name);
    json_open_array(json, "runs");
    int64_t previous_end_ms = 0;
    for (size_t index = 0; index < datasource->interval_count;) {
        struct verdict_run run = longest_run(datasource, index);
        json_write_int64(json, NULL, run.start_ms - previous_end_ms);
        json_write_int64(json, NULL, run.length_ms);
        json_write_int64(json, NULL, run.count);
        json_write_int64(json, NULL, run.verdict);
        previous_end_ms = run_end_ms(&run);
        index += (size_t)run.count;
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_head(struct view *view)
{
    view_write_strings(&view->json, "verdicts", verdict_names, VERDICT_COUNT);
}

static bool advance(struct view *view)
{
    const struct datasource_plan *datasource = view_next_datasource(view);
    if (datasource != NULL && view_takes_item(view))
        write_strip(&view->json, datasource);
    return datasource != NULL;
}

const struct document strips_document = {.list_key = "strips", .write_head = write_head, .advance = advance};
