/* support.h: shorthands for the tests of the config. */
#pragma once

#include "coordinator/config/config.h"
#include "t/support/test.h"

/* A config of one datasource (or none, for NULL) that has neither error nor warning. */
const struct config *load_clean(const char *main, const char *datasource);
/* Creates `folder`/`name`, and returns its path, which is valid until the next call. */
const char *put_file(const char *folder, const char *name, const char *text);
/* The value at a dotted path in a tree, as JSON in which ' stands for "; valid until the next call. */
const char *json_text_at(const struct json *json, const char *path);
