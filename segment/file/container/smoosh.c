#include "segment/file/container/smoosh.h"

#include "common/file.h"
#include "common/text.h"
#include "segment/file/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIST_FILE "meta.smoosh"
#define CHUNK_PATH_FORMAT "%s/%05zu.smoosh"

enum {
    LIST_MAX_BYTES = 64 * 1024 * 1024,
    MAX_CHUNKS = 1000,
    KEPT_CHUNK_BYTES = 16 * 1024, /* so few pages cost more to fault in for each column than to keep */
    EARLY_WRITEBACK_MIN_BYTES = 1024 * 1024,
};

static bool map_open_file(int fd, const char *path, struct slice *chunk, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(err, "can't read %s", path);
    if (!S_ISREG(status.st_mode) || status.st_size > (off_t)SMOOSH_MAX_CHUNK_BYTES)
        return error_set(err, ERROR_CORRUPT, "%s is not a plain file of less than 2 GiB", path);
    *chunk = slice_of_text("");
    if (status.st_size == 0)
        return true;
    void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapping == MAP_FAILED)
        return error_errno(err, "can't map %s", path);
    *chunk = (struct slice){mapping, (size_t)status.st_size};
    return true;
}

static bool map_chunks(struct smoosh *smoosh, const char *folder, struct error *err)
{
    for (size_t i = 0; i < smoosh->chunk_count; i++) {
        const char *path = arena_printf(&smoosh->arena, CHUNK_PATH_FORMAT, folder, i);
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            return error_errno(err, "can't read %s", path);
        bool ok = map_open_file(fd, path, &smoosh->chunks[i], err);
        close(fd);
        if (!ok)
            return false;
        smoosh->size_bytes += (int64_t)smoosh->chunks[i].size;
    }
    return true;
}

/* Cuts ",<number>" off the end of the line. */
static bool cut_last_number(char *line, size_t *number)
{
    char *comma = strrchr(line, ',');
    int64_t value;
    if (comma == NULL || !text_to_int64(comma + 1, &value) || value < 0 || value > INT32_MAX)
        return false;
    *comma = '\0';
    *number = (size_t)value;
    return true;
}

static bool parse_header(struct smoosh *smoosh, char *line, struct error *err)
{
    size_t count;
    size_t max_chunk_bytes;
    if (!cut_last_number(line, &count) || !cut_last_number(line, &max_chunk_bytes) || !text_equal(line, "v1") ||
        count > MAX_CHUNKS)
        return error_set(err, ERROR_CORRUPT, LIST_FILE ":1: expected v1,<size limit>,<number of chunks>");
    smoosh->chunks = arena_alloc(&smoosh->arena, count, sizeof *smoosh->chunks);
    smoosh->chunk_count = count;
    return true;
}

/* `unclaimed_bytes` keeps a small file from posing as a great many large entries. */
static bool parse_entry(struct smoosh *smoosh, char *line, size_t *unclaimed_bytes, struct error *err)
{
    size_t chunk;
    size_t start;
    size_t end;
    if (!cut_last_number(line, &end) || !cut_last_number(line, &start) || !cut_last_number(line, &chunk) ||
        chunk >= smoosh->chunk_count || start > end)
        return error_set(err, ERROR_CORRUPT, "expected <name>,<chunk>,<start>,<end>");
    if (end > smoosh->chunks[chunk].size)
        return error_set(err, ERROR_CORRUPT, "\"%s\" ends at byte %zu, but %05zu.smoosh has only %zu: is it truncated?",
                         line, end, chunk, smoosh->chunks[chunk].size);
    if (smoosh_find(smoosh, line).data != NULL)
        return error_set(err, ERROR_CORRUPT, "\"%s\" is listed twice", line);
    if (end - start > *unclaimed_bytes)
        return error_set(err, ERROR_CORRUPT, "the entries overlap");
    *unclaimed_bytes -= end - start;
    struct slice entry = {smoosh->chunks[chunk].data + start, end - start};
    map_put(&smoosh->entries, line, strlen(line), arena_copy(&smoosh->arena, &entry, 1, sizeof entry));
    return true;
}

/* The entries' names stay in `list`. */
static bool parse_list(struct smoosh *smoosh, const char *folder, char *list, struct error *err)
{
    if (!parse_header(smoosh, strsep(&list, "\n"), err) || !map_chunks(smoosh, folder, err))
        return false;
    size_t unclaimed_bytes = (size_t)smoosh->size_bytes;
    for (size_t number = 2; list != NULL && *list != '\0'; number++) {
        if (!parse_entry(smoosh, strsep(&list, "\n"), &unclaimed_bytes, err))
            return error_wrap(err, LIST_FILE ":%zu", number);
    }
    return true;
}

bool smoosh_open(struct smoosh *smoosh, const char *folder, struct error *err)
{
    *smoosh = (struct smoosh){0};
    struct buffer list = {0};
    bool ok = file_read(arena_printf(&smoosh->arena, "%s/" LIST_FILE, folder), LIST_MAX_BYTES, &list, err) &&
              parse_list(smoosh, folder, arena_strdup(&smoosh->arena, buffer_text(&list)), err);
    smoosh->size_bytes += (int64_t)list.size;
    buffer_free(&list);
    return ok;
}

void smoosh_close(struct smoosh *smoosh)
{
    for (size_t i = 0; i < smoosh->chunk_count; i++) {
        if (smoosh->chunks[i].size > 0)
            munmap((void *)smoosh->chunks[i].data, smoosh->chunks[i].size);
    }
    map_free(&smoosh->entries);
    arena_free(&smoosh->arena);
}

struct slice smoosh_find(const struct smoosh *smoosh, const char *name)
{
    const struct slice *entry = map_get(&smoosh->entries, name, strlen(name));
    return entry == NULL ? (struct slice){0} : *entry;
}

bool smoosh_need(const struct smoosh *smoosh, struct slice base, const char *suffix, struct slice *entry,
                 struct error *err)
{
    char *name = mem_printf("%.*s%s", (int)base.size, (const char *)base.data, suffix);
    *entry = smoosh_find(smoosh, name);
    bool ok = entry->data != NULL || error_set(err, ERROR_CORRUPT, LIST_FILE " does not list \"%s\"", name);
    free(name);
    return ok;
}

/* A fault maps the pages around it too, so these are dropped as well. If a neighbour needs one, it faults in again. */
void smoosh_release(const struct smoosh *smoosh, struct slice entry)
{
    for (size_t i = 0; entry.size > 0 && i < smoosh->chunk_count; i++) {
        struct slice chunk = smoosh->chunks[i];
        size_t start = (uintptr_t)entry.data - (uintptr_t)chunk.data;
        if (start >= chunk.size || chunk.size <= KEPT_CHUNK_BYTES)
            continue;
        size_t end = MIN_OF(start + entry.size + SMOOSH_FAULT_AROUND_BYTES, chunk.size);
        start -= MIN_OF(start, start % SMOOSH_FAULT_AROUND_BYTES + SMOOSH_FAULT_AROUND_BYTES);
        madvise((void *)(chunk.data + start), end - start, MADV_DONTNEED);
    }
}

struct smoosh_writer {
    struct arena arena;
    const char *folder;
    size_t max_chunk_bytes;
    struct map names;
    struct buffer lines;
    int64_t size_bytes;
    size_t chunk_count;
    int fd; /* of the last chunk; -1 if none is open */
    const char *chunk_path;
    size_t chunk_bytes;
};

struct smoosh_writer *smoosh_writer_new(const char *folder, size_t max_chunk_bytes)
{
    struct smoosh_writer *writer = mem_alloc(1, sizeof *writer);
    writer->folder = arena_strdup(&writer->arena, folder);
    writer->max_chunk_bytes = max_chunk_bytes;
    writer->fd = -1;
    return writer;
}

static bool close_chunk(struct smoosh_writer *writer, struct error *err)
{
    int fd = writer->fd;
    writer->fd = -1;
    return fd < 0 || close(fd) == 0 || error_errno(err, "can't write %s", writer->chunk_path);
}

static bool start_chunk(struct smoosh_writer *writer, struct error *err)
{
    if (!close_chunk(writer, err))
        return false;
    writer->chunk_path = arena_printf(&writer->arena, CHUNK_PATH_FORMAT, writer->folder, writer->chunk_count++);
    writer->chunk_bytes = 0;
    writer->fd = open(writer->chunk_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return writer->fd >= 0 || error_errno(err, "can't create %s", writer->chunk_path);
}

bool smoosh_writer_add(struct smoosh_writer *writer, const char *name, struct slice bytes, struct error *err)
{
    if (strpbrk(name, ",\r\n") != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "the name \"%s\" holds a comma or a line break", name);
    if (map_get(&writer->names, name, strlen(name)) != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "two parts of the segment would be named \"%s\"", name);
    char *key = arena_strdup(&writer->arena, name);
    map_put(&writer->names, key, strlen(key), key);

    if ((writer->fd < 0 || writer->chunk_bytes + bytes.size > writer->max_chunk_bytes) && !start_chunk(writer, err))
        return false;
    buffer_printf(&writer->lines, "%s,%zu,%zu,%zu\n", name, writer->chunk_count - 1, writer->chunk_bytes,
                  writer->chunk_bytes + bytes.size);
    writer->chunk_bytes += bytes.size;
    writer->size_bytes += (int64_t)bytes.size;
    if (!file_write_all(writer->fd, bytes.data, bytes.size, writer->chunk_path, err))
        return false;
    /* Only a hint: the disk works while other columns are encoded, which shortens the final sync. */
    if (bytes.size >= EARLY_WRITEBACK_MIN_BYTES)
        sync_file_range(writer->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return true;
}

bool smoosh_writer_finish(struct smoosh_writer *writer, int64_t *size_bytes, struct error *err)
{
    const char *list = arena_printf(&writer->arena, "v1,%zu,%zu\n%s", writer->max_chunk_bytes, writer->chunk_count,
                                    buffer_text(&writer->lines));
    *size_bytes = writer->size_bytes + (int64_t)strlen(list);
    return close_chunk(writer, err) &&
           file_write(arena_printf(&writer->arena, "%s/" LIST_FILE, writer->folder), list, strlen(list), err);
}

void smoosh_writer_free(struct smoosh_writer *writer)
{
    if (writer == NULL)
        return;
    if (writer->fd >= 0)
        close(writer->fd);
    map_free(&writer->names);
    buffer_free(&writer->lines);
    arena_free(&writer->arena);
    free(writer);
}
