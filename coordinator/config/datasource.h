/* datasource.h: turns one datasource's document into its policy, with the defaults and the rules merged in. */
#pragma once

#include "coordinator/config/option.h"
#include "coordinator/config/policy.h"

enum {
    DATASOURCE_MAX_RULES = 32
};

/* What tamp.yaml gives to every datasource. Each may be NULL. */
struct datasource_base {
    const struct node *defaults;
    const struct json *cluster_index_spec;
    const char *list_handling; /* clusterMultiValueHandling */
};

/* The datasource that a document names, or NULL. The document may be NULL or broken. */
const char *datasource_name(const struct node *root);

/* Checks the defaults on their own, so that a fault in them is reported once, as a fault of tamp.yaml. */
bool datasource_check_defaults(const struct option_reader *reader, const struct datasource_base *base,
                               struct error *err);

/* Fills `*policy`, which borrows nothing from the document; its plain data lives in the reader's arena. On failure it
 * is left alone. */
bool datasource_read(const struct option_reader *reader, const struct datasource_base *base, const struct node *root,
                     struct policy *policy, struct error *err);

/* Frees what a policy holds outside the arena. */
void datasource_release(const struct policy *policy);
