#include "segment/columns.h"

#include "common/buffer.h"

#include <string.h>

void column_names_split(struct column_names *list, const char *joined, struct arena *arena)
{
    char *rest = arena_strdup(arena, joined);
    for (const char *name; (name = strsep(&rest, ",")) != NULL;) {
        if (*name != '\0')
            *LIST_PUSH(list) = name;
    }
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void column_names_sort(struct column_names *list)
{
    mem_sort((void *)list->items, list->count, sizeof *list->items, compare_names);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (kept == 0 || strcmp(list->items[kept - 1], list->items[i]) != 0)
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

bool column_names_has(const struct column_names *list, const char *name)
{
    return list->count > 0 &&
           bsearch((const void *)&name, (const void *)list->items, list->count, sizeof name, compare_names) != NULL;
}

void column_names_add_new(struct column_names *list, const char *joined, struct arena *arena)
{
    size_t known_count = list->count;
    char *copy = mem_strdup(joined), *rest = copy;
    for (const char *name; (name = strsep(&rest, ",")) != NULL;) {
        if (*name != '\0' && !column_names_has(&(struct column_names){list->items, known_count, 0}, name))
            *LIST_PUSH(list) = arena_strdup(arena, name);
    }
    mem_free(copy);
    if (list->count > known_count)
        column_names_sort(list);
}

char *column_list_normalize(const char *joined)
{
    struct arena arena = {0};
    struct column_names names = {0};
    column_names_split(&names, joined, &arena);
    column_names_sort(&names);
    struct buffer text = {0};
    buffer_add_text(&text, "");
    for (size_t i = 0; i < names.count; i++) {
        buffer_add_text(&text, i > 0 ? "," : "");
        buffer_add_text(&text, names.items[i]);
    }
    mem_free((void *)names.items);
    arena_free(&arena);
    return buffer_take(&text);
}

static bool has_piece(const char *joined, const char *piece, size_t length)
{
    for (const char *at = joined; *at != '\0'; at += *at == ',') {
        size_t own = strcspn(at, ",");
        if (own == length && memcmp(at, piece, length) == 0)
            return true;
        at += own;
    }
    return false;
}

bool column_list_has(const char *joined, const char *name)
{
    for (const char *at = name; *at != '\0'; at += *at == ',') {
        size_t length = strcspn(at, ",");
        if (length > 0 && !has_piece(joined, at, length))
            return false;
        at += length;
    }
    return *name != '\0';
}

bool segment_columns_have(const struct segment_columns *columns, const char *name)
{
    return strcmp(name, "__time") == 0 || column_list_has(columns->dimensions, name) ||
           column_list_has(columns->metrics, name);
}

const char *segment_columns_key(const struct segment_columns *columns, struct arena *arena)
{
    return arena_printf(arena, "%d%s,,%s", columns->is_clustered, columns->metrics, columns->dimensions);
}

struct segment_columns segment_columns_copy(const struct segment_columns *columns, struct arena *arena)
{
    return (struct segment_columns){arena_strdup(arena, columns->dimensions), arena_strdup(arena, columns->metrics),
                                    columns->is_clustered};
}
