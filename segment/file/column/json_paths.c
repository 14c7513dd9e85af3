#include "segment/file/column/json_paths.h"

#include "common/pager.h"
#include "common/pool.h"
#include "common/text.h"
#include "segment/file/column/values_by_path.h"
#include "segment/file/encoding/path_column.h"
#include "segment/file/limit.h"

#include <stdio.h>

enum {
    USUAL_VALUE_BYTES = 12, /* of Smile, with the key */
    MAX_PATH_GROUPS = 64,   /* that different threads may write or check; each numbers the whole dictionary */
    MAX_PATHS_AT_ONCE = 8,  /* to read */
    THREAD_ROWS = 65536,    /* of one path: worth waking a thread for */
};

static struct short_text path_suffix(size_t path)
{
    struct short_text suffix;
    snprintf(suffix.text, sizeof suffix.text, ".__field_%u", (unsigned)path);
    return suffix;
}

static bool blame_path(struct slice path, struct error *err)
{
    return error_wrap(err, "path %.*s", (int)MIN_OF(path.size, 200), (const char *)path.data);
}

bool json_paths_parse(struct part_input *part, struct slice base, struct error *err)
{
    struct stored_column *column = part->column;
    struct stored_nested *stored = column->nested;
    if (column->parent == NULL && (!string_list_parse(&part->in, &part->context, &stored->paths, err) ||
                                   !cursor_take(&part->in, stored->paths.count, &stored->types, err)))
        return error_wrap(err, "paths");
    if (stored->paths.count > NESTED_MAX_PATHS)
        return error_set(err, ERROR_UNSUPPORTED, "it has %u paths, and the limit is %d", stored->paths.count,
                         NESTED_MAX_PATHS);
    stored->container = part->context.container;
    stored->path_entries = arena_alloc(part->context.arena, stored->paths.count, sizeof *stored->path_entries);
    size_t entry_bytes = 0;
    for (size_t i = 0; i < stored->paths.count; i++) {
        struct cursor in;
        if (!part_open_entry(part, base, path_suffix(i).text, &in, err) ||
            !cursor_take(&in, cursor_left(&in), &stored->path_entries[i], err))
            return false;
        entry_bytes += in.size;
    }
    /* No header tells how many rows have a path. */
    size_t value_count =
        column->info->schema.format.lacks_documents ? entry_bytes : column->cells.bytes.value_count / USUAL_VALUE_BYTES;
    value_count = MIN_OF(value_count, stored->paths.count * column->row_count);
    column->info->values_bytes += (int64_t)(value_count * sizeof(struct path_value));
    column->info->pageable_bytes += (int64_t)(value_count * sizeof(struct path_value));
    column->info->dictionary_bytes += column->parent == NULL ? stored->paths.heap_bytes : 0;
    return true;
}

static struct path_context context_of_stored(const struct stored_column *column, const struct nested_values *nested,
                                             struct arena *arena)
{
    return (struct path_context){
        .dictionary = &nested->dictionary,
        .row_count = column->row_count,
        .format = &column->info->schema.format,
        .bitmap_type = column->bitmap_type,
        .of_entries = {.container = column->nested->container, .arena = arena},
    };
}

/* Appends the rows that have a value. */
static void keep_values(const uint32_t *ids, size_t row_count, size_t path, size_t *capacity,
                        struct values_by_path *all)
{
    size_t count = all->starts[path];
    if (count + row_count > *capacity) {
        *capacity = 2 * count + row_count;
        all->rows = paged_resize(all->rows, *capacity, sizeof *all->rows);
        all->ids = paged_resize(all->ids, *capacity, sizeof *all->ids);
    }
    uint32_t *kept_rows = all->rows, *kept_ids = all->ids;
    for (uint32_t row = 0; row < row_count; row++) {
        kept_rows[count] = row;
        kept_ids[count] = ids[row];
        count += ids[row] != 0;
    }
    all->starts[path + 1] = (uint32_t)count;
}

/* Some neighbouring paths. */
struct path_reading {
    const struct stored_column *column;
    const struct column_values *values;
    size_t first_row;
    size_t first_path;
    uint32_t *ids[MAX_PATHS_AT_ONCE];
};

static bool read_path(void *argument, size_t index, struct error *err)
{
    struct path_reading *reading = argument;
    const struct nested_values *nested = reading->values->nested;
    size_t path = reading->first_path + index;
    struct arena arena = {0};
    struct path_context context = context_of_stored(reading->column, nested, &arena);
    bool ok = path_column_read(&context, reading->column->nested->path_entries[path], reading->first_row,
                               reading->values->row_count, &reading->ids[index], err);
    arena_free(&arena);
    return ok || blame_path(nested->paths.values[path], err);
}

static bool read_path_values(const struct stored_column *column, size_t first_row, size_t max_bytes,
                             struct column_values *values, struct error *err)
{
    struct nested_values *nested = values->nested;
    size_t capacity = values->row_count,
           at_once = values->row_count >= THREAD_ROWS ? MIN_OF(pool_lent_threads(), MAX_PATHS_AT_ONCE) : 1;
    struct values_by_path all = {mem_alloc((size_t)nested->paths.count + 1, sizeof *all.starts),
                                 paged_resize(NULL, capacity, sizeof *all.rows),
                                 paged_resize(NULL, capacity, sizeof *all.ids)};
    max_bytes = MIN_OF(max_bytes, INT32_MAX * sizeof(struct path_value)); /* which keeps the counts within 32 bits */
    bool ok = true;
    for (size_t first = 0; ok && first < nested->paths.count; first += at_once) {
        struct path_reading reading = {column, values, first_row, .first_path = first};
        size_t count = MIN_OF(nested->paths.count - first, at_once);
        ok = pool_for_each(count, read_path, &reading, err);
        for (size_t path = first; ok && path < first + count; path++) {
            keep_values(reading.ids[path - first], values->row_count, path, &capacity, &all);
            ok = (limit_take(&max_bytes, values_of_path(&all, path).count, 2 * sizeof(struct path_value), err) &&
                  element_index_fits(&nested->dictionary, values_of_path(&all, path), max_bytes, err)) ||
                 blame_path(nested->paths.values[path], err);
        }
        for (size_t i = 0; i < count; i++)
            mem_free(reading.ids[i]);
    }
    if (ok)
        values_by_path_to_rows(&all, values->row_count, nested);
    values_by_path_free(&all);
    return ok;
}

static bool read_dictionaries(const struct stored_column *column, size_t *max_bytes, struct nested_values *nested,
                              struct error *err)
{
    if (!global_dictionary_read(&column->nested->dictionary, max_bytes, &nested->dictionary, err))
        return error_wrap(err, "dictionary");
    if (!string_dictionary_read(&column->nested->paths, *max_bytes, &nested->paths, err))
        return error_wrap(err, "paths");
    for (size_t i = 0; i < nested->paths.count; i++) {
        if (nested->paths.values[i].size == 0 || nested->paths.values[i].data[0] != ROOT_PATH[0])
            return error_set(err, ERROR_CORRUPT, "path %zu does not start with " ROOT_PATH, i);
    }
    return true;
}

bool json_paths_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                     struct column_values *values, struct error *err)
{
    return read_dictionaries(column, &max_bytes, values->nested, err) &&
           read_path_values(column, first_row, max_bytes, values, err);
}

static size_t count_path_groups(const struct nested_values *nested)
{
    return MIN_OF(nested->paths.count, MAX_PATH_GROUPS);
}

static size_t first_path_of_group(const struct nested_values *nested, size_t group)
{
    return group * nested->paths.count / count_path_groups(nested);
}

struct path_checking {
    const struct stored_column *column;
    const struct nested_values *nested;
    struct values_by_path all;
};

static bool check_path_group(void *argument, size_t group, struct error *err)
{
    const struct path_checking *checking = argument;
    const struct stored_nested *stored = checking->column->nested;
    const struct nested_values *nested = checking->nested;
    struct arena arena = {0};
    struct path_context context = context_of_stored(checking->column, nested, &arena);
    context.numbering = id_numbering_new(nested->dictionary.count);
    bool ok = true;
    for (size_t path = first_path_of_group(nested, group); ok && path < first_path_of_group(nested, group + 1); path++)
        ok = path_column_check(&context, stored->path_entries[path], stored->types.data[path],
                               values_of_path(&checking->all, path), err) ||
             blame_path(nested->paths.values[path], err);
    id_numbering_free(&context.numbering);
    arena_free(&arena);
    return ok;
}

bool json_paths_check(const struct stored_column *column, const struct column_values *values, struct error *err)
{
    struct path_checking checking = {column, values->nested, values_by_path_of(values->nested, values->row_count)};
    bool ok = pool_for_each(count_path_groups(values->nested), check_path_group, &checking, err);
    values_by_path_free(&checking.all);
    return ok;
}

/* All that the entries of the paths are made from. */
struct path_writing {
    const struct nested_values *nested;
    struct auto_column_spec format;
    struct path_context context; /* without a numbering */
    uint8_t *types;              /* of each path */
    struct values_by_path all;
    size_t first_entry;
};

static void write_path_group(void *argument, size_t group, struct encoded_entry *entries)
{
    const struct path_writing *writing = argument;
    size_t first = first_path_of_group(writing->nested, group - 1), end = first_path_of_group(writing->nested, group);
    struct path_context context = writing->context;
    context.numbering = id_numbering_new(context.dictionary->count);
    for (size_t path = first; path < end; path++)
        path_column_write(&context, writing->types[path], values_of_path(&writing->all, path),
                          &entries[writing->first_entry + path].bytes);
    id_numbering_free(&context.numbering);
}

static void free_path_writing(void *argument)
{
    struct path_writing *writing = argument;
    values_by_path_free(&writing->all);
    mem_free(writing->types);
    mem_free(writing);
}

/* A child has those of its parent. The caller frees the result. */
static uint8_t *find_types(const struct part_output *part, const struct values_by_path *all)
{
    const struct nested_values *nested = part->values->nested;
    if (part->parent != NULL)
        return mem_copy(part->parent->nested->types.data, nested->paths.count, 1);
    uint8_t *types = mem_resize(NULL, nested->paths.count, 1), *by_id = global_types(&nested->dictionary);
    for (size_t path = 0; path < nested->paths.count; path++) {
        struct row_ids values = values_of_path(all, path);
        unsigned found = 0;
        for (size_t i = 0; i < values.count; i++)
            found |= by_id[values.ids[i]];
        types[path] = (uint8_t)value_types_settle(found);
    }
    mem_free(by_id);
    return types;
}

struct path_writing *json_paths_sort(const struct part_output *part)
{
    const struct nested_values *nested = part->values->nested;
    struct path_writing *paths = mem_alloc(1, sizeof *paths);
    *paths = (struct path_writing){
        .nested = nested,
        .format = *auto_part_format(part),
        .context = {.dictionary = &nested->dictionary,
                    .row_count = part->values->row_count,
                    .format = &paths->format,
                    .bitmap_type = part->spec->bitmap,
                    .compression = part->spec->compression},
        .all = values_by_path_of(nested, part->values->row_count),
    };
    paths->types = find_types(part, &paths->all);
    return paths;
}

void json_paths_write(const struct part_output *part, struct path_writing *paths)
{
    const struct nested_values *nested = paths->nested;
    paths->first_entry = part->column->entry_count;
    for (size_t path = 0, group = 0; path < nested->paths.count; path++) {
        while (first_path_of_group(nested, group) <= path)
            group++;
        part_add_entry(part, path_suffix(path).text);
        part_last_entry(part)->group = group;
    }
    part->column->maker = (struct entry_maker){write_path_group, free_path_writing, paths, count_path_groups(nested)};
    if (part->parent != NULL)
        return;
    struct buffer *own = &part->column->entries[0].bytes;
    string_dictionary_write(&nested->paths,
                            nested->paths.count > 0 ? paths->format.path_dictionary : (struct dictionary_spec){0}, own);
    put_slice(own, (struct slice){paths->types, nested->paths.count});
}
