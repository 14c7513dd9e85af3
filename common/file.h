/* file.h: whole files and folders. Errors name the path. Every write passes a fault point. */
#pragma once

#include "common/buffer.h"

/* Appends the file to `out`. ERROR_LIMIT past `max_bytes`. */
bool file_read(const char *path, size_t max_bytes, struct buffer *out, struct error *err);
/* Writes all the bytes to `fd`; `path` is for the message. */
bool file_write_all(int fd, const void *bytes, size_t size, const char *path, struct error *err);
/* Creates or replaces the file. It is durable only after file_sync(). */
bool file_write(const char *path, const void *bytes, size_t size, struct error *err);
/* Flushes a file or a folder to disk. */
bool file_sync(const char *path, struct error *err);
/* Only a hint: the kernel may drop what it has cached of the file, but for pages that are mapped or not yet written. */
void file_uncache(const char *path);
/* Like mkdir -p. */
bool file_make_folders(const char *path, struct error *err);
/* Like rm -rf: follows no link, and a missing path is a success. */
bool file_remove_tree(const char *path, struct error *err);
