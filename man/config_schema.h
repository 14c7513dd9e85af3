/* config_schema.h: an option table as a JSON Schema, for editors and for checks that have no tampctl. */
#pragma once

#include "coordinator/config/option.h"

/* To standard output. With `expands_variables`, any value may be text that holds "${env:". */
void config_schema_print(const struct option_table *table, const char *title, bool expands_variables);
