#include "metadata/ledger/tables.h"

#include <string.h>

/* Positions and flags are part of the ledger's format. */
enum input_position {
    AT_START,
    AT_END,
    AT_VERSION,
    AT_PARTITION,
    AT_BYTES,
    AT_ROWS,
    AT_FLAGS,
    INPUT_WIDTH,
};

enum input_flag {
    FLAG_TOMBSTONE = 1,
    FLAG_REWRITTEN = 2,
    FLAG_FRESH = 4,
    FLAG_CLIPPED = 8,
};

void ledger_inputs_encode(struct buffer *out, const struct task_record *task)
{
    struct json_writer writer = {.out = out};
    json_open_array(&writer, NULL);
    for (const struct task_input *input = task->inputs; input < task->inputs + task->input_count; input++) {
        json_open_array(&writer, NULL);
        json_write_int64(&writer, NULL, input->interval.start_ms);
        json_write_int64(&writer, NULL, input->interval.end_ms);
        json_write_string(&writer, NULL, input->version);
        json_write_int64(&writer, NULL, input->partition);
        json_write_int64(&writer, NULL, input->size_bytes);
        json_write_int64(&writer, NULL, input->rows);
        json_write_int64(&writer, NULL,
                         input->tombstone * FLAG_TOMBSTONE + input->rewritten * FLAG_REWRITTEN +
                             input->fresh * FLAG_FRESH + input->clipped * FLAG_CLIPPED);
        json_close_array(&writer);
    }
    json_close_array(&writer);
}

static bool decode_input(const struct json *json, struct arena *arena, struct task_input *input)
{
    int64_t numbers[INPUT_WIDTH] = {0};
    for (int i = 0; i < INPUT_WIDTH; i++)
        if (i != AT_VERSION && !json_to_int64(json_at(json, (size_t)i), &numbers[i]))
            return false;
    *input = (struct task_input){
        .interval = {numbers[AT_START], numbers[AT_END]},
        .version = arena_strdup(arena, json_string(json_at(json, AT_VERSION))),
        .partition = (int32_t)numbers[AT_PARTITION],
        .size_bytes = numbers[AT_BYTES],
        .rows = (int32_t)numbers[AT_ROWS],
        .tombstone = numbers[AT_FLAGS] & FLAG_TOMBSTONE,
        .rewritten = numbers[AT_FLAGS] & FLAG_REWRITTEN,
        .fresh = numbers[AT_FLAGS] & FLAG_FRESH,
        .clipped = numbers[AT_FLAGS] & FLAG_CLIPPED,
    };
    return input->version != NULL;
}

bool ledger_inputs_decode(const char *text, struct arena *arena, struct task_record *task, struct error *err)
{
    struct json *json = json_parse(text, strlen(text), err);
    if (json == NULL)
        return false;
    struct task_input *inputs = arena_alloc(arena, json_count(json), sizeof *inputs);
    size_t count = 0;
    bool ok = json_is_array(json);
    for (const struct json *entry = json_first(json); ok && entry != NULL; entry = json_next(entry))
        ok = decode_input(entry, arena, &inputs[count++]);
    json_free(json);
    task->inputs = inputs;
    task->input_count = count;
    return ok || error_set(err, ERROR_CORRUPT, "not a list of input segments");
}
