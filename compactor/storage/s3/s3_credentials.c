#include "compactor/storage/s3/s3_credentials.h"

#include "common/clock.h"
#include "common/text.h"
#include "common/time/instant.h"
#include "compactor/storage/s3/command.h"
#include "compactor/storage/s3/s3_profile.h"
#include "compactor/storage/s3/s3_roles.h"

#include <string.h>

enum {
    OUTPUT_MAX_BYTES = 64 * 1024,
    PROCESS_ATTEMPTS = 3,
    PROCESS_RETRY_MS = 200,
    MAX_SOURCE_PROFILES = 8,
};

/* One search for credentials. */
struct credential_search {
    const struct storage_options *options;
    struct arena *arena;
    struct s3_credentials *found;
    struct error *err;
};

bool s3_credentials_from_json(const struct json *json, const char *token_key, struct arena *arena,
                              struct s3_credentials *credentials)
{
    *credentials = (struct s3_credentials){
        .access_key = arena_strdup(arena, json_get_string(json, "AccessKeyId", NULL)),
        .secret_key = arena_strdup(arena, json_get_string(json, "SecretAccessKey", NULL)),
        .session_token = arena_strdup(arena, json_get_string(json, token_key, NULL)),
        .expires_ms = INT64_MAX,
    };
    const char *expiration = json_get_string(json, "Expiration", NULL);
    struct error ignored;
    if (expiration != NULL && !instant_parse(expiration, strlen(expiration), &credentials->expires_ms, &ignored))
        return false;
    return credentials->access_key != NULL && credentials->secret_key != NULL;
}

static bool run_process(const struct credential_search *search, const char *command)
{
    struct buffer output = {0};
    bool ok = command_run(command, search->options->timeout_ms, OUTPUT_MAX_BYTES, &output, search->err);
    /* The parser's own message could quote the output. */
    struct json *json = ok ? json_parse_or_null(buffer_text(&output)) : NULL;
    if (ok && (json_get_int64(json, "Version", 0) != 1 ||
               !s3_credentials_from_json(json, "SessionToken", search->arena, search->found)))
        ok = error_set(search->err, ERROR_DENIED,
                       "it must print JSON with \"Version\": 1, \"AccessKeyId\" and \"SecretAccessKey\", and any "
                       "\"Expiration\" as an ISO 8601 time");
    json_free(json);
    buffer_free(&output);
    return ok;
}

/* Such a command asks a server, and exits with an error if that is busy. */
static bool from_process(const struct credential_search *search, const char *command)
{
    for (int attempt = 1; !run_process(search, command); attempt++) {
        if (search->err->kind != ERROR_FAILED || attempt == PROCESS_ATTEMPTS) {
            search->err->kind = ERROR_DENIED;
            error_add_hint(search->err, "run the command as tampd's user to see what it prints");
            return error_wrap(search->err, "the credential process");
        }
        clock_sleep_ms((int64_t)attempt * PROCESS_RETRY_MS);
    }
    return true;
}

static bool from_environment(const struct credential_search *search)
{
    *search->found =
        (struct s3_credentials){s3_environment("AWS_ACCESS_KEY_ID"), s3_environment("AWS_SECRET_ACCESS_KEY"),
                                s3_environment("AWS_SESSION_TOKEN"), INT64_MAX};
    if (search->found->access_key == NULL)
        return error_set(search->err, ERROR_DENIED, "AWS_ACCESS_KEY_ID is not set");
    if (search->found->secret_key == NULL)
        return error_set(search->err, ERROR_DENIED, "AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not");
    return true;
}

static bool from_web_identity(const struct credential_search *search)
{
    struct s3_role role = {s3_environment("AWS_ROLE_ARN"), .session_name = s3_environment("AWS_ROLE_SESSION_NAME")};
    const char *token_file = s3_environment("AWS_WEB_IDENTITY_TOKEN_FILE");
    if (role.arn == NULL || token_file == NULL)
        return error_set(search->err, ERROR_DENIED,
                         "a web identity needs AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN");
    return s3_role_of_web_identity(search->options, &role, token_file, search->arena, search->found, search->err);
}

static bool from_named_source(const struct credential_search *search, const char *source)
{
    if (text_equal(source, "webIdentity"))
        return from_web_identity(search);
    if (text_equal(source, "container"))
        return s3_role_of_container(search->options, search->arena, search->found, search->err);
    if (text_equal(source, "instance"))
        return s3_role_of_instance(search->options, search->arena, search->found, search->err);
    return error_set(search->err, ERROR_CONFIG, "deepStorage.credentials must be webIdentity, container or instance");
}

/* These two go into headers. */
static bool check_found(const struct credential_search *search)
{
    struct s3_credentials *found = search->found;
    if (text_equal(found->session_token, ""))
        found->session_token = NULL;
    if (strpbrk(found->access_key, " \r\n") != NULL ||
        (found->session_token != NULL && strpbrk(found->session_token, " \r\n") != NULL))
        return error_set(search->err, ERROR_DENIED, "the S3 access key or session token holds a space or a line break");
    return true;
}

static struct s3_role role_of(const struct s3_profile *profile)
{
    return (struct s3_role){profile->role_arn, profile->role_session_name, profile->external_id,
                            profile->duration_seconds};
}

/* With what has been found so far. */
static bool assume_role(const struct credential_search *search, const struct s3_profile *profile)
{
    struct s3_role role = role_of(profile);
    return check_found(search) && s3_role_assume(search->options, &role, search->arena, search->found, search->err);
}

static bool has_credentials(const struct s3_profile *profile)
{
    return profile->access_key != NULL || profile->process != NULL || profile->role_arn != NULL ||
           profile->interactive_key != NULL;
}

static bool refuse_interactive(const struct credential_search *search, const struct s3_profile *profile)
{
    error_fill(search->err, ERROR_DENIED, "the profile \"%s\" has %s, which needs a person to sign in", profile->name,
               profile->interactive_key);
    return error_hint(search->err, "use a role or keys, or set deepStorage.credentialProcess");
}

/* Leaves its role aside. */
static bool from_own_keys(const struct credential_search *search, const struct s3_profile *profile)
{
    if (profile->access_key != NULL) {
        *search->found =
            (struct s3_credentials){profile->access_key, profile->secret_key, profile->session_token, INT64_MAX};
        return true;
    }
    if (profile->process != NULL)
        return from_process(search, profile->process);
    if (profile->interactive_key != NULL)
        return refuse_interactive(search, profile);
    error_fill(search->err, ERROR_DENIED, "no S3 credentials: the profile \"%s\" has none in %s or %s", profile->name,
               profile->credentials_path, profile->config_path);
    return error_hint(search->err, "add them there, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or set "
                                   "deepStorage.credentials, as to `instance` for the role of an EC2 instance");
}

static bool from_credential_source(const struct credential_search *search, const struct s3_profile *profile)
{
    if (text_equal(profile->credential_source, "Environment"))
        return from_environment(search);
    if (text_equal(profile->credential_source, "EcsContainer"))
        return from_named_source(search, "container");
    if (text_equal(profile->credential_source, "Ec2InstanceMetadata")) {
        error_fill(search->err, ERROR_DENIED,
                   "the profile \"%s\" wants the instance's role, which tamp uses only if its own config says so",
                   profile->name);
        return error_hint(search->err, "set deepStorage: {credentials: instance, profile: %s}", profile->name);
    }
    error_fill(search->err, ERROR_DENIED, "the profile \"%s\" has a role_arn, and no way to assume it", profile->name);
    return error_hint(search->err, "give it a source_profile, a web_identity_token_file, or a credential_source of "
                                   "Environment or EcsContainer");
}

/* Follows source_profile to the credentials with which the first role is assumed, and then assumes each in turn. */
static bool from_profile(const struct credential_search *search, const struct s3_profile *first)
{
    struct s3_profile chain[MAX_SOURCE_PROFILES] = {*first};
    size_t roles = 0; /* the profiles, from the first, whose roles remain to be assumed */
    for (;;) {
        const struct s3_profile *profile = &chain[roles];
        bool ok;
        /* As in the AWS tools, a source that has keys is taken for them, even if it has a role too. */
        if (profile->role_arn == NULL || (roles > 0 && profile->access_key != NULL)) {
            ok = from_own_keys(search, profile);
        } else if (profile->interactive_key != NULL) {
            ok = refuse_interactive(search, profile);
        } else if (profile->web_identity_token_file != NULL) {
            struct s3_role role = role_of(profile);
            ok = s3_role_of_web_identity(search->options, &role, profile->web_identity_token_file, search->arena,
                                         search->found, search->err);
        } else if (profile->source_profile == NULL) {
            ok = from_credential_source(search, profile);
            roles++;
        } else if (++roles == MAX_SOURCE_PROFILES) {
            ok = error_set(search->err, ERROR_DENIED, "the chain of source_profile from \"%s\" does not end",
                           first->name);
        } else if (s3_profile_read(profile->source_profile, search->arena, &chain[roles], search->err)) {
            continue;
        } else {
            ok = false;
        }
        while (ok && roles > 0)
            ok = assume_role(search, &chain[--roles]);
        return ok;
    }
}

static bool from_first_source(const struct credential_search *search)
{
    const struct storage_options *options = search->options;
    if (options->credential_process != NULL)
        return from_process(search, options->credential_process);

    struct s3_profile profile = {0};
    if (options->profile != NULL && !s3_profile_read(options->profile, search->arena, &profile, search->err))
        return false;
    if (options->credentials != NULL) {
        if (!from_named_source(search, options->credentials))
            return false;
        return profile.role_arn == NULL || assume_role(search, &profile);
    }
    if (options->profile != NULL)
        return from_profile(search, &profile);
    if (s3_environment("AWS_ACCESS_KEY_ID") != NULL)
        return from_environment(search);

    /* A container's user often has a home that it may not read. */
    bool was_read = s3_profile_read(NULL, search->arena, &profile, search->err);
    if (was_read && has_credentials(&profile))
        return from_profile(search, &profile);
    if (s3_environment("AWS_WEB_IDENTITY_TOKEN_FILE") != NULL)
        return from_web_identity(search);
    if (s3_is_in_container())
        return from_named_source(search, "container");
    return was_read && from_own_keys(search, &profile);
}

bool s3_credentials_find(const struct storage_options *options, struct arena *arena, struct s3_credentials *credentials,
                         struct error *err)
{
    struct credential_search search = {options, arena, credentials, err};
    return from_first_source(&search) && check_found(&search);
}
