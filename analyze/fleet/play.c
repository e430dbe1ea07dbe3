#include "analyze/fleet/play.h"

#include "analyze/replay/state.h"

static bool play(void *context, struct replay *replay, struct error *error)
{
    const struct fleet_input *input = context;
    const struct partial *partial = input->partial;
    replay->honesty.is_incomplete = partial->is_incomplete;
    if (!input->merged)
        return fleet_interleave(input, replay, error);
    timeline_begin(replay);
    replay->from.time = TIME_NEVER;
    VECTOR_EACH(piece, &partial->pieces) {
        if (piece->from >= piece->until)
            continue;
        replay->from.time = MIN_OF(replay->from.time,
                                   partial_common_time(partial, piece->wall_offset, piece->from));
        replay->now =
            MAX_OF(replay->now, partial_common_time(partial, piece->wall_offset, piece->until));
    }
    if (replay->from.time == TIME_NEVER && replay->setup.from.kind + replay->setup.to.kind > 0)
        return error_set(error, "no capture has anything between --from and --to");
    return aggregates_merge(replay->aggregates, input->merged, error);
}

struct replay_player fleet_player(struct fleet_input *input)
{
    const struct partial *partial = input->partial;
    struct replay_player player = {.start_time = partial->earliest.start_time,
                                   .wall_offset = partial->earliest.wall_offset,
                                   .play = play,
                                   .context = input};
    VECTOR_EACH(piece, &partial->pieces)
        player.end_time = MAX_OF(player.end_time,
                                 partial_common_time(partial, piece->wall_offset, piece->end_time));
    return player;
}
