/* document.h: the Smile of a nested row that has none stored, and the spelling of paths. */
#pragma once

#include "segment/file/encoding/smile.h"

/* Appends the document of a row that is not null, made from its paths. As in Druid, it lacks what those don't tell:
 * nulls, empty objects, booleans and the order of keys. ERROR_CORRUPT if the paths can't be of one document. */
bool document_rebuild(const struct nested_values *nested, size_t row, struct buffer *out, struct error *err);

/* Appends the step to an object's member. Before release 37 an empty key was a bare dot. */
void path_put_key(struct buffer *path, struct slice key, bool has_old_spelling);
/* False if the path is spelled alike before release 37 and since. */
bool path_may_have_empty_key(struct slice path);
