#include "segment/file/container/container.h"

#include "common/file.h"
#include "common/syncer.h"
#include "common/text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WRITE_STEP_BYTES = 4 << 20,
};

/* In the order in which Druid looks for their marker files. */
static const struct container_format *const formats[] = {&container_v9, &container_v10};

const struct container_format *container_format_find(int64_t binary_version, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i]->binary_version == binary_version)
            return formats[i];
    }
    error_fill(err, ERROR_UNSUPPORTED, "it is in the unknown format v%lld", (long long)binary_version);
    return NULL;
}

/* ERROR_NOT_FOUND if there is none. */
static bool find_unzipped(const struct container *container, const char *name, struct slice *file, struct error *err)
{
    for (size_t i = 0; i < container->unzipped->count; i++) {
        *file = container->unzipped->items[i].bytes;
        if (text_equal(container->unzipped->items[i].name, name))
            return true;
    }
    return error_set(err, ERROR_NOT_FOUND, "its zip has no %s", name);
}

static bool has_file(struct container *container, const char *folder, const char *name)
{
    if (container->unzipped != NULL)
        return find_unzipped(container, name, &(struct slice){0}, &(struct error){0});
    return access(arena_printf(&container->arena, "%s/%s", folder, name), F_OK) == 0;
}

bool container_open_unzipped(struct container *container, const struct unzipped_files *files, const char *folder,
                             struct error *err)
{
    /* Without any marker, the first format says which file it misses. */
    *container = (struct container){.format = formats[0], .unzipped = files, .manifest.row_count = -1};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (has_file(container, folder, formats[i]->marker_file)) {
            container->format = formats[i];
            break;
        }
    }
    return container->format->open(container, folder, err);
}

bool container_open(struct container *container, const char *folder, struct error *err)
{
    return container_open_unzipped(container, NULL, folder, err);
}

void container_close(struct container *container)
{
    for (size_t i = 0; i < container->files.count; i++)
        munmap((void *)container->files.items[i].data, container->files.items[i].size);
    mem_free(container->files.items);
    mem_free(container->manifest.columns.items);
    json_free(container->json);
    map_free(&container->entries);
    map_free(&container->descriptors);
    arena_free(&container->arena);
}

static bool map_open_file(int fd, const char *path, struct slice *file, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(err, "can't read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERROR_CORRUPT, "%s is not a plain file", path);
    *file = slice_of_text("");
    if (status.st_size == 0)
        return true;
    void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapping == MAP_FAILED)
        return error_errno(err, "can't map %s", path);
    *file = (struct slice){mapping, (size_t)status.st_size};
    return true;
}

static bool map_file(struct container *container, const char *path, struct slice *file, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_errno(err, "can't read %s", path);
    bool ok = map_open_file(fd, path, file, err);
    close(fd);
    if (ok && file->size > 0)
        *LIST_PUSH(&container->files) = *file;
    return ok;
}

bool container_map(struct container *container, const char *folder, const char *name, struct slice *file,
                   struct error *err)
{
    if (!(container->unzipped != NULL
              ? find_unzipped(container, name, file, err)
              : map_file(container, arena_printf(&container->arena, "%s/%s", folder, name), file, err)))
        return false;
    container->size_bytes += (int64_t)file->size;
    container->unclaimed_bytes += file->size;
    return true;
}

bool container_read(struct container *container, const char *folder, const char *name, size_t max_bytes,
                    struct slice *text, struct error *err)
{
    struct buffer bytes = {0};
    bool ok;
    if (container->unzipped != NULL) {
        ok = find_unzipped(container, name, text, err) &&
             (text->size <= max_bytes || error_set(err, ERROR_LIMIT, "%s is larger than the limit of %s", name,
                                                   text_bytes((int64_t)max_bytes).text));
        if (ok)
            buffer_add(&bytes, text->data, text->size);
    } else {
        ok = file_read(arena_printf(&container->arena, "%s/%s", folder, name), max_bytes, &bytes, err);
    }
    *text = (struct slice){arena_copy(&container->arena, buffer_text(&bytes), bytes.size + 1, 1), bytes.size};
    container->size_bytes += (int64_t)bytes.size;
    buffer_free(&bytes);
    return ok;
}

bool container_list_files(const struct container *container, const char *folder, struct file_list *files,
                          struct error *err)
{
    if (container->unzipped == NULL)
        return file_list_read(folder, files, err);
    for (size_t i = 0; i < container->unzipped->count; i++)
        *LIST_PUSH(files) = mem_printf("%s/%s", folder, container->unzipped->items[i].name);
    return true;
}

bool container_list(struct container *container, const char *name, struct slice entry, struct error *err)
{
    if (container_find(container, name).data != NULL)
        return error_set(err, ERROR_CORRUPT, "\"%s\" is listed twice", name);
    /* This keeps a small file from posing as a great many large entries. */
    if (entry.size > container->unclaimed_bytes)
        return error_set(err, ERROR_CORRUPT, "the entries overlap");
    container->unclaimed_bytes -= entry.size;
    map_put(&container->entries, name, strlen(name), arena_copy(&container->arena, &entry, 1, sizeof entry));
    return true;
}

struct json *container_parse_json(struct slice text, const char *what, struct error *err)
{
    struct json *json = json_parse((const char *)text.data, text.size, err);
    if (json == NULL) {
        err->kind = ERROR_CORRUPT;
        error_add_prefix(err, "%s", what);
    }
    return json;
}

struct slice container_find(const struct container *container, const char *name)
{
    const struct slice *entry = map_get(&container->entries, name, strlen(name));
    return entry == NULL ? (struct slice){0} : *entry;
}

bool container_need(const struct container *container, struct slice base, const char *suffix, struct slice *entry,
                    struct error *err)
{
    char *name = mem_printf("%.*s%s", (int)base.size, (const char *)base.data, suffix);
    *entry = container_find(container, name);
    bool ok = entry->data != NULL || error_set(err, ERROR_CORRUPT, "the segment does not list \"%s\"", name);
    mem_free(name);
    return ok;
}

const struct json *container_read_descriptor(const struct container *container, const char *name, struct cursor *entry,
                                             struct last_descriptor *last, struct error *err)
{
    return container->format->read_descriptor(container, name, entry, last, err);
}

/* A fault maps the pages around it too, so these are dropped as well. If a neighbour needs one, it faults in again. */
void container_release(const struct container *container, struct slice entry)
{
    for (size_t i = 0; entry.size > 0 && i < container->files.count; i++) {
        struct slice file = container->files.items[i];
        size_t start = (uintptr_t)entry.data - (uintptr_t)file.data;
        if (start >= file.size)
            continue;
        size_t end = MIN_OF(start + entry.size + CONTAINER_FAULT_AROUND_BYTES, file.size);
        start -= MIN_OF(start, start % CONTAINER_FAULT_AROUND_BYTES + CONTAINER_FAULT_AROUND_BYTES);
        madvise((void *)(file.data + start), end - start, MADV_DONTNEED);
    }
}

struct container_writer *container_writer_new(const char *folder, const struct index_spec *spec)
{
    struct container_writer *writer = mem_alloc(1, sizeof *writer);
    writer->format = spec->format;
    writer->spec = *spec;
    writer->folder = arena_strdup(&writer->arena, folder);
    writer->max_chunk_bytes = CONTAINER_MAX_CHUNK_BYTES;
    writer->fd = -1;
    return writer;
}

static void start_sync(struct container_writer *writer)
{
    if (writer->format->keeps_chunks)
        syncer_add(writer->spec.syncer, writer->fd, writer->chunks.items[writer->chunks.count - 1].path);
    writer->dirty_bytes = 0;
}

bool container_close_chunk(struct container_writer *writer, struct error *err)
{
    if (writer->fd >= 0 && writer->dirty_bytes > 0 && writer->size_bytes >= WRITE_STEP_BYTES)
        start_sync(writer);
    int fd = writer->fd;
    writer->fd = -1;
    return fd < 0 || close(fd) == 0 ||
           error_errno(err, "can't write %s", writer->chunks.items[writer->chunks.count - 1].path);
}

static bool start_chunk(struct container_writer *writer, struct error *err)
{
    if (!container_close_chunk(writer, err))
        return false;
    const char *path =
        arena_printf(&writer->arena, "%s/%05zu%s", writer->folder, writer->chunks.count, writer->format->chunk_suffix);
    LIST_PUSH(&writer->chunks)->path = path;
    writer->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return writer->fd >= 0 || error_errno(err, "can't create %s", path);
}

bool container_place(struct container_writer *writer, const char *name, size_t size, struct error *err)
{
    if (map_get(&writer->names, name, strlen(name)) != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "two parts of the segment would be named \"%s\"", name);
    char *key = arena_strdup(&writer->arena, name);
    map_put(&writer->names, key, strlen(key), key);

    if (size > CONTAINER_MAX_CHUNK_BYTES)
        return error_set(err, ERROR_LIMIT, "\"%s\" would take more than 2 GiB", name);
    bool fits =
        writer->fd >= 0 && writer->chunks.items[writer->chunks.count - 1].size + size <= writer->max_chunk_bytes;
    if (!fits && !start_chunk(writer, err))
        return false;
    struct written_chunk *chunk = &writer->chunks.items[writer->chunks.count - 1];
    *LIST_PUSH(&writer->entries) = (struct placed_entry){key, writer->chunks.count - 1, chunk->size, size, NULL};
    chunk->size += size;
    writer->size_bytes += (int64_t)size;
    return true;
}

bool container_begin(struct container_writer *writer, const char *name, const struct json *descriptor, size_t size,
                     struct error *err)
{
    return writer->format->begin(writer, name, descriptor, size, err);
}

/* Once write() has met a page of its source that is not mapped, it goes on in single pages, which is slower. */
static void touch_pages(struct slice bytes)
{
    for (size_t at = 0; at < bytes.size; at += LEAST_PAGE_BYTES)
        (void)*(const volatile uint8_t *)(bytes.data + at);
}

bool container_append(struct container_writer *writer, struct slice bytes, struct error *err)
{
    for (size_t done = 0; done < bytes.size; done += WRITE_STEP_BYTES) {
        struct slice step = {bytes.data + done, MIN_OF(bytes.size - done, WRITE_STEP_BYTES)};
        touch_pages(step);
        if (!file_write_all(writer->fd, step.data, step.size, writer->chunks.items[writer->chunks.count - 1].path, err))
            return false;
        writer->dirty_bytes += step.size;
        if (writer->dirty_bytes >= WRITE_STEP_BYTES)
            start_sync(writer);
    }
    return true;
}

bool container_add(struct container_writer *writer, const char *name, const struct json *descriptor, struct slice bytes,
                   struct error *err)
{
    return container_begin(writer, name, descriptor, bytes.size, err) && container_append(writer, bytes, err);
}

bool container_open_written(struct container *container, const struct container_writer *writer, struct error *err)
{
    *container = (struct container){.format = writer->format, .manifest.row_count = -1};
    struct slice *chunks = arena_alloc(&container->arena, writer->chunks.count, sizeof *chunks);
    for (size_t i = 0; i < writer->chunks.count; i++) {
        const struct written_chunk *chunk = &writer->chunks.items[i];
        if (!container_map(container, writer->folder, strrchr(chunk->path, '/') + 1, &chunks[i], err))
            return false;
        if (chunks[i].size != chunk->size)
            return error_set(err, ERROR_FAILED, "%s is not as it was written", chunk->path);
    }
    for (size_t i = 0; i < writer->entries.count; i++) {
        const struct placed_entry *entry = &writer->entries.items[i];
        if (!container_list(container, entry->name,
                            (struct slice){chunks[entry->chunk].data + entry->start, entry->size}, err))
            return false;
        if (entry->descriptor != NULL)
            map_put(&container->descriptors, entry->name, strlen(entry->name), entry->descriptor);
    }
    return true;
}

bool container_finish(struct container_writer *writer, const struct manifest *manifest, struct error *err)
{
    return writer->format->finish(writer, manifest, err);
}

void container_writer_free(struct container_writer *writer)
{
    if (writer == NULL)
        return;
    if (writer->fd >= 0)
        close(writer->fd);
    for (size_t i = 0; i < writer->entries.count; i++)
        json_free(writer->entries.items[i].descriptor);
    mem_free(writer->entries.items);
    mem_free(writer->chunks.items);
    map_free(&writer->names);
    arena_free(&writer->arena);
    mem_free(writer);
}
