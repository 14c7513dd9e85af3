/* s3_roles.h: temporary credentials, from STS, from a container's agent or from the instance metadata service.
 * Each call blocks, with a deadline. Strings live in `arena`. ERROR_UNAVAILABLE is worth another try, and every other
 * failure is ERROR_DENIED or ERROR_CONFIG. No message shows a secret. */
#pragma once

#include "compactor/storage/s3/s3_credentials.h"

struct s3_role {
    const char *arn;
    const char *session_name; /* may be NULL, as may the next two */
    const char *external_id;
    const char *duration_seconds;
};

/* Assumes the role with the credentials in `*credentials`, and replaces them by the role's. */
bool s3_role_assume(const struct storage_options *options, const struct s3_role *role, struct arena *arena,
                    struct s3_credentials *credentials, struct error *err);
/* The file is read each time, since Kubernetes replaces it. */
bool s3_role_of_web_identity(const struct storage_options *options, const struct s3_role *role, const char *token_file,
                             struct arena *arena, struct s3_credentials *credentials, struct error *err);
bool s3_role_of_container(const struct storage_options *options, struct arena *arena,
                          struct s3_credentials *credentials, struct error *err);
bool s3_role_of_instance(const struct storage_options *options, struct arena *arena, struct s3_credentials *credentials,
                         struct error *err);

/* Where these calls go, and whether the environment names a container's agent. None of the three asks a server. */
const char *s3_sts_url(const struct storage_options *options, struct arena *arena);
/* NULL with ERROR_DENIED if the environment names no agent, or one to which a token must not be sent. */
const char *s3_container_url(struct arena *arena, struct error *err);
bool s3_is_in_container(void);
