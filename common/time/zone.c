#include "common/time/zone.h"

#include "common/file.h"
#include "common/search.h"
#include "common/time/scan.h"
#include "common/time/zone_rule.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    NAME_MAX_BYTES = 64,
    FILE_MAX_BYTES = 256 * 1024,
    HEADER_BYTES = 44,
    TYPE_BYTES = 6,
};

struct transition {
    int64_t instant_ms;
    int64_t offset_ms; /* from then on */
};

struct zone {
    struct zone *next;
    char name[NAME_MAX_BYTES + 1];
    struct transition *transitions; /* ascending; the first is at the beginning of time */
    size_t transition_count;
    bool has_rule;
    struct zone_rule rule; /* from the last transition on */
};

static pthread_mutex_t known_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct zone *known_zones;

/* One header of a TZif file (RFC 8536) with its data. */
struct block {
    size_t transition_count;
    size_t type_count;
    const char *times;
    const char *type_indexes;
    const char *types;
};

static uint64_t big_endian(const char *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (uint8_t)bytes[i];
    return value;
}

static bool scan_block(struct time_scan *in, size_t time_bytes, struct block *block)
{
    size_t left = (size_t)(in->end - in->at);
    if (left < HEADER_BYTES || memcmp(in->at, "TZif", 4) != 0)
        return false;
    uint64_t flag_count = big_endian(in->at + 20, 4) + big_endian(in->at + 24, 4);
    uint64_t leap_count = big_endian(in->at + 28, 4);
    uint64_t transition_count = big_endian(in->at + 32, 4);
    uint64_t type_count = big_endian(in->at + 36, 4);
    uint64_t name_bytes = big_endian(in->at + 40, 4);
    uint64_t size =
        HEADER_BYTES + transition_count * (time_bytes + 1) + type_count * TYPE_BYTES + name_bytes + flag_count;
    /* Druid's clock has no leap seconds. */
    if (size > left || leap_count != 0 || type_count == 0)
        return false;
    block->transition_count = (size_t)transition_count;
    block->type_count = (size_t)type_count;
    block->times = in->at + HEADER_BYTES;
    block->type_indexes = block->times + transition_count * time_bytes;
    block->types = block->type_indexes + transition_count;
    in->at += size;
    return true;
}

static bool add_transition(struct zone *zone, const struct block *block, int64_t instant_ms, size_t type)
{
    if (type >= block->type_count)
        return false;
    int64_t offset_ms = (int32_t)big_endian(block->types + type * TYPE_BYTES, 4) * SECOND_MS;
    zone->transitions[zone->transition_count++] = (struct transition){instant_ms, offset_ms};
    return offset_ms > -DAY_MS && offset_ms < DAY_MS;
}

static bool read_tzif(struct zone *zone, struct time_scan in)
{
    /* The first block repeats the second with 32-bit times. */
    struct block block;
    if (!scan_block(&in, 4, &block) || !scan_block(&in, 8, &block))
        return false;
    zone->transitions = mem_alloc(block.transition_count + 1, sizeof *zone->transitions);
    bool ok = add_transition(zone, &block, INT64_MIN, 0);
    for (size_t i = 0; ok && i < block.transition_count; i++) {
        int64_t seconds = (int64_t)big_endian(block.times + i * 8, 8);
        seconds = MIN_OF(MAX_OF(seconds, INSTANT_MIN / SECOND_MS), INSTANT_MAX / SECOND_MS);
        ok = add_transition(zone, &block, seconds * SECOND_MS, (uint8_t)block.type_indexes[i]);
    }
    if (!ok || !scan_take(&in, '\n') || scan_done(&in) || in.end[-1] != '\n')
        return false;
    size_t rule_length = (size_t)(in.end - in.at) - 1;
    zone->has_rule = rule_length > 0;
    return !zone->has_rule || zone_rule_parse(in.at, rule_length, &zone->rule);
}

/* Without dots or a leading slash, a name can't leave the folder. The capital excludes "localtime" and "right/". */
static bool is_zone_name(const char *name)
{
    size_t length = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_+-/");
    return name[0] >= 'A' && name[0] <= 'Z' && name[length] == '\0' && length <= NAME_MAX_BYTES &&
           strstr(name, "//") == NULL;
}

static bool load_named(struct zone *zone)
{
    const char *folder = getenv("TZDIR");
    char *path = mem_printf("%s/%s", folder != NULL && *folder != '\0' ? folder : "/usr/share/zoneinfo", zone->name);
    struct buffer file = {0};
    struct error ignored;
    bool ok = file_read(path, FILE_MAX_BYTES, &file, &ignored) && file.size > 0 &&
              read_tzif(zone, (struct time_scan){file.data, file.data + file.size});
    buffer_free(&file);
    mem_free(path);
    return ok;
}

/* Completes `wanted` from its file unless it has a rule already. NULL if that fails. */
static const struct zone *intern(struct zone wanted)
{
    pthread_mutex_lock(&known_mutex);
    struct zone *zone = known_zones;
    while (zone != NULL && strcmp(zone->name, wanted.name) != 0)
        zone = zone->next;
    if (zone == NULL && (wanted.has_rule || load_named(&wanted))) {
        wanted.next = known_zones;
        zone = known_zones = mem_copy(&wanted, 1, sizeof wanted);
    } else {
        mem_free(wanted.transitions);
    }
    pthread_mutex_unlock(&known_mutex);
    return zone;
}

static const struct zone *fixed_zone(int64_t offset_ms)
{
    if (offset_ms == 0)
        return NULL;
    struct zone wanted = {.has_rule = true, .rule.standard_offset_ms = offset_ms};
    int minutes = abs((int)(offset_ms / MINUTE_MS));
    snprintf(wanted.name, sizeof wanted.name, "%c%02d:%02d", offset_ms < 0 ? '-' : '+', minutes / 60, minutes % 60);
    return intern(wanted);
}

bool zone_find(const char *name, const struct zone **zone, struct error *err)
{
    *zone = NULL;
    if (strcasecmp(name, "UTC") == 0 || strcmp(name, "Z") == 0)
        return true;
    struct time_scan in = {name, name + strlen(name)};
    int64_t offset_ms;
    if (scan_utc_offset(&in, &offset_ms) && scan_done(&in) && offset_ms % MINUTE_MS == 0) {
        *zone = fixed_zone(offset_ms);
        return true;
    }
    if (is_zone_name(name)) {
        struct zone wanted = {0};
        snprintf(wanted.name, sizeof wanted.name, "%s", name);
        *zone = intern(wanted);
    }
    if (*zone != NULL)
        return true;
    error_set(err, ERROR_CONFIG, "unknown time zone \"%.80s\"", name);
    return error_hint(err, "write it like Asia/Kolkata or +05:30; names come from the package tzdata, and old ones "
                           "such as US/Pacific from tzdata-legacy");
}

const char *zone_name(const struct zone *zone)
{
    return zone == NULL ? "UTC" : zone->name;
}

static int64_t offset_at(const struct zone *zone, int64_t instant_ms)
{
    if (zone == NULL)
        return 0;
    size_t next = SEARCH_FIRST_ABOVE(zone->transitions, zone->transition_count, instant_ms, instant_ms);
    if (next == zone->transition_count && zone->has_rule)
        return zone_rule_offset_ms(&zone->rule, instant_ms);
    return zone->transitions[next - 1].offset_ms;
}

int64_t zone_to_local(const struct zone *zone, int64_t instant_ms)
{
    return instant_ms + offset_at(zone, instant_ms);
}

int64_t zone_to_instant(const struct zone *zone, int64_t local_ms)
{
    /* Offsets are below a day, so these two are the ones on either side of any change near that wall time. */
    int64_t before_ms = offset_at(zone, local_ms - DAY_MS);
    int64_t after_ms = offset_at(zone, local_ms + DAY_MS);
    bool only_after_fits = before_ms != after_ms && offset_at(zone, local_ms - before_ms) != before_ms &&
                           offset_at(zone, local_ms - after_ms) == after_ms;
    return local_ms - (only_after_fits ? after_ms : before_ms);
}
