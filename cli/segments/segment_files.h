/* segment_files.h: finds the files of a segment that is named on the command line, as a folder or as a zip. */
#pragma once

#include "common/arena.h"
#include "compactor/runner/embedded/scratch.h"
#include "segment/file/reader.h"

/* Starts zeroed. Zips are unpacked into a private folder under $TMPDIR. */
struct segment_files {
    struct scratch scratch;
    struct arena arena;
    size_t folder_count;
};

/* A new, empty folder that lasts until segment_files_clear(). On failure: NULL. */
const char *segment_files_new_folder(struct segment_files *files, struct error *err);
/* The folder that holds the segment's files. On failure: NULL. This and the next leave it to the caller to name it. */
const char *segment_files_find(struct segment_files *files, const char *path, struct error *err);
struct segment_reader *segment_files_open(struct segment_files *files, const char *path, struct error *err);
/* Removes all that was unpacked. */
void segment_files_clear(struct segment_files *files);
