#include "record/providers/user/state.h"

static void close_provider(struct provider_context *context)
{
    struct user_state *state = context->state;
    if (!state)
        return;
    processes_free(state);
    sideband_close(state->sideband);
    uprobes_finish(state->closer);
    report_batch_free(&state->batch);
    interner_free(&state->offered);
    map_free(&state->process_probes);
    arena_free(&state->process_probes_arena);
    pthread_mutex_destroy(&state->process_probes_lock);
    VECTOR_FREE(&state->requests);
    VECTOR_FREE(&state->news.probes);
    VECTOR_FREE(&state->news.process_probes);
}

const struct provider user_provider = {
    .first_id = USER_FIRST_ID,
    .numbers_probes = true,
    .offer = user_offer,
    .place = user_place,
    .watch = user_watch,
    .look = user_look,
    .close = close_provider,
};
