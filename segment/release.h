/* release.h: what each release of Druid can do. */
#pragma once

#include <stdbool.h>

/* Whether the publishing protocol has been run on this release of Druid. */
static inline bool release_is_tested(int release)
{
    return release == 33 || release == 37;
}
