/* trial.h: refines advice by merging a sample under candidate settings. It reads the database and deep storage, and
 * writes only to a scratch folder. */
#pragma once

#include "coordinator/advice/sample.h"

/* Adds the settings that paid, and predicts anew. What could not be tried becomes a finding. */
void trial_refine(const struct trial_setting *setting, struct advice *advice);
