#include "compactor/storage/location.h"
#include "compactor/storage/storage.h"
#include "segment/hold.h"
#include "t/support/test.h"

#define BY_DRUID "/wiki/2024-01-01T00:00:00.000Z_2024-01-02T00:00:00.000Z/v/0/index"
#define LOCAL(path) "{'type': 'local', 'path': '" path "'}"
#define S3(bucket, key) "{'type': 's3_zip', 'bucket': '" bucket "', 'key': '" key "'}"
#define IN_DEEP "'type': 'local', 'directory': '/srv/deep'"
#define IN_PROD "'type': 's3', 'bucket': 'b', 'baseKey': 'prod'"

static const struct {
    const char *options;
    const char *load_specs;
    const char *suggested; /* NULL if nothing is held */
} locations[] = {
    {IN_DEEP, LOCAL("/srv/deep" BY_DRUID "/"), NULL},
    {"'type': 'local', 'directory': '/srv//./deep/'", LOCAL("/srv/deep" BY_DRUID ".zip"), NULL},
    {IN_DEEP, LOCAL("/srv/deep/wiki/tamp_task/0/index/"), NULL},
    {IN_DEEP, LOCAL("/old" BY_DRUID) "," LOCAL("/srv/deep" BY_DRUID), NULL},
    {IN_DEEP, LOCAL("/copied/by/hand"), NULL},
    {IN_DEEP, "{'type': 'hdfs'}, {'type': 'tombstone'}", NULL},
    {IN_DEEP, "", NULL},
    {IN_DEEP ", 'allowOtherLocation': true", LOCAL("/srv/deeper" BY_DRUID), NULL},
    {"'type': 'local', 'directory': '/wiki/deep'", LOCAL("/wiki/deep" BY_DRUID), NULL},
    {IN_DEEP, LOCAL("/srv/deeper" BY_DRUID), "{type: local, directory: /srv/deeper}"},
    {IN_DEEP, LOCAL("/srv/deep/segments" BY_DRUID), "{type: local, directory: /srv/deep/segments}"},
    {IN_DEEP, LOCAL("/copied/by/hand") "," LOCAL("/srv" BY_DRUID), "{type: local, directory: /srv}"},
    {IN_DEEP, LOCAL("/backup/wiki/0/index.zip"), "{type: local, directory: /backup}"},
    {IN_DEEP, LOCAL("/home/wiki/exports/2024/0/index"), NULL},
    {IN_DEEP, S3("b", "prod" BY_DRUID ".zip"), "{type: s3, bucket: b, baseKey: prod}"},
    {IN_PROD, S3("b", "prod" BY_DRUID ".zip"), NULL},
    {"'type': 's3', 'bucket': 'b', 'baseKey': '/prod/'", S3("b", "prod" BY_DRUID "/"), NULL},
    {IN_PROD, S3("c", "prod" BY_DRUID ".zip"), "{type: s3, bucket: c, baseKey: prod}"},
    {IN_PROD, S3("b", "wiki/2024_2025/v/0/index.zip"), "{type: s3, bucket: b}"},
    {IN_PROD, LOCAL("/copied/by/hand"), "{type: local}"},
};

TEST_EACH(a_result_is_held_unless_some_segment_lies_where_it_would, COUNT_OF(locations))
{
    struct error err = {0};
    struct json *json = test_json("{%s}", locations[_i].options);
    struct json *load_specs = test_json("[%s]", locations[_i].load_specs);
    struct storage_options options = storage_options_from_json(json);
    bool ok = storage_check_location(&(struct location_query){&options, "wiki", .load_specs = load_specs}, &err);
    ck_assert_int_eq(ok, locations[_i].suggested == NULL);
    if (!ok) {
        ck_assert_int_eq(hold_of_error(&err), HOLD_OTHER_STORAGE);
        ck_assert_contains(err.hint, locations[_i].suggested);
    }
    json_free(load_specs);
    json_free(json);
}
