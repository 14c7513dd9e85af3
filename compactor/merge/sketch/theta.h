/* theta.h: the rule that theta and tuple sketches share. Such a sketch holds every hash that it saw below its theta. */
#pragma once

#include "compactor/merge/sketch/kind.h"

/* Above every hash, so a sketch with this theta is exact. */
#define THETA_EXACT ((uint64_t)INT64_MAX)

struct hash_list {
    uint64_t theta;
    size_t count;
    const uint8_t *hashes;
};

typedef struct hash_list hash_list_reader(struct slice image);

static inline uint64_t hash_list_at(struct hash_list list, size_t index)
{
    return load_le(list.hashes + 8 * index, 8);
}

static inline uint64_t theta_hash_of(union sketch_value value)
{
    return value.hash.low >> 1;
}

/* Checks the theta, and that the hashes lie below it; and if asked, that they ascend. */
bool hash_list_check(struct hash_list list, bool is_ordered, struct error *err);
bool theta_check_seed(struct slice image, struct error *err);
/* Returns the union's theta, and leaves its hashes in the union's `keys`, ascending. */
uint64_t theta_unite_hashes(struct sketch_union *work, struct image_list images, hash_list_reader *read);
bool theta_is_union(struct sketch_union *work, struct image_list images, struct slice result, hash_list_reader *read);
