/* slice_sweep.h: steps through slices that may lie in a mapped file, in the order of their addresses. A look at the
 * start of each, or at one here and there, brings in pages far quicker than the pager's thread would notice. */
#pragma once

#include "common/memory.h"
#include "common/pager.h"
#include "segment/file/slice.h"

enum {
    SWEEP_STEP_SLICES = 16384,
    SWEEP_STEP_BYTES = 2 * PAGER_MOST_BYTES_OF_A_FAULT,
};

/* How many of the slices to read next: at least one, and no more than begin within a step's bytes. Tells the pager. */
static inline size_t slice_sweep_step(const struct slice *slices, size_t count)
{
    uintptr_t start = (uintptr_t)slices[0].data;
    if (start == 0)
        return 1;
    size_t step = MIN_OF(count, (size_t)SWEEP_STEP_SLICES);
    while ((uintptr_t)slices[step - 1].data > start + SWEEP_STEP_BYTES)
        step /= 2;
    uintptr_t end = (uintptr_t)slices[MIN_OF(step, count - 1)].data;
    if (end > start)
        pager_note_jumps((int64_t)MIN_OF(end - start, (uintptr_t)SWEEP_STEP_BYTES + PAGER_MOST_BYTES_OF_A_FAULT));
    return step;
}
