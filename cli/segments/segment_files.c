#include "cli/segments/segment_files.h"

#include "common/file.h"
#include "segment/file/container/archive.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

const char *segment_files_new_folder(struct segment_files *files, struct error *err)
{
    if (files->scratch.path == NULL) {
        scratch_sweep(NULL); /* what an interrupted run has left */
        if (!scratch_make(NULL, &files->scratch, err)) {
            error_add_hint(err, "set TMPDIR to a folder that you may write");
            return NULL;
        }
    }
    const char *folder = arena_printf(&files->arena, "%s/%zu", files->scratch.path, files->folder_count++);
    return file_make_folders(folder, err) ? folder : NULL;
}

const char *segment_files_find(struct segment_files *files, const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        error_fill_errno(err, "can't read it");
        return NULL;
    }
    if (S_ISDIR(status.st_mode))
        return path;
    const char *folder = segment_files_new_folder(files, err);
    struct statvfs disk;
    if (folder == NULL || (statvfs(folder, &disk) != 0 && !error_errno(err, "%s", folder)))
        return NULL;
    return archive_unpack(path, folder, (int64_t)(disk.f_bavail * disk.f_frsize), err) ? folder : NULL;
}

struct segment_reader *segment_files_open(struct segment_files *files, const char *path, struct error *err)
{
    /* A few damaged bytes can claim billions of values. That must end in a message, and not in the kernel's kill. */
    int64_t max_read_bytes = sysconf(_SC_PHYS_PAGES) / 4 * sysconf(_SC_PAGESIZE);
    const char *folder = segment_files_find(files, path, err);
    return folder != NULL ? segment_reader_open(folder, max_read_bytes, err) : NULL;
}

void segment_files_clear(struct segment_files *files)
{
    scratch_remove(&files->scratch);
    arena_free(&files->arena);
}
