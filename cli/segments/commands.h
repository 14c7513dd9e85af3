/* commands.h: tampseg's commands. Each prints its result; on failure it leaves the message to its caller. */
#pragma once

#include "cli/segments/segment_files.h"

/* Strings borrow from argv. */
struct segment_arguments {
    const char *const *segments; /* at least one, but for serve */
    size_t segment_count;
    bool json;
    /* For merge. */
    const char *config_file; /* may be NULL */
    const char *output_folder;
    int64_t memory_bytes;
    unsigned threads;
};

/* The "version" of each command's JSON. */
enum {
    SEGMENT_DOCUMENT_VERSION = 1
};

bool command_inspect(const struct segment_arguments *arguments, struct segment_files *files, struct error *err);
bool command_dump(const struct segment_arguments *arguments, struct segment_files *files, struct error *err);
/* A damaged segment is part of the result: it then fails with ERROR_NONE, and has printed all there is to say. */
bool command_verify(const struct segment_arguments *arguments, struct segment_files *files, struct error *err);
bool command_merge(const struct segment_arguments *arguments, struct segment_files *files, struct error *err);
/* A merge that fails is part of the result. */
bool command_serve(const struct segment_arguments *arguments, struct segment_files *files, struct error *err);
