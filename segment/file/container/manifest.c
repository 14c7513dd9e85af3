#include "segment/file/container/manifest.h"

#include "common/text.h"

bool manifest_check_keys(const struct json *object, const char *const *known, struct error *err)
{
    JSON_EACH(member, json_is_object(object) ? object : NULL) {
        const char *const *key = known;
        while (*key != NULL && !text_equal(*key, json_key(member)))
            key++;
        if (*key == NULL && !json_is_null(member))
            return error_set(err, ERROR_UNSUPPORTED, "it has the unknown key \"%s\"", json_key(member));
    }
    return true;
}

const char *manifest_metric_name(const struct json *aggregator)
{
    const char *name = json_get_string(aggregator, "name", NULL);
    const struct json *inner = json_get(aggregator, "aggregator"); /* of a filtered one */
    return (name == NULL || *name == '\0') && inner != NULL ? manifest_metric_name(inner) : name;
}
