#include "base/crew.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/thread.h"

struct crew {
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
static void take_jobs(struct crew *crew)
{
    while (crew->next < crew->count) {
        size_t index = crew->next++;
        pthread_mutex_unlock(&crew->lock);
        crew->job(crew->context, index);
        pthread_mutex_lock(&crew->lock);
        if (--crew->unfinished == 0)
            pthread_cond_signal(&crew->is_done);
    }
}

static void *serve(void *argument)
{
    struct crew *crew = argument;
    pthread_mutex_lock(&crew->lock);
    for (take_jobs(crew); !crew->is_closing; take_jobs(crew))
        pthread_cond_wait(&crew->has_work, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

struct crew *crew_open(size_t helpers)
{
    struct crew *crew = helpers ? calloc(1, sizeof *crew + helpers * sizeof *crew->threads) : NULL;
    if (!crew)
        return NULL;
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->has_work, NULL);
    pthread_cond_init(&crew->is_done, NULL);
    struct error ignored;
    while (crew->thread_count < helpers &&
           thread_start_apart(&crew->threads[crew->thread_count], serve, crew, &ignored))
        crew->thread_count++;
    return crew;
}

void crew_close(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->is_closing = true;
    pthread_cond_broadcast(&crew->has_work);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->thread_count; i++)
        pthread_join(crew->threads[i], NULL);
    pthread_cond_destroy(&crew->has_work);
    pthread_cond_destroy(&crew->is_done);
    pthread_mutex_destroy(&crew->lock);
    free(crew);
}

void crew_run(struct crew *crew, size_t count, void (*job)(void *context, size_t index),
              void *context)
{
    if (!crew || count < 2) {
        for (size_t i = 0; i < count; i++)
            job(context, i);
        return;
    }
    pthread_mutex_lock(&crew->lock);
    crew->job = job;
    crew->context = context;
    crew->next = 0;
    crew->count = crew->unfinished = count;
    pthread_cond_broadcast(&crew->has_work);
    take_jobs(crew);
    while (crew->unfinished > 0)
        pthread_cond_wait(&crew->is_done, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}
