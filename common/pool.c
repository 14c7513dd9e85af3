#include "common/pool.h"

#include "common/clock.h"
#include "common/memory.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

enum slot_state {
    SLOT_FREE,
    SLOT_READY,
    SLOT_RUNNING,
};

/* One item in flight. The earliest of them can always move on, which is why a bounded window never deadlocks. */
struct slot {
    enum slot_state state;
    size_t stage;
    int64_t ready_ns;
    struct pool_item item;
};

struct stage_state {
    size_t passed; /* for an ordered stage, also the index of the item that may enter */
    size_t busy;
    int64_t busy_since_ns;
};

struct pipeline_run {
    const struct pipeline *pipeline;
    struct stage_state *stages;
    struct slot *slots;
    size_t window;
    size_t in_flight;
    size_t lent_count; /* threads that are in a loop of another's item */
    size_t next_index;
    size_t end_index; /* items from here on are not wanted: the input has ended, or this one failed */
    bool failed;
    struct error *err;
};

/* A call of pool_for_each() in which other threads may join. */
struct loop {
    bool (*run)(void *context, size_t index, struct error *err);
    void *context;
    size_t next_index;
    size_t end_index; /* the count, or the lowest index that failed */
    size_t busy;
    struct error *err;
    int64_t lent_cpu_ns;
    size_t item_index;
    struct loop *outer; /* the one in whose call it runs */
    struct loop *next;
};

/* What a stage may borrow threads from, and the CPU time that they have spent for it. */
struct lender {
    struct pool *pool;
    size_t item_index;
    struct loop *loop; /* whose call the thread is in */
    int64_t lent_cpu_ns;
};

static _Thread_local struct lender lender;

struct pool_thread {
    struct pool *pool;
    unsigned number;
    pthread_t thread;
};

struct pool {
    pthread_mutex_t mutex; /* guards all that follows, and the run; never held while a stage runs */
    pthread_cond_t changed;
    struct pipeline_run *run;
    struct loop *loops;
    bool closing;
    unsigned threads;
    struct pool_thread *workers; /* the first stands for the calling thread */
};

static bool may_enter(const struct pipeline_run *run, size_t stage, size_t index)
{
    return !run->pipeline->stages[stage].ordered || run->stages[stage].passed == index;
}

static struct slot *admit(struct pipeline_run *run)
{
    if (run->in_flight == run->window || run->next_index >= run->end_index || !may_enter(run, 0, run->next_index))
        return NULL;
    struct slot *slot = run->slots;
    while (slot->state != SLOT_FREE)
        slot++;
    *slot = (struct slot){.state = SLOT_READY, .ready_ns = clock_monotonic_ns(), .item.index = run->next_index++};
    run->in_flight++;
    return slot;
}

/* NULL if no item in flight can move on. */
static struct slot *next_slot(struct pipeline_run *run)
{
    struct slot *earliest = NULL;
    for (struct slot *slot = run->slots; slot < run->slots + run->window; slot++) {
        if (slot->state != SLOT_READY || (earliest != NULL && earliest->item.index < slot->item.index))
            continue;
        if (slot->item.index >= run->end_index || may_enter(run, slot->stage, slot->item.index))
            earliest = slot;
    }
    return earliest;
}

static void release_slot(struct pipeline_run *run, struct slot *slot)
{
    slot->state = SLOT_FREE;
    run->in_flight--;
}

static void discard_item(struct pool *pool, struct pipeline_run *run, struct slot *slot)
{
    if (slot->item.value != NULL && run->pipeline->discard != NULL) {
        pthread_mutex_unlock(&pool->mutex);
        run->pipeline->discard(run->pipeline->context, slot->item.value);
        pthread_mutex_lock(&pool->mutex);
    }
    release_slot(run, slot);
}

static void enter_stage(struct pipeline_run *run, const struct slot *slot)
{
    struct stage_state *state = &run->stages[slot->stage];
    struct stage_stats *stats = run->pipeline->stages[slot->stage].stats;
    int64_t now_ns = clock_monotonic_ns();
    if (state->busy++ == 0)
        state->busy_since_ns = now_ns;
    if (stats != NULL)
        stats->wait_ns += now_ns - slot->ready_ns;
}

static void leave_stage(struct pipeline_run *run, struct slot *slot, bool passed, int64_t cpu_ns)
{
    struct stage_state *state = &run->stages[slot->stage];
    struct stage_stats *stats = run->pipeline->stages[slot->stage].stats;
    slot->ready_ns = clock_monotonic_ns();
    state->busy--;
    state->passed += passed;
    if (stats == NULL)
        return;
    stats->items += passed;
    stats->bytes += slot->item.bytes;
    stats->cpu_ns += cpu_ns;
    if (state->busy == 0)
        stats->wall_ns += slot->ready_ns - state->busy_since_ns;
}

static void run_stage(struct pool *pool, struct pipeline_run *run, struct slot *slot)
{
    const struct pipeline *pipeline = run->pipeline;
    struct error err;
    err.kind = ERROR_NONE;
    err.message[0] = err.hint[0] = '\0';
    slot->item.bytes = 0;
    enter_stage(run, slot);

    pthread_mutex_unlock(&pool->mutex);
    struct lender outer = lender; /* a stage may run another pool */
    lender =
        (struct lender){pipeline->lent_threads > 0 && pool->threads > 1 ? pool : NULL, .item_index = slot->item.index};
    int64_t cpu_start_ns = clock_thread_cpu_ns();
    bool ok = pipeline->stages[slot->stage].run(pipeline->context, &slot->item, &err);
    int64_t cpu_ns = clock_thread_cpu_ns() - cpu_start_ns + lender.lent_cpu_ns;
    lender = outer;
    pthread_mutex_lock(&pool->mutex);

    bool passed = ok && !slot->item.end;
    leave_stage(run, slot, passed, cpu_ns);
    if (!passed && slot->item.index < run->end_index) {
        run->end_index = slot->item.index;
        run->failed = !ok;
        if (!ok)
            *run->err = err;
    }
    if (passed && ++slot->stage == pipeline->stage_count)
        release_slot(run, slot);
    else
        slot->state = SLOT_READY;
}

/* Makes the loop's next call. Called with the mutex held, as are the next four. */
static void run_index(struct pool *pool, struct loop *loop, bool is_lent)
{
    size_t index = loop->next_index++;
    loop->busy++;
    pthread_mutex_unlock(&pool->mutex);
    struct error err;
    err.kind = ERROR_NONE;
    err.message[0] = err.hint[0] = '\0';
    struct lender outer = lender;
    lender = (struct lender){pool, loop->item_index, .loop = loop};
    int64_t cpu_start_ns = is_lent ? clock_thread_cpu_ns() : 0;
    bool ok = loop->run(loop->context, index, &err);
    int64_t cpu_ns = is_lent ? clock_thread_cpu_ns() - cpu_start_ns : 0;
    cpu_ns += lender.lent_cpu_ns;
    lender = outer;
    pthread_mutex_lock(&pool->mutex);
    loop->lent_cpu_ns += cpu_ns;
    if (!ok && index < loop->end_index) {
        loop->end_index = index;
        *loop->err = err;
    }
    if (--loop->busy == 0)
        pthread_cond_broadcast(&pool->changed);
}

static bool is_within(const struct loop *loop, const struct loop *outer)
{
    while (loop != NULL && loop != outer)
        loop = loop->outer;
    return loop == outer;
}

/* A thread that waits for its own loop joins only those that this waits for, and its time is counted already. One that
 * has no loop joins any of the items before `end_item`. */
static bool join_loop(struct pool *pool, const struct loop *own, size_t end_item)
{
    struct loop *loop = pool->loops;
    while (loop != NULL &&
           (loop->next_index >= loop->end_index || loop->item_index >= end_item || !is_within(loop, own)))
        loop = loop->next;
    if (loop != NULL)
        run_index(pool, loop, own == NULL);
    return loop != NULL;
}

/* The run can't end meanwhile: its item waits for the call, and the mutex is held from the call's end on. */
static bool lend_thread(struct pool *pool, struct pipeline_run *run, size_t end_item)
{
    if (run->lent_count == run->pipeline->lent_threads)
        return false;
    run->lent_count++;
    bool has_joined = join_loop(pool, NULL, end_item);
    run->lent_count--;
    return has_joined;
}

/* Takes one item one step further. False if there is nothing to do just now. Old items come before new ones: that frees
 * memory soonest and keeps ordered stages fed. */
static bool work(struct pool *pool, unsigned worker)
{
    struct pipeline_run *run = pool->run;
    if (run == NULL)
        return false;
    struct slot *slot = next_slot(run);
    if (run->pipeline->lends_to_earlier && lend_thread(pool, run, slot != NULL ? slot->item.index : SIZE_MAX))
        return true;
    if (slot == NULL)
        slot = admit(run);
    if (slot == NULL)
        return lend_thread(pool, run, SIZE_MAX);
    slot->state = SLOT_RUNNING;
    slot->item.worker = worker;
    if (slot->item.index >= run->end_index)
        discard_item(pool, run, slot);
    else
        run_stage(pool, run, slot);
    pthread_cond_broadcast(&pool->changed);
    return true;
}

static void *worker_main(void *argument)
{
    const struct pool_thread *worker = argument;
    struct pool *pool = worker->pool;
    pthread_mutex_lock(&pool->mutex);
    while (!pool->closing)
        if (!work(pool, worker->number))
            pthread_cond_wait(&pool->changed, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

unsigned pool_usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
}

struct pool *pool_new(unsigned threads)
{
    if (threads == 0)
        threads = pool_usable_cpus();
    struct pool *pool = mem_alloc(1, sizeof *pool);
    pool->workers = mem_alloc(threads, sizeof *pool->workers);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->changed, NULL);

    /* Workers inherit this mask, which leaves signals to the threads that wait for them. Faults can't be left. */
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    for (pool->threads = 1; pool->threads < threads; pool->threads++) {
        struct pool_thread *worker = &pool->workers[pool->threads];
        *worker = (struct pool_thread){.pool = pool, .number = pool->threads};
        if (pthread_create(&worker->thread, NULL, worker_main, worker) != 0)
            break; /* fewer threads give the same results */
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return pool;
}

void pool_free(struct pool *pool)
{
    if (pool == NULL)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->closing = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
    for (unsigned i = 1; i < pool->threads; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->mutex);
    mem_free(pool->workers);
    mem_free(pool);
}

unsigned pool_threads(const struct pool *pool)
{
    return pool->threads;
}

bool pool_run(struct pool *pool, const struct pipeline *pipeline, struct error *err)
{
    struct pipeline_run run = {
        .pipeline = pipeline,
        .window = pipeline->window != 0 ? pipeline->window : 2 * (size_t)pool->threads,
        .end_index = pipeline->item_count,
        .err = err,
    };
    run.stages = mem_alloc(pipeline->stage_count, sizeof *run.stages);
    run.slots = mem_alloc(run.window, sizeof *run.slots);

    pthread_mutex_lock(&pool->mutex);
    pool->run = &run;
    pthread_cond_broadcast(&pool->changed);
    while (run.in_flight > 0 || run.next_index < run.end_index)
        if (!work(pool, 0))
            pthread_cond_wait(&pool->changed, &pool->mutex);
    pool->run = NULL;
    pthread_mutex_unlock(&pool->mutex);

    mem_free(run.slots);
    mem_free(run.stages);
    return !run.failed;
}

bool pool_for_each(size_t count, bool (*run)(void *context, size_t index, struct error *err), void *context,
                   struct error *err)
{
    struct pool *pool = lender.pool;
    if (pool == NULL || count < 2) {
        for (size_t index = 0; index < count; index++)
            if (!run(context, index, err))
                return false;
        return true;
    }
    pthread_mutex_lock(&pool->mutex);
    struct loop loop = {run,
                        context,
                        .end_index = count,
                        .err = err,
                        .item_index = lender.item_index,
                        .outer = lender.loop,
                        .next = pool->loops};
    pool->loops = &loop;
    pthread_cond_broadcast(&pool->changed);
    while (loop.next_index < loop.end_index)
        run_index(pool, &loop, false);
    while (loop.busy > 0)
        if (!join_loop(pool, &loop, SIZE_MAX))
            pthread_cond_wait(&pool->changed, &pool->mutex);
    struct loop **link = &pool->loops;
    while (*link != &loop)
        link = &(*link)->next;
    *link = loop.next;
    pthread_mutex_unlock(&pool->mutex);
    lender.lent_cpu_ns += loop.lent_cpu_ns;
    return loop.end_index == count;
}

size_t pool_lent_threads(void)
{
    return lender.pool != NULL ? 1 + MIN_OF(lender.pool->run->pipeline->lent_threads, lender.pool->threads - 1) : 1;
}

struct ordered_loop {
    const struct loop_steps *steps;
    pthread_mutex_t mutex; /* guards the rest */
    bool *has_run;         /* by index, and then false */
    size_t next_index;     /* to finish */
    bool is_finishing;     /* stays set after a failure */
};

static bool run_and_finish(void *context, size_t index, struct error *err)
{
    struct ordered_loop *loop = context;
    const struct loop_steps *steps = loop->steps;
    if (!steps->run(steps->context, index, err))
        return false;
    pthread_mutex_lock(&loop->mutex);
    loop->has_run[index] = true;
    bool ok = true;
    while (!loop->is_finishing && loop->has_run[loop->next_index]) {
        size_t next_index = loop->next_index++;
        loop->is_finishing = true;
        pthread_mutex_unlock(&loop->mutex);
        ok = steps->finish(steps->context, next_index, err);
        pthread_mutex_lock(&loop->mutex);
        loop->is_finishing = !ok;
    }
    pthread_mutex_unlock(&loop->mutex);
    return ok;
}

bool pool_for_each_in_order(size_t count, const struct loop_steps *steps, struct error *err)
{
    struct ordered_loop loop = {steps, PTHREAD_MUTEX_INITIALIZER, .has_run = mem_alloc(count + 1, sizeof(bool))};
    bool ok = pool_for_each(count, run_and_finish, &loop, err);
    mem_free(loop.has_run);
    return ok;
}
