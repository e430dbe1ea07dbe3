/*
 * Interleaves the chunks of a round, as seldom as keeps each thread's turns in order.
 *
 * Merging by time would change chunk every few events, which no processor can predict. Threads
 * change CPU far less often. So each thread has a token, held by the chunk that has its earliest
 * turn. A chunk goes on for as long as it holds the tokens of its turns, and hands one over when
 * the thread's next turn is elsewhere. The earliest turn of all can always be taken.
 *
 * Lines have one order for all threads, so where a program prints there is a single token.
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

struct interleaving {
    VECTOR(struct token) tokens; /* by the threads of struct chunk_turns */
    VECTOR(struct claim) claims;
    VECTOR(uint64_t) next_times; /* as `by_turn`: when the chunk has the same thread again */
    VECTOR(uint32_t) ready;      /* the chunks that may be able to go on */
    VECTOR(bool) are_ready;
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

static uint64_t time_of(const struct frame *frames, struct capture_position turn)
{
    return MIN_OF(frames[turn.batch].times[turn.event], NO_TURN - 1);
}

static void give_to_earliest(struct token *token)
{
    const struct claim *claims = token->claims;
    const struct claim *rival = &claims[claims_first_child(claims, token->claim_count, 0)];

    token->holder = claims->chunk;
    token->limit = token->claim_count < 2 ? NO_TURN : rival->time - (rival->chunk < claims->chunk);
}

/* `next_time` is when the holder will need it again. */
static void hand_over(struct token *token, uint64_t next_time)
{
    token->claims[0].time = next_time;
    if (next_time == NO_TURN)
        token->claims[0] = token->claims[--token->claim_count];
    claims_sift_down(token->claims, token->claim_count, 0);
    if (token->claim_count > 0)
        give_to_earliest(token);
}

static bool merge_by_time(struct interleaving *all, struct turns *turns, const struct frame *frames)
{
    size_t turn_count = 0;

    VECTOR_EACH(chunk, &turns->chunks)
        turn_count += chunk->count;
    if (!VECTOR_RENEW(&turns->runs, turn_count) || !VECTOR_RENEW(&all->claims, turns->chunks.count))
        return false;

    struct token token = {.claim_count = (uint32_t)turns->chunks.count,
                          .claims = all->claims.items};
    for (uint32_t i = 0; i < token.claim_count; i++)
        token.claims[i] =
            (struct claim){time_of(frames, turns->chunks.items[i].positions[0]), i, 0};
    claims_build(token.claims, token.claim_count);
    give_to_earliest(&token);
    while (token.claim_count > 0) {
        struct chunk_turns *chunk = &turns->chunks.items[token.holder];
        uint32_t end = chunk->next + 1;
        while (end < chunk->count && time_of(frames, chunk->positions[end]) <= token.limit)
            end++;
        if (!turns_add_run(turns, token.holder, end - chunk->next))
            return false;
        chunk->next = end;
        hand_over(&token, end < chunk->count ? time_of(frames, chunk->positions[end]) : NO_TURN);
    }
    return true;
}

static uint64_t *next_times_of(const struct interleaving *all, const struct turns *turns,
                               uint32_t chunk)
{
    return all->next_times.items + (turns->chunks.items[chunk].threads - turns->by_turn.items);
}

/* Going backward, a token's limit holds the time of the turn that was met last. */
static bool link_turns(struct interleaving *all, const struct worker *worker, uint32_t number)
{
    const struct chunk_turns chunk = worker->turns.chunks.items[number];
    const struct frame *frames = worker->frames.items;
    uint64_t *times = next_times_of(all, &worker->turns, number);
    struct token *tokens = all->tokens.items;
    size_t first_claim = all->claims.count;

    for (size_t i = 0; i < chunk.count; i++)
        times[i] = time_of(frames, chunk.positions[i]);
    for (size_t i = chunk.count; i-- > 0;) {
        uint32_t token = chunk.threads[i];
        uint64_t next = tokens[token].limit;
        tokens[token].limit = times[i];
        times[i] = next;
        if (UNLIKELY(next == NO_TURN) &&
            !VECTOR_PUSH(&all->claims, (struct claim){0, number, token}))
            return false;
    }
    for (size_t i = first_claim; i < all->claims.count; i++) {
        struct token *token = &tokens[all->claims.items[i].token];
        all->claims.items[i].time = token->limit;
        token->limit = NO_TURN;
    }
    return true;
}

static bool deal_tokens(struct interleaving *all, const struct worker *worker)
{
    const struct turns *turns = &worker->turns;

    all->claims.count = 0;
    if (!VECTOR_RENEW(&all->tokens, turns->threads.count + 1) ||
        !VECTOR_RENEW(&all->next_times, turns->by_turn.count))
        return false;
    while (all->tokens.count <= turns->threads.count)
        all->tokens.items[all->tokens.count++] = (struct token){.limit = NO_TURN};
    for (uint32_t i = 0; i < turns->chunks.count; i++)
        if (!link_turns(all, worker, i))
            return false;
    VECTOR_SORT(&all->claims, compare_tokens);
    VECTOR_EACH(claim, &all->claims) {
        struct token *token = &all->tokens.items[claim->token];
        if (token->claim_count++ == 0)
            token->claims = claim;
    }
    for (size_t i = 1; i < all->tokens.count; i++) {
        claims_build(all->tokens.items[i].claims, all->tokens.items[i].claim_count);
        give_to_earliest(&all->tokens.items[i]);
    }
    return true;
}

static void make_ready(struct interleaving *all, uint32_t chunk)
{
    if (!all->are_ready.items[chunk])
        all->ready.items[all->ready.count++] = chunk;
    all->are_ready.items[chunk] = true;
}

/* Takes as many of a chunk's turns as it can. */
static bool go_on(struct interleaving *all, struct turns *turns, uint32_t number)
{
    const struct chunk_turns chunk = turns->chunks.items[number];
    const uint64_t *next_times = next_times_of(all, turns, number);
    struct token *tokens = all->tokens.items;
    uint32_t end = chunk.next;

    all->are_ready.items[number] = false;
    tokens[0].holder = number;
    for (; end < chunk.count && tokens[chunk.threads[end]].holder == number; end++) {
        struct token *token = &tokens[chunk.threads[end]];
        if (next_times[end] > token->limit) {
            hand_over(token, next_times[end]);
            make_ready(all, token->holder);
        }
    }
    turns->chunks.items[number].next = end;
    return turns_add_run(turns, number, end - chunk.next);
}

static bool order_by_thread(struct interleaving *all, struct worker *worker)
{
    struct turns *turns = &worker->turns;

    if (!deal_tokens(all, worker) || !VECTOR_RENEW(&all->ready, turns->chunks.count) ||
        !VECTOR_RENEW(&all->are_ready, turns->chunks.count))
        return false;
    for (uint32_t i = 0; i < turns->chunks.count; i++) {
        all->are_ready.items[i] = false;
        make_ready(all, i);
    }
    while (all->ready.count > 0)
        if (!go_on(all, turns, all->ready.items[--all->ready.count]))
            return false;
    return true;
}

bool turns_interleave(struct worker *worker)
{
    struct turns *turns = &worker->turns;

    if (!turns->interleaving && !(turns->interleaving = calloc(1, sizeof(*turns->interleaving))))
        return false;
    return worker->plan->summary.prints
               ? merge_by_time(turns->interleaving, turns, worker->frames.items)
               : order_by_thread(turns->interleaving, worker);
}

void interleaving_free(struct interleaving *interleaving)
{
    if (!interleaving)
        return;
    VECTOR_FREE(&interleaving->tokens);
    VECTOR_FREE(&interleaving->claims);
    VECTOR_FREE(&interleaving->are_ready);
    VECTOR_FREE(&interleaving->next_times);
    VECTOR_FREE(&interleaving->ready);
    free(interleaving);
}
