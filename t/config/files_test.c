/* Files and folders as people leave them, and the limits on what they hold. */
#include "t/config/support.h"

#include "coordinator/config/document.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct config *load_folder(const char *folder)
{
    struct error err;
    const struct config *config = config_load(put_file(folder, "tamp.yaml", "# nothing yet\n"), NULL, &err);
    ck_assert_ok(config != NULL);
    return config;
}

static const struct {
    const char *name, *text;
} spellings[] = {
    {"a.yaml", "\xEF\xBB\xBF# comment\r\ndataSource: no\r\ntamp:\r\n  weight: 2 # comment\r\n"},
    {"a.yml", "---\ndataSource: 'no'\ntamp: {weight: \"2\"}\n...\n---\n"},
    {"A.YAML", "dataSource: !!str no\ntaskContext: {n: &two 2}\ntamp: {weight: *two}"},
    {"a.yaml", "dataSource: no\ntaskContext: {x: &x {weight: 2}, y: &y {weight: 3, shadow: on}}\n"
               "tamp: {<<: [*x, *y], shadow: off}"},
    {"a.json", "\xEF\xBB\xBF{\r\n\t\"dataSource\": \"no\",\r\n\t\"tamp\": {\"weight\": 2.0}\r\n}\r\n"},
};

TEST_EACH(every_spelling_means_the_same, COUNT_OF(spellings))
{
    const char *folder = test_folder();
    char name[64];
    snprintf(name, sizeof name, "datasources.d/%s", spellings[_i].name);
    put_file(folder, name, spellings[_i].text);
    const struct config *config = load_folder(folder);
    const struct policy *policy = config_find_policy(config, "no");
    ck_assert_uint_eq(config->problem_count, 0);
    ck_assert(policy->weight == 2 && !policy->shadow);
    config_release(config);
}

TEST(json_is_read_as_json_with_its_lines)
{
    const char *folder = test_folder();
    put_file(folder, "datasources.d/a.json", "{\"dataSource\": \"\\ud83d\\ude00\\/\"}");
    put_file(folder, "datasources.d/b.json",
             "{\"dataSource\": \"b\", \"taskContext\": {\"x\": \"\\\"{[\", \"y\": [[], {}, -1e3]},\n"
             " \"metricsSpec\": [\n  {\"type\": \"count\", \"name\": \"n\"},\n  {\"type\": \"count\"}]}");
    put_file(folder, "datasources.d/c.json", "{\"dataSource\": \"c\",\n\"engine\": null,\n\"engine\": null}");
    put_file(folder, "datasources.d/d.json", "{\"dataSource\": \"named\",\n\"engine\": null,\n}");
    put_file(folder, "datasources.d/e.json", "{\"maxRowsPerSegment\": 5,000,000}");
    put_file(folder, "datasources.d/f.json", "```json\n{}\n```\n");
    put_file(folder, "datasources.d/g.json", "\n");
    const struct config *config = load_folder(folder);
    ck_assert_contains(config_find_policy(config, "f")->problem, "f.json:1: the line is a Markdown fence");
    ck_assert_contains(config_find_policy(config, "g")->problem, "g.json:1: dataSource: this key is required");
    ck_assert_contains(config_find_policy(config, "e")->problem, "e.json:1: maxRowsPerSegment: the comma in \"5,000\"");
    ck_assert_ptr_null(config_find_policy(config, "\xF0\x9F\x98\x80/")->problem);
    ck_assert_contains(config_find_policy(config, "b")->problem, "b.json:4: metricsSpec[1]: ");
    ck_assert_contains(config_find_policy(config, "c")->problem, "c.json:3: engine: duplicate key");
    ck_assert_contains(config_find_policy(config, "named")->problem, "d.json:3: column ");
    config_release(config);
}

TEST(backups_and_other_strangers_are_passed_over)
{
    static const char *const strangers[] = {"wiki.yaml~",    "wiki.yaml.bak",   ".wiki.yaml.swp",     "#wiki.yaml#",
                                            ".#wiki.yaml",   "._wiki.yaml",     "wiki.yaml.dpkg-old", "README",
                                            "old/wiki.yaml", "d.yaml/wiki.yaml"};
    const char *folder = test_folder();
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        char name[64];
        snprintf(name, sizeof name, "datasources.d/%s", strangers[i]);
        put_file(folder, name, "dataSource: wiki\n\tbroken");
    }
    put_file(folder, "elsewhere", "dataSource: wiki");
    ck_assert_int_eq(chdir(folder), 0);
    ck_assert_int_eq(symlink("../elsewhere", "datasources.d/wiki.yaml"), 0);
    ck_assert_int_eq(mkfifo("datasources.d/pipe.yaml", 0600), 0);
    const struct config *config = load_folder(folder);
    ck_assert_uint_eq(config->problem_count, 0);
    ck_assert_uint_eq(config->policy_count, 1);
    config_release(config);
}

TEST(a_file_that_names_no_datasource_is_blamed_by_its_own_name)
{
    const char *folder = test_folder();
    put_file(folder, "datasources.d/empty.yaml", "");
    put_file(folder, "datasources.d/typo.yaml", "datasource: typo");
    put_file(folder, "datasources.d/wiki.yaml", "}{");
    put_file(folder, "datasources.d/z.yaml", "dataSource: wiki");
    ck_assert_int_eq(chdir(folder), 0);
    ck_assert_int_eq(symlink("nowhere", "datasources.d/gone.yaml"), 0);
    const struct config *config = load_folder(folder);
    ck_assert_contains(config_find_policy(config, "empty")->problem, "empty.yaml:1: dataSource: this key is required");
    ck_assert_contains(config_find_policy(config, "typo")->problem, "did you mean `dataSource`?");
    ck_assert_contains(config_find_policy(config, "gone")->problem, "No such file");
    ck_assert_ptr_null(config_find_policy(config, "wiki")->problem);
    ck_assert_uint_eq(config->problem_count, 4);
    config_release(config);
}

TEST(neither_of_two_files_for_one_datasource_wins)
{
    const char *folder = test_folder();
    put_file(folder, "datasources.d/a.yaml", "dataSource: wiki");
    put_file(folder, "datasources.d/b.json", "{\n\"dataSource\": \"wiki\"}");
    const struct config *config = load_folder(folder);
    ck_assert_uint_eq(config->policy_count, 1);
    ck_assert_contains(config->policies[0].problem, "b.json:2: dataSource: duplicate datasource: \"wiki\"");
    ck_assert_contains(config->policies[0].problem, "a.yaml");
    config_release(config);
}

TEST(only_the_default_folder_may_be_missing)
{
    const char *folder = test_folder();
    struct error err;
    config_release(load_folder(folder));
    ck_assert_ptr_null(config_load(put_file(folder, "tamp.yaml", "\ndatasourceDir: sources"), NULL, &err));
    ck_assert_contains(err.message, "tamp.yaml:2: datasourceDir: cannot read the folder");
    ck_assert_ptr_null(config_load("/nonexistent/tamp.yaml", NULL, &err));
    ck_assert_int_eq(err.kind, ERROR_CONFIG);
    ck_assert_contains(err.message, "/nonexistent/tamp.yaml");

    put_file(folder, "wiki.yaml", "dataSource: wiki");
    const struct config *config = config_load(put_file(folder, "tamp.yaml", "datasourceDir: ."), NULL, &err);
    ck_assert(config->policy_count == 1 && config->problem_count == 0);
    config_release(config);
}

TEST(a_relative_path_needs_a_current_folder)
{
    const char *folder = test_folder();
    struct error err;
    ck_assert(chdir(folder) == 0 && rmdir(folder) == 0);
    ck_assert_ptr_null(config_load("tamp.yaml", NULL, &err));
    ck_assert_int_eq(err.kind, ERROR_CONFIG);
    ck_assert_contains(err.message, "cannot tell the current folder");
}

static void add_times(struct buffer *text, const char *part, int times)
{
    for (int i = 0; i < times; i++)
        buffer_printf(text, part, i);
}

static void assert_refused(const char *name, struct buffer *text, const char *message)
{
    const char *folder = test_folder();
    put_file(folder, name, buffer_text(text));
    const struct config *config = load_folder(folder);
    ck_assert_contains(config_find_policy(config, "big")->problem, message);
    config_release(config);
    buffer_free(text);
}

TEST(limits_refuse_one_file)
{
    struct buffer text = {0};
    add_times(&text, "# padding\n", DOCUMENT_MAX_BYTES / 10 + 1);
    assert_refused("datasources.d/big.yaml", &text, "larger than the limit");
    add_times(&text, "[", 500000);
    assert_refused("datasources.d/big.yaml", &text, "nested deeper than the limit");
    add_times(&text, "[", DOCUMENT_MAX_DEPTH + 2);
    add_times(&text, "]", DOCUMENT_MAX_DEPTH + 2);
    assert_refused("datasources.d/big.json", &text, "nested deeper than the limit");
    add_times(&text, "key%d: 1\n", DOCUMENT_MAX_KEYS + 1);
    assert_refused("datasources.d/big.yaml", &text, "keys in one map");

    buffer_add_text(&text, "dataSource: big\ntamp:\n  rules:\n");
    add_times(&text, "  - olderThan: P1%dD\n", 33);
    assert_refused("datasources.d/big.yaml", &text, "limit of 32 rules");

    buffer_add_text(&text, "a0: &a0 [x, x]\n");
    for (int i = 1; i < 40; i++)
        buffer_printf(&text, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    assert_refused("datasources.d/big.yaml", &text, "aliases expand past the limit");
}

TEST(every_example_loads_without_a_warning)
{
    glob_t examples;
    ck_assert_int_eq(glob(test_source_path("examples/*/tamp.yaml"), 0, NULL, &examples), 0);
    for (size_t i = 0; i < examples.gl_pathc; i++) {
        struct error err;
        const struct config *config = config_load(examples.gl_pathv[i], NULL, &err);
        ck_assert_ok(config != NULL);
        ck_assert_msg(config->problem_count == 0, "%s", config->problem_count > 0 ? config->problems[0].message : "");
        ck_assert_uint_gt(config->policy_count, 0);
        config_release(config);
    }
    globfree(&examples);
}

/* It is all comments, so that installing it changes nothing; but each line must work once it is uncommented. */
TEST(the_installed_config_loads_with_and_without_its_comment_marks)
{
    FILE *file = fopen(test_source_path("examples/tamp.yaml"), "r");
    struct buffer installed = {0}, uncommented = {0};
    ck_assert_ptr_nonnull(file);
    for (char line[256]; fgets(line, sizeof line, file) != NULL;) {
        buffer_add_text(&installed, line);
        buffer_add_text(&uncommented, line + (line[0] == '#' && line[1] != '#'));
    }
    fclose(file);
    const struct config *config = load_clean(buffer_text(&installed), NULL);
    ck_assert_uint_eq(config->overlord.url_count, 0);
    config_release(config);
    config = load_clean(buffer_text(&uncommented), NULL);
    ck_assert_uint_eq(config->overlord.url_count, 2);
    config_release(config);
    buffer_free(&installed);
    buffer_free(&uncommented);
}
