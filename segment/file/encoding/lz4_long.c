/* An LZ4 encoder for arrays in which short strings recur thousands of times, such as the ids of true and false, or
 * small numbers in wide words. The library's slow encoder walks long chains there, and still gives up before it has
 * seen the longest match. This one keeps where keys of many lengths last ended, and so finds nearly the longest in a
 * few steps. Then it chooses among all that it has found, from the end of the block backwards. */
#include "common/cpu.h"
#include "segment/file/encoding/codec.h"
#include "segment/file/encoding/lz4_block.h"

enum {
    LONGEST_KEY = 73
};

/* Most are a byte more than some whole words: a match of numbers ends in the byte that differs. */
static const uint8_t key_sizes[] = {4, 5, 6, 8, 9, 12, 17, 25, 41, LONGEST_KEY};

enum {
    KEY_COUNT = COUNT_OF(key_sizes),
    TABLE_BITS = 14,
    STEP_BYTES = 512,                         /* whose keys are hashed together */
    MAX_BACKWARDS = 1024,                     /* bounds the work; earlier matches cover what lies further back */
    MATCH_BYTES = 3,                          /* a token and a distance */
    TOKEN_LENGTH = MIN_MATCH + TOKEN_MAX - 1, /* the longest match that takes no more than those */
};

/* The bytes [first, end) were there `distance` before. */
struct long_match {
    uint16_t first, end, distance;
};

struct long_search {
    uint16_t tables[KEY_COUNT][1 << TABLE_BITS];
    struct long_match matches[BLOCK_MAX_BYTES]; /* each ends later than the one before */
    size_t match_count;
    uint32_t costs[BLOCK_MAX_BYTES + 1]; /* of all from a place on, in bytes */
    struct {
        uint16_t end, distance;
    } chosen[BLOCK_MAX_BYTES]; /* at a place; `end` is 0 for a literal */
};

/* How many bytes are equal that end at `at` and at `from`, which is earlier. */
static inline size_t count_equal_backwards(const uint8_t *in, size_t at, size_t from)
{
    size_t count = 0, most = MIN_OF(from + 1, MAX_BACKWARDS);
    for (; count + 8 <= most; count += 8) {
        uint64_t difference = load_le(in + at - count - 7, 8) ^ load_le(in + from - count - 7, 8);
        if (difference != 0)
            return count + (size_t)__builtin_clzll(difference) / 8;
    }
    while (count < most && in[at - count] == in[from - count])
        count++;
    return count;
}

/* A bit for each key whose candidate begins as the key does. That takes no branch, and leaves few to compare. */
static inline unsigned find_likely_keys(const uint8_t *in, size_t at, const uint16_t *candidates)
{
    unsigned keys = 0;
#pragma GCC unroll 16
    for (size_t key = 0; key < KEY_COUNT; key++) {
        size_t size = key_sizes[key], fits = (size_t)candidates[key] + 1 >= size;
        size_t own = (at + 1 - size) & -fits, other = ((size_t)candidates[key] + 1 - size) & -fits;
        keys |= (unsigned)(fits & (load_le(in + own, MIN_MATCH) == load_le(in + other, MIN_MATCH))) << key;
    }
    return keys;
}

/* Notes the match that holds the byte at `at` and starts earliest. Returns where it ends, or 0 if there is none. */
static size_t add_match(struct long_search *search, struct slice plain, size_t at, const uint16_t *candidates)
{
    const uint8_t *in = plain.data;
    for (unsigned keys = find_likely_keys(in, at, candidates), key; keys != 0; keys ^= 1U << key) {
        key = 31 - (unsigned)__builtin_clz(keys);
        size_t from = candidates[key], before = count_equal_backwards(in, at, from);
        if (before < key_sizes[key])
            continue;
        size_t end = at + count_equal(in + at, in + from, in + plain.size - LAST_LITERALS);
        search->matches[search->match_count++] =
            (struct long_match){(uint16_t)(at + 1 - before), (uint16_t)end, (uint16_t)(at - from)};
        return end;
    }
    return 0;
}

/* The hash of a key is the difference of two hashes of all bytes so far, so each takes one multiplication. */
struct key_step {
    uint64_t powers[KEY_COUNT];
    uint64_t hashes[LONGEST_KEY + STEP_BYTES]; /* up to each of the bytes before the step, and in it */
    uint16_t slots[KEY_COUNT][STEP_BYTES];
};

VECTORIZED(hash_keys, (struct key_step * step, const uint8_t *in, size_t count), (step, in, count))
{
    memcpy(step->hashes, step->hashes + STEP_BYTES, LONGEST_KEY * sizeof *step->hashes);
    uint64_t *hashes = step->hashes + LONGEST_KEY, hash = hashes[-1];
    for (size_t i = 0; i < count; i++)
        hashes[i] = hash = (hash + in[i] + 1) * MIX_A;
    for (size_t key = 0; key < KEY_COUNT; key++) {
        const uint64_t *before = hashes - key_sizes[key], power = step->powers[key];
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            step->slots[key][i] = (uint16_t)((hashes[i] - before[i] * power) >> (64 - TABLE_BITS));
    }
}

static void find_matches(struct long_search *search, struct slice plain)
{
    struct key_step step = {0};
    uint64_t power = 1;
    for (size_t key = 0, size = 0; key < KEY_COUNT; step.powers[key++] = power)
        for (; size < key_sizes[key]; size++)
            power *= MIX_A;
    for (size_t at = 0, covered = 0; at + LAST_LITERALS < plain.size; at++) {
        size_t i = at % STEP_BYTES;
        if (i == 0)
            hash_keys(&step, plain.data + at, MIN_OF(plain.size - at, STEP_BYTES));
        if (at >= covered) {
            uint16_t candidates[KEY_COUNT];
#pragma GCC unroll 16
            for (size_t key = 0; key < KEY_COUNT; key++)
                candidates[key] = search->tables[key][step.slots[key][i]];
            covered = add_match(search, plain, at, candidates);
        }
#pragma GCC unroll 16
        for (size_t key = 0; key < KEY_COUNT; key++)
            search->tables[key][step.slots[key][i]] = (uint16_t)at;
    }
}

/* The rest of a block costs no more for starting later. So of the lengths that cost the same, only the longest is
 * tried. */
static void choose_matches(struct long_search *search, size_t size)
{
    size_t count = search->match_count;
    uint32_t *costs = search->costs, cost = costs[size] = 0;
    for (size_t at = size; at-- > 0; costs[at] = cost) {
        while (count > 0 && search->matches[count - 1].first > at)
            count--;
        struct long_match match =
            count > 0 && at + SHORT_COPY <= size ? search->matches[count - 1] : (struct long_match){0};
        size_t end = 0;
        cost++;
        if (match.end >= at + MIN_MATCH) {
            size_t short_end = MIN_OF(match.end, at + TOKEN_LENGTH);
            uint32_t if_short = MATCH_BYTES + costs[short_end];
            uint32_t if_whole =
                MATCH_BYTES + (uint32_t)(match.end - short_end + UINT8_MAX - 1) / UINT8_MAX + costs[match.end];
            end = if_short <= cost ? short_end : end;
            cost = MIN_OF(cost, if_short);
            end = if_whole <= cost ? match.end : end;
            cost = MIN_OF(cost, if_whole);
        }
        search->chosen[at].end = (uint16_t)end;
        search->chosen[at].distance = match.distance;
    }
}

void lz4_long_compress(struct slice plain, struct buffer *out)
{
    struct long_search *search = mem_resize(NULL, 1, sizeof *search);
    memset(search->tables, 0, sizeof search->tables);
    search->match_count = 0;
    find_matches(search, plain);
    choose_matches(search, plain.size);
    uint8_t *to = lz4_block_begin(plain, out);
    size_t done = 0;
    for (size_t at = 0; at < plain.size; at = MAX_OF(at + 1, done)) {
        size_t end = search->chosen[at].end;
        if (end == 0)
            continue;
        to = put_sequence(to, (struct slice){plain.data + done, at - done}, search->chosen[at].distance, end - at);
        done = end;
    }
    lz4_block_end(to, (struct slice){plain.data + done, plain.size - done}, out);
    mem_free(search);
}
