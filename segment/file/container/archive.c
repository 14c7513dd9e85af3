#include "segment/file/container/archive.h"

#include "common/file.h"
#include "common/text.h"
#include "segment/file/container/file_list.h"
#include "segment/file/container/zip_deflate.h"
#include "segment/file/container/zip_output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <isa-l/igzip_lib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zip.h>

enum {
    COPY_STEP_BYTES = 256 * 1024,
    SMALL_LEVEL = 6, /* of zlib, as in Druid */
    FILE_MODE = 0100644,
};

/* A failure of the disk is not damage. */
static bool fail_to_read(zip_error_t *cause, struct error *err)
{
    int code = zip_error_code_zip(cause);
    enum error_kind kind = ERROR_CORRUPT;
    if (code == ZIP_ER_NOENT)
        kind = ERROR_NOT_FOUND;
    else if (code == ZIP_ER_OPEN || code == ZIP_ER_READ)
        kind = zip_error_code_system(cause) == EACCES ? ERROR_DENIED : ERROR_FAILED;
    return error_set(err, kind, "%s", zip_error_strerror(cause));
}

static zip_t *open_zip(const char *path, zip_error_t *cause)
{
    zip_source_t *source = zip_source_file_create(path, 0, -1, cause);
    zip_t *zip = source == NULL ? NULL : zip_open_from_source(source, ZIP_RDONLY, cause);
    if (zip == NULL)
        zip_source_free(source);
    return zip;
}

/* Sets the size of them all. */
static bool check_entries(zip_t *zip, zip_uint64_t count, int64_t max_bytes, int64_t *bytes, struct error *err)
{
    if (count > ARCHIVE_MAX_FILES)
        return error_set(err, ERROR_CORRUPT, "it holds %" PRIu64 " files, too many for a segment", count);
    zip_uint64_t left_bytes = (zip_uint64_t)MAX_OF(max_bytes, 0);
    for (zip_uint64_t i = 0; i < count; i++) {
        zip_stat_t entry;
        if (zip_stat_index(zip, i, 0, &entry) != 0)
            return fail_to_read(zip_get_error(zip), err);
        if (!file_name_is_plain(entry.name))
            return error_set(err, ERROR_CORRUPT, "it names the path \"%s\", which is no file in its own folder",
                             entry.name);
        if (zip_name_locate(zip, entry.name, 0) != (zip_int64_t)i)
            return error_set(err, ERROR_CORRUPT, "it holds \"%s\" twice", entry.name);
        if (entry.size > left_bytes)
            return error_set(err, ERROR_LIMIT, "it inflates past the limit of %s", text_bytes(max_bytes).text);
        left_bytes -= entry.size;
        *bytes += (int64_t)entry.size;
    }
    return true;
}

/* A file, or memory with room for the stated size. */
struct entry_output {
    int fd;
    const char *path;
    uint8_t *next; /* NULL for a file */
};

static bool put_bytes(struct entry_output *out, const void *bytes, size_t size, struct error *err)
{
    if (out->next == NULL)
        return file_write_all(out->fd, bytes, size, out->path, err);
    out->next = (bytes == out->next ? out->next : (uint8_t *)memcpy(out->next, bytes, size)) + size;
    return true;
}

/* Reads on to the end, for only there does libzip compare the checksum. */
static bool copy_entry(zip_file_t *file, zip_uint64_t size, struct entry_output *out, struct error *err)
{
    char *bytes = mem_resize(NULL, COPY_STEP_BYTES, 1);
    bool ok = true;
    for (zip_int64_t got = 1; ok && got > 0; size -= (zip_uint64_t)got) {
        got = zip_fread(file, bytes, COPY_STEP_BYTES);
        if (got < 0)
            ok = fail_to_read(zip_file_get_error(file), err);
        else if ((zip_uint64_t)got > size || (got == 0 && size > 0))
            ok = error_set(err, ERROR_CORRUPT, "it does not inflate to its stated size");
        else if (got > 0)
            ok = put_bytes(out, bytes, (size_t)got, err);
    }
    mem_free(bytes);
    return ok;
}

struct inflating {
    struct inflate_state state;
    uint8_t deflated[COPY_STEP_BYTES];
    uint8_t plain[COPY_STEP_BYTES];
};

static bool inflate_steps(zip_file_t *file, zip_uint64_t left_bytes, struct inflating *work, struct entry_output *out,
                          struct error *err)
{
    struct inflate_state *state = &work->state;
    while (state->block_state != ISAL_BLOCK_FINISH) {
        zip_int64_t got = state->avail_in;
        if (got == 0) {
            got = zip_fread(file, work->deflated, sizeof work->deflated);
            if (got < 0)
                return fail_to_read(zip_file_get_error(file), err);
            state->next_in = work->deflated;
            state->avail_in = (uint32_t)got;
        }
        /* Whatever passes the stated size goes to the step's own room. */
        bool is_in_place = out->next != NULL && left_bytes > 0;
        uint8_t *plain = state->next_out = is_in_place ? out->next : work->plain;
        state->avail_out = is_in_place ? (uint32_t)MIN_OF(left_bytes, UINT32_MAX) : sizeof work->plain;
        if (isal_inflate(state) != ISAL_DECOMP_OK)
            return error_set(err, ERROR_CORRUPT, "its deflated data is damaged");
        size_t size = (size_t)(state->next_out - plain);
        if (size > left_bytes || (got == 0 && size == 0 && state->block_state != ISAL_BLOCK_FINISH))
            break;
        if (size > 0 && !put_bytes(out, plain, size, err))
            return false;
        left_bytes -= size;
        if (state->block_state == ISAL_BLOCK_FINISH && left_bytes == 0)
            return true;
    }
    return error_set(err, ERROR_CORRUPT, "it does not inflate to its stated size");
}

/* `file` gives the bytes as they are stored. ISA-L inflates them about three times as fast as libzip's zlib. */
static bool inflate_entry(zip_file_t *file, const zip_stat_t *entry, struct entry_output *out, struct error *err)
{
    struct inflating *work = mem_resize(NULL, 1, sizeof *work);
    isal_inflate_init(&work->state);
    work->state.crc_flag = ISAL_GZIP_NO_HDR; /* gzip's checksum is that of zip */
    bool ok = inflate_steps(file, entry->size, work, out, err) &&
              (work->state.crc == entry->crc || error_set(err, ERROR_CORRUPT, "its checksum is wrong"));
    mem_free(work);
    return ok;
}

static bool read_entry(zip_t *zip, const zip_stat_t *entry, struct entry_output out, struct error *err)
{
    bool is_deflated = entry->comp_method == ZIP_CM_DEFLATE;
    zip_file_t *file = zip_fopen_index(zip, entry->index, is_deflated ? ZIP_FL_COMPRESSED : 0);
    if (file == NULL)
        return fail_to_read(zip_get_error(zip), err);
    bool ok = is_deflated ? inflate_entry(file, entry, &out, err) : copy_entry(file, entry->size, &out, err);
    zip_fclose(file);
    return ok;
}

static bool unpack_to_folder(zip_t *zip, const zip_stat_t *entry, const char *folder, struct error *err)
{
    char *path = mem_printf("%s/%s", folder, entry->name);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool ok = (fd >= 0 || error_errno(err, "can't create %s", path)) &&
              read_entry(zip, entry, (struct entry_output){fd, path, NULL}, err);
    if (fd >= 0 && close(fd) != 0 && ok)
        ok = error_errno(err, "can't write %s", path);
    mem_free(path);
    return ok;
}

static bool unpack_to_memory(zip_t *zip, const zip_stat_t *entry, struct unzipped_files *files, struct error *err)
{
    uint8_t *bytes = mem_resize(NULL, entry->size, 1);
    *LIST_PUSH(files) = (struct unzipped_file){mem_strdup(entry->name), {bytes, entry->size}};
    files->size_bytes += (int64_t)entry->size;
    return read_entry(zip, entry, (struct entry_output){.next = bytes}, err);
}

static bool unpack_entries(zip_t *zip, struct unpack_target target, struct error *err)
{
    zip_uint64_t count = (zip_uint64_t)zip_get_num_entries(zip, 0);
    int64_t bytes = 0;
    if (!check_entries(zip, count, target.max_bytes, &bytes, err))
        return false;
    bool is_for_memory = target.memory != NULL && bytes <= target.max_memory_bytes;
    if (!is_for_memory && !file_make_folders(target.folder, err))
        return false;
    for (zip_uint64_t i = 0; i < count; i++) {
        zip_stat_t entry;
        if (zip_stat_index(zip, i, 0, &entry) != 0)
            return fail_to_read(zip_get_error(zip), err);
        if (!(is_for_memory ? unpack_to_memory(zip, &entry, target.memory, err)
                            : unpack_to_folder(zip, &entry, target.folder, err)))
            return error_wrap(err, "%s", entry.name);
    }
    return true;
}

bool archive_unpack_to(const char *zip_path, struct unpack_target target, struct error *err)
{
    zip_error_t cause;
    zip_error_init(&cause);
    zip_t *zip = open_zip(zip_path, &cause);
    bool ok = zip != NULL ? unpack_entries(zip, target, err) : fail_to_read(&cause, err);
    zip_error_fini(&cause);
    zip_discard(zip);
    return ok || error_wrap(err, "can't unpack %s", zip_path);
}

bool archive_unpack(const char *zip_path, const char *folder, int64_t max_bytes, struct error *err)
{
    return archive_unpack_to(zip_path, (struct unpack_target){folder, .max_bytes = max_bytes}, err);
}

bool unzipped_files_write(const struct unzipped_files *files, const char *folder, struct error *err)
{
    bool ok = file_make_folders(folder, err);
    for (const struct unzipped_file *file = files->items; ok && file < files->items + files->count; file++) {
        char *path = mem_printf("%s/%s", folder, file->name);
        ok = file_write(path, file->bytes.data, file->bytes.size, err);
        mem_free(path);
    }
    return ok;
}

void unzipped_files_free(struct unzipped_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        mem_free(files->items[i].name);
        mem_free((void *)files->items[i].bytes.data);
    }
    mem_free(files->items);
    *files = (struct unzipped_files){0};
}

/* Without a pool, libzip deflates the file itself. */
static bool add_file(zip_t *zip, const char *path, struct pool *pool)
{
    zip_source_t *source = pool != NULL ? zip_deflate_file(zip, path, pool) : zip_source_file(zip, path, 0, -1);
    zip_int64_t added = source == NULL ? -1 : zip_file_add(zip, strrchr(path, '/') + 1, source, 0);
    if (added < 0) {
        zip_source_free(source);
        return false;
    }
    /* Zip times are local, so this is the same date in every zone. */
    time_t fixed_time = mktime(&(struct tm){.tm_year = 100, .tm_mday = 1, .tm_isdst = -1});
    zip_uint64_t index = (zip_uint64_t)added;
    return zip_set_file_compression(zip, index, ZIP_CM_DEFLATE, SMALL_LEVEL) == 0 &&
           zip_file_set_mtime(zip, index, fixed_time, 0) == 0 &&
           zip_file_set_external_attributes(zip, index, 0, ZIP_OPSYS_UNIX, (zip_uint32_t)FILE_MODE << 16) == 0;
}

static bool pack_files(const struct file_list *files, struct zip_output output, struct pool *pool, struct error *err)
{
    zip_error_t cause;
    zip_error_init(&cause);
    zip_t *zip = zip_output_open(&output, &cause);
    bool ok = zip != NULL;
    for (size_t i = 0; ok && i < files->count; i++)
        ok = add_file(zip, files->items[i], pool);
    ok = ok && zip_close(zip) == 0;
    if (!ok) {
        const char *why = zip_error_strerror(zip == NULL ? &cause : zip_get_error(zip));
        error_fill(err, ERROR_FAILED, "%s", output.failure.kind != ERROR_NONE ? output.failure.message : why);
        zip_discard(zip);
    }
    zip_error_fini(&cause);
    return ok;
}

static unsigned choose_threads(const struct file_list *files, unsigned allowed)
{
    off_t largest = 0;
    for (size_t i = 0; i < files->count; i++) {
        struct stat status;
        largest = stat(files->items[i], &status) == 0 ? MAX_OF(largest, status.st_size) : largest;
    }
    off_t useful = MIN_OF(largest / ZIP_DEFLATE_PIECE_BYTES + 1, ZIP_DEFLATE_MAX_THREADS);
    return (unsigned)MIN_OF(useful, allowed != 0 ? allowed : pool_usable_cpus());
}

bool archive_pack(const char *folder, const char *zip_path, struct archive_options options, struct error *err)
{
    struct file_list files = {0};
    bool ok = file_list_read(folder, &files, err);
    struct pool *pool =
        options.compression == COMPRESSION_FAST ? pool_new(choose_threads(&files, options.threads)) : NULL;
    struct syncer *syncer = options.will_be_synced ? syncer_new() : NULL;
    ok = ok && pack_files(&files, (struct zip_output){zip_path, .syncer = syncer}, pool, err) &&
         syncer_finish(syncer, err);
    syncer_free(syncer);
    pool_free(pool);
    file_list_free(&files);
    return ok || error_wrap(err, "can't pack %s", zip_path);
}
