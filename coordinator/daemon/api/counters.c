#include "coordinator/daemon/api/counters.h"

#include <string.h>

static void add_label_value(struct buffer *out, const char *value)
{
    for (size_t left = strlen(value); left > 0;) {
        size_t length = text_utf8_length(value, left);
        if (length == 0)
            buffer_add_text(out, "\xEF\xBF\xBD");
        else if (*value == '\n' || *value == '"' || *value == '\\')
            buffer_printf(out, "\\%c", *value == '\n' ? 'n' : *value);
        else
            buffer_add(out, value, length);
        value += MAX_OF(length, 1U);
        left -= MAX_OF(length, 1U);
    }
}

void labels_add(struct buffer *out, const char *const *labels)
{
    for (const char *const *label = labels; *label != NULL; label += 2) {
        buffer_printf(out, "%s%s=\"", label == labels ? "" : ",", label[0]);
        add_label_value(out, label[1] != NULL ? label[1] : "");
        buffer_add_char(out, '"');
    }
}

static struct counter_series *find_series(struct counters *counters, int counter, const struct buffer *labels)
{
    for (size_t i = 0; i < counters->count; i++)
        if (counters->items[i].counter == counter && text_equal(counters->items[i].labels, labels->data))
            return &counters->items[i];
    struct counter_series *series = LIST_PUSH(counters);
    series->counter = counter;
    memcpy(series->labels, labels->data, labels->size + 1);
    return series;
}

/* A negative amount is one that is unknown. */
static void add(struct counters *counters, int counter, const char *const *labels, double amount)
{
    struct buffer text = {0};
    labels_add(&text, labels);
    if (amount >= 0 && text.size < sizeof counters->items->labels)
        find_series(counters, counter, &text)->value += amount;
    buffer_free(&text);
}

static void add_tasks(struct counters *counters, enum task_mode mode, const char *runner, enum task_outcome outcome,
                      double count)
{
    add(counters, COUNTER_TASKS,
        LABELS("mode", task_mode_names[mode], "runner", runner, "outcome", task_outcome_names[outcome]), count);
}

void counters_start_at_zero(struct counters *counters, const struct plan *plan)
{
    for (size_t i = 0; i < plan->runner_count; i++)
        for (enum task_mode mode = TASK_MAJOR; mode <= TASK_MINOR; mode++)
            for (enum task_outcome outcome = OUTCOME_SUCCEEDED; outcome < OUTCOME_COUNT; outcome++)
                add_tasks(counters, mode, plan->runners[i].name, outcome, 0);
}

static double seconds_of(int64_t duration_ms)
{
    return (double)duration_ms / SECOND_MS;
}

static double total_of(const struct spread *spread)
{
    return spread->samples > 0 ? (double)spread->total : -1;
}

static void add_phase(struct counters *counters, const char *runner, const struct report_phase *phase)
{
    const char *const *labels = LABELS("runner", runner, "phase", phase->name);
    add(counters, COUNTER_PHASE_SECONDS, labels, seconds_of(phase->duration_ms));
    add(counters, COUNTER_PHASE_CPU_SECONDS, labels, seconds_of(phase->cpu_ms));
    add(counters, COUNTER_PHASE_WAIT_SECONDS, labels, seconds_of(phase->wait_ms));
    add(counters, COUNTER_PHASE_ITEMS, labels, (double)phase->succeeded);
    add(counters, COUNTER_PHASE_BYTES_IN, labels, total_of(&phase->figures[FIGURE_BYTES_IN]));
    add(counters, COUNTER_PHASE_BYTES_OUT, labels, total_of(&phase->figures[FIGURE_BYTES_OUT]));
}

void counters_add_task(struct counters *counters, const struct task_record *task)
{
    add_tasks(counters, task->mode, task->runner, task->outcome, 1);
    if (task->started_ms != 0)
        add(counters, COUNTER_TASK_SECONDS, LABELS("mode", task_mode_names[task->mode], "runner", task->runner),
            (double)(task->finished_ms - task->started_ms) / SECOND_MS);

    const struct report *report = task->report;
    if (report == NULL)
        return;
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        int64_t total = report->totals[figure];
        add(counters, COUNTER_FIGURES + figure, LABELS("runner", task->runner),
            figure == FIGURE_FETCH_MS ? seconds_of(total) : (double)total);
    }
    for (size_t i = 0; i < report->phase_count; i++)
        add_phase(counters, task->runner, &report->phases[i]);
}

struct counters counters_copy(const struct counters *counters)
{
    return (struct counters){mem_copy(counters->items, counters->count, sizeof *counters->items), counters->count,
                             counters->count};
}

void counters_free(struct counters *counters)
{
    mem_free(counters->items);
    *counters = (struct counters){0};
}
