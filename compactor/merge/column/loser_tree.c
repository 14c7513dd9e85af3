/* A tree of losers with offset-value codes (Conner, 1977). Each value in the tree carries a code that says where it
 * first differs from the value that beat it, and by which byte. Two codes with one base order their values unless they
 * are equal, so most games touch no string, and no byte of a shared prefix is compared twice. */
#include "compactor/merge/column/loser_tree.h"

#include "common/memory.h"

/* An entry is a code above the number of a stream, so that the lesser entry wins. */
#define STREAM_BITS 24
#define STREAM_MASK ((UINT64_C(1) << STREAM_BITS) - 1)
#define CODE_EQUAL UINT64_C(0)
#define CODE_ENDED (UINT64_MAX >> STREAM_BITS)
#define MAX_OFFSET (UINT64_C(1) << 31)

struct tree {
    struct dictionary_cursor *streams;
    uint64_t *losers; /* node n has the children 2n and 2n + 1; stream s is the leaf count + s */
    size_t count;
};

/* The entry of a stream whose head shares `offset` bytes with a base that is not above it. */
static uint64_t entry_of(struct slice head, size_t offset, uint64_t stream)
{
    uint64_t code = offset == head.size ? CODE_EQUAL : (MAX_OFFSET - offset) << 8 | slice_byte_rank(head.data[offset]);
    return code << STREAM_BITS | stream;
}

static struct slice slice_from(struct slice slice, size_t offset)
{
    return (struct slice){slice.data + offset, slice.size - offset};
}

static uint64_t break_tie(const struct tree *tree, uint64_t entry, uint64_t *other)
{
    uint64_t code = entry >> STREAM_BITS;
    if (code == CODE_EQUAL || code == CODE_ENDED)
        return entry;
    struct slice a = *tree->streams[entry & STREAM_MASK].head, b = *tree->streams[*other & STREAM_MASK].head;
    size_t offset = (size_t)(MAX_OFFSET - (code >> 8)) + 1;
    offset += slice_common_prefix(slice_from(a, offset), slice_from(b, offset));
    if (offset == a.size || (offset < b.size && slice_byte_rank(a.data[offset]) < slice_byte_rank(b.data[offset]))) {
        *other = entry_of(b, offset, *other & STREAM_MASK);
        return entry;
    }
    uint64_t winner = *other;
    *other = entry_of(a, offset, entry & STREAM_MASK);
    return winner;
}

/* Returns the winner, and leaves the loser in `other`, coded against the winner. */
static inline uint64_t play(const struct tree *tree, uint64_t entry, uint64_t *other)
{
    uint64_t rival = *other;
    if ((entry ^ rival) >> STREAM_BITS == 0)
        return break_tie(tree, entry, other);
    *other = MAX_OF(entry, rival);
    return MIN_OF(entry, rival);
}

/* Plays the first games below `node`, with the empty string as the base. */
static uint64_t build(struct tree *tree, size_t node)
{
    if (node >= tree->count) {
        uint64_t number = node - tree->count;
        const struct dictionary_cursor *stream = &tree->streams[number];
        return stream->head == stream->end ? CODE_ENDED << STREAM_BITS | number : entry_of(*stream->head, 0, number);
    }
    tree->losers[node] = build(tree, 2 * node + 1);
    return play(tree, build(tree, 2 * node), &tree->losers[node]);
}

/* Moves the winner's stream on, and returns the next winner. */
static uint64_t advance(struct tree *tree, uint64_t number)
{
    struct dictionary_cursor *stream = &tree->streams[number];
    const struct slice *head = ++stream->head;
    uint64_t entry = CODE_ENDED << STREAM_BITS | number;
    if (head != stream->end) {
        /* There are more streams than the processor's own prefetcher follows. */
        if (stream->end - head > 8) {
            __builtin_prefetch(head + 8);
            __builtin_prefetch(head[2].data);
        }
        entry = entry_of(*head, slice_common_prefix(head[-1], *head), number);
    }
    for (size_t node = (tree->count + number) / 2; node > 0; node /= 2)
        entry = play(tree, entry, &tree->losers[node]);
    return entry;
}

uint32_t loser_tree_merge(struct dictionary_cursor *streams, size_t count, struct slice *distinct)
{
    struct tree tree = {streams, mem_alloc(count, sizeof *tree.losers), count};
    uint32_t distinct_count = 0;
    for (uint64_t entry = build(&tree, 1); entry >> STREAM_BITS != CODE_ENDED;) {
        struct dictionary_cursor *stream = &streams[entry & STREAM_MASK];
        if (entry >> STREAM_BITS != CODE_EQUAL || distinct_count == 0)
            distinct[distinct_count++] = *stream->head;
        *stream->new_id++ = distinct_count - 1;
        entry = advance(&tree, entry & STREAM_MASK);
    }
    free(tree.losers);
    return distinct_count;
}
