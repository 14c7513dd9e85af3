/* spelling.h: finds what a misspelt name was meant to be. */
#pragma once

#include <stddef.h>

/* The name that is fewest typing slips away from `text`, letter case aside; NULL if none is near enough to suggest.
 * NULL names are skipped. */
const char *spelling_closest(const char *text, const char *const *names, size_t count);
