#include "base/thread_pool.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/thread.h"

struct thread_pool {
    pthread_mutex_t lock;
    pthread_cond_t has_work, is_done;
    void (*job)(void *context, size_t index);
    void *context;
    size_t next, count, unfinished;
    bool is_closing;
    size_t thread_count;
    pthread_t threads[];
};

/* Called with the lock held. */
static void take_jobs(struct thread_pool *pool)
{
    while (pool->next < pool->count) {
        size_t index = pool->next++;
        pthread_mutex_unlock(&pool->lock);
        pool->job(pool->context, index);
        pthread_mutex_lock(&pool->lock);
        if (--pool->unfinished == 0)
            pthread_cond_signal(&pool->is_done);
    }
}

static void *serve(void *argument)
{
    struct thread_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    for (take_jobs(pool); !pool->is_closing; take_jobs(pool))
        pthread_cond_wait(&pool->has_work, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct thread_pool *thread_pool_open(size_t helpers)
{
    struct thread_pool *pool =
        helpers ? calloc(1, sizeof *pool + helpers * sizeof *pool->threads) : NULL;
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->is_done, NULL);
    struct error ignored;
    while (pool->thread_count < helpers &&
           thread_start_apart(&pool->threads[pool->thread_count], serve, pool, &ignored))
        pool->thread_count++;
    return pool;
}

void thread_pool_close(struct thread_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->has_work);
    pthread_cond_destroy(&pool->is_done);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void thread_pool_run(struct thread_pool *pool, size_t count,
                     void (*job)(void *context, size_t index), void *context)
{
    if (!pool || count < 2) {
        for (size_t i = 0; i < count; i++)
            job(context, i);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    pool->job = job;
    pool->context = context;
    pool->next = 0;
    pool->count = pool->unfinished = count;
    pthread_cond_broadcast(&pool->has_work);
    take_jobs(pool);
    while (pool->unfinished > 0)
        pthread_cond_wait(&pool->is_done, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
