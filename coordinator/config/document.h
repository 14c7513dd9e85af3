/* document.h: reads YAML or JSON into nodes. Errors are ERROR_CONFIG, and start with the file and the line. */
#pragma once

#include "common/json.h"
#include "coordinator/config/node.h"

enum {
    DOCUMENT_MAX_BYTES = 1024 * 1024,
    DOCUMENT_MAX_DEPTH = 64,
    DOCUMENT_MAX_KEYS = 256,                     /* in one map */
    DOCUMENT_MAX_ALIAS_BYTES = 16 * 1024 * 1024, /* the memory that the copies made for aliases may take */
};

/* Both leave in `*root` what they could read, also on failure, so that a broken file may still tell its datasource.
 * It is NULL for an empty document. The nodes borrow `file`, and are JSON if that name ends in ".json". */
bool document_load(struct arena *arena, const char *file, const struct node **root, struct error *err);
bool document_parse(struct arena *arena, const char *file, const char *text, size_t size, const struct node **root,
                    struct error *err);

/* Nodes without lines, for a config that comes from no file. On failure: NULL. */
const struct node *document_from_json(struct arena *arena, const char *source, const struct json *json,
                                      struct error *err);

struct document_file {
    const char *path;
    const char *stem; /* its name without the ending */
};

struct document_files {
    struct document_file *items;
    size_t count, capacity;
};

/* Adds the config files of a folder, in the order of their names: not its hidden files, nor editors' backups, nor
 * folders. The text lives in `arena`; the caller frees `items`. ERROR_NOT_FOUND if there is no such folder. */
bool document_list(struct arena *arena, const char *folder, struct document_files *files, struct error *err);
