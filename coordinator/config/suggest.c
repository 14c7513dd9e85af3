#include "coordinator/config/suggest.h"

#include "common/spelling.h"

#include <string.h>

struct known_names {
    const char **items;
    size_t count, capacity;
};

/* Whether one is the other cut short, as `skipOffset` and `context` are. Our own maps can gain no key behind our
 * back, so there a shorter part is worth a suggestion. */
static bool is_part_of(const char *name, const char *known, enum unknown_key unknown)
{
    if (unknown == UNKNOWN_KEY_FAILS)
        return strlen(name) >= 3 && (strcasestr(known, name) != NULL || strcasestr(name, known) != NULL);
    const char *found = strcasestr(known, name);
    return unknown == UNKNOWN_KEY_WARNS && strlen(name) >= 6 && found != NULL &&
           (found == known || found[strlen(name)] == '\0');
}

static const char *find_meant(const char *name, const char *const *known, size_t count, enum unknown_key unknown)
{
    struct buffer joined = {0};
    for (const char *letter = name; *letter != '\0'; letter++) {
        if (strchr("_- ", *letter) == NULL)
            buffer_add_char(&joined, *letter);
    }
    const char *meant = spelling_closest(buffer_text(&joined), known, count);
    for (size_t i = 0; i < count && meant == NULL; i++) {
        if (is_part_of(buffer_text(&joined), known[i], unknown))
            meant = known[i];
    }
    buffer_free(&joined);
    return meant;
}

/* Sets the hint, and tells whether the name is a near miss. */
static bool hint_meant(const char *name, const char *const *known, size_t count, enum unknown_key unknown,
                       struct error *err)
{
    const char *meant = find_meant(name, known, count, unknown);
    struct buffer hint = {0};
    if (meant != NULL) {
        buffer_printf(&hint, "did you mean `%s`?", meant);
    } else if (unknown == UNKNOWN_KEY_FAILS) {
        for (size_t i = 0; i < count; i++)
            buffer_printf(&hint, "%s%s", i == 0 ? "the keys here are " : ", ", known[i]);
    } else {
        buffer_add_text(&hint, "harmless if a newer Druid or an extension knows it; else check its spelling and place");
    }
    error_add_hint(err, "%s", buffer_text(&hint));
    buffer_free(&hint);
    return meant != NULL;
}

/* Sets the hint if the key is a known one in the wrong place: one level too high, or under another `type`. */
static bool hint_place(const struct option_table *table, const char *key, struct error *err)
{
    const struct option *option;
    for (size_t i = 0; (option = option_at(table, i)) != NULL; i++) {
        bool is_section = option->type == OPTION_SECTION && !(option->flags & (OPTION_LIST | OPTION_OR_NAME));
        if (is_section && strcmp(key, "type") != 0 && option_find(option->members, key, NULL) != NULL) {
            error_add_hint(err, "it belongs under `%s`", option->name);
            return true;
        }
        if (option->only_for != NULL && strcmp(option->name, key) == 0) {
            error_add_hint(err, "it goes with `type: %s`", option->only_for);
            return true;
        }
    }
    return false;
}

static bool report(const struct option_reader *reader, enum unknown_key unknown, bool is_mistake, struct error *err)
{
    if (unknown == UNKNOWN_KEY_FAILS || (is_mistake && !reader->trusts_keys))
        return false;
    if (is_mistake || unknown == UNKNOWN_KEY_WARNS)
        reader->warn(reader->context, err);
    return true;
}

bool suggest_for_key(const struct option_reader *reader, const struct option_table *table, const struct node *member,
                     struct error *err)
{
    struct known_names known = {0};
    const struct option *option;
    for (size_t i = 0; (option = option_at(table, i)) != NULL; i++)
        *LIST_PUSH(&known) = option->name;
    node_error(member, "", err, "unknown key");
    bool is_mistake =
        hint_place(table, member->key, err) || hint_meant(member->key, known.items, known.count, table->unknown, err);
    mem_free(known.items);
    return report(reader, table->unknown, is_mistake, err);
}

bool suggest_for_specs(const struct option_reader *reader, const struct wanted_state *wanted, const char *prefix,
                       const struct node *map, struct error *err)
{
    for (size_t i = 0; i < wanted->unknown.count; i++) {
        const struct unknown_name *unknown = &wanted->unknown.items[i];
        if (!text_starts_with(unknown->where.text, prefix))
            continue;
        const char *rest = unknown->where.text + strlen(prefix);
        const struct node *node = node_follow(map, &rest);
        if (*rest != '\0')
            continue;
        if (unknown->is_type)
            node_error(node, "", err, "unknown type \"%.80s\"", unknown->name);
        else
            node_error(node, "", err, "unknown key");
        /* An extension's type may well be part of the name of one that we know. */
        bool is_mistake = hint_meant(unknown->name, unknown->known, unknown->known_count,
                                     unknown->is_type ? UNKNOWN_KEY_PASSES : UNKNOWN_KEY_WARNS, err);
        if (!is_mistake && !unknown->is_sent)
            error_add_hint(err, "Druid's auto-compaction ignores it, so no task is given it");
        if (!report(reader, UNKNOWN_KEY_WARNS, is_mistake, err))
            return false;
    }
    return true;
}
