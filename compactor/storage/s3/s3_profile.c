#include "compactor/storage/s3/s3_profile.h"

#include "common/file.h"
#include "common/text.h"

#include <string.h>
#include <strings.h>

#define BLANKS " \t\r"

enum {
    FILE_MAX_BYTES = 1024 * 1024
};

static const struct {
    const char *key;
    size_t offset;
} settings[] = {
    {"aws_access_key_id", offsetof(struct s3_profile, access_key)},
    {"aws_secret_access_key", offsetof(struct s3_profile, secret_key)},
    {"aws_session_token", offsetof(struct s3_profile, session_token)},
    {"credential_process", offsetof(struct s3_profile, process)},
    {"role_arn", offsetof(struct s3_profile, role_arn)},
    {"role_session_name", offsetof(struct s3_profile, role_session_name)},
    {"external_id", offsetof(struct s3_profile, external_id)},
    {"duration_seconds", offsetof(struct s3_profile, duration_seconds)},
    {"source_profile", offsetof(struct s3_profile, source_profile)},
    {"credential_source", offsetof(struct s3_profile, credential_source)},
    {"web_identity_token_file", offsetof(struct s3_profile, web_identity_token_file)},
    {"region", offsetof(struct s3_profile, region)},
};

const char *s3_environment(const char *name)
{
    const char *value = getenv(name);
    return value == NULL || *value == '\0' ? NULL : value;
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

static void take_setting(struct s3_profile *profile, const char *key, const char *value)
{
    static const char *const interactive[] = {"mfa_serial", "sso_session", "sso_start_url"};
    if (text_find(key, interactive, COUNT_OF(interactive)) >= 0)
        profile->interactive_key = key;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcasecmp(key, settings[i].key) == 0)
            *(const char **)((char *)profile + settings[i].offset) = value;
    }
}

/* The settings point into `text`. */
static void parse(char *text, struct s3_profile *profile)
{
    bool is_inside = false;
    size_t nested_above = SIZE_MAX; /* a key with no value heads the lines that are indented further: one service's */
    while (text != NULL) {
        char *line = strsep(&text, "\n");
        size_t indent = strspn(line, " \t");
        char *value = trim(line);
        if (*value == '[') {
            is_inside = is_section_of(value, profile->name);
            nested_above = SIZE_MAX;
            continue;
        }
        const char *key = trim(strsep(&value, "="));
        if (!is_inside || value == NULL || *key == '#' || *key == ';' || indent > nested_above)
            continue;
        value = trim(value);
        nested_above = *value == '\0' ? indent : SIZE_MAX;
        if (*value != '\0')
            take_setting(profile, key, value);
    }
}

/* Lays the file's settings over the profile's. Keys count only as a whole set, from one file. */
static bool read_file(const char *path, struct arena *arena, struct s3_profile *profile, struct error *err)
{
    struct buffer text = {0};
    bool ok = file_read(path, FILE_MAX_BYTES, &text, err) || err->kind == ERROR_NOT_FOUND;
    struct s3_profile before = *profile;
    profile->access_key = profile->secret_key = profile->session_token = NULL;
    parse(arena_strdup(arena, text_skip_bom(buffer_text(&text))), profile);
    buffer_free(&text);
    if (profile->access_key == NULL || profile->secret_key == NULL) {
        bool keeps_keys = profile->process == before.process;
        profile->access_key = keeps_keys ? before.access_key : NULL;
        profile->secret_key = keeps_keys ? before.secret_key : NULL;
        profile->session_token = keeps_keys ? before.session_token : NULL;
    }
    return ok;
}

static const char *shared_path(struct arena *arena, const char *variable, const char *name)
{
    const char *home = s3_environment("HOME");
    const char *path = s3_environment(variable);
    return path != NULL ? path : arena_printf(arena, "%s/.aws/%s", home == NULL ? "" : home, name);
}

bool s3_profile_read(const char *name, struct arena *arena, struct s3_profile *profile, struct error *err)
{
    if (name == NULL)
        name = s3_environment("AWS_PROFILE");
    *profile = (struct s3_profile){
        .name = name != NULL ? name : "default",
        .credentials_path = shared_path(arena, "AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        .config_path = shared_path(arena, "AWS_CONFIG_FILE", "config"),
    };
    return read_file(profile->config_path, arena, profile, err) &&
           read_file(profile->credentials_path, arena, profile, err);
}
