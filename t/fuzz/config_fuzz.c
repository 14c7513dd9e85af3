/* Reads the input as tamp.yaml, as a datasource's file, as both at once, as JSON, and as a config that Druid stored. */
#include "coordinator/config/config.h"
#include "coordinator/config/datasource.h"
#include "coordinator/config/document.h"
#include "coordinator/config/emit.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_and_release(const struct config *config)
{
    for (size_t i = 0; config != NULL && i < config->policy_count; i++) {
        const struct policy *policy = &config->policies[i];
        assert(config_find_policy(config, policy->datasource) == policy);
        assert(policy->problem != NULL || (policy->age_rule_count > 0 && policy->weight > 0));
    }
    config_release(config);
}

static void read_as_stored(const struct json *json)
{
    struct error err;
    struct stored_config stored = {.datasource = "wiki", .config = json, .active = true};
    const struct config *base = config_from_text(NULL, NULL, 0, &err);
    check_and_release(config_from_catalog(
        base, &(struct catalog){.stored_configs = &stored, .stored_config_count = 1, .cluster_config = json}));
    config_release(base);
}

/* What an import writes must name the same datasource when it is read back. */
static void write_and_read_back(const struct json *json, const struct node *root, struct arena *arena)
{
    struct buffer text = {0};
    struct error err;
    const struct node *again;
    const char *name = json_get_string(json, "dataSource", NULL);
    if (name != NULL && node_get(root, "<<") == NULL && emit_datasource(&text, json, NULL, &err) &&
        document_parse(arena, "fuzz.yaml", text.data, text.size, &again, &err))
        assert(text_equal(node_get_text(again, "dataSource"), name));
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct error err;
    char *text = arena_strndup(&arena, (const char *)data, size);
    const char *datasource = text;
    check_and_release(config_from_text(NULL, &datasource, 1, &err));

    const struct node *root;
    if (document_parse(&arena, "fuzz.json", (const char *)data, size, &root, &err)) {
        struct json *json = json_parse((const char *)data, size, &err);
        read_as_stored(json);
        write_and_read_back(json, root, &arena);
        json_free(json);
    }

    char *form_feed = strchr(text, '\f');
    if (form_feed != NULL)
        *form_feed = '\0';
    datasource = form_feed != NULL ? form_feed + 1 : "dataSource: wiki";
    check_and_release(config_from_text(text, &datasource, 1, &err));
    arena_free(&arena);
    return 0;
}
