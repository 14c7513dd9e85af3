/* The parts of the S3 client that need no server; nothing here sends a request. t/system/test_s3.py has the rest. */
#include "common/clock.h"
#include "compactor/storage/s3/s3_credential_cache.h"
#include "compactor/storage/s3/s3_endpoint.h"
#include "compactor/storage/s3/s3_roles.h"
#include "compactor/storage/s3/s3_sign.h"
#include "compactor/storage/s3/s3_xml.h"
#include "t/support/test.h"

/* The expected signature is that of botocore's S3SigV4Auth for the same request. */
TEST(a_request_is_signed_as_the_aws_tools_sign_it)
{
    struct arena arena = {0};
    struct s3_headers headers = {0};
    s3_headers_add(&headers, &arena, "x-amz-server-side-encryption-aws-kms-key-id", "alias/a");
    s3_headers_add(&headers, &arena, "x-amz-server-side-encryption", "aws:kms");
    struct s3_signable request = {
        .method = "PUT",
        .host = "bucket.s3.example",
        .path = "/a%20b/index.zip",
        .query = "partNumber=1&uploadId=x%2By",
        .body_digest = text_sha256("body", 4),
        .region = "eu-west-1",
        .now_ms = INT64_C(1709251200000),
    };
    s3_sign(&request, &(struct s3_credentials){"access", "secret", "token", 0}, &arena, &headers);
    ck_assert_str_eq(headers.lines[headers.count - 1],
                     "authorization: AWS4-HMAC-SHA256 Credential=access/20240301/eu-west-1/s3/aws4_request, "
                     "SignedHeaders=host;x-amz-content-sha256;x-amz-date;x-amz-security-token;"
                     "x-amz-server-side-encryption;x-amz-server-side-encryption-aws-kms-key-id, "
                     "Signature=55ffb8995533c4441a77c2feef4a162e4a568ad53831c8884beef72e058d5675");
    arena_free(&arena);
}

static const struct {
    const char *options;
    const char *bucket;
    const char *key;
    const char *url;
} addresses[] = {
    {"'region': 'eu-west-1'", "b", "k/a b+é", "https://b.s3.eu-west-1.amazonaws.com/k/a%20b%2B%C3%A9"},
    {"'region': 'cn-north-1'", "b", "", "https://b.s3.cn-north-1.amazonaws.com.cn/"},
    {"'endpoint': 's3.example'", "a.b", "k", "https://s3.example/a.b/k"},
    {"'endpoint': 'http://S3.example:80/'", "b", "k", "http://b.s3.example/k"},
    {"'endpoint': 'https://s3.example:9000/s3/', 'pathStyle': true", "b", "", "https://s3.example:9000/s3/b"},
    {"'endpoint': 'http://192.0.2.1:9000'", "b", "k", "http://192.0.2.1:9000/b/k"},
    {"'endpoint': 'http://[::1]:9000'", "b", "k", "http://[::1]:9000/b/k"},
};

TEST_EACH(the_bucket_goes_into_the_host_where_it_can, COUNT_OF(addresses))
{
    struct error err;
    struct arena arena = {0};
    struct json *json = test_json("{%s}", addresses[_i].options);
    struct storage_options options = storage_options_from_json(json);
    struct s3_endpoint endpoint;
    ck_assert_ok(s3_endpoint_parse(&options, &arena, &endpoint, &err));
    struct s3_address address = s3_endpoint_address(&endpoint, addresses[_i].bucket, addresses[_i].key, &arena);
    ck_assert_str_eq(arena_printf(&arena, "%s://%s%s", endpoint.scheme, address.host, address.path), addresses[_i].url);
    json_free(json);
    arena_free(&arena);
}

static const char *const wrong_options[][2] = {
    {"'bucket': 's3://b'", "needs a bucket"},
    {"'bucket': 'b', 'region': 'a/b'", "not the name of an S3 region"},
    {"'bucket': 'b', 'endpoint': 'http://user:word@s3.example'", "neither credentials nor a query"},
    {"'bucket': 'b', 'partSizeBytes': 1000", "from 5 MiB"},
    {"'bucket': 'b', 'sse': 'aes'", "must be s3, kms or custom"},
    {"'bucket': 'b', 'endpoint': 'ftp://s3.example'", "deepStorage.endpoint: "},
    {"'bucket': 'b', 'sseKmsKeyId': 'alias/a'", "needs sse: kms"},
    {"'bucket': 'b', 'sse': 'custom'", "need each other"},
    {"'bucket': 'b', 'sse': 'custom', 'sseCustomerKeyFile': 'f', 'endpoint': 'http://s3.example'", "must be https"},
};

TEST_EACH(wrong_options_are_refused_before_any_request, COUNT_OF(wrong_options))
{
    struct error err;
    struct json *json = test_json("{'type': 's3', %s}", wrong_options[_i][0]);
    struct storage_options options = storage_options_from_json(json);
    ck_assert(storage_open(&options, &err) == NULL && err.kind == ERROR_CONFIG);
    ck_assert_contains(err.message, wrong_options[_i][1]);
    json_free(json);
}

TEST(a_load_spec_cannot_name_another_host)
{
    struct error err;
    struct storage_options options = {.type = STORAGE_S3, .bucket = "b", .endpoint = "http://127.0.0.1:1"};
    struct storage *storage = storage_open(&options, &err);
    struct json *load_spec = test_json("{'type': 's3_zip', 'bucket': 'other.example/', 'key': 'index.zip'}");
    ck_assert(!storage_can_fetch(storage, load_spec, &err) && err.kind == ERROR_UNSUPPORTED);
    json_set_string(load_spec, "bucket", "other");
    ck_assert_ok(storage_can_fetch(storage, load_spec, &err));
    json_set_string(load_spec, "key", "index.gz");
    ck_assert(!storage_can_fetch(storage, load_spec, &err));
    ck_assert_contains(err.message, "neither a prefix nor a zip");
    json_free(load_spec);
    storage_close(storage);
}

TEST(keys_in_the_environment_must_be_whole_and_fit_a_header)
{
    struct error err;
    struct arena arena = {0};
    struct s3_credentials found;
    const struct storage_options options = {.type = STORAGE_S3};
    setenv("AWS_ACCESS_KEY_ID", "access", 1);
    unsetenv("AWS_SECRET_ACCESS_KEY");
    ck_assert(!s3_credentials_find(&options, &arena, &found, &err) && err.kind == ERROR_DENIED);
    ck_assert_contains(err.message, "AWS_SECRET_ACCESS_KEY is not");

    setenv("AWS_SECRET_ACCESS_KEY", "secret", 1);
    setenv("AWS_SESSION_TOKEN", "two\nlines", 1);
    ck_assert(!s3_credentials_find(&options, &arena, &found, &err) && strstr(err.message, "two") == NULL);
    ck_assert_contains(err.message, "a line break");
    arena_free(&arena);
}

static const struct {
    const char *inherited;
    const char *access_key; /* NULL if there is none to be had */
} caches[] = {
    {"'refreshAt': 9000000000000", "old"},
    {"'refreshAt': 1, 'Expiration': '2200-01-01T00:00:00Z'", "old"},
    {"'refreshAt': 1, 'Expiration': '2020-01-01T00:00:00Z'", NULL},
    {"'refreshAt': 1", NULL},
};

TEST_EACH(credentials_outlast_their_source_only_while_they_are_known_to_be_good, COUNT_OF(caches))
{
    struct error err;
    struct arena arena = {0};
    const struct storage_options options = {.credential_process = "true", .timeout_ms = MINUTE_MS};
    struct s3_credential_cache *cache = s3_credential_cache_new(&options);
    struct json *json = test_json("{'AccessKeyId': 'old', 'SecretAccessKey': 's', %s}", caches[_i].inherited);
    s3_credential_cache_import(cache, json);
    struct s3_credentials found;
    bool is_inherited;
    bool ok = s3_credential_cache_get(cache, &arena, &found, &is_inherited, &err);
    ck_assert_pstr_eq(ok ? found.access_key : NULL, caches[_i].access_key);
    s3_credential_cache_forget(cache);
    ck_assert(!s3_credential_cache_get(cache, &arena, &found, &is_inherited, &err));
    s3_credential_cache_free(cache);
    json_free(json);
    arena_free(&arena);
}

static bool parse_xml(const char *text, struct arena *arena, const struct xml_element **root)
{
    struct buffer buffer = {0};
    buffer_add_text(&buffer, text);
    bool ok = s3_xml_parse(&buffer, arena, root);
    buffer_free(&buffer);
    return ok;
}

TEST(replies_are_read_as_xml)
{
    struct arena arena = {0};
    const struct xml_element *root;
    ck_assert(
        parse_xml("\n <?xml version='1.0'?><s:R xmlns:s='urn:s3'><!-- <C>no</C> --><KeyCount>2</KeyCount>"
                  "<C a='1'><O><Key>inner</Key></O><Key>a&amp;lt;&#34;&#x27;&#233;<![CDATA[<]]></Key></C><C/></s:R>",
                  &arena, &root));
    const struct xml_element *first = s3_xml_child(root, "C");
    ck_assert(s3_xml_is(root, "R") && s3_xml_is(first->next, "C") && first->next->next == NULL);
    ck_assert_str_eq(s3_xml_text(first, "Key"), "a&lt;\"'é<");
    ck_assert_str_eq(s3_xml_text(first->next, "Key"), "");
    ck_assert(!parse_xml("<R><C>cut short", &arena, &root));
    ck_assert(!parse_xml("<!DOCTYPE R [<!ENTITY e 'text'>]><R>&e;</R>", &arena, &root) && root == NULL);
    ck_assert(!parse_xml("", &arena, &root) && root == NULL);
    arena_free(&arena);
}

/* These two tests only spell addresses. */
TEST(sts_is_in_the_region_unless_another_is_named)
{
    struct arena arena = {0};
    struct storage_options options = {.region = "cn-north-1"};
    unsetenv("AWS_ENDPOINT_URL");
    unsetenv("AWS_ENDPOINT_URL_STS");
    ck_assert_str_eq(s3_sts_url(&options, &arena), "https://sts.cn-north-1.amazonaws.com.cn");
    setenv("AWS_ENDPOINT_URL_STS", "http://127.0.0.1:1", 1);
    ck_assert_str_eq(s3_sts_url(&options, &arena), "http://127.0.0.1:1");
    options.sts_endpoint = "http://127.0.0.1:2";
    ck_assert_str_eq(s3_sts_url(&options, &arena), "http://127.0.0.1:2");
    arena_free(&arena);
}

static const struct {
    const char *url;
    bool is_allowed;
} agents[] = {
    {"http://169.254.170.23:80/v1/credentials", true}, {"http://[fd00:ec2::23]:80/v1/credentials", true},
    {"https://agent.example:443/keys", true},          {"http://agent.example:80/keys", false},
    {"http://169.254.170.2.example:80/keys", false},   {"http://169.254.170.24:80/keys", false},
};

TEST_EACH(a_containers_token_travels_in_the_clear_only_to_its_own_agent, COUNT_OF(agents))
{
    struct error err;
    struct arena arena = {0};
    unsetenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agents[_i].url, 1);
    ck_assert_pstr_eq(s3_container_url(&arena, &err), agents[_i].is_allowed ? agents[_i].url : NULL);
    unsetenv("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    arena_free(&arena);
}
