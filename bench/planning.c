/* What planning alone costs, in CPU time on one thread, for large catalogs of awkward shapes at two sizes.
 * Run it with `make bench/planning && bench/planning`. */
#include "t/plan/shapes.h"

#include <malloc.h>
#include <stdio.h>

enum {
    REPEATS = 5
};

struct cost {
    double fresh_ms;
    double idle_ms;   /* when nothing has changed */
    double append_ms; /* after one datasource has gained a segment */
    double bytes_each;
};

static double time_plan(const struct plan_input *input, const struct plan *previous)
{
    double best_ms = 0;
    for (int i = 0; i < REPEATS; i++) {
        int64_t began_ns = clock_thread_cpu_ns();
        const struct plan *plan = plan_build(input, previous, 1);
        double took_ms = (double)(clock_thread_cpu_ns() - began_ns) / 1e6;
        best_ms = i == 0 ? took_ms : MIN_OF(best_ms, took_ms);
        plan_release(plan);
    }
    return best_ms;
}

static size_t heap_bytes(void)
{
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static size_t count_segments(const struct shape *shape)
{
    return shape->datasources * shape->hours * shape->versions * shape->segments;
}

static struct cost measure(const struct shape *shape)
{
    struct world *world = shape_make(shape);
    world_plan(world);
    size_t heap_before = heap_bytes();
    const struct plan *first = plan_build(&world->plan->input, NULL, 1);
    struct cost cost = {.bytes_each = (double)(heap_bytes() - heap_before) / (double)count_segments(shape)};
    cost.fresh_ms = time_plan(&first->input, NULL);
    cost.idle_ms = time_plan(&first->input, first);
    struct segment late = {.interval = plan_interval(first->datasources[0], 0), .size_bytes = 1000};
    world_ingest(world, first->datasources[0]->name, late, 1, true);
    world_plan(world);
    cost.append_ms = time_plan(&world->plan->input, first);
    plan_release(first);
    world_free(world);
    return cost;
}

int main(void)
{
    /* Each at a tenth of its size, and in full. */
    static const struct shape shapes[][2] = {
        {{NULL, 50, 500, 1, 4, 10, false}, {"50 datasources, a tenth due", 50, 5000, 1, 4, 10, false}},
        {{NULL, 50, 500, 1, 4, 1, false}, {"50 datasources, all due", 50, 5000, 1, 4, 1, false}},
        {{NULL, 1, 25000, 1, 4, 10, false}, {"one datasource", 1, 250000, 1, 4, 10, false}},
        {{NULL, 1000, 25, 1, 4, 10, false}, {"10,000 datasources", 10000, 25, 1, 4, 10, false}},
        {{NULL, 1, 1, 1, 10000, 1, false}, {"100,000 segments in one hour", 1, 1, 1, 100000, 1, false}},
        {{NULL, 1, 100, 100, 1, 10, false}, {"1,000 versions of each chunk", 1, 100, 1000, 1, 10, false}},
        {{NULL, 1, 10000, 1, 1, 10, true}, {"100,000 distinct states", 1, 100000, 1, 1, 10, true}},
    };
    printf("%-30s %10s %9s %9s %9s %10s %12s\n", "shape", "segments", "fresh ms", "idle ms", "append ms", "B/segment",
           "10x the size");
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct cost small = measure(&shapes[i][0]);
        struct cost large = measure(&shapes[i][1]);
        printf("%-30s %10s %9.1f %9.2f %9.2f %10.1f %11.1fx\n", shapes[i][1].name,
               text_count((int64_t)count_segments(&shapes[i][1])).text, large.fresh_ms, large.idle_ms, large.append_ms,
               large.bytes_each, large.fresh_ms / small.fresh_ms);
    }
    printf(
        "Targets: a million segments in under 500 ms and 25 B each; ten times the size at most 12 times the time.\n");
    return 0;
}
