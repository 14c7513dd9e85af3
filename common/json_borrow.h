/* json_borrow.h: the one exception to the rule that a tree owns all that is in it. */
#pragma once

#include "common/json.h"

/* Stands for an object of another tree, without a copy of its members. That object must neither change nor be freed
 * while this is in use, and this must not be changed. */
struct json *json_borrow(const struct json *object);
