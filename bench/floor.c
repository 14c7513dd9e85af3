/* The floor of a merge: decompressing the input's blocks, compressing the output's, and writing and syncing its bytes,
 * on all cores and with nothing else. It prints the seconds that this takes. bench/merge runs it.
 *
 *     bench/floor FILE_TO_WRITE INPUT_FOLDER... -- OUTPUT_FOLDER...
 *
 * It finds the LZ4 blocks beforehand, by reading every column with the library's decompressor wrapped by the linker. */
#include "common/arena.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/pool.h"
#include "common/text.h"
#include "segment/file/encoding/codec.h"
#include "segment/file/reader.h"

#include <fcntl.h>
#include <lz4.h>
#include <stdio.h>
#include <unistd.h>

enum {
    WRITE_BYTES = 4 << 20
};

enum step_kind {
    STEP_WRITE,
    STEP_DECOMPRESS,
    STEP_COMPRESS,
};

struct floor_step {
    enum step_kind kind;
    struct slice bytes;
    off_t offset; /* of a write */
};

static struct {
    struct floor_step *items;
    size_t count, capacity;
    struct arena arena;
    enum step_kind kind_of_blocks; /* that are being read */
    off_t file_bytes;
    int fd;
} steps;

int library_decompress(const char *block, char *plain, int size, int room) __asm__("__real_LZ4_decompress_safe");
int note_block(const char *block, char *plain, int size, int room) __asm__("__wrap_LZ4_decompress_safe");

int note_block(const char *block, char *plain, int size, int room)
{
    int plain_size = library_decompress(block, plain, size, room);
    struct slice bytes = {(const uint8_t *)block, (size_t)size};
    if (steps.kind_of_blocks == STEP_COMPRESS && plain_size >= 0)
        bytes = (struct slice){arena_copy(&steps.arena, plain, (size_t)plain_size, 1), (size_t)plain_size};
    *LIST_PUSH(&steps) = (struct floor_step){steps.kind_of_blocks, .bytes = bytes};
    return plain_size;
}

static void note_writes(struct slice file)
{
    const uint8_t *copy = arena_copy(&steps.arena, file.data, file.size, 1);
    for (size_t at = 0; at < file.size; at += WRITE_BYTES)
        *LIST_PUSH(&steps) = (struct floor_step){
            STEP_WRITE, {copy + at, MIN_OF(file.size - at, WRITE_BYTES)}, steps.file_bytes + (off_t)at};
    steps.file_bytes += (off_t)file.size;
}

/* The segment stays open. A merge reads no index, but writes them all. */
static bool note_steps(const char *folder, bool is_output, struct error *err)
{
    const struct segment_reader *reader = segment_reader_open(folder, INT64_MAX, err);
    if (reader == NULL)
        return false;
    const struct segment_info *info = segment_reader_info(reader);
    for (size_t i = 0; is_output && i < info->mapping_count; i++)
        note_writes(info->mappings[i]);
    steps.kind_of_blocks = is_output ? STEP_COMPRESS : STEP_DECOMPRESS;
    bool ok = true;
    for (const struct column_info *column = info->columns; ok && column < info->columns + info->column_count;
         column++) {
        struct column_values values;
        ok = segment_read_rows(reader, column, 0, info->row_count, &values, err) &&
             (!is_output || segment_check_index(reader, column, &values, err));
        column_values_free(&values);
    }
    return ok;
}

static bool take_step(void *context, struct pool_item *item, struct error *err)
{
    (void)context;
    struct floor_step step = steps.items[item->index];
    const char *bytes = (const char *)step.bytes.data;
    char block[LZ4_COMPRESSBOUND(BLOCK_MAX_BYTES)];
    if (step.kind == STEP_WRITE)
        return (pwrite(steps.fd, bytes, step.bytes.size, step.offset) == (ssize_t)step.bytes.size &&
                sync_file_range(steps.fd, step.offset, (off_t)step.bytes.size, SYNC_FILE_RANGE_WRITE) == 0) ||
               error_errno(err, "can't write");
    int size = step.kind == STEP_COMPRESS ? LZ4_compress_default(bytes, block, (int)step.bytes.size, sizeof block)
                                          : library_decompress(bytes, block, (int)step.bytes.size, sizeof block);
    return size >= 0 || error_set(err, ERROR_CORRUPT, "a block is damaged");
}

static bool measure(const char *path, struct error *err)
{
    int64_t began_ns = clock_monotonic_ns();
    steps.fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (steps.fd < 0)
        return error_errno(err, "can't create %s", path);
    struct pool *pool = pool_new(0);
    bool ok =
        pool_run(pool, &(struct pipeline){&(struct pool_stage){.run = take_step}, 1, .item_count = steps.count}, err) &&
        file_sync(path, err);
    pool_free(pool);
    close(steps.fd);
    if (ok)
        printf("%.4f\n", (double)(clock_monotonic_ns() - began_ns) / 1e9);
    return ok;
}

int main(int argc, char **argv)
{
    int divider = 2;
    while (divider < argc && !text_equal(argv[divider], "--"))
        divider++;
    if (divider >= argc) {
        fputs("usage: bench/floor FILE_TO_WRITE INPUT_FOLDER... -- OUTPUT_FOLDER...\n", stderr);
        return 2;
    }
    /* The outputs come first, so that the disk works while the cores do. */
    struct error err;
    bool ok = true;
    for (int i = argc - 1; ok && i > 1; i--)
        ok = i == divider || note_steps(argv[i], i > divider, &err) || error_wrap(&err, "%s", argv[i]);
    if (ok && measure(argv[1], &err))
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
