#include "compactor/storage/s3/s3_credentials.h"

#include "common/file.h"
#include "common/text.h"
#include "common/time/instant.h"
#include "compactor/storage/s3/command.h"

#include <string.h>
#include <strings.h>

#define BOM "\xEF\xBB\xBF"
#define BLANKS " \t\r"

enum {
    FILE_MAX_BYTES = 1024 * 1024,
    OUTPUT_MAX_BYTES = 64 * 1024,
};

const char *s3_environment(const char *name)
{
    const char *value = getenv(name);
    return value == NULL || *value == '\0' ? NULL : value;
}

static bool parse_process_output(const struct buffer *output, struct arena *arena, struct s3_credentials *credentials,
                                 struct error *err)
{
    /* The parser's own message could quote the output. */
    struct error unshown;
    struct json *json = json_parse(buffer_text(output), output->size, &unshown);
    credentials->access_key = arena_strdup(arena, json_get_string(json, "AccessKeyId", NULL));
    credentials->secret_key = arena_strdup(arena, json_get_string(json, "SecretAccessKey", NULL));
    credentials->session_token = arena_strdup(arena, json_get_string(json, "SessionToken", NULL));
    const char *expiration = json_get_string(json, "Expiration", NULL);
    bool ok = json_get_int64(json, "Version", 0) == 1 && credentials->access_key != NULL &&
              credentials->secret_key != NULL &&
              (expiration == NULL || instant_parse(expiration, strlen(expiration), &credentials->expires_ms, &unshown));
    json_free(json);
    return ok || error_set(err, ERROR_DENIED,
                           "it must print JSON with \"Version\": 1, \"AccessKeyId\" and \"SecretAccessKey\", and any "
                           "\"Expiration\" as an ISO 8601 time");
}

static bool from_process(const char *command, int64_t timeout_ms, struct arena *arena,
                         struct s3_credentials *credentials, struct error *err)
{
    struct buffer output = {0};
    bool ok = command_run(command, timeout_ms, OUTPUT_MAX_BYTES, &output, err) &&
              parse_process_output(&output, arena, credentials, err);
    buffer_free(&output);
    if (ok)
        return true;
    err->kind = ERROR_DENIED;
    error_add_hint(err, "run the command as tampd's user to see what it prints");
    return error_wrap(err, "the credential process");
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length > 0 && strchr(BLANKS, text[length - 1]) != NULL; length--)
        text[length - 1] = '\0';
    return text;
}

/* The config file writes "[profile name]" where the credentials file writes "[name]". */
static bool is_section_of(char *header, const char *profile)
{
    header[strcspn(header, "]")] = '\0';
    char *name = trim(header + 1);
    return text_equal(text_starts_with(name, "profile ") ? trim(name + strlen("profile")) : name, profile);
}

/* The results point into `text`. */
static void parse_profile(char *text, const char *profile, struct s3_credentials *credentials, const char **process)
{
    bool is_inside = false;
    for (text += text_starts_with(text, BOM) ? strlen(BOM) : 0; text != NULL;) {
        char *value = trim(strsep(&text, "\n"));
        if (*value == '[') {
            is_inside = is_section_of(value, profile);
            continue;
        }
        const char *key = trim(strsep(&value, "="));
        if (!is_inside || value == NULL)
            continue;
        if (strcasecmp(key, "aws_access_key_id") == 0)
            credentials->access_key = trim(value);
        else if (strcasecmp(key, "aws_secret_access_key") == 0)
            credentials->secret_key = trim(value);
        else if (strcasecmp(key, "aws_session_token") == 0)
            credentials->session_token = trim(value);
        else if (strcasecmp(key, "credential_process") == 0)
            *process = trim(value);
    }
}

static const char *shared_path(struct arena *arena, const char *variable, const char *name)
{
    const char *home = s3_environment("HOME");
    const char *path = s3_environment(variable);
    return path != NULL ? path : arena_printf(arena, "%s/.aws/%s", home == NULL ? "" : home, name);
}

static bool from_profile(const char *profile, int64_t timeout_ms, struct arena *arena,
                         struct s3_credentials *credentials, struct error *err)
{
    const char *paths[] = {
        shared_path(arena, "AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        shared_path(arena, "AWS_CONFIG_FILE", "config"),
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct buffer text = {0};
        const char *process = NULL;
        *credentials = (struct s3_credentials){.expires_ms = INT64_MAX};
        bool ok = file_read(paths[i], FILE_MAX_BYTES, &text, err) || err->kind == ERROR_NOT_FOUND;
        parse_profile(arena_strdup(arena, buffer_text(&text)), profile, credentials, &process);
        buffer_free(&text);
        if (!ok || (credentials->access_key != NULL && credentials->secret_key != NULL))
            return ok;
        if (process != NULL)
            return from_process(process, timeout_ms, arena, credentials, err);
    }
    error_fill(err, ERROR_DENIED, "no S3 credentials: the profile \"%s\" has none in %s or %s", profile, paths[0],
               paths[1]);
    return error_hint(err, "add them there, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or set "
                           "deepStorage.credentialProcess");
}

static bool from_first_source(const struct storage_options *options, struct arena *arena,
                              struct s3_credentials *credentials, struct error *err)
{
    if (options->credential_process != NULL)
        return from_process(options->credential_process, options->timeout_ms, arena, credentials, err);
    const char *access_key = s3_environment("AWS_ACCESS_KEY_ID");
    if (options->profile != NULL || access_key == NULL) {
        const char *profile = options->profile != NULL ? options->profile : s3_environment("AWS_PROFILE");
        return from_profile(profile != NULL ? profile : "default", options->timeout_ms, arena, credentials, err);
    }
    credentials->access_key = access_key;
    credentials->secret_key = s3_environment("AWS_SECRET_ACCESS_KEY");
    credentials->session_token = s3_environment("AWS_SESSION_TOKEN");
    return credentials->secret_key != NULL ||
           error_set(err, ERROR_DENIED, "AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not");
}

bool s3_credentials_find(const struct storage_options *options, struct arena *arena, struct s3_credentials *credentials,
                         struct error *err)
{
    *credentials = (struct s3_credentials){.expires_ms = INT64_MAX};
    if (!from_first_source(options, arena, credentials, err))
        return false;
    if (text_equal(credentials->session_token, ""))
        credentials->session_token = NULL;
    /* These two go into headers. */
    if (strpbrk(credentials->access_key, " \r\n") != NULL ||
        (credentials->session_token != NULL && strpbrk(credentials->session_token, " \r\n") != NULL))
        return error_set(err, ERROR_DENIED, "the S3 access key or session token holds a space or a line break");
    return true;
}
