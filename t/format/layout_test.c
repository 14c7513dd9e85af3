/* Columns spelled out byte by byte: old layouts that no case holds, what is declined, and particular damage. */
#include "common/file.h"
#include "segment/file/bytes.h"
#include "segment/file/container/container.h"
#include "segment/file/reader.h"
#include "t/format/rewrite.h"
#include "t/support/cases.h"

#define PART(value_type, part) "{'valueType': '" value_type "', 'parts': [{" part "}]}"
#define LITTLE ", 'byteOrder': 'LITTLE_ENDIAN'"
#define STRING PART("STRING", "'type': 'stringDictionary'" LITTLE)
#define LONG PART("LONG", "'type': 'long'" LITTLE)
#define COMPLEX(name) PART("COMPLEX", "'type': 'complex', 'typeName': '" name "'")

#define TWO_LONGS "02 00000002 00000000 FE 0100000000000000 0200000000000000"
#define A_AND_B "01 01 00000016 00000002 00000005 0000000A 00000000 61 00000000 62"
#define IDS_1_0 "00 01 00000005 01 00 000000"
/* Concise literals, which a part without a bitmapSerdeFactory has. */
#define BITMAPS(a, b) "01 00 0000001C 00000002 00000008 00000010 00000000 " a " 00000000 " b

struct layout {
    const char *descriptor;
    const char *hex;
    enum error_kind kind;
    const char *expected; /* the two rows, or a part of the error */
};

static const struct layout layouts[] = {
    {LONG, TWO_LONGS, ERROR_NONE, "[1, 2]"},
    /* Version 1 has no codec, and means LZF. */
    {PART("FLOAT", "'type': 'float'" LITTLE),
     "01 00000002 00004000 01 00 00000019 00000001 00000011 00000000 5A56 00 0008 0000803F 00000040", ERROR_NONE,
     "[1.0, 2.0]"},
    {STRING, "00" A_AND_B IDS_1_0 BITMAPS("80000002", "80000001"), ERROR_NONE, "['b', 'a']"},
    {STRING, "03 00000004 7F00" A_AND_B IDS_1_0, ERROR_NONE, "['b', 'a']"},
    /* A dictionary in version 2 of the list, one item to an entry. */
    {STRING, "03 00000004 02 01 00000000 00000002 00000001 76" IDS_1_0, ERROR_NONE, "['y', 'x']"},
    /* The old compressed lists, whose offsets have a width. */
    {STRING,
     "02 00000005" A_AND_B "02 02 01 00000003 00010000 FF 01 00 0000000F 00000001 00000007 00000000 00 02 03"
     "02 01 00000003 00010000 FF 01 00 0000000F 00000001 00000007 00000000 01 00 01",
     ERROR_NONE, "[['b', 'a'], 'b']"},

    {STRING, "00" A_AND_B IDS_1_0 BITMAPS("80000002", "80000001") "00000000", ERROR_UNSUPPORTED, "\"a\" is no point"},
    {PART("LONG", "'type': 'long', 'byteOrder': 'BIG_ENDIAN'"), TWO_LONGS, ERROR_UNSUPPORTED, "order is BIG_ENDIAN"},
    {COMPLEX("tDigestSketch"), "", ERROR_UNSUPPORTED, "the complex type \"tDigestSketch\""},
    {COMPLEX("json"), "04", ERROR_CORRUPT, "need 4 bytes, 0 left"},
    {COMPLEX("serializablePairLongLong"), "04", ERROR_UNSUPPORTED, "its pairs are in format 4"},
    {PART("LONG", "'type': 'long'}, {'type': 'long'"), "", ERROR_UNSUPPORTED, "it has several parts"},
    {PART("LONG", "'type': 'longV3'"), "", ERROR_UNSUPPORTED, "the unknown format \"longV3\""},

    {STRING, "00" A_AND_B IDS_1_0 BITMAPS("80000001", "80000002"), ERROR_CORRUPT, "bitmap 0 does not mark the rows"},
    {STRING, "00" A_AND_B IDS_1_0 BITMAPS("80000002", "80000000"), ERROR_CORRUPT, "mark only 1 of 2 rows"},
    {STRING, "00" A_AND_B IDS_1_0 BITMAPS("80000006", "80000001"), ERROR_CORRUPT, "damaged concise bitmap"},
    {STRING, "01" A_AND_B "01 01 00000012 00000002 00000002 00000003 01 00 01 000000" BITMAPS("80000001", "80000002"),
     ERROR_CORRUPT, "bitmap 1 does not mark the rows"},
    {STRING, "03 00000004" A_AND_B "00 01 00000005 02 00 000000", ERROR_CORRUPT, "found 2, but all must be below 2"},
    {STRING, "03 00000004 01 01 00000016 00000002 00000005 0000000A 00000000 62 00000000 61" IDS_1_0, ERROR_CORRUPT,
     "value 1 is out of order"},
    {STRING, "03 00000004" A_AND_B "00 01 00000002 01 00", ERROR_CORRUPT, "lacks its padding"},
    {STRING, "03 00000004 02 01 00000000 00000003 00000001 76" IDS_1_0, ERROR_CORRUPT, "does not match its 3 items"},
    {LONG, "02 00000001 00000000 FE 0100000000000000", ERROR_CORRUPT, "it has 1 rows, but __time has 2"},
    {LONG, "02 00000002 00000000 FE 0100", ERROR_CORRUPT, "need 16 bytes, 2 left"},
    {LONG, "02 00000002 00000000 80 01 01 00000001 0000000000000007 40 00000000", ERROR_CORRUPT, "not in the table"},
};

static void add_entry(struct container_writer *writer, const char *name, const char *descriptor, const char *hex)
{
    struct buffer bytes = {0};
    if (descriptor != NULL) {
        struct json *json = test_json("%s", descriptor);
        char *text = json_print(json);
        put_be(&bytes, strlen(text), 4);
        buffer_add_text(&bytes, text);
        mem_free(text);
        json_free(json);
    }
    for (; *hex != '\0'; hex += *hex == ' ' ? 1 : 2) {
        if (*hex != ' ')
            put_u8(&bytes, (unsigned)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16));
    }
    struct error err;
    ck_assert_ok(container_add(writer, name, NULL, slice_of_buffer(&bytes), &err));
    buffer_free(&bytes);
}

/* Two rows of __time and "c", with the oldest form of index.drd and no metadata. */
static const char *write_layout(const struct layout *layout)
{
    struct error err;
    const char *folder = test_folder();
    struct index_spec spec;
    ck_assert_ok(index_spec_parse(NULL, &spec, &err));
    struct container_writer *writer = container_writer_new(folder, &spec);
    add_entry(writer, TIME_COLUMN, LONG, TWO_LONGS);
    add_entry(writer, "c", layout->descriptor, layout->hex);
    add_entry(writer, "v_header", NULL, "05000000 05000000");
    add_entry(writer, "v_value_0", NULL, "00000000 78");
    add_entry(writer, "v_value_1", NULL, "00000000 79");
    add_entry(writer, "index.drd", NULL,
              "01 00 0000000D 00000001 00000005 00000000 63  01 00 0000000D 00000001 00000005 00000000 63"
              "0000000000000000 0000000000000009");
    struct buffer list = {0};
    buffer_add_text(&list, "v1,2147483647,1\n");
    for (const struct placed_entry *entry = writer->entries.items;
         entry < writer->entries.items + writer->entries.count; entry++)
        buffer_printf(&list, "%s,0,%zu,%zu\n", entry->name, entry->start, entry->start + entry->size);
    ck_assert_ok(file_write(arena_printf(&writer->arena, "%s/meta.smoosh", folder), list.data, list.size, &err) &&
                 file_write(arena_printf(&writer->arena, "%s/version.bin", folder), "\0\0\0\11", 4, &err));
    buffer_free(&list);
    container_writer_free(writer);
    return folder;
}

TEST_EACH(a_column_is_read_declined_or_refused, COUNT_OF(layouts))
{
    const struct layout *layout = &layouts[_i];
    const char *folder = write_layout(layout);
    if (layout->kind != ERROR_NONE) {
        struct error err;
        ck_assert(!rewrite_segment(folder, NULL, NULL, &err));
        ck_assert_contains(err.message, "column \"c\": ");
        ck_assert_contains(err.message, layout->expected);
        ck_assert_int_eq(err.kind, layout->kind);
        return;
    }
    struct json *rows = test_segment_rows(folder);
    struct json *expected = test_json("%s", layout->expected);
    for (int row = 0; row < 2; row++)
        ck_assert(test_rows_equal(json_get(json_at(rows, (size_t)row), "c"), json_at(expected, (size_t)row)));
    json_free(expected);
    json_free(rows);
}

static const struct {
    const char *file;
    const char *bytes;
    size_t size;
    enum error_kind kind;
    const char *message;
} files[] = {
    {"factory.json", "{\"type\":\"other\"}", 16, ERROR_UNSUPPORTED, "it needs the custom loader \"other\""},
    {"version.bin", "\0\0\0\10", 4, ERROR_UNSUPPORTED, "it is in format v8, not v9"},
    {"version.bin", "\0\0", 2, ERROR_CORRUPT, "version.bin: offset 0"},
    {"meta.smoosh", "v1,9,1\nc,1,0,1\n", 15, ERROR_CORRUPT, "meta.smoosh:2: expected"},
    {"meta.smoosh", "v1,9,1\na,0,0,200\nb,0,0,200\n", 27, ERROR_CORRUPT, "meta.smoosh:3: the entries overlap"},
    {"factory.json", "{", 1, ERROR_CORRUPT, "factory.json: "},
    {"meta.smoosh", "v2,9,1\n", 7, ERROR_CORRUPT, "meta.smoosh:1: expected v1"},
    {"meta.smoosh", "v1,9,1\nc,0,0,1\nc,0,1,2\n", 23, ERROR_CORRUPT, "\"c\" is listed twice"},
    {"meta.smoosh", "v1,9,1\n", 7, ERROR_CORRUPT, "does not list \"index.drd\""},
    {"meta.smoosh", "v1,9,1\nindex.drd,0,0,1\n", 23, ERROR_CORRUPT, "index.drd: offset 1"},
    {"meta.smoosh", "v1,9,1\nmetadata.drd,0,0,9\n", 26, ERROR_CORRUPT, "metadata.drd: "},
    {"meta.smoosh", "v1,9,2\n", 7, ERROR_NOT_FOUND, "00001.smoosh"},
    {"00000.smoosh", "", 0, ERROR_CORRUPT, "is it truncated?"},
};

TEST_EACH(a_wrong_file_is_named, COUNT_OF(files))
{
    struct error err;
    const char *folder = write_layout(&layouts[0]);
    char *path = mem_printf("%s/%s", folder, files[_i].file);
    ck_assert_ok(file_write(path, files[_i].bytes, files[_i].size, &err));
    ck_assert_ptr_null(segment_reader_open(folder, 0, &err));
    ck_assert_contains(err.message, files[_i].message);
    ck_assert_int_eq(err.kind, files[_i].kind);
    mem_free(path);
}
