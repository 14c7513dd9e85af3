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

#define MIX_A UINT64_C(0x9E3779B97F4A7C15)
#define MIX_B UINT64_C(0xC4CEB9FE1A85EC53)
#define MIX_C UINT64_C(0x2545F4914F6CDD1D)

/* Both halves of the product, so that each bit moves all others. The difference keeps a 0 from erasing its partner. */
static inline uint64_t fold(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)a * b;
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) + (a - b);
}

static inline uint64_t load(const uint8_t *at, size_t width)
{
    uint64_t word = 0;
    memcpy(&word, at, width);
    return le64toh(word);
}

/* The last loads overlap those before them, which spares a loop over bytes whose end can't be predicted. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    const uint8_t *at = bytes;
    uint64_t first = fold(seed ^ MIX_A, size ^ MIX_B), second = first ^ MIX_C;
    if (size > 16) {
        const uint8_t *last = at + size - MIN_OF(size, 32), *end = at + size;
        for (; at < last; at += 32) {
            first = fold(first ^ load(at, 8), load(at + 8, 8) ^ MIX_A);
            second = fold(second ^ load(at + 16, 8), load(at + 24, 8) ^ MIX_B);
        }
        first = fold(first ^ load(last, 8), load(last + 8, 8) ^ MIX_A);
        second = fold(second ^ load(end - 16, 8), load(end - 8, 8) ^ MIX_B);
    } else if (size >= 8) {
        first ^= load(at, 8);
        second ^= load(at + size - 8, 8);
    } else if (size >= 4) {
        first ^= load(at, 4) | load(at + size - 4, 4) << 32;
    } else if (size > 0) {
        first ^= (uint64_t)at[0] | (uint64_t)at[size / 2] << 8 | (uint64_t)at[size - 1] << 16;
    }
    return fold(fold(first, second), MIX_C);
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
    mem_free(old.slots);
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
    mem_free(map->slots);
    *map = (struct map){0};
}
