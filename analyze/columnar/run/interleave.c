/*
 * Interleaves the chunks of a round, as seldom as keeps each thread's turns in order.
 *
 * Merging by time would change chunk every few events, which no processor can predict. Threads
 * change CPU far less often. So each thread has a token, held by the chunk that has its earliest
 * turn. A chunk goes on for as long as it holds the tokens of its turns, and hands one over when
 * the thread's next turn is elsewhere. The earliest turn of all can always be taken.
 *
 * Lines have one order for all threads, so where a program prints they all share a token.
 */
#include "analyze/columnar/run/worker.h"
#include "base/heap.h"

#define NO_TURN UINT64_MAX

/* A chunk's next turn that needs a token. */
struct claim {
    uint64_t time;
    uint32_t chunk, token;
};

/* Token 0 goes with the events that take no turn, and belongs to whichever chunk is going on. */
struct token {
    uint64_t limit; /* the holder keeps it while its next turn is no later than this */
    uint32_t holder;
    uint32_t claim_count;
    struct claim *claims; /* a heap */
};

struct chunk_turns {
    struct turn_run left;
    uint64_t *next_times; /* for each of those, when the chunk next needs the same token */
    bool is_ready;
};

struct interleaving {
    uint32_t last_token;
    VECTOR(struct token) tokens;
    VECTOR(struct claim) claims;
    VECTOR(struct chunk_turns) chunks;
    VECTOR(uint64_t) next_times;
    VECTOR(uint32_t) ready; /* the chunks that may be able to go on */
};

/* Chunks lie in the order of their CPUs, which settles equal times. */
static bool is_earlier(const struct claim *a, const struct claim *b)
{
    return a->time != b->time ? a->time < b->time : a->chunk < b->chunk;
}

HEAP_DEFINE(claims, struct claim, is_earlier)

static int compare_tokens(const void *a, const void *b)
{
    return COMPARE(((const struct claim *)a)->token, ((const struct claim *)b)->token);
}

/* Going backward, a token's limit holds the time of the turn that was met last. */
static bool link_turns(struct interleaving *all, const struct frame *frames, uint32_t number)
{
    const struct chunk_turns chunk = all->chunks.items[number];
    struct token *tokens = all->tokens.items;
    size_t first_claim = all->claims.count;
    uint32_t last_token = all->last_token;

    for (size_t i = 0; i < chunk.left.count; i++) {
        struct capture_position turn = chunk.left.positions[i];
        uint64_t time = frames[turn.batch].times[turn.event];
        chunk.next_times[i] = MIN_OF(time, NO_TURN - 1);
    }
    for (size_t i = chunk.left.count; i-- > 0;) {
        uint32_t token = MIN_OF(chunk.left.threads[i], last_token);
        uint64_t next = tokens[token].limit;
        tokens[token].limit = chunk.next_times[i];
        chunk.next_times[i] = next;
        if (UNLIKELY(next == NO_TURN) &&
            !VECTOR_PUSH(&all->claims, (struct claim){0, number, token}))
            return false;
    }
    for (struct claim *claim = all->claims.items + first_claim;
         claim < all->claims.items + all->claims.count; claim++) {
        claim->time = tokens[claim->token].limit;
        tokens[claim->token].limit = NO_TURN;
    }
    return true;
}

static void give_to_earliest(struct token *token)
{
    const struct claim *claims = token->claims;
    const struct claim *rival = &claims[claims_first_child(claims, token->claim_count, 0)];

    token->holder = claims->chunk;
    token->limit = token->claim_count < 2 ? NO_TURN : rival->time - (rival->chunk < claims->chunk);
}

static void deal_tokens(struct interleaving *all)
{
    VECTOR_SORT(&all->claims, compare_tokens);
    VECTOR_EACH(claim, &all->claims) {
        struct token *token = &all->tokens.items[claim->token];
        if (token->claim_count++ == 0)
            token->claims = claim;
    }
    for (struct token *token = all->tokens.items + 1; token <= all->tokens.items + all->last_token;
         token++) {
        claims_build(token->claims, token->claim_count);
        give_to_earliest(token);
    }
}

static void make_ready(struct interleaving *all, uint32_t number)
{
    if (!all->chunks.items[number].is_ready)
        all->ready.items[all->ready.count++] = number;
    all->chunks.items[number].is_ready = true;
}

static void hand_over(struct interleaving *all, struct token *token, uint64_t next_time)
{
    token->claims[0].time = next_time;
    if (next_time == NO_TURN)
        token->claims[0] = token->claims[--token->claim_count];
    claims_sift_down(token->claims, token->claim_count, 0);
    give_to_earliest(token);
    make_ready(all, token->holder);
}

/* Takes as many of a chunk's turns as it can. */
static struct turn_run go_on(struct interleaving *all, uint32_t number)
{
    struct chunk_turns *chunk = &all->chunks.items[number];
    struct turn_run run = chunk->left;
    const uint64_t *next_times = chunk->next_times;
    struct token *tokens = all->tokens.items;
    uint32_t last_token = all->last_token;
    size_t count = 0;

    tokens[0].holder = number;
    for (; count < run.count; count++) {
        struct token *token = &tokens[MIN_OF(run.threads[count], last_token)];
        if (token->holder != number)
            break;
        if (next_times[count] > token->limit)
            hand_over(all, token, next_times[count]);
    }
    *chunk = (struct chunk_turns){{run.positions + count, run.threads + count, run.count - count},
                                  chunk->next_times + count,
                                  false};
    run.count = count;
    return run;
}

static bool begin(struct interleaving *all, const struct worker *worker)
{
    const struct turns *turns = &worker->turns;

    all->last_token = worker->plan->summary.prints ? 1 : (uint32_t)turns->threads.count;
    all->claims.count = 0;
    if (!VECTOR_RENEW(&all->tokens, all->last_token + 1) ||
        !VECTOR_RENEW(&all->chunks, turns->runs.count) ||
        !VECTOR_RENEW(&all->ready, turns->runs.count) ||
        !VECTOR_RENEW(&all->next_times, turns->by_turn.count))
        return false;
    for (uint32_t i = 0; i <= all->last_token; i++)
        all->tokens.items[i] = (struct token){.limit = NO_TURN};
    for (uint32_t i = 0; i < turns->runs.count; i++) {
        struct turn_run run = turns->runs.items[i];
        all->chunks.items[i] = (struct chunk_turns){
            run, all->next_times.items + (run.threads - turns->by_turn.items), false};
        make_ready(all, i);
        if (!link_turns(all, worker->frames.items, i))
            return false;
    }
    deal_tokens(all);
    return true;
}

bool turns_interleave(struct worker *worker)
{
    struct turns *turns = &worker->turns;

    if (!turns->interleaving)
        turns->interleaving = calloc(1, sizeof(*turns->interleaving));

    struct interleaving *all = turns->interleaving;
    if (!all || !begin(all, worker))
        return false;
    turns->runs.count = 0;
    while (all->ready.count > 0) {
        struct turn_run run = go_on(all, all->ready.items[--all->ready.count]);
        if (run.count > 0 && !VECTOR_PUSH(&turns->runs, run))
            return false;
    }
    return true;
}

void interleaving_free(struct interleaving *interleaving)
{
    if (!interleaving)
        return;
    VECTOR_FREE(&interleaving->tokens);
    VECTOR_FREE(&interleaving->claims);
    VECTOR_FREE(&interleaving->chunks);
    VECTOR_FREE(&interleaving->next_times);
    VECTOR_FREE(&interleaving->ready);
    free(interleaving);
}
