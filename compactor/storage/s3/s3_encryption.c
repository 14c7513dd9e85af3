#include "compactor/storage/s3/s3_encryption.h"

#include "common/file.h"
#include "segment/hold.h"

#include <openssl/evp.h>
#include <openssl/md5.h>
#include <stdio.h>
#include <string.h>

#define HEADER "x-amz-server-side-encryption"

enum sse_type {
    SSE_S3,
    SSE_KMS,
    SSE_CUSTOM,
};

enum {
    KEY_BYTES = 32,
    KEY_BASE64_LENGTH = 44,
    KEY_FILE_MAX_BYTES = 1024,
};

/* -1 if there is none. */
static int type_of(const struct storage_options *options)
{
    static const char *const names[] = {[SSE_S3] = "s3", [SSE_KMS] = "kms", [SSE_CUSTOM] = "custom"};
    return options->sse == NULL ? -1 : text_find(options->sse, names, COUNT_OF(names));
}

bool s3_encryption_check(const struct storage_options *options, bool is_private, struct error *err)
{
    int type = type_of(options);
    if (options->sse != NULL && type < 0)
        return error_set(err, ERROR_CONFIG, "deepStorage.sse must be s3, kms or custom, not \"%s\"", options->sse);
    if (options->sse_kms_key_id != NULL && (type != SSE_KMS || strpbrk(options->sse_kms_key_id, " \r\n") != NULL))
        return error_set(err, ERROR_CONFIG, "deepStorage.sseKmsKeyId must be one word, and needs sse: kms");
    if ((type == SSE_CUSTOM) != (options->sse_customer_key_file != NULL))
        return error_set(err, ERROR_CONFIG, "deepStorage.sseCustomerKeyFile and sse: custom need each other");
    if (type == SSE_CUSTOM && !is_private)
        return error_set(err, ERROR_CONFIG, "deepStorage.sse: custom sends the key, so the endpoint must be https");
    return true;
}

/* `key` has room for the padding that the decoder adds. */
static bool decode_key(const struct buffer *file, unsigned char key[KEY_BYTES + 1])
{
    const char *text = buffer_text(file);
    if (file->size == KEY_BYTES) {
        memcpy(key, text, KEY_BYTES);
        return true;
    }
    return strcspn(text, " \r\n") == KEY_BASE64_LENGTH && strcspn(text, "=") == KEY_BASE64_LENGTH - 1 &&
           EVP_DecodeBlock(key, (const unsigned char *)text, KEY_BASE64_LENGTH) == KEY_BYTES + 1;
}

static void add_base64(struct s3_headers *headers, struct arena *arena, const char *name, const unsigned char *bytes,
                       int size)
{
    unsigned char text[KEY_BASE64_LENGTH + 1];
    EVP_EncodeBlock(text, bytes, size);
    s3_headers_add(headers, arena, name, (const char *)text);
}

static bool add_customer_key(const char *path, struct arena *arena, struct s3_headers *headers, struct error *err)
{
    struct buffer file = {0};
    unsigned char key[KEY_BYTES + 1];
    unsigned char digest[MD5_DIGEST_LENGTH];
    bool ok = file_read(path, KEY_FILE_MAX_BYTES, &file, err) &&
              (decode_key(&file, key) ||
               error_set(err, ERROR_CONFIG, "%s must hold a key of 32 bytes, as it is or in base64", path)) &&
              (EVP_Digest(key, KEY_BYTES, digest, NULL, EVP_md5(), NULL) ||
               error_set(err, ERROR_CONFIG, "S3 needs the key's MD5, which this system's OpenSSL refuses"));
    buffer_free(&file);
    if (!ok) {
        err->kind = ERROR_CONFIG;
        return error_wrap(err, "deepStorage.sseCustomerKeyFile");
    }
    s3_headers_add(headers, arena, HEADER "-customer-algorithm", "AES256");
    add_base64(headers, arena, HEADER "-customer-key", key, KEY_BYTES);
    add_base64(headers, arena, HEADER "-customer-key-md5", digest, sizeof digest);
    return true;
}

bool s3_encryption_add_headers(const struct storage_options *options, enum s3_access access, struct arena *arena,
                               struct s3_headers *headers, struct error *err)
{
    int type = type_of(options);
    if (type == SSE_CUSTOM)
        return access == S3_ACCESS_NONE || add_customer_key(options->sse_customer_key_file, arena, headers, err);
    if (type < 0 || access != S3_ACCESS_CREATE)
        return true;
    s3_headers_add(headers, arena, HEADER, type == SSE_KMS ? "aws:kms" : "AES256");
    if (options->sse_kms_key_id != NULL)
        s3_headers_add(headers, arena, HEADER "-aws-kms-key-id", options->sse_kms_key_id);
    return true;
}

enum s3_protection s3_protection_configured(const struct storage_options *options)
{
    static const enum s3_protection by_type[] = {
        [SSE_S3] = S3_KEYS_OF_S3, [SSE_KMS] = S3_KEYS_OF_KMS, [SSE_CUSTOM] = S3_KEY_OF_CUSTOMER};
    int type = type_of(options);
    return type < 0 ? S3_UNENCRYPTED : by_type[type];
}

struct s3_encryption s3_encryption_of_reply(const struct http_reply *reply)
{
    struct s3_encryption encryption = {S3_UNENCRYPTED, ""};
    const char *algorithm = http_reply_header(reply, HEADER);
    const char *key_id = http_reply_header(reply, HEADER "-aws-kms-key-id");
    if (http_reply_header(reply, HEADER "-customer-algorithm") != NULL)
        encryption.protection = S3_KEY_OF_CUSTOMER;
    else if (algorithm != NULL)
        encryption.protection = text_starts_with(algorithm, "aws:kms") ? S3_KEYS_OF_KMS : S3_KEYS_OF_S3;
    if (key_id != NULL && strlen(key_id) < sizeof encryption.kms_key_id)
        snprintf(encryption.kms_key_id, sizeof encryption.kms_key_id, "%s", key_id);
    return encryption;
}

bool s3_encryption_refuse(const struct s3_encryption *read, enum s3_protection written, struct error *err)
{
    static const struct {
        const char *phrase, *setting;
    } protections[] = {
        [S3_UNENCRYPTED] = {"not be encrypted", ""},
        [S3_KEYS_OF_S3] = {"have SSE-S3", "s3"},
        [S3_KEYS_OF_KMS] = {"have SSE-KMS", "kms"},
        [S3_KEY_OF_CUSTOMER] = {"have SSE-C", "custom"},
    };
    error_hold(err, HOLD_WEAKER_ENCRYPTION, "the segments in S3 %s, but those that tamp writes would %s%s",
               protections[read->protection].phrase, written != S3_UNENCRYPTED ? "only " : "",
               protections[written].phrase);
    return error_hint(err, "did you mean deepStorage: {sse: %s%s%s}? If not, set deepStorage.allowWeakerEncryption",
                      protections[read->protection].setting, read->kms_key_id[0] != '\0' ? ", sseKmsKeyId: " : "",
                      read->kms_key_id);
}
