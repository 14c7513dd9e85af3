/* options.h: how to reach the Overlord. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `overlord:` in tamp.yaml. Strings are NULL when unset. */
struct overlord_options {
    const char *const *urls;
    size_t url_count; /* 0: there is no Overlord */
    const char *user;
    const char *password; /* at most one of these two is set */
    const char *password_file;
    const char *ca_file;
    int64_t timeout_ms;      /* for each call; PT30S */
    int64_t max_reply_bytes; /* 256 MiB */
};
