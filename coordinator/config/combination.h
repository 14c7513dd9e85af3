/* combination.h: settings that are each valid, but that cannot work together. */
#pragma once

#include "coordinator/config/option.h"
#include "coordinator/config/policy.h"

/* Checks what applies to one age rule. `node` is its merged map, and `json` is what option_read() made of that. */
bool combination_check(const struct node *node, const struct json *json, const struct age_rule *age_rule,
                       struct error *err);
/* The part of that check which no other setting can change. */
bool combination_check_locks(const struct node *node, const struct task_options *task, struct error *err);

/* The granularity `key` of a wanted state's granularitySpec; false if the config leaves it open. */
bool combination_granularity(const struct wanted_state *wanted, const char *key, struct granularity *granularity);
