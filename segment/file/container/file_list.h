/* file_list.h: the files of a segment, which lie side by side in one folder. */
#pragma once

#include "common/error.h"

#include <stddef.h>

/* Whether `name` names a file directly inside a folder, and so is safe to create there. */
bool file_name_is_plain(const char *name);

/* Paths, sorted. */
struct file_list {
    char **items;
    size_t count;
    size_t capacity;
};

/* The caller frees `files`, even after a failure. */
bool file_list_read(const char *folder, struct file_list *files, struct error *err);
void file_list_free(struct file_list *files);
