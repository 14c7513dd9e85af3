/* url.h: an http or https URL, split so that it can be compared, and shown. Its password is dropped. */
#pragma once

#include "common/arena.h"

struct url {
    const char *origin; /* "https://host:443", in lower case and always with its port */
    const char *path;   /* as written, with the query if there is one */
    const char *user;   /* NULL if it names none */
    bool secure;
    bool loopback;
};

/* Strings live in `arena`. Fails with ERROR_CONFIG, and does not repeat the text, which may hold a password. */
bool url_parse(const char *text, struct arena *arena, struct url *url, struct error *err);
