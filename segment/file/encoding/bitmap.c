#include "segment/file/encoding/bitmap.h"

#include "common/text.h"
#include "segment/file/encoding/row_bits.h"

static const char *const type_names[] = {[BITMAP_ROARING] = "roaring", [BITMAP_CONCISE] = "concise"};

bool bitmap_read(enum bitmap_type type, struct slice bitmap, struct row_window *window, struct error *err)
{
    window->count = 0;
    window->least_next = 0;
    window->is_damaged = false;
    if (bitmap.size == 0)
        return true;
    if (type == BITMAP_ROARING)
        bitmap_read_roaring(bitmap, window);
    else
        bitmap_read_concise(bitmap, window);
    return !window->is_damaged || error_set(err, ERROR_CORRUPT, "damaged %s bitmap", type_names[type]);
}

bool bitmap_check(enum bitmap_type type, struct slice bitmap, const uint32_t *rows, size_t count, size_t row_count,
                  struct error *err)
{
    struct row_window marked = {.end = (uint32_t)row_count, .row_count = (uint32_t)row_count};
    marked.rows = mem_resize(NULL, row_count, sizeof *marked.rows);
    bool ok = bitmap_read(type, bitmap, &marked, err);
    if (ok && (marked.count != count || memcmp(marked.rows, rows, count * sizeof *rows) != 0))
        ok = error_set(err, ERROR_CORRUPT, "the bitmap marks other rows");
    mem_free(marked.rows);
    return ok;
}

void bitmap_write(enum bitmap_type type, const uint32_t *rows, size_t count, struct buffer *out)
{
    if (count == 0)
        return;
    if (type == BITMAP_ROARING)
        bitmap_write_roaring(rows, count, out);
    else
        bitmap_write_concise(rows, count, out);
}

void bitmap_write_bits(enum bitmap_type type, const uint64_t *words, size_t word_count, struct buffer *out)
{
    if (type == BITMAP_ROARING) {
        bitmap_write_roaring_bits(words, word_count, out);
        return;
    }
    size_t count;
    uint32_t *rows = row_bits_list(words, word_count, &count);
    bitmap_write(type, rows, count, out);
    mem_free(rows);
}

struct json *bitmap_type_to_json(enum bitmap_type type)
{
    struct json *json = json_new_object();
    json_set_string(json, "type", type_names[type]);
    return json;
}

bool bitmap_type_from_json(const struct json *json, enum bitmap_type *type, struct error *err)
{
    const char *name = json == NULL ? "concise" : json_get_string(json, "type", "roaring");
    int found = text_find(name, type_names, COUNT_OF(type_names));
    if (found < 0)
        return error_set(err, ERROR_UNSUPPORTED, "its bitmaps are of the unknown type \"%s\"", name);
    *type = (enum bitmap_type)found;
    return true;
}
