/* A tree is a version, the number of axes and the root. A node is a header, its box, its bitmap and the offsets of its
 * children, which follow it depth first. A point is a node without children, whose box has no extent. */
#include "segment/file/encoding/spatial_index.h"

#include "segment/file/bytes.h"
#include "segment/file/cursor.h"

enum {
    LAYOUT_VERSION = 0,
    AXES = 2,
    LEAF_FLAG = 0x8000,
    MAX_CHILDREN = 50,
    MAX_DEPTH = 64,
    MAX_NUMBER_BYTES = 127,
};

struct box {
    float least[AXES];
    float most[AXES];
};

/* Takes decimal numbers alone. Java knows further spellings, which no ingestion of numbers gives. */
static bool parse_coordinate(struct slice text, float *value)
{
    char copy[MAX_NUMBER_BYTES + 1] = "";
    if (text.size > MAX_NUMBER_BYTES)
        return false;
    memcpy(copy, text.data, text.size);
    char *end;
    *value = strtof(copy, &end);
    return strspn(copy, " +-.0123456789eE") == text.size && end != copy && end[strspn(end, " ")] == '\0' &&
           isfinite(*value);
}

static bool parse_point(struct slice text, float at[AXES])
{
    const uint8_t *comma = text.data == NULL ? NULL : memchr(text.data, ',', text.size);
    if (comma == NULL)
        return false;
    size_t length = (size_t)(comma - text.data);
    return parse_coordinate((struct slice){text.data, length}, &at[0]) &&
           parse_coordinate((struct slice){comma + 1, text.size - length - 1}, &at[1]);
}

bool spatial_index_accepts(const struct dictionary *dictionary, const struct column_values *values, struct error *err)
{
    if (values->offsets != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "a spatial dimension with several values in a row is not supported");
    for (uint32_t id = 0; id < dictionary->count; id++) {
        struct slice value = dictionary->values[id];
        float at[AXES];
        if (value.data != NULL && !parse_point(value, at))
            return error_set(err, ERROR_UNSUPPORTED, "it is spatial, but \"%.*s\" is no point of two numbers",
                             (int)MIN_OF(value.size, 80), (const char *)value.data);
    }
    return true;
}

struct spatial_point {
    float at[AXES];
    uint32_t id;
};

struct tree_writer {
    struct buffer *out;
    size_t tree_at;
    enum bitmap_type bitmap_type;
    uint32_t *rows;   /* by id */
    uint32_t *starts; /* where those of each id start, and the end */
    uint32_t *marked; /* room for the rows of one node */
};

static int compare_points(const void *left, const void *right, void *axis)
{
    const struct spatial_point *a = left, *b = right;
    float x = a->at[*(const size_t *)axis], y = b->at[*(const size_t *)axis];
    return x != y ? (x > y) - (x < y) : (a->id > b->id) - (a->id < b->id);
}

static int compare_rows(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* Orders the points so that each run of `tile` of them is a compact patch: slabs along one axis, cut along the other.
 */
static void sort_into_tiles(struct spatial_point *points, size_t count, size_t tile)
{
    size_t tiles_per_slab = 1;
    while (tiles_per_slab * tiles_per_slab * tile < count)
        tiles_per_slab++;
    qsort_r(points, count, sizeof *points, compare_points, &(size_t){0});
    for (size_t first = 0, slab = tiles_per_slab * tile; first < count; first += slab)
        qsort_r(points + first, MIN_OF(slab, count - first), sizeof *points, compare_points, &(size_t){1});
}

static void put_box_and_rows(const struct tree_writer *writer, const struct spatial_point *points, size_t count)
{
    struct box box = {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
    size_t row_count = 0;
    for (const struct spatial_point *point = points; point < points + count; point++) {
        for (size_t axis = 0; axis < AXES; axis++) {
            box.least[axis] = MIN_OF(box.least[axis], point->at[axis]);
            box.most[axis] = MAX_OF(box.most[axis], point->at[axis]);
        }
        for (uint32_t i = writer->starts[point->id]; i < writer->starts[point->id + 1]; i++)
            writer->marked[row_count++] = writer->rows[i];
    }
    for (size_t axis = 0; axis < AXES; axis++)
        put_be(writer->out, float_to_bits(box.least[axis]), 4);
    for (size_t axis = 0; axis < AXES; axis++)
        put_be(writer->out, float_to_bits(box.most[axis]), 4);
    if (count > 1)
        mem_sort(writer->marked, row_count, sizeof *writer->marked, compare_rows);
    size_t size_at = put_size_begin(writer->out);
    bitmap_write(writer->bitmap_type, writer->marked, row_count, writer->out);
    put_size_end(writer->out, size_at);
}

static void put_node(const struct tree_writer *writer, struct spatial_point *points, size_t count)
{
    struct buffer *out = writer->out;
    size_t per_child = 1;
    while (per_child * MAX_CHILDREN < count)
        per_child *= MAX_CHILDREN;
    bool is_leaf = per_child == 1;
    size_t child_count = (count + per_child - 1) / per_child;
    if (!is_leaf)
        sort_into_tiles(points, count, per_child);
    put_be(out, child_count | (is_leaf ? LEAF_FLAG : 0), 2);
    put_box_and_rows(writer, points, count);
    size_t offsets_at = out->size;
    put_space(out, 4 * child_count);
    for (size_t child = 0; child < child_count; child++) {
        store_be((uint8_t *)out->data + offsets_at + 4 * child, out->size - writer->tree_at, 4);
        if (is_leaf) {
            put_be(out, LEAF_FLAG, 2);
            put_box_and_rows(writer, &points[child], 1);
        } else {
            put_node(writer, points + child * per_child, MIN_OF(per_child, count - child * per_child));
        }
    }
}

void spatial_index_write(const struct dictionary *dictionary, const struct column_values *values, enum bitmap_type type,
                         struct buffer *out)
{
    struct tree_writer writer = {
        .out = out,
        .tree_at = out->size,
        .bitmap_type = type,
        .rows = mem_resize(NULL, values->row_count, sizeof *writer.rows),
        .starts = mem_alloc((size_t)dictionary->count + 2, sizeof *writer.starts),
        .marked = mem_resize(NULL, values->row_count, sizeof *writer.marked),
    };
    for (size_t row = 0; row < values->row_count; row++)
        writer.starts[values->ids[row] + 2]++;
    for (uint32_t id = 0; id < dictionary->count; id++)
        writer.starts[id + 2] += writer.starts[id + 1];
    for (uint32_t row = 0; row < values->row_count; row++)
        writer.rows[writer.starts[values->ids[row] + 1]++] = row;

    struct spatial_point *points = mem_alloc(dictionary->count, sizeof *points);
    size_t count = 0;
    for (uint32_t id = 0; id < dictionary->count; id++) {
        if (parse_point(dictionary->values[id], points[count].at))
            points[count++].id = id;
    }
    if (count > 0) {
        put_u8(out, LAYOUT_VERSION);
        put_be(out, AXES, 4);
        put_node(&writer, points, count);
    }
    mem_free(points);
    mem_free(writer.rows);
    mem_free(writer.starts);
    mem_free(writer.marked);
}

struct tree_check {
    struct cursor in;
    enum bitmap_type bitmap_type;
    const struct dictionary *dictionary;
    const struct column_values *values;
    struct row_window marked;
    uint8_t *is_found; /* by row */
};

struct spatial_node {
    bool is_leaf;
    size_t child_count;
    struct box box;
    struct slice bitmap;
    struct slice offsets;
};

static bool read_coordinates(struct cursor *in, float at[AXES], struct error *err)
{
    for (size_t axis = 0; axis < AXES; axis++) {
        uint64_t bits;
        if (!cursor_be(in, 4, &bits, err))
            return false;
        at[axis] = (float)float_from_bits(bits);
    }
    return true;
}

static bool read_node(struct cursor *in, struct spatial_node *node, struct error *err)
{
    uint64_t header;
    if (!cursor_be(in, 2, &header, err))
        return false;
    node->is_leaf = header & LEAF_FLAG;
    node->child_count = header & (LEAF_FLAG - 1);
    return read_coordinates(in, node->box.least, err) && read_coordinates(in, node->box.most, err) &&
           cursor_sized(in, &node->bitmap, err) && cursor_take(in, 4 * node->child_count, &node->offsets, err);
}

/* `reach` is what the boxes above the point have in common: a search gets there only for a place inside it. */
static bool check_point(struct tree_check *check, struct box reach, struct error *err)
{
    struct spatial_node point;
    if (!read_node(&check->in, &point, err) || !bitmap_read(check->bitmap_type, point.bitmap, &check->marked, err))
        return false;
    const float *at = point.box.least;
    for (size_t axis = 0; axis < AXES; axis++) {
        if (!(at[axis] >= reach.least[axis] && at[axis] <= reach.most[axis]))
            return cursor_fail(&check->in, err, "a point lies outside the box of a node above it");
    }
    uint32_t matching_id = UINT32_MAX;
    for (size_t i = 0; i < check->marked.count; i++) {
        uint32_t row = check->marked.rows[i], id = check->values->ids[row];
        float held[AXES];
        if (id != matching_id &&
            (!parse_point(check->dictionary->values[id], held) || held[0] != at[0] || held[1] != at[1]))
            return cursor_fail(&check->in, err, "a point marks row %u, which lies elsewhere", row);
        matching_id = id;
        check->is_found[row] = 1;
    }
    return true;
}

static bool check_node(struct tree_check *check, struct box reach, size_t depth, struct error *err)
{
    struct spatial_node node;
    if (!read_node(&check->in, &node, err))
        return false;
    if (depth == MAX_DEPTH)
        return cursor_fail(&check->in, err, "it is more than %d levels deep", MAX_DEPTH);
    for (size_t axis = 0; axis < AXES; axis++) {
        reach.least[axis] = MAX_OF(reach.least[axis], node.box.least[axis]);
        reach.most[axis] = MIN_OF(reach.most[axis], node.box.most[axis]);
    }
    for (size_t child = 0; child < node.child_count; child++) {
        if (load_be(node.offsets.data + 4 * child, 4) != check->in.offset)
            return cursor_fail(&check->in, err, "a node has the wrong offset for its child");
        if (node.is_leaf ? !check_point(check, reach, err) : !check_node(check, reach, depth + 1, err))
            return false;
    }
    return true;
}

static bool check_tree(struct tree_check *check, struct error *err)
{
    size_t axes;
    if (!cursor_version(&check->in, LAYOUT_VERSION, "an R-tree", err) || !cursor_count_be(&check->in, &axes, err))
        return false;
    if (axes != AXES)
        return cursor_fail(&check->in, err, "its points have %zu coordinates", axes);
    return check_node(check, (struct box){{-INFINITY, -INFINITY}, {INFINITY, INFINITY}}, 0, err);
}

bool spatial_index_check(struct slice tree, enum bitmap_type type, const struct dictionary *dictionary,
                         const struct column_values *values, struct error *err)
{
    if (!spatial_index_accepts(dictionary, values, err))
        return false;
    uint32_t row_count = (uint32_t)values->row_count;
    struct tree_check check = {
        .in = cursor_over(tree),
        .bitmap_type = type,
        .dictionary = dictionary,
        .values = values,
        .marked = {.end = row_count, .row_count = row_count, .rows = mem_resize(NULL, row_count, sizeof(uint32_t))},
        .is_found = mem_alloc(row_count, 1),
    };
    bool ok = tree.size == 0 || check_tree(&check, err);
    for (uint32_t row = 0; ok && row < row_count; row++) {
        if (!check.is_found[row] && dictionary->values[values->ids[row]].data != NULL)
            ok = error_set(err, ERROR_CORRUPT, "no point marks row %u", row);
    }
    mem_free(check.marked.rows);
    mem_free(check.is_found);
    return ok;
}
