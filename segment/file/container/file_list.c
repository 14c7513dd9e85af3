#include "segment/file/container/file_list.h"

#include "common/text.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>

bool file_name_is_plain(const char *name)
{
    return *name != '\0' && strlen(name) <= NAME_MAX && strpbrk(name, "/\\") == NULL && !text_equal(name, ".") &&
           !text_equal(name, "..");
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool file_list_read(const char *folder, struct file_list *files, struct error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL);
    if (count < 0)
        return error_errno(err, "can't read the folder %s", folder);
    for (int i = 0; i < count; i++) {
        if (file_name_is_plain(entries[i]->d_name))
            *LIST_PUSH(files) = mem_printf("%s/%s", folder, entries[i]->d_name);
        mem_free(entries[i]);
    }
    mem_free(entries);
    mem_sort(files->items, files->count, sizeof *files->items, compare_paths);
    return true;
}

void file_list_free(struct file_list *files)
{
    for (size_t i = 0; i < files->count; i++)
        mem_free(files->items[i]);
    mem_free(files->items);
    *files = (struct file_list){0};
}
