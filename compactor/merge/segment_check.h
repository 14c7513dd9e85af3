/* segment_check.h: reads all of a segment that anyone has written, to find damage. */
#pragma once

#include "segment/file/reader.h"

/* Checks the dictionaries, rows, indexes, times, sketches and documents of the base table and of each projection.
 * ERROR_CORRUPT names the column; the caller adds which segment it is. If nothing is damaged but a column can't be
 * read, ERROR_UNSUPPORTED. `on_progress` gets a fraction from 0 to 1. */
bool segment_check(const struct segment_reader *reader, void (*on_progress)(void *context, double fraction),
                   void *context, struct error *err);
