#include "segment/file/column/document.h"

#include "segment/file/bytes.h"

enum {
    MAX_FILLED_NULLS = 1 << 20 /* in one document, for the elements before those that have paths */
};

void path_put_key(struct buffer *path, struct slice key, bool has_old_spelling)
{
    bool is_quoted = key.size == 0 && !has_old_spelling;
    for (size_t i = 0; i < key.size; i++)
        is_quoted |= key.data[i] != 0 && strchr(".'\"[]", key.data[i]) != NULL;
    buffer_add_text(path, is_quoted ? "['" : ".");
    put_slice(path, key);
    buffer_add_text(path, is_quoted ? "']" : "");
}

static bool starts_step(struct slice path, size_t at)
{
    return at == path.size || path.data[at] == '.' || path.data[at] == '[';
}

bool path_may_have_empty_key(struct slice path)
{
    for (size_t at = 0; at < path.size; at++) {
        if (path.data[at] == '.' && starts_step(path, at + 1))
            return true;
    }
    return memmem(path.data, path.size, "['']", 4) != NULL;
}

/* A value on its way down from the root. */
struct leaf {
    struct slice path;
    size_t at; /* how much of the path was followed */
    uint32_t id;
    struct slice key; /* the last step; null if that was to an element */
    size_t index;
};

static bool follow_quoted_key(struct leaf *leaf)
{
    struct slice path = leaf->path;
    for (size_t start = leaf->at + 2, end = start; end + 2 <= path.size; end++) {
        if (memcmp(path.data + end, "']", 2) == 0 && starts_step(path, end + 2)) {
            leaf->key = (struct slice){path.data + start, end - start};
            leaf->at = end + 2;
            return true;
        }
    }
    return false;
}

static bool follow_step(struct leaf *leaf)
{
    struct slice path = leaf->path;
    size_t start = leaf->at + 1, end = start;
    leaf->key = (struct slice){0};
    leaf->index = 0;
    if (leaf->at == path.size || !starts_step(path, leaf->at))
        return false;
    if (path.data[leaf->at] == '.') {
        while (!starts_step(path, end))
            end++;
        leaf->key = (struct slice){path.data + start, end - start};
        leaf->at = end;
        return true;
    }
    if (start < path.size && path.data[start] == '\'')
        return follow_quoted_key(leaf);
    for (; end < path.size && path.data[end] >= '0' && path.data[end] <= '9' && leaf->index <= INT32_MAX; end++)
        leaf->index = 10 * leaf->index + (path.data[end] - '0');
    leaf->at = end + 1;
    return end > start && end < path.size && path.data[end] == ']';
}

static int compare_steps(const void *left, const void *right)
{
    const struct leaf *a = left, *b = right;
    int order = slice_compare(a->key, b->key);
    return order != 0 ? order : (a->index > b->index) - (a->index < b->index);
}

struct rebuilding {
    const struct global_dictionary *dictionary;
    struct buffer *out;
    size_t filled_nulls;
};

/* Appends the value that holds these leaves, whose paths were followed up to it. */
static bool put_leaves(struct rebuilding *document, struct leaf *leaves, size_t count, size_t depth, struct error *err)
{
    if (count == 1 && leaves[0].at == leaves[0].path.size) {
        smile_put_global(document->out, document->dictionary, leaves[0].id);
        return true;
    }
    if (depth == NESTED_MAX_DEPTH)
        return error_set(err, ERROR_LIMIT, "it is nested more than %d deep", NESTED_MAX_DEPTH);
    for (size_t i = 0; i < count; i++) {
        if (!follow_step(&leaves[i]) || (leaves[i].key.data == NULL) != (leaves[0].key.data == NULL))
            return error_set(err, ERROR_CORRUPT, "its paths can't be those of one document");
    }
    mem_sort(leaves, count, sizeof *leaves, compare_steps);
    enum smile_kind container = count > 0 && leaves[0].key.data == NULL ? SMILE_ARRAY : SMILE_OBJECT;
    smile_put_start(document->out, container);
    for (size_t first = 0, end = 0, index = 0; first < count; first = end, index++) {
        while (end < count && compare_steps(&leaves[first], &leaves[end]) == 0)
            end++;
        if (container == SMILE_OBJECT)
            smile_put_key(document->out, leaves[first].key);
        for (; index < leaves[first].index; index++) {
            if (++document->filled_nulls > MAX_FILLED_NULLS)
                return error_set(err, ERROR_LIMIT, "its arrays have more than %d empty elements", MAX_FILLED_NULLS);
            smile_put_scalar(document->out, (struct scalar){.type = VALUE_NULL});
        }
        if (!put_leaves(document, leaves + first, end - first, depth + 1, err))
            return false;
    }
    smile_put_end(document->out, container);
    return true;
}

bool document_rebuild(const struct nested_values *nested, size_t row, struct buffer *out, struct error *err)
{
    const struct path_value *values = &nested->values[nested->starts[row]];
    size_t count = nested->starts[row + 1] - nested->starts[row];
    struct leaf *leaves = mem_resize(NULL, count, sizeof *leaves);
    for (size_t i = 0; i < count; i++)
        leaves[i] = (struct leaf){.path = nested->paths.values[values[i].path], .at = 1, .id = values[i].id};
    smile_put_header(out);
    bool ok = put_leaves(&(struct rebuilding){&nested->dictionary, out, 0}, leaves, count, 0, err);
    mem_free(leaves);
    return ok;
}
