/* page.h: the files of page/, which embed-page turns into C. */
#pragma once

#include <stddef.h>

struct page_file {
    const char *path; /* "/index.html" */
    const char *content_type;
    const unsigned char *bytes;
    size_t size;
};

/* Ends with an entry whose path is NULL. */
extern const struct page_file page_files[];
