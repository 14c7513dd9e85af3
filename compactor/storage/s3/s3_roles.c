#include "compactor/storage/s3/s3_roles.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/http.h"
#include "common/time/instant.h"
#include "common/url.h"
#include "compactor/storage/s3/s3_endpoint.h"
#include "compactor/storage/s3/s3_profile.h"
#include "compactor/storage/s3/s3_sign.h"
#include "compactor/storage/s3/s3_xml.h"

#include <string.h>

#define INSTANCE_ROLES_PATH "/latest/meta-data/iam/security-credentials/"

enum {
    TOKEN_MAX_BYTES = 64 * 1024,
    AGENT_TIMEOUT_MS = 5000, /* it is on this machine, so it answers at once or never */
};

static const char *without_end(const char *text, const char *characters, struct arena *arena)
{
    size_t length = strlen(text);
    while (length > 0 && strchr(characters, text[length - 1]) != NULL)
        length--;
    return arena_strndup(arena, text, length);
}

/* A token is one line, and may go into a header. On failure: NULL. */
static const char *check_token(const char *text, struct arena *arena, struct error *err)
{
    const char *token = without_end(text_skip_bom(text), " \t\r\n", arena);
    if (*token != '\0' && strpbrk(token, "\r\n") == NULL)
        return token;
    error_fill(err, ERROR_DENIED, "its token is empty, or has several lines");
    return NULL;
}

static const char *read_token(const char *path, struct arena *arena, struct error *err)
{
    struct buffer text = {0};
    const char *token = NULL;
    if (file_read(path, TOKEN_MAX_BYTES, &text, err))
        token = check_token(buffer_text(&text), arena, err);
    else
        err->kind = ERROR_DENIED;
    buffer_free(&text);
    return token;
}

static bool send_once(const char *ca_file, const struct http_request *request, struct http_reply *reply,
                      struct error *err)
{
    struct http_client *http = http_client_new(ca_file);
    bool ok = http_send(http, request, reply, err);
    http_client_free(http);
    return ok;
}

static bool is_passing(int status)
{
    return status >= 500 || status == 429;
}

const char *s3_sts_url(const struct storage_options *options, struct arena *arena)
{
    const char *overrides[] = {options->sts_endpoint, s3_environment("AWS_ENDPOINT_URL_STS"),
                               s3_environment("AWS_ENDPOINT_URL")};
    for (size_t i = 0; i < COUNT_OF(overrides); i++) {
        if (overrides[i] != NULL)
            return overrides[i];
    }
    return s3_amazon_url("sts", s3_region(options, arena), arena);
}

static void add_field(struct buffer *form, const char *name, const char *value)
{
    if (value == NULL)
        return;
    buffer_printf(form, "&%s=", name);
    text_add_url_encoded(form, value, NULL);
}

static struct buffer begin_form(const char *action, const struct s3_role *role)
{
    struct buffer form = {0};
    buffer_printf(&form, "Action=%s&Version=2011-06-15", action);
    add_field(&form, "RoleArn", role->arn);
    add_field(&form, "RoleSessionName", role->session_name != NULL ? role->session_name : "tamp");
    add_field(&form, "DurationSeconds", role->duration_seconds);
    return form;
}

static bool read_sts_reply(const struct http_reply *reply, const char *action, struct arena *arena,
                           struct s3_credentials *credentials, struct error *err)
{
    const struct xml_element *root;
    bool is_whole = s3_xml_parse(&reply->body, arena, &root);
    if (reply->status / 100 != 2) {
        const struct xml_element *refusal = s3_xml_is(root, "Error") ? root : s3_xml_child(root, "Error");
        const char *code = s3_xml_text(refusal, "Code"), *message = s3_xml_text(refusal, "Message");
        bool passes =
            is_passing(reply->status) || strstr(code, "Throttl") != NULL || text_equal(code, "IDPCommunicationError");
        error_fill(err, passes ? ERROR_UNAVAILABLE : ERROR_DENIED, "HTTP %d%s%s%s%s", reply->status, *code ? " " : "",
                   code, *message ? ": " : "", message);
        return passes ? false : error_hint(err, "check the role's name and its trust policy");
    }

    const struct xml_element *keys =
        s3_xml_child(s3_xml_child(root, arena_printf(arena, "%sResult", action)), "Credentials");
    const char *expiration = s3_xml_text(keys, "Expiration");
    *credentials = (struct s3_credentials){s3_xml_text(keys, "AccessKeyId"), s3_xml_text(keys, "SecretAccessKey"),
                                           .session_token = s3_xml_text(keys, "SessionToken")};
    if (!is_whole || *credentials->access_key == '\0' || *credentials->secret_key == '\0' ||
        !instant_parse(expiration, strlen(expiration), &credentials->expires_ms, err))
        return error_set(err, ERROR_DENIED, "its reply holds no credentials");
    return true;
}

/* `signer` is NULL for a call that needs no signature. */
static bool ask_sts(const struct storage_options *options, const char *action, const struct buffer *form,
                    const struct s3_credentials *signer, struct arena *arena, struct s3_credentials *credentials,
                    struct error *err)
{
    struct url url;
    if (!url_parse(s3_sts_url(options, arena), arena, &url, err))
        return error_wrap(err, "the STS endpoint");
    struct s3_signable signable = {
        .method = "POST",
        .host = s3_host_of(&url, arena),
        .path = *url.path != '\0' ? url.path : "/",
        .query = "",
        .body_digest = text_sha256(form->data, form->size),
        .region = s3_region(options, arena),
        .now_ms = clock_now_ms(),
        .service = "sts",
    };
    struct s3_headers headers = {0};
    s3_headers_add(&headers, arena, "content-type", "application/x-www-form-urlencoded");
    if (signer != NULL)
        s3_sign(&signable, signer, arena, &headers);

    struct http_request request = {
        .method = "POST",
        .url = arena_printf(arena, "%s%s", url.origin, signable.path),
        .headers = headers.lines,
        .header_count = headers.count,
        .body = form->data,
        .body_size = form->size,
        .timeout_ms = options->timeout_ms,
    };
    struct http_reply reply;
    bool ok =
        send_once(options->ca_file, &request, &reply, err) && read_sts_reply(&reply, action, arena, credentials, err);
    http_reply_free(&reply);
    return ok || error_wrap(err, "STS at %s", url.origin);
}

bool s3_role_assume(const struct storage_options *options, const struct s3_role *role, struct arena *arena,
                    struct s3_credentials *credentials, struct error *err)
{
    struct s3_credentials signer = *credentials;
    struct buffer form = begin_form("AssumeRole", role);
    add_field(&form, "ExternalId", role->external_id);
    bool ok = ask_sts(options, "AssumeRole", &form, &signer, arena, credentials, err);
    buffer_free(&form);
    return ok || error_wrap(err, "the role %s", role->arn);
}

bool s3_role_of_web_identity(const struct storage_options *options, const struct s3_role *role, const char *token_file,
                             struct arena *arena, struct s3_credentials *credentials, struct error *err)
{
    const char *token = read_token(token_file, arena, err);
    struct buffer form = begin_form("AssumeRoleWithWebIdentity", role);
    add_field(&form, "WebIdentityToken", token);
    bool ok = token != NULL && ask_sts(options, "AssumeRoleWithWebIdentity", &form, NULL, arena, credentials, err);
    buffer_free(&form);
    return ok || error_wrap(err, "the web identity for %s", role->arn);
}

/* Gives the reply's body, or NULL. An agent is asked past any proxy, which would reach its own machine's. */
static const char *ask_agent(const struct storage_options *options, const char *method, const char *url,
                             const char *header, struct arena *arena, struct error *err)
{
    struct http_request request = {
        .method = method,
        .url = url,
        .headers = &header,
        .header_count = header != NULL,
        .timeout_ms = MIN_OF(options->timeout_ms, AGENT_TIMEOUT_MS),
        .no_proxy = !text_starts_with(url, "https:"),
    };
    struct http_reply reply;
    bool ok = send_once(options->ca_file, &request, &reply, err);
    if (ok && reply.status / 100 != 2)
        ok = error_set(err, is_passing(reply.status) ? ERROR_UNAVAILABLE : ERROR_DENIED, "HTTP %d", reply.status);
    const char *body = ok ? arena_strdup(arena, buffer_text(&reply.body)) : NULL;
    http_reply_free(&reply);
    return body;
}

static bool ask_agent_for_keys(const struct storage_options *options, const char *url, const char *header,
                               struct arena *arena, struct s3_credentials *credentials, struct error *err)
{
    const char *body = ask_agent(options, "GET", url, header, arena, err);
    if (body == NULL)
        return false;
    struct json *json = json_parse_or_null(body);
    bool ok = s3_credentials_from_json(json, "Token", arena, credentials);
    json_free(json);
    return ok || error_set(err, ERROR_DENIED, "its reply holds no credentials");
}

bool s3_is_in_container(void)
{
    return s3_environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != NULL ||
           s3_environment("AWS_CONTAINER_CREDENTIALS_FULL_URI") != NULL;
}

/* The addresses at which ECS and EKS put their agents. */
static bool is_link_local_agent(const struct url *url)
{
    return text_starts_with(url->origin, "http://169.254.170.2:") ||
           text_starts_with(url->origin, "http://169.254.170.23:") ||
           text_starts_with(url->origin, "http://[fd00:ec2::23]:");
}

const char *s3_container_url(struct arena *arena, struct error *err)
{
    const char *text = s3_environment("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *relative = s3_environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    if (relative != NULL) {
        const char *base = s3_environment("AWS_CONTAINER_SERVICE_ENDPOINT");
        text = arena_printf(arena, "%s/%s", without_end(base != NULL ? base : "http://169.254.170.2", "/", arena),
                            relative + strspn(relative, "/"));
    }
    struct url url;
    if (text == NULL)
        error_fill(err, ERROR_DENIED,
                   "neither AWS_CONTAINER_CREDENTIALS_RELATIVE_URI nor AWS_CONTAINER_CREDENTIALS_FULL_URI is set");
    else if (!url_parse(text, arena, &url, err))
        err->kind = ERROR_DENIED;
    else if (!url.secure && !url.loopback && !is_link_local_agent(&url))
        error_fill(err, ERROR_DENIED, "%s is neither https, nor loopback, nor the agent of ECS or EKS", url.origin);
    else
        return arena_printf(arena, "%s%s", url.origin, url.path);
    return NULL;
}

static bool ask_container(const struct storage_options *options, struct arena *arena,
                          struct s3_credentials *credentials, struct error *err)
{
    const char *url = s3_container_url(arena, err);
    if (url == NULL)
        return false;
    const char *token_file = s3_environment("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *token = s3_environment("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    const char *header = NULL;
    if (token_file != NULL || token != NULL) {
        token = token_file != NULL ? read_token(token_file, arena, err) : check_token(token, arena, err);
        if (token == NULL)
            return false;
        header = arena_printf(arena, "Authorization: %s", token);
    }
    return ask_agent_for_keys(options, url, header, arena, credentials, err);
}

bool s3_role_of_container(const struct storage_options *options, struct arena *arena,
                          struct s3_credentials *credentials, struct error *err)
{
    return ask_container(options, arena, credentials, err) || error_wrap(err, "the container's credentials");
}

/* By version 2 of the service, which every instance has. */
static bool ask_instance(const struct storage_options *options, struct arena *arena, struct s3_credentials *credentials,
                         struct error *err)
{
    const char *disabled_text = s3_environment("AWS_EC2_METADATA_DISABLED");
    bool disabled;
    if (disabled_text != NULL && text_to_bool(disabled_text, &disabled) && disabled)
        return error_set(err, ERROR_DENIED, "AWS_EC2_METADATA_DISABLED forbids asking for it");
    const char *base = s3_environment("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    base = without_end(base != NULL ? base : "http://169.254.169.254", "/", arena);

    const char *token = ask_agent(options, "PUT", arena_printf(arena, "%s/latest/api/token", base),
                                  "X-aws-ec2-metadata-token-ttl-seconds: 60", arena, err);
    if (token == NULL)
        return error_hint(err, "in a container, the instance's HttpPutResponseHopLimit must be at least 2");
    token = check_token(token, arena, err);
    if (token == NULL)
        return false;
    const char *header = arena_printf(arena, "X-aws-ec2-metadata-token: %s", token);

    const char *roles_url = arena_printf(arena, "%s" INSTANCE_ROLES_PATH, base);
    const char *roles = ask_agent(options, "GET", roles_url, header, arena, err);
    if (roles == NULL)
        return error_hint(err, "check that the instance has a role");
    struct buffer url = {0};
    buffer_add_text(&url, roles_url);
    text_add_url_encoded(&url, arena_strndup(arena, roles, strcspn(roles, "\r\n")), "+=,@");
    bool ok = ask_agent_for_keys(options, url.data, header, arena, credentials, err);
    buffer_free(&url);
    return ok;
}

bool s3_role_of_instance(const struct storage_options *options, struct arena *arena, struct s3_credentials *credentials,
                         struct error *err)
{
    return ask_instance(options, arena, credentials, err) || error_wrap(err, "the instance's role");
}
