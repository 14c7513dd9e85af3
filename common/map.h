/* map.h: a hash table from bytes to a pointer. A zeroed map is empty. Keys are borrowed, so each must outlive its
 * entry; usually it lies inside the value. Readers may share a map that nobody changes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
    struct map_slot *slots;
    size_t count;
    size_t capacity;
};

/* A quick 64-bit hash, the same in every process and release on little-endian machines. Not for secrets. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

/* NULL if absent. */
void *map_get(const struct map *map, const void *key, size_t key_size);
/* Adds or replaces. `value` is not NULL. */
void map_put(struct map *map, const void *key, size_t key_size, void *value);
/* Returns the value that was removed, or NULL. */
void *map_remove(struct map *map, const void *key, size_t key_size);
/* Visits the values in no order: start with `*cursor` 0; NULL at the end. */
void *map_next(const struct map *map, size_t *cursor);
/* Frees the table, not the keys or values. */
void map_free(struct map *map);
