#include "common/file.h"
#include "common/random.h"
#include "segment/file/bytes.h"
#include "segment/file/container/archive.h"
#include "segment/file/container/container.h"
#include "segment/file/container/zip_deflate.h"
#include "segment/file/reader.h"
#include "t/format/sample.h"
#include "t/support/test.h"

#include <signal.h>
#include <sys/resource.h>
#include <zip.h>

#define DEFAULTS ((struct archive_options){0})

enum {
    MAX_BYTES = 1 << 24,
    ZEROS_BYTES = 3 << 20,
    /* From the start of a local header, and of a central one. */
    LOCAL_SIZE_AT = 22,
    CENTRAL_SIZE_AT = 24,
};

static struct buffer read_whole(const char *path)
{
    struct error err;
    struct buffer bytes = {0};
    ck_assert_ok(file_read(path, MAX_BYTES, &bytes, &err));
    return bytes;
}

static bool same_contents(const char *a, const char *b)
{
    struct buffer first = read_whole(a);
    struct buffer second = read_whole(b);
    bool same = slice_equal(slice_of_buffer(&first), slice_of_buffer(&second));
    buffer_free(&first);
    buffer_free(&second);
    return same;
}

static size_t count_files(const char *folder)
{
    struct error err;
    struct file_list files = {0};
    ck_assert_ok(file_list_read(folder, &files, &err));
    size_t count = files.count;
    file_list_free(&files);
    return count;
}

/* A zip of one file of zeros. */
static char *zip_of_zeros(const char *name, size_t size)
{
    char *path = mem_printf("%s/index.zip", test_folder());
    zip_t *zip = zip_open(path, ZIP_CREATE, NULL);
    ck_assert_int_eq(zip_file_add(zip, name, zip_source_buffer(zip, mem_alloc(size, 1), size, 1), 0), 0);
    ck_assert_int_eq(zip_close(zip), 0);
    return path;
}

TEST(a_segment_packs_into_the_same_zip_every_time_and_unpacks_unchanged)
{
    struct error err;
    struct sample sample;
    struct index_spec spec = sample_spec(0);
    sample_make(&sample, 1, 100);
    const char *folder = sample_write(&sample, &spec);
    const char *unpacked = test_folder();
    char *first = arena_printf(&sample.arena, "%s/index.zip", test_folder());
    char *second = arena_printf(&sample.arena, "%s/index.zip", test_folder());
    ck_assert_ok(archive_pack(folder, first, DEFAULTS, &err) && archive_unpack(first, unpacked, MAX_BYTES, &err));
    setenv("TZ", "XXX-9", 1);
    ck_assert_ok(archive_pack(unpacked, second, DEFAULTS, &err));
    ck_assert(same_contents(first, second));
    ck_assert(same_contents(arena_printf(&sample.arena, "%s/00000.smoosh", folder),
                            arena_printf(&sample.arena, "%s/00000.smoosh", unpacked)));
    ck_assert_uint_eq(count_files(unpacked), 4);
    arena_free(&sample.arena);
}

static const size_t file_sizes[] = {
    0,       1, ZIP_DEFLATE_PIECE_BYTES, ZIP_DEFLATE_PIECE_BYTES + 1, ZIP_DEFLATE_MAX_THREADS *ZIP_DEFLATE_PIECE_BYTES,
    5000001,
};

/* Stretches of noise, which is stored, of text and of zeros. */
static struct buffer mixed_bytes(size_t size)
{
    struct random random = {size};
    struct buffer bytes = {0};
    while (bytes.size <= size) {
        uint64_t mask = (uint64_t[]){UINT64_MAX, 0x0707070707070707, 0}[bytes.size / 600000 % 3];
        put_le(&bytes, random_next(&random) & mask, 8);
    }
    buffer_set_size(&bytes, size);
    return bytes;
}

static void assert_zlib_reads(const char *zip_path, const struct buffer *expected)
{
    zip_t *zip = zip_open(zip_path, ZIP_CHECKCONS, NULL);
    ck_assert_ptr_nonnull(zip);
    zip_file_t *file = zip_fopen(zip, "f", 0);
    char *bytes = mem_alloc(expected->size + 1, 1);
    ck_assert_int_eq(zip_fread(file, bytes, expected->size + 1), (zip_int64_t)expected->size);
    ck_assert(zip_fread(file, bytes, 1) == 0 && zip_fclose(file) == 0);
    ck_assert(memcmp(bytes, expected->data, expected->size) == 0);
    mem_free(bytes);
    zip_discard(zip);
}

TEST_EACH(a_file_of_any_size_packs_alike_on_any_threads_and_zlib_reads_it, COUNT_OF(file_sizes))
{
    static const struct archive_options choices[] = {
        {.threads = 1}, {.threads = 3}, {.compression = COMPRESSION_SMALL}};
    struct error err;
    struct arena arena = {0};
    struct buffer bytes = mixed_bytes(file_sizes[_i]);
    const char *folder = test_folder(), *original = arena_printf(&arena, "%s/f", folder), *zips[COUNT_OF(choices)];
    ck_assert_ok(file_write(original, bytes.data, bytes.size, &err));
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        const char *unpacked = test_folder();
        zips[i] = arena_printf(&arena, "%s/index.zip", test_folder());
        ck_assert_ok(archive_pack(folder, zips[i], choices[i], &err) &&
                     archive_unpack(zips[i], unpacked, MAX_BYTES, &err));
        assert_zlib_reads(zips[i], &bytes);
        ck_assert(same_contents(original, arena_printf(&arena, "%s/f", unpacked)));
    }
    ck_assert(same_contents(zips[0], zips[1]));
    buffer_free(&bytes);
    arena_free(&arena);
}

/* Either side then stops in the middle of the file, with pieces in flight. */
TEST_EACH(a_zip_that_cannot_be_written_or_whose_file_shrinks_fails, 2)
{
    struct error err;
    struct buffer bytes = mixed_bytes(5000001);
    char *original = mem_printf("%s/f", test_folder()), *zip_path = mem_printf("%s/index.zip", test_folder());
    ck_assert_ok(file_write(original, bytes.data, bytes.size, &err));
    struct pool *pool = pool_new(3);
    zip_t *zip = zip_open(zip_path, ZIP_CREATE, NULL);
    ck_assert_int_eq(zip_file_add(zip, "f", zip_deflate_file(zip, original, pool), 0), 0);
    struct rlimit usual;
    ck_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    ck_assert_int_eq(
        _i == 0 ? setrlimit(RLIMIT_FSIZE, &(struct rlimit){300000, usual.rlim_max}) : truncate(original, 3000000), 0);
    int result = zip_close(zip);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &usual), 0);
    ck_assert_int_eq(result, -1);
    ck_assert_int_eq(zip_error_code_zip(zip_get_error(zip)), _i == 0 ? ZIP_ER_WRITE : ZIP_ER_READ);
    zip_discard(zip);
    pool_free(pool);
    mem_free(original);
    mem_free(zip_path);
    buffer_free(&bytes);
}

/* Of a new sample in the format. */
static struct unzipped_files unzip_sample(struct sample *sample, const struct container_format *format)
{
    struct error err;
    struct index_spec spec = sample_spec(0);
    spec.format = format;
    sample_make(sample, 1, 100);
    const char *zip = arena_printf(&sample->arena, "%s/index.zip", test_folder()), *unused = test_folder();
    struct unzipped_files files = {0};
    ck_assert_ok(archive_pack(sample_write(sample, &spec), zip, DEFAULTS, &err) &&
                 archive_unpack_to(zip, (struct unpack_target){unused, MAX_BYTES, &files, MAX_BYTES}, &err));
    ck_assert_uint_eq(count_files(unused), 0);
    return files;
}

TEST_EACH(a_segment_is_the_same_in_memory_as_in_a_folder, 2)
{
    struct error err;
    struct sample sample;
    struct unzipped_files files = unzip_sample(&sample, _i == 0 ? &container_v9 : &container_v10);
    const char *folder = test_folder();
    struct container in_memory, in_folder;
    ck_assert_ok(unzipped_files_write(&files, folder, &err) && container_open(&in_folder, folder, &err) &&
                 container_open_unzipped(&in_memory, &files, "nowhere", &err));
    ck_assert(in_memory.format == in_folder.format && in_memory.entries.count == in_folder.entries.count);
    ck_assert(in_memory.size_bytes == in_folder.size_bytes && in_memory.size_bytes == files.size_bytes);
    for (size_t i = 0; i < in_folder.manifest.columns.count; i++) {
        char *name = arena_printf(&sample.arena, "%s%s", in_folder.format->base_prefix,
                                  in_folder.manifest.columns.items[i].name);
        struct slice entry = container_find(&in_memory, name);
        container_release(&in_memory, entry); /* which would zero memory */
        ck_assert(slice_equal(entry, container_find(&in_folder, name)));
    }
    container_close(&in_memory);
    container_close(&in_folder);
    unzipped_files_free(&files);
    arena_free(&sample.arena);
}

TEST(a_file_too_few_or_too_many_in_memory_is_named)
{
    struct error err;
    struct sample v9, v10;
    struct unzipped_files files = unzip_sample(&v9, &container_v9);
    ck_assert_str_eq(files.items[0].name, "00000.smoosh");
    files.items[0].name[0] = '1';
    ck_assert(segment_reader_open_unzipped(&files, "in", MAX_BYTES, &err) == NULL && err.kind == ERROR_NOT_FOUND);
    ck_assert_contains(err.message, "00000.smoosh");
    unzipped_files_free(&files);

    files = unzip_sample(&v10, &container_v10);
    LIST_PUSH(&files)->name = mem_strdup("extension.bin");
    ck_assert(segment_reader_open_unzipped(&files, "in", MAX_BYTES, &err) == NULL && err.kind == ERROR_UNSUPPORTED);
    ck_assert_contains(err.message, "\"extension.bin\"");
    unzipped_files_free(&files);
    arena_free(&v9.arena);
    arena_free(&v10.arena);
}

static const char *const escaping_names[] = {"../escaped", "a/../../escaped", "..", "folder/file", "..\\escaped"};

TEST_EACH(a_path_outside_the_folder_is_refused, COUNT_OF(escaping_names))
{
    struct error err;
    char *zip = zip_of_zeros(escaping_names[_i], 1);
    const char *outer = test_folder();
    char *folder = mem_printf("%s/inner", outer);
    ck_assert_ok(file_make_folders(folder, &err));
    ck_assert(!archive_unpack(zip, folder, MAX_BYTES, &err) && err.kind == ERROR_CORRUPT);
    ck_assert_contains(err.message, escaping_names[_i]);
    ck_assert_contains(err.message, zip);
    ck_assert(count_files(outer) == 1 && count_files(folder) == 0);
    mem_free(folder);
    mem_free(zip);
}

TEST(a_zip_that_inflates_past_the_limit_writes_nothing)
{
    struct error err;
    char *zip = zip_of_zeros("00000.smoosh", ZEROS_BYTES);
    const char *folder = test_folder();
    ck_assert(!archive_unpack(zip, folder, ZEROS_BYTES - 1, &err) && err.kind == ERROR_LIMIT);
    ck_assert_uint_eq(count_files(folder), 0);
    ck_assert_ok(archive_unpack(zip, folder, ZEROS_BYTES, &err));
    mem_free(zip);
}

TEST(a_zip_that_understates_its_size_is_stopped_there)
{
    struct error err;
    char *zip = zip_of_zeros("f", ZEROS_BYTES);
    struct buffer bytes = read_whole(zip);
    store_le((uint8_t *)bytes.data + LOCAL_SIZE_AT, 100, 4);
    store_le((uint8_t *)memmem(bytes.data, bytes.size, "PK\1\2", 4) + CENTRAL_SIZE_AT, 100, 4);
    ck_assert_ok(file_write(zip, bytes.data, bytes.size, &err));
    const char *folder = test_folder();
    ck_assert(!archive_unpack(zip, folder, 1000, &err) && err.kind == ERROR_CORRUPT);
    char *path = mem_printf("%s/f", folder);
    ck_assert_ok(file_read(path, 100, &bytes, &err));
    struct unzipped_files files = {0};
    ck_assert(!archive_unpack_to(zip, (struct unpack_target){folder, 1000, &files, 1000}, &err));
    ck_assert_int_eq(err.kind, ERROR_CORRUPT);
    unzipped_files_free(&files);
    buffer_free(&bytes);
    mem_free(path);
    mem_free(zip);
}

TEST(a_truncated_or_changed_zip_never_gives_other_bytes)
{
    static const char zeros[500];
    struct error err;
    char *zip = zip_of_zeros("f", sizeof zeros);
    struct buffer bytes = read_whole(zip);
    for (size_t at = 0; at < bytes.size; at++) {
        const char *folder = test_folder();
        ck_assert_ok(file_write(zip, bytes.data, at, &err));
        ck_assert(!archive_unpack(zip, folder, MAX_BYTES, &err) && err.kind == ERROR_CORRUPT);

        bytes.data[at] ^= 0x10;
        ck_assert_ok(file_write(zip, bytes.data, bytes.size, &err));
        bytes.data[at] ^= 0x10;
        struct file_list files = {0};
        if (archive_unpack(zip, folder, MAX_BYTES, &err) && file_list_read(folder, &files, &err)) {
            struct buffer read = read_whole(files.items[0]);
            ck_assert(read.size == sizeof zeros && memcmp(read.data, zeros, sizeof zeros) == 0);
            buffer_free(&read);
        }
        file_list_free(&files);
    }
    buffer_free(&bytes);
    mem_free(zip);
}

TEST(a_missing_file_or_folder_is_no_damage)
{
    struct error err;
    char *missing = mem_printf("%s/missing/index.zip", test_folder());
    ck_assert(!archive_unpack(missing, test_folder(), MAX_BYTES, &err) && err.kind == ERROR_NOT_FOUND);
    ck_assert_contains(err.message, missing);
    ck_assert(!archive_pack(missing, missing, DEFAULTS, &err) && err.kind == ERROR_NOT_FOUND);

    char *folder = zip_of_zeros("a", 1);
    *strrchr(folder, '/') = '\0';
    ck_assert(!archive_pack(folder, missing, DEFAULTS, &err) && err.kind == ERROR_FAILED);
    ck_assert_contains(err.message, missing);
    mem_free(folder);
    mem_free(missing);
}
