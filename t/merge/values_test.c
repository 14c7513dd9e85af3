/* The small parts, against values that Java and Druid gave. */
#include "common/arena.h"
#include "common/random.h"
#include "compactor/merge/aggregate/hyper_unique.h"
#include "compactor/merge/column/dictionary_merge.h"
#include "compactor/merge/column/vector.h"
#include "compactor/merge/java/letter_case.h"
#include "compactor/merge/java/murmur.h"
#include "compactor/merge/java/numeral.h"
#include "compactor/merge/partition/routing.h"
#include "t/support/test.h"

TEST(murmur32_is_the_same_however_its_bytes_are_cut)
{
    static const struct {
        const char *text;
        int32_t hash;
    } known[] = {{"[[\"a\"]]", -1145225031},
                 {"[[\"a\"],[\"c\"]]", 803704786},
                 {"[[]]", -241939983},
                 {"[[\"\\uD83D\\uDE00\"]]", 1967339729}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        for (size_t size = strlen(known[i].text), cut = 0; cut <= size; cut++) {
            struct murmur32 state = {0};
            murmur32_add(&state, known[i].text, cut);
            murmur32_add(&state, known[i].text + cut, size - cut);
            ck_assert_int_eq((int32_t)murmur32_finish(&state), known[i].hash);
        }
    }
}

TEST(murmur128_gives_the_published_hash)
{
    const char *text = "The quick brown fox jumps over the lazy dog";
    struct murmur128 hash = murmur128_hash(text, strlen(text), 0);
    ck_assert_uint_eq(hash.low, UINT64_C(0xe34bbc7bbc071b6c));
    ck_assert_uint_eq(hash.high, UINT64_C(0x7a433ca9c49a9347));
}

TEST(a_hash_gets_the_bucket_that_a_division_gives)
{
    struct random random = {1};
    for (int32_t count = 1; count <= ROUTING_MAX_SHARDS; count++) {
        struct target_chunk chunk = {
            .first_shard = 7, .shard_count = (uint32_t)count, .reciprocal = reciprocal_of_shard_count((uint32_t)count)};
        int32_t last = INT32_MAX / count * count, drawn = (int32_t)random_below(&random, INT32_MAX);
        const int32_t hashes[] = {0, -1, count, last - 1, last, -last, INT32_MAX, INT32_MIN, drawn, -drawn};
        for (size_t i = 0; i < COUNT_OF(hashes); i++)
            if (chunk_shard_of_hash(&chunk, (uint32_t)hashes[i]) != 7 + (uint32_t)abs(hashes[i] % count))
                ck_abort_msg("the hash %d, of %d buckets", hashes[i], count);
    }
}

TEST(numbers_print_as_in_java)
{
    static const struct {
        enum column_type type;
        double value;
        const char *text; /* NULL where Java's releases differ */
    } known[] = {
        {COLUMN_DOUBLE, 1, "1.0"},
        {COLUMN_DOUBLE, -0.0, "-0.0"},
        {COLUMN_DOUBLE, 100, "100.0"},
        {COLUMN_DOUBLE, 0.001, "0.001"},
        {COLUMN_DOUBLE, 0.00099, "9.9E-4"},
        {COLUMN_DOUBLE, 9999999.5, "9999999.5"},
        {COLUMN_DOUBLE, 1e7, "1.0E7"},
        {COLUMN_DOUBLE, 0.1f, "0.10000000149011612"},
        {COLUMN_FLOAT, 0.1f, "0.1"},
        {COLUMN_FLOAT, 16777216, "1.6777216E7"},
        {COLUMN_DOUBLE, -INFINITY, "-Infinity"},
        {COLUMN_FLOAT, -NAN, "NaN"},
        {COLUMN_DOUBLE, 2e23, NULL},
        {COLUMN_FLOAT, 123456789.0f, NULL},
        {COLUMN_DOUBLE, 0x1p-44, NULL},
    };
    struct numeral_text text;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        bool is_sure = numeral_format(known[i].type, (union number){.as_double = known[i].value}, &text);
        ck_assert_pstr_eq(is_sure ? text.text : NULL, known[i].text);
    }
    ck_assert(numeral_format(COLUMN_LONG, (union number){.as_long = INT64_MIN}, &text));
    ck_assert_str_eq(text.text, "-9223372036854775808");
}

TEST(text_is_a_number_only_where_all_parsers_agree)
{
    static const struct {
        const char *text;
        enum numeral_kind kind;
    } known[] = {
        {"-12", NUMERAL_WHOLE},
        {"4.0", NUMERAL_WHOLE},
        {"1e3", NUMERAL_WHOLE},
        {"9223372036854775807", NUMERAL_WHOLE},
        {"2.5", NUMERAL_DECIMAL},
        {"9223372036854775808", NUMERAL_ROUGH},
        {"1.0000000000000001", NUMERAL_ROUGH},
        {"1e-999", NUMERAL_ROUGH},
        {"", NUMERAL_NONE},
        {"abc", NUMERAL_NONE},
        {"row 7", NUMERAL_NONE},
        {"+1", NUMERAL_UNSURE},
        {"1.", NUMERAL_UNSURE},
        {"2f", NUMERAL_UNSURE},
        {"NaN", NUMERAL_UNSURE},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        ck_assert_msg(numeral_parse(slice_of_text(known[i].text)).kind == known[i].kind, "%s", known[i].text);
}

static int compare_slices(const void *left, const void *right)
{
    return slice_compare(*(const struct slice *)left, *(const struct slice *)right);
}

/* Few letters, so that values share long prefixes and recur between dictionaries. May be empty. */
static struct dictionary random_dictionary(struct random *random, struct arena *arena)
{
    static const uint8_t letters[] = {0, 'a', 0xEF, 0xF0};
    size_t count = random_below(random, 60);
    struct dictionary dictionary = {arena_alloc(arena, count, sizeof *dictionary.values), 0, NULL};
    for (size_t i = 0; i < count; i++) {
        size_t size = random_below(random, 20);
        uint8_t *bytes = arena_alloc(arena, size + 1, 1);
        for (size_t at = 0; at < size; at++)
            bytes[at] = letters[random_below(random, 6) == 0 ? random_below(random, sizeof letters) : 1];
        dictionary.values[i] = random_below(random, 200) == 0 ? (struct slice){NULL, 0} : (struct slice){bytes, size};
    }
    mem_sort(dictionary.values, count, sizeof *dictionary.values, compare_slices);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || !slice_equal(dictionary.values[i], dictionary.values[dictionary.count - 1]))
            dictionary.values[dictionary.count++] = dictionary.values[i];
    return dictionary;
}

static bool merge_keeps_every_value(const struct dictionary *dictionaries, size_t count, struct arena *arena)
{
    uint32_t **new_ids = arena_alloc(arena, count, sizeof *new_ids);
    for (size_t d = 0; d < count; d++)
        new_ids[d] = memset(arena_alloc(arena, dictionaries[d].count, sizeof **new_ids), 0xFF,
                            dictionaries[d].count * sizeof **new_ids);
    struct dictionary merged = dictionary_merge(dictionaries, count, new_ids);
    uint8_t *is_used = arena_alloc(arena, merged.count, 1);
    bool ok = true;
    for (uint32_t id = 1; id < merged.count; id++)
        ok &= slice_compare(merged.values[id - 1], merged.values[id]) < 0;
    for (size_t d = 0; d < count; d++) {
        for (uint32_t id = 0; ok && id < dictionaries[d].count; id++) {
            ok =
                new_ids[d][id] < merged.count && slice_equal(merged.values[new_ids[d][id]], dictionaries[d].values[id]);
            is_used[ok ? new_ids[d][id] : 0] = 1;
        }
    }
    ok = ok && memchr(is_used, 0, merged.count) == NULL;
    dictionary_free(&merged);
    return ok;
}

TEST(merged_dictionaries_ascend_and_keep_every_value)
{
    struct random random = {1};
    for (size_t count = 1; count <= 70; count++) {
        struct arena arena = {0};
        struct dictionary *dictionaries = arena_alloc(&arena, count, sizeof *dictionaries);
        for (size_t d = 0; d < count; d++)
            dictionaries[d] = random_dictionary(&random, &arena);
        ck_assert_msg(merge_keeps_every_value(dictionaries, count, &arena), "with %zu dictionaries", count);
        arena_free(&arena);
    }
}

/* Each dictionary has about one in `rarity` of so many values, of which the first two are null and "". */
static const struct large_merge {
    size_t dictionary_count;
    uint32_t value_count;
    uint32_t rarity;
} large_merges[] = {
    {40, 3000, 2},   /* mostly repeats */
    {8, 100000, 1},  /* the same, and several ranges of what is left */
    {12, 200000, 6}, /* the table of repeats overflows */
    {3, 200000, 2},  /* a single dictionary would fill it */
    {1, 150000, 1},
    {64, 200000, 50}, /* so many runs that keys are counted; at first they repeat each other, and then not */
};

TEST_EACH(large_dictionaries_keep_every_value_however_often_they_repeat_each_other, COUNT_OF(large_merges))
{
    const struct large_merge *merge = &large_merges[_i];
    struct random random = {(uint64_t)_i};
    struct arena arena = {0};
    struct dictionary *dictionaries = arena_alloc(&arena, merge->dictionary_count, sizeof *dictionaries);
    for (size_t d = 0; d < merge->dictionary_count; d++)
        dictionaries[d].values = arena_alloc(&arena, merge->value_count, sizeof(struct slice));
    for (uint32_t value = 0; value < merge->value_count; value++) {
        const char *text = value == 0 ? NULL : value == 1 ? "" : arena_printf(&arena, "value %07u", value);
        for (size_t d = 0; d < merge->dictionary_count; d++)
            if (random_below(&random, merge->rarity) == 0)
                dictionaries[d].values[dictionaries[d].count++] = slice_of_text(text);
    }
    ck_assert(merge_keeps_every_value(dictionaries, merge->dictionary_count, &arena));
    arena_free(&arena);
}

/* Ranges are cut by a sample, which may be all nulls, and a dictionary may have no value in most of them. */
TEST_EACH(dictionaries_that_follow_each_other_keep_every_value, 2)
{
    size_t count = _i == 0 ? 7 : 3000;
    struct arena arena = {0};
    struct dictionary *dictionaries = arena_alloc(&arena, count, sizeof *dictionaries);
    for (size_t d = 0; d < count; d++) {
        size_t value_count = d % 1000 < 7 ? 3000 * (d % 1000) : 0;
        struct dictionary *dictionary = &dictionaries[d];
        *dictionary = (struct dictionary){arena_alloc(&arena, value_count + 1, sizeof(struct slice)), 1, NULL};
        for (size_t i = 0; i < value_count; i++)
            dictionary->values[dictionary->count++] =
                slice_of_text(arena_printf(&arena, "a long way in, %04zu, and further, %06zu", count - d, i));
    }
    ck_assert(merge_keeps_every_value(dictionaries, count, &arena));
    arena_free(&arena);
}

TEST(an_empty_list_becomes_null_even_if_the_dictionary_had_none)
{
    struct slice x = slice_of_text("x");
    struct vector vector = {
        .dictionary = {.values = mem_copy(&x, 1, sizeof x), .count = 1},
        .values = {.row_count = 2,
                   .ids = mem_alloc(1, sizeof(uint32_t)),
                   .offsets = mem_copy((uint32_t[]){0, 0, 1}, 3, sizeof(uint32_t))},
    };
    vector_settle_lists(&vector);
    ck_assert(vector.values.offsets == NULL && vector_is_null(&vector, 0));
    ck_assert(slice_equal(vector.dictionary.values[vector.values.ids[1]], x));
    vector_free(&vector);
}

TEST(a_hyper_unique_is_checked_before_it_is_folded)
{
    struct error err;
    static const uint8_t outside[] = {1, 0, 0, 1, 0, 0, 0, 0xFF, 0xFF, 0x10};
    ck_assert_ok(hyper_unique_check((struct slice){outside, 0}, &err) &&
                 hyper_unique_check((struct slice){outside, 7}, &err));
    ck_assert(!hyper_unique_check((struct slice){outside, 9}, &err) && err.kind == ERROR_UNSUPPORTED);
    ck_assert(!hyper_unique_check((struct slice){outside, 10}, &err) && err.kind == ERROR_CORRUPT);
}

TEST(a_hyper_unique_whose_registers_are_all_filled_raises_its_offset)
{
    uint8_t dense[7 + HYPER_UNIQUE_REGISTERS / 2] = {1};
    memset(dense + 7, 0x11, sizeof dense - 7);
    dense[7] = 0x31;
    struct hyper_unique sketch = {0};
    hyper_unique_fold(&sketch, (struct slice){dense, sizeof dense});
    struct buffer packed = {0};
    hyper_unique_pack(&sketch, &packed);
    ck_assert_uint_eq(packed.size, 10);
    ck_assert_mem_eq(packed.data, "\x01\x01\x00\x01\x00\x00\x00\x00\x07\x20", 10);
    buffer_free(&packed);
}

/* A text, and what Java makes of it in lower and in upper case. NULL where that is left to Druid. */
static const char *const letter_cases[][3] = {
    {"Zürich @ÀÞ×÷", "zürich @àþ×÷", "ZÜRICH @ÀÞ×÷"},
    {"Ёж Я", "ёж я", "ЁЖ Я"},
    {"東京 😀 €", "東京 😀 €", "東京 😀 €"},
    {"Maß", "maß", NULL},
    {"İ", NULL, NULL},
    {"ΟΔΟΣ", NULL, NULL},
    {"\xC3", NULL, NULL},
};

TEST_EACH(letters_change_their_case_as_in_java, COUNT_OF(letter_cases))
{
    for (size_t to_upper = 0; to_upper < 2; to_upper++) {
        char changed[32] = "";
        bool is_known = letter_case_change(slice_of_text(letter_cases[_i][0]), to_upper, (uint8_t *)changed);
        ck_assert_pstr_eq(is_known ? changed : NULL, letter_cases[_i][1 + to_upper]);
    }
}
