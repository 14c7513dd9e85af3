#include "compactor/storage/s3/s3_endpoint.h"

#include "common/text.h"
#include "compactor/storage/s3/s3_profile.h"

#include <string.h>

#define HOST_LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

bool s3_is_plain_name(const char *name)
{
    return *name != '\0' && *name != '.' &&
           name[strspn(name, HOST_LABEL_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._")] == '\0';
}

const char *s3_region(const struct storage_options *options, struct arena *arena)
{
    const char *choices[] = {options->region, s3_environment("AWS_REGION"), s3_environment("AWS_DEFAULT_REGION")};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (choices[i] != NULL)
            return choices[i];
    }
    struct s3_profile profile;
    struct error unreadable; /* is reported if the profile is needed for credentials */
    bool was_read = s3_profile_read(options->profile, arena, &profile, &unreadable);
    return was_read && profile.region != NULL ? profile.region : "us-east-1";
}

const char *s3_amazon_url(const char *service, const char *region, struct arena *arena)
{
    return arena_printf(arena, "https://%s.%s.amazonaws.com%s", service, region,
                        text_starts_with(region, "cn-") ? ".cn" : "");
}

static const char *find_url(const struct storage_options *options, const char *region, struct arena *arena)
{
    if (options->endpoint == NULL)
        return s3_amazon_url("s3", region, arena);
    /* Druid's own setting is often a bare host name. */
    return strstr(options->endpoint, "://") != NULL ? options->endpoint
                                                    : arena_printf(arena, "https://%s", options->endpoint);
}

static const char *without_suffix(const char *text, const char *suffix, struct arena *arena)
{
    return arena_strndup(arena, text, strlen(text) - (text_ends_with(text, suffix) ? strlen(suffix) : 0));
}

const char *s3_host_of(const struct url *url, struct arena *arena)
{
    return without_suffix(strstr(url->origin, "://") + strlen("://"), url->secure ? ":443" : ":80", arena);
}

bool s3_endpoint_parse(const struct storage_options *options, struct arena *arena, struct s3_endpoint *endpoint,
                       struct error *err)
{
    const char *region = arena_strdup(arena, s3_region(options, arena));
    if (!s3_is_plain_name(region))
        return error_set(err, ERROR_CONFIG, "\"%s\" is not the name of an S3 region", region);
    struct url url;
    if (!url_parse(find_url(options, region, arena), arena, &url, err))
        return error_wrap(err, "deepStorage.endpoint");
    if (url.user != NULL || strchr(url.path, '?') != NULL)
        return error_set(err, ERROR_CONFIG, "deepStorage.endpoint must hold neither credentials nor a query");

    const char *host = s3_host_of(&url, arena);
    bool is_address = *host == '[' || host[strspn(host, "0123456789.:")] == '\0';
    *endpoint = (struct s3_endpoint){
        .scheme = url.secure ? "https" : "http",
        .host = host,
        .base_path = without_suffix(url.path, "/", arena),
        .region = region,
        .path_style = options->path_style || is_address || url.loopback,
        .is_private = url.secure || url.loopback,
    };
    return true;
}

struct s3_address s3_endpoint_address(const struct s3_endpoint *endpoint, const char *bucket, const char *key,
                                      struct arena *arena)
{
    /* A wildcard certificate covers one label, so a bucket with a dot goes into the path. */
    bool is_in_host = !endpoint->path_style && bucket[strspn(bucket, HOST_LABEL_CHARACTERS)] == '\0';
    struct buffer path = {0};
    buffer_add_text(&path, endpoint->base_path);
    if (!is_in_host)
        buffer_printf(&path, "/%s", bucket);
    if (is_in_host || *key != '\0')
        buffer_add_char(&path, '/');
    text_add_url_encoded(&path, key, "/");
    struct s3_address address = {
        .host = is_in_host ? arena_printf(arena, "%s.%s", bucket, endpoint->host) : endpoint->host,
        .path = arena_strdup(arena, buffer_text(&path)),
    };
    buffer_free(&path);
    return address;
}
