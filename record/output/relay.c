#include "record/output/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/thread.h"
#include "record/output/pieces.h"

struct relay {
    int fd;
    size_t most_bytes;
    bool is_skipping;

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct pieces waiting;
    size_t held; /* the bytes that are waiting or being written */
    bool closing;
};

/* Signals are blocked here, so a reader that has gone is just a failed write. */
static void *pass_on(void *context)
{
    struct relay *relay = context;
    pthread_mutex_lock(&relay->lock);
    while (relay->held > 0 || !relay->closing) {
        if (relay->held == 0) {
            pthread_cond_wait(&relay->changed, &relay->lock);
            continue;
        }
        struct pieces batch = relay->waiting;
        size_t size = batch.size;
        relay->waiting = (struct pieces){0};
        pthread_mutex_unlock(&relay->lock);
        pieces_write(&batch, relay->fd);
        pieces_free(&batch);
        pthread_mutex_lock(&relay->lock);
        relay->held -= size;
    }
    pthread_mutex_unlock(&relay->lock);
    return NULL;
}

static bool start(struct relay *relay, int *fd, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(error, errno, "cannot make a pipe");
    relay->fd = ends[1];
    if (thread_start(&relay->thread, pass_on, relay, error)) {
        *fd = ends[0];
        return true;
    }
    close(ends[0]);
    close(ends[1]);
    return false;
}

static void destroy(struct relay *relay)
{
    pieces_free(&relay->waiting);
    pthread_cond_destroy(&relay->changed);
    pthread_mutex_destroy(&relay->lock);
    free(relay);
}

struct relay *relay_open(size_t most_bytes, int *fd, struct error *error)
{
    struct relay *relay = calloc(1, sizeof *relay);
    if (!relay) {
        error_begin_no_memory(error);
        return NULL;
    }
    relay->most_bytes = most_bytes;
    pthread_mutex_init(&relay->lock, NULL);
    pthread_cond_init(&relay->changed, NULL);
    if (start(relay, fd, error))
        return relay;
    destroy(relay);
    return NULL;
}

bool relay_write(struct relay *relay, const void *bytes, size_t size, struct error *error)
{
    if (relay->is_skipping)
        return true;
    pthread_mutex_lock(&relay->lock);
    bool ok = pieces_add_bytes(&relay->waiting, bytes, size);
    relay->held += ok ? size : 0;
    pthread_cond_signal(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
    return ok || error_no_memory(error);
}

void relay_end_round(struct relay *relay, struct capture_writer *writer)
{
    pthread_mutex_lock(&relay->lock);
    size_t held = relay->held;
    pthread_mutex_unlock(&relay->lock);
    if (relay->is_skipping && held <= relay->most_bytes / 2) {
        capture_writer_end_segment(writer);
        relay->is_skipping = false;
    } else if (held > relay->most_bytes) {
        relay->is_skipping = true;
    }
}

void relay_close(struct relay *relay)
{
    if (!relay)
        return;
    pthread_mutex_lock(&relay->lock);
    relay->closing = true;
    pthread_cond_signal(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
    pthread_join(relay->thread, NULL);
    close(relay->fd);
    destroy(relay);
}
