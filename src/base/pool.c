#include "base/pool.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "base/cores.h"
#include "base/error.h"
#include "base/lock.h"
#include "wick/device.h"

enum {
    WORK_PER_THREAD = 1 << 14, /* below this, handing work over costs more than doing it */
    SPIN_NANOSECONDS = 500000, /* waking a sleeper takes up to 100 us, so outwait the gaps in a model */
    SPINS_PER_YIELD = 256,
    FEW_THREADS = 7, /* that work is cut for even without the cores, so that any machine can test such cuts */
    STEERING_NANOSECONDS =
        1000000, /* between two changes of the workers' affinity, which take system calls */
};

typedef struct {
    _Alignas(WK_CACHE_LINE) _Atomic int64_t next;
    int64_t end;
} share;

/* A worker joins a job by raising `helpers` and then finding `open` still set, so the caller never
 * waits for one that has not begun. */
static struct {
    _Alignas(WK_CACHE_LINE) atomic_uint posted;
    atomic_bool open;
    wk_task *task;
    void *context;
    int64_t grain;
    int threads;
    _Alignas(WK_CACHE_LINE) atomic_int helpers;
    _Alignas(WK_CACHE_LINE) atomic_int sleepers;
    atomic_bool taken;
    int workers;
    unsigned generation;
    int avoided_core; /* by the workers */
    int64_t steered_at;
    pthread_t handles[WK_MAX_THREADS];
    share shares[WK_MAX_THREADS];
} pool;

static atomic_int thread_count, core_count; /* 0 until first asked for */

static int cores(void) {
    int count = atomic_load_explicit(&core_count, memory_order_relaxed);
    if (count) return count;
    count = wk_usable_cores();
    core_count = count;
    return count;
}

static int default_threads(void) {
    const char *text = getenv("WK_THREADS");
    char *end = NULL;
    int64_t asked = text ? strtoll(text, &end, 10) : 0;
    return (int)wk_lesser(asked > 0 && !*end ? asked : cores(), WK_MAX_THREADS);
}

int wk_threads(void) {
    int count = atomic_load_explicit(&thread_count, memory_order_relaxed);
    if (count) return count;
    atomic_compare_exchange_strong(&thread_count, &count, default_threads());
    return thread_count;
}

wk_status wk_set_threads(int count) {
    WK_NAME_ERRORS;
    if (count < 0 || count > WK_MAX_THREADS)
        return wk_status_of(wk_refuse(WK_ERR_ARGUMENT, "%d is not from 0 to %d", count, WK_MAX_THREADS));
    core_count = 0;
    thread_count = count ? count : default_threads();
    return WK_OK;
}

int wk_threads_for(int64_t work) {
    int64_t useful = work / WORK_PER_THREAD;
    return useful < 2 ? 1 : (int)wk_lesser(wk_lesser(useful, wk_threads()), wk_larger(cores(), FEW_THREADS));
}

static void do_job(int worker) {
    for (int i = 0; i < pool.threads; i++) {
        share *part = &pool.shares[(worker + i) % pool.threads];
        while (atomic_load_explicit(&part->next, memory_order_relaxed) < part->end) {
            int64_t begin = atomic_fetch_add_explicit(&part->next, pool.grain, memory_order_relaxed);
            if (begin < part->end)
                pool.task(pool.context, begin, wk_lesser(begin + pool.grain, part->end), worker);
        }
    }
}

/* Yielding now and then lets the thread that is waited for run, if the two share a core. */
static bool spin(unsigned round) {
    bool yields = round % SPINS_PER_YIELD == 0;
    if (yields) sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    return yields;
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static unsigned await_job(unsigned seen, bool spins) {
    int64_t deadline = nanoseconds() + SPIN_NANOSECONDS;
    for (unsigned round = 1; spins && pool.posted == seen; round++)
        if (spin(round)) spins = nanoseconds() < deadline;
    if (pool.posted == seen) {
        wk_lock(WK_LOCK_POOL);
        pool.sleepers++;
        while (pool.posted == seen) wk_wait(WK_LOCK_POOL);
        pool.sleepers--;
        wk_unlock(WK_LOCK_POOL);
    }
    return pool.posted;
}

static void *work(void *own_share) {
    int worker = (int)((share *)own_share - pool.shares);
    for (unsigned seen = 0;;) {
        seen = await_job(seen, worker < wk_threads());
        pool.helpers++;
        if (pool.open && worker < pool.threads) do_job(worker);
        pool.helpers--;
    }
    return NULL;
}

/* If the system refuses a thread, the others take its share. Workers leave signals to the host. */
static void start_workers(int wanted) {
    if (pool.generation != wk_fork_generation()) {
        pool.generation = wk_fork_generation();
        pool.workers = 0;
        pool.sleepers = 0;
        pool.helpers = 0;
    }
    if (pool.workers >= wanted) return;
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (; pool.workers < wanted; pool.workers++) {
        pthread_t *thread = &pool.handles[pool.workers];
        if (pthread_create(thread, NULL, work, &pool.shares[pool.workers + 1]) != 0) break;
        pthread_setname_np(*thread, "wick");
        pthread_detach(*thread);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pool.avoided_core = -1;
    pool.steered_at = 0;
}

/* Linux often wakes a thread on its waker's core, above all in a virtual machine, and can leave the two there
 * for tens of milliseconds. So workers may use all of the caller's cores but the one that it is on. */
static void steer_workers(void) {
    int core = sched_getcpu();
    if (core < 0 || core == pool.avoided_core || nanoseconds() - pool.steered_at < STEERING_NANOSECONDS)
        return;
    pool.avoided_core = core;
    pool.steered_at = nanoseconds();
    cpu_set_t others;
    if (sched_getaffinity(0, sizeof others, &others) != 0) return;
    CPU_CLR(core, &others);
    for (int i = 0; i < pool.workers && CPU_COUNT(&others) > 0; i++)
        pthread_setaffinity_np(pool.handles[i], sizeof others, &others);
}

void wk_parallel(int threads, int64_t count, int64_t grain, wk_task *task, void *context) {
    if (threads < 2 || count <= grain || cores() < 2 || atomic_exchange(&pool.taken, true)) {
        if (count > 0) task(context, 0, count, 0);
        return;
    }
    int64_t pieces = wk_ceil_div(count, grain);
    threads = (int)wk_lesser(wk_lesser(threads, cores()), pieces);
    start_workers(threads - 1);
    steer_workers();
    pool.task = task;
    pool.context = context;
    pool.grain = grain;
    pool.threads = threads;
    for (int i = 0; i < threads; i++) {
        atomic_store_explicit(&pool.shares[i].next, pieces * i / threads * grain, memory_order_relaxed);
        pool.shares[i].end = wk_lesser(pieces * (i + 1) / threads * grain, count);
    }
    pool.open = true;
    pool.posted++;
    if (pool.sleepers) {
        wk_lock(WK_LOCK_POOL);
        wk_wake_all(WK_LOCK_POOL);
        wk_unlock(WK_LOCK_POOL);
    }
    do_job(0);
    pool.open = false;
    for (unsigned round = 1; pool.helpers; round++) spin(round);
    pool.taken = false;
}
