/* tables.h: every key of the config. CONTRIBUTING.md says how to add one. */
#pragma once

#include "coordinator/config/config.h"
#include "coordinator/config/option.h"

#define INT32_MIN_TEXT "-2147483648"
#define INT32_MAX_TEXT "2147483647"

/* tamp.yaml, stored in a `struct main_settings`. */
extern const struct option_table main_table;

struct main_settings {
    struct config config;
    const char *listen;
    const char *datasource_folder;
    const char *list_handling;
};

/* A datasource's file, stored in a `struct datasource_settings`. */
extern const struct option_table datasource_table;
/* Those of its keys that a rule may set as well. */
extern const struct option_table age_rule_table;
/* The same file as Druid's API gives it for a compaction supervisor, with the config under `spec`. */
extern const struct option_table supervisor_table;

struct datasource_settings {
    struct policy policy;
    struct task_options task;
    bool suspended; /* of a supervisor */
};

/* One item of `tamp.rules`, of which only `olderThan` is stored. */
extern const struct option_table age_table;
/* One item of `tamp.windows`, stored in a `struct window`. */
extern const struct option_table window_table;
