#include "common/memory.h"
#include "common/spelling.h"
#include "t/support/test.h"

#include <string.h>

static const char *const names[] = {"wiki", NULL, "wikipedia", "clicks", "skipOffsetFromLatest"};

static const struct {
    const char *typed, *meant;
} slips[] = {
    {"wkii", "wiki"},
    {"WIKI", "wiki"},
    {"wikipeida", "wikipedia"},
    {"click", "clicks"},
    {"skipOfsetFromLast", "skipOffsetFromLatest"},
    {"orders", NULL},
    {"", NULL},
};

TEST_EACH(the_nearest_name_is_suggested_unless_it_is_far, COUNT_OF(slips))
{
    ck_assert_pstr_eq(spelling_closest(slips[_i].typed, names, COUNT_OF(names)), slips[_i].meant);
}

TEST(overlong_names_get_no_suggestion)
{
    char name[1000] = "";
    memset(name, 'a', sizeof name - 1);
    ck_assert_ptr_null(spelling_closest(name, (const char *const[]){name}, 1));
}
