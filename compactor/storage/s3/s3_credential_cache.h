/* s3_credential_cache.h: keeps credentials while they last. Safe from any thread; only getting them may block. */
#pragma once

#include "compactor/storage/s3/s3_credentials.h"

struct s3_credential_cache;

/* Borrows the options. */
struct s3_credential_cache *s3_credential_cache_new(const struct storage_options *options);
void s3_credential_cache_free(struct s3_credential_cache *cache);
/* A copy in `arena`. `*is_inherited` tells whether another process found them. Fails as s3_credentials_find(). */
bool s3_credential_cache_get(struct s3_credential_cache *cache, struct arena *arena, struct s3_credentials *credentials,
                             bool *is_inherited, struct error *err);
/* For credentials that S3 has refused. */
void s3_credential_cache_forget(struct s3_credential_cache *cache);
/* As storage_export_credentials() and storage_import_credentials(). */
struct json *s3_credential_cache_export(struct s3_credential_cache *cache);
void s3_credential_cache_import(struct s3_credential_cache *cache, const struct json *json);
