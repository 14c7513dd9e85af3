#include "coordinator/config/settings.h"

#include "common/file.h"
#include "coordinator/config/environment.h"
#include "coordinator/config/suggest.h"

#include <string.h>
#include <sys/stat.h>

enum {
    POSTGRES_MAX_NAME_BYTES = 63,
    MAX_PASSWORD_BYTES = 64 * 1024,
};

static bool split_address(struct arena *arena, const char *address, struct api_options *api)
{
    static const char *const off[] = {"off", "false", "no", "none"};
    if (text_find(address, off, COUNT_OF(off)) >= 0)
        return true;
    const char *colon = strrchr(address, ':');
    int64_t port;
    if (!text_to_int64(colon != NULL ? colon + 1 : address, &port) || port < 0 || port > UINT16_MAX)
        return false;
    api->port = (uint16_t)port;
    if (colon == NULL) {
        api->host = "127.0.0.1";
        return true;
    }
    size_t length = (size_t)(colon - address);
    bool bracketed = length > 2 && address[0] == '[' && colon[-1] == ']';
    api->host = bracketed ? arena_strndup(arena, address + 1, length - 2) : arena_strndup(arena, address, length);
    return length > 0 && strpbrk(api->host, bracketed ? "[]/ " : "[]/ :") == NULL;
}

static bool read_listen(struct arena *arena, const struct node *root, struct main_settings *settings, struct error *err)
{
    if (split_address(arena, settings->listen, &settings->config.api))
        return true;
    node_error(root, "listen", err, "\"%.80s\" is not a host and a port", settings->listen);
    return error_hint(err, "write it like 127.0.0.1:9470 or \"[::1]:9470\", or write off");
}

static bool read_overlord(struct arena *arena, const struct node *root, const struct json *json,
                          struct overlord_options *overlord, struct error *err)
{
    const struct json *list = json_get(json, "urls");
    const char **urls = arena_alloc(arena, json_count(list), sizeof *urls);
    overlord->urls = urls;
    JSON_EACH(url, list) {
        size_t length = strlen(json_text(url));
        while (json_text(url)[length - 1] == '/')
            length--;
        urls[overlord->url_count++] = arena_strndup(arena, json_text(url), length);
    }
    if (overlord->password != NULL && overlord->password_file != NULL) {
        node_error(root, "overlord.password", err, "there is a passwordFile too");
        return error_hint(err, "keep one of the two");
    }
    if ((overlord->password == NULL && overlord->password_file == NULL) || overlord->user != NULL)
        return true;
    node_error(root, overlord->password != NULL ? "overlord.password" : "overlord.passwordFile", err,
               "there is no user for this password");
    return error_hint(err, "add overlord.user");
}

static bool read_storage(const struct node *root, const struct json *json, struct storage_options *storage,
                         struct error *err)
{
    if (storage->type == STORAGE_NONE && json_count(json) > 0) {
        node_error(root, "deepStorage.type", err, "this key is required");
        return error_hint(err, "write local or s3");
    }
    if (json_get(json, "zip") == NULL)
        storage->zip = storage->type == STORAGE_S3;
    if (storage->credentials != NULL && storage->credential_process != NULL) {
        node_error(root, "deepStorage.credentials", err, "this key has no effect beside credentialProcess");
        return error_hint(err, "remove one of the two");
    }
    if (storage->sse_kms_key_id != NULL && !text_equal(storage->sse, "kms")) {
        node_error(root, "deepStorage.sseKmsKeyId", err, "this key has no effect without `sse: kms`");
        return error_hint(err, "add that, or remove the key");
    }
    if ((storage->sse_customer_key_file != NULL) != text_equal(storage->sse, "custom")) {
        node_error(root, "deepStorage.sseCustomerKeyFile", err, "this key and `sse: custom` need each other");
        return error_hint(err, "set both or neither");
    }
    return true;
}

static bool check_database(const struct node *root, const struct db_options *database, struct error *err)
{
    if (strlen(database->ledger_schema) <= POSTGRES_MAX_NAME_BYTES)
        return true;
    node_error(root, "database.ledgerSchema", err, "the name is too long");
    return error_hint(err, "PostgreSQL takes at most %d bytes", POSTGRES_MAX_NAME_BYTES);
}

/* A config with nothing of its own shows the faults of the cluster's indexSpec alone. */
static bool check_cluster_index_spec(const struct option_reader *reader, const struct node *root,
                                     const struct json *spec, struct error *err)
{
    if (spec == NULL)
        return true;
    struct key_path where = {0};
    struct wanted_state *wanted = wanted_state_new("cluster", NULL, spec, &where, err);
    if (wanted == NULL)
        return node_wrap(root, where.text, err);
    bool ok = suggest_for_specs(reader, wanted, "tuningConfig.indexSpec.", node_get(root, "clusterIndexSpec"), err);
    wanted_state_free(wanted);
    return ok;
}

/* Keys are in the table's order and values in one spelling, so only a change of meaning is likely to show. */
static struct digest hash_sections(const struct json *json, const char *const *keys, size_t count)
{
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        char *section = json_print(json_get(json, keys[i]));
        buffer_add_text(&text, section);
        mem_free(section);
    }
    struct digest hash = text_sha256(text.data, text.size);
    buffer_free(&text);
    return hash;
}

static void hash_settings(const struct json *json, struct config *config)
{
    static const char *const database[] = {"database"};
    static const char *const runners[] = {"overlord", "deepStorage", "embedded"};
    static const char *const api[] = {"listen", "api"};
    config->database_hash = hash_sections(json, database, COUNT_OF(database));
    config->runners_hash = hash_sections(json, runners, COUNT_OF(runners));
    config->api_hash = hash_sections(json, api, COUNT_OF(api));
}

void settings_hash_password(struct config *config)
{
    struct buffer text = {0};
    struct error unreadable; /* is for the Overlord's client to report */
    struct stat status;
    const char *file = config->overlord.password_file;
    buffer_add_text(&text, config->runners_hash.hex);
    if (file != NULL && stat(file, &status) == 0 && S_ISREG(status.st_mode) &&
        file_read(file, MAX_PASSWORD_BYTES, &text, &unreadable))
        config->runners_hash = text_sha256(text.data, text.size);
    buffer_free(&text);
}

bool settings_read(const struct option_reader *reader, const struct node *root, struct main_settings *settings,
                   struct json **cluster_index_spec, struct error *err)
{
    if (node_get(root, "dataSource") != NULL) {
        node_error(root, "dataSource", err, "unknown key: this looks like a datasource's file, not like tamp.yaml");
        return error_hint(err, "move it into the folder datasources.d beside tamp.yaml");
    }
    const char *password = node_get_text(node_get(root, "overlord"), "password");
    if (password != NULL && !text_starts_with(password, "${env:")) {
        node_error(root, "overlord.password", err, "a password does not belong in this file");
        return error_hint(err, "write \"${env:NAME}\", or name a `passwordFile`");
    }
    if (!environment_expand(reader, root, err))
        return false;
    struct config *config = &settings->config;
    config->max_slots = -1;
    struct json *json = option_read(reader, &main_table, root, settings, err);
    bool ok = json != NULL && check_database(root, &config->database, err) &&
              read_overlord(reader->arena, root, json_get(json, "overlord"), &config->overlord, err) &&
              read_storage(root, json_get(json, "deepStorage"), &config->deep_storage, err) &&
              read_listen(reader->arena, root, settings, err) &&
              check_cluster_index_spec(reader, root, json_get(json, "clusterIndexSpec"), err);
    if (ok) {
        *cluster_index_spec = json_copy(json_get(json, "clusterIndexSpec"));
        hash_settings(json, config);
        char *context = json_print(json_get(json_get(json, "embedded"), "placeholderContext"));
        config->embedded.placeholder_context = arena_strdup(reader->arena, context);
        mem_free(context);
    }
    json_free(json);
    return ok;
}
