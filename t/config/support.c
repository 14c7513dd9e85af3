#include "t/config/support.h"

#include "common/file.h"

#include <stdio.h>
#include <string.h>

const struct config *load_clean(const char *main, const char *datasource)
{
    struct error err;
    const struct config *config = config_from_text(main, &datasource, datasource != NULL, &err);
    ck_assert_ok(config != NULL);
    ck_assert_msg(config->problem_count == 0, "%s", config->problem_count > 0 ? config->problems[0].message : "");
    return config;
}

const char *put_file(const char *folder, const char *name, const char *text)
{
    static char path[4096];
    struct error err;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    ck_assert_ok(file_make_folders(path, &err));
    *slash = '/';
    ck_assert_ok(file_write(path, text, strlen(text), &err));
    return path;
}

const char *json_text_at(const struct json *json, const char *path)
{
    static char text[4096];
    snprintf(text, sizeof text, "%s", path);
    for (char *rest = text, *key; (key = strtok_r(rest, ".", &rest)) != NULL;)
        json = json_is_array(json) ? json_at(json, (size_t)strtol(key, NULL, 10)) : json_get(json, key);
    char *printed = json_print(json);
    snprintf(text, sizeof text, "%s", printed);
    mem_free(printed);
    for (char *quote = text; (quote = strchr(quote, '"')) != NULL;)
        *quote = '\'';
    return text;
}
