/* describe_encoding.h: how a column is stored, for people, in the words of Druid's indexSpec. */
#pragma once

#include "common/buffer.h"
#include "segment/file/reader.h"

/* Appends such text as "frontCoded v1 by 4, lz4, roaring". `column` is a supported one of this reader's own. */
void segment_describe_encoding(const struct segment_reader *reader, const struct column_info *column,
                               struct buffer *out);
