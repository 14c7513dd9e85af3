#include "compactor/storage/s3/s3_sign.h"

#include "common/clock.h"

#include <assert.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>
#include <time.h>

#define ALGORITHM "AWS4-HMAC-SHA256"

void s3_headers_add(struct s3_headers *headers, struct arena *arena, const char *name, const char *value)
{
    assert(headers->count < S3_MAX_HEADERS);
    headers->lines[headers->count++] = arena_printf(arena, "%s: %s", name, value);
}

/* By name alone: the colon would sort after the dash of a longer name. */
static int compare_headers(const void *a, const void *b)
{
    const char *first = *(const char *const *)a;
    const char *second = *(const char *const *)b;
    size_t first_length = strcspn(first, ":");
    size_t second_length = strcspn(second, ":");
    int order = strncmp(first, second, MIN_OF(first_length, second_length));
    return order != 0 ? order : (first_length > second_length) - (first_length < second_length);
}

/* The digest of the canonical request. Also lists the headers' names. */
static struct digest digest_request(const struct s3_signable *request, struct s3_headers *headers, struct buffer *names)
{
    mem_sort(headers->lines, headers->count, sizeof *headers->lines, compare_headers);
    struct buffer text = {0};
    buffer_printf(&text, "%s\n%s\n%s\n", request->method, request->path, request->query);
    for (size_t i = 0; i < headers->count; i++) {
        const char *line = headers->lines[i];
        int length = (int)strcspn(line, ":");
        buffer_printf(&text, "%.*s:%s\n", length, line, line + length + strlen(": "));
        buffer_printf(names, "%s%.*s", i == 0 ? "" : ";", length, line);
    }
    buffer_printf(&text, "\n%s\n%s", buffer_text(names), request->body_digest.hex);
    struct digest digest = text_sha256(text.data, text.size);
    buffer_free(&text);
    return digest;
}

/* Signs each step with the signature of the one before, and adds the last in hex. */
static void add_signature(const char *first_key, const char *const *steps, size_t step_count, struct buffer *out)
{
    unsigned char key[SHA256_DIGEST_LENGTH];
    for (size_t i = 0; i < step_count; i++) {
        unsigned char next[SHA256_DIGEST_LENGTH];
        HMAC(EVP_sha256(), i == 0 ? (const void *)first_key : key, (int)(i == 0 ? strlen(first_key) : sizeof key),
             (const unsigned char *)steps[i], strlen(steps[i]), next, NULL);
        memcpy(key, next, sizeof key);
    }
    for (size_t i = 0; i < sizeof key; i++)
        buffer_printf(out, "%02x", key[i]);
}

void s3_sign(const struct s3_signable *request, const struct s3_credentials *credentials, struct arena *arena,
             struct s3_headers *headers)
{
    char time_text[32];
    struct tm now;
    strftime(time_text, sizeof time_text, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){request->now_ms / SECOND_MS}, &now));
    const char *date = arena_strndup(arena, time_text, strcspn(time_text, "T"));
    const char *service = request->service != NULL ? request->service : "s3";
    const char *scope = arena_printf(arena, "%s/%s/%s/aws4_request", date, request->region, service);

    s3_headers_add(headers, arena, "host", request->host);
    s3_headers_add(headers, arena, "x-amz-content-sha256", request->body_digest.hex);
    s3_headers_add(headers, arena, "x-amz-date", time_text);
    if (credentials->session_token != NULL)
        s3_headers_add(headers, arena, "x-amz-security-token", credentials->session_token);

    struct buffer value = {0};
    buffer_printf(&value, ALGORITHM " Credential=%s/%s, SignedHeaders=", credentials->access_key, scope);
    struct buffer names = {0};
    struct digest digest = digest_request(request, headers, &names);
    buffer_printf(&value, "%s, Signature=", buffer_text(&names));
    const char *steps[] = {
        date,
        request->region,
        service,
        "aws4_request",
        arena_printf(arena, ALGORITHM "\n%s\n%s\n%s", time_text, scope, digest.hex),
    };
    add_signature(arena_printf(arena, "AWS4%s", credentials->secret_key), steps, COUNT_OF(steps), &value);
    s3_headers_add(headers, arena, "authorization", buffer_text(&value));
    buffer_free(&names);
    buffer_free(&value);
}
