/* rewrite.h: reads all of a segment, checks it, and writes the same rows again. */
#pragma once

#include "segment/file/index_spec.h"

/* With `to` NULL, nothing is encoded or written. */
bool rewrite_segment(const char *from, const char *to, const struct index_spec *spec, struct error *err);
