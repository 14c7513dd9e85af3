/* s3_profile.h: the settings that tamp shares with the AWS tools: environment variables, and the profiles in the shared
 * credentials file and the shared config file. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

/* NULL if the variable is unset or empty. */
const char *s3_environment(const char *name);

/* A setting is NULL if neither file has it. */
struct s3_profile {
    const char *name;
    const char *credentials_path, *config_path;

    const char *access_key, *secret_key, *session_token; /* both of the first two, or neither */
    const char *process;
    const char *role_arn, *role_session_name, *external_id, *duration_seconds;
    const char *source_profile, *credential_source, *web_identity_token_file;
    const char *interactive_key; /* one that needs a person, such as mfa_serial */
    const char *region;
};

/* `name` may be NULL, for AWS_PROFILE or else "default". A missing file counts as empty, and the credentials file wins
 * over the config file. Strings live in `arena`. */
bool s3_profile_read(const char *name, struct arena *arena, struct s3_profile *profile, struct error *err);
