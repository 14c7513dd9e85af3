/* leading.h: the input that begins a segment, whose unchanged blocks are then copied. Blocks hold a fixed number of
 * rows, so no other input can keep its own.
 *
 * It is told by two times, as spilled rows don't know their inputs, and the choice must be the same at any memory
 * limit. A wrong guess changes no row: each block is compared before it is copied. */
#pragma once

#include "compactor/merge/batch.h"

/* Sets the `first_block` of an open input, unless it has too few rows to gain. Safe from any thread that has it to
 * itself. */
bool leading_note_first_block(struct input *input, struct error *err);
/* For the batch's outputs in their order, each once. Sets `*leading` to NULL, or to an input that it has opened. */
bool leading_find(const struct batch *batch, const struct output *output, const struct input **leading,
                  struct error *err);
