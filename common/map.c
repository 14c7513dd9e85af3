#include "common/map.h"

#include "common/memory.h"

#include <endian.h>
#include <string.h>

/* Open addressing with linear probing. A slot is free while its value is NULL. */
struct map_slot {
    const void *key;
    void *value;
    uint32_t key_size;
    uint32_t hash;
};

static uint64_t fold(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ (hash >> 29);
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    const char *at = bytes;
    uint64_t hash = fold(seed + UINT64_C(0x2545F4914F6CDD1D), size);
    uint64_t word;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = fold(hash, word);
    }
    word = 0;
    if (at != bytes) { /* then one load that overlaps the last word gives the rest */
        memcpy(&word, at + size - sizeof word, sizeof word);
        word = le64toh(word) >> 8 >> (56 - 8 * size);
    } else {
        for (size_t i = 0; i < size; i++)
            word |= (uint64_t)(unsigned char)at[i] << (8 * i);
    }
    hash = fold(hash, word);
    return fold(hash, hash >> 32);
}

static struct map_slot wanted_slot(const void *key, size_t key_size)
{
    return (struct map_slot){
        .key = key, .key_size = (uint32_t)key_size, .hash = (uint32_t)hash_bytes(key, key_size, 0)};
}

/* The slot that holds the key, or the free one where it belongs. */
static struct map_slot *probe(const struct map *map, struct map_slot wanted)
{
    size_t mask = map->capacity - 1;
    for (size_t i = wanted.hash & mask;; i = (i + 1) & mask) {
        struct map_slot *slot = &map->slots[i];
        if (slot->value == NULL)
            return slot;
        if (slot->hash == wanted.hash && slot->key_size == wanted.key_size &&
            (wanted.key_size == 0 || memcmp(slot->key, wanted.key, wanted.key_size) == 0))
            return slot;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = MAX_OF(2 * old.capacity, (size_t)8);
    map->slots = mem_alloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value != NULL)
            *probe(map, old.slots[i]) = old.slots[i];
    free(old.slots);
}

void *map_get(const struct map *map, const void *key, size_t key_size)
{
    return map->count == 0 ? NULL : probe(map, wanted_slot(key, key_size))->value;
}

void map_put(struct map *map, const void *key, size_t key_size, void *value)
{
    if (4 * (map->count + 1) > 3 * map->capacity)
        grow(map);
    struct map_slot wanted = wanted_slot(key, key_size);
    struct map_slot *slot = probe(map, wanted);
    map->count += slot->value == NULL;
    *slot = wanted;
    slot->value = value;
}

void *map_remove(struct map *map, const void *key, size_t key_size)
{
    struct map_slot *slot = map->count == 0 ? NULL : probe(map, wanted_slot(key, key_size));
    if (slot == NULL || slot->value == NULL)
        return NULL;
    void *value = slot->value;
    /* Close the gap with the entries that probed past it, so that no tombstone is needed. */
    size_t mask = map->capacity - 1;
    size_t gap = (size_t)(slot - map->slots);
    for (size_t i = (gap + 1) & mask; map->slots[i].value != NULL; i = (i + 1) & mask) {
        if (((i - map->slots[i].hash) & mask) >= ((i - gap) & mask)) {
            map->slots[gap] = map->slots[i];
            gap = i;
        }
    }
    map->slots[gap].value = NULL;
    map->count--;
    return value;
}

void *map_next(const struct map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        void *value = map->slots[(*cursor)++].value;
        if (value != NULL)
            return value;
    }
    return NULL;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
