#include "common/url.h"

#include "common/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>
#include <string.h>

/* NULL if the URL has no such part. */
static char *part_of(CURLU *parsed, CURLUPart part, unsigned flags, struct arena *arena)
{
    char *text = NULL;
    if (curl_url_get(parsed, part, &text, flags) != CURLUE_OK)
        return NULL;
    char *copy = arena_strdup(arena, text);
    curl_free(text);
    return copy;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return text_equal(host, "[::1]") || text_equal(host, "localhost") || text_ends_with(host, ".localhost");
}

static bool split(CURLU *parsed, struct arena *arena, struct url *url)
{
    const char *scheme = part_of(parsed, CURLUPART_SCHEME, 0, arena);
    char *host = part_of(parsed, CURLUPART_HOST, 0, arena);
    const char *port = part_of(parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT, arena);
    const char *path = part_of(parsed, CURLUPART_PATH, 0, arena);
    const char *query = part_of(parsed, CURLUPART_QUERY, 0, arena);
    bool secure = text_equal(scheme, "https");
    if ((!secure && !text_equal(scheme, "http")) || host == NULL || port == NULL || path == NULL)
        return false;
    for (char *letter = host; *letter != '\0'; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    *url = (struct url){
        .origin = arena_printf(arena, "%s://%s:%s", scheme, host, port),
        .path = query == NULL ? path : arena_printf(arena, "%s?%s", path, query),
        .user = part_of(parsed, CURLUPART_USER, 0, arena),
        .secure = secure,
        .loopback = is_loopback(host),
    };
    return true;
}

bool url_parse(const char *text, struct arena *arena, struct url *url, struct error *err)
{
    CURLU *parsed = curl_url();
    bool ok = curl_url_set(parsed, CURLUPART_URL, text, CURLU_PATH_AS_IS) == CURLUE_OK && split(parsed, arena, url);
    curl_url_cleanup(parsed);
    if (ok)
        return true;
    error_set(err, ERROR_CONFIG, "not an http or https URL");
    return error_hint(err, "write it as http://HOST:PORT");
}
