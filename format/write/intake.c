#include "format/intake.h"

#include "format/write/lane.h"

static struct capture_pen pen_of(const struct capture_lane *lane)
{
    if (lane_has_failed(lane) || !lane->order.items)
        return (struct capture_pen){0};
    return (struct capture_pen){lane->trays.items, lane->trays.count,
                                lane->order.items + lane->order.count, lane->last_time};
}

static void lay_down(struct capture_lane *lane, struct capture_pen pen)
{
    if (!pen.order)
        return;
    lane->order.count = (size_t)(pen.order - lane->order.items);
    lane->last_time = pen.time;
}

struct capture_pen capture_intake_begin(struct capture_intake *intake, struct capture_lane *lane,
                                        size_t count)
{
    intake->lane = lane;
    intake->tray_count = 0;
    lane_expect(lane, count);
    return pen_of(lane);
}

static void empty_tray(struct capture_lane *lane, struct capture_tray *tray)
{
    lane_add_rows(lane, tray->group,
                  &(struct lane_rows){tray->count, tray->rows, tray->gaps, tray->threads});
    tray->count = 0;
}

static void take_back_trays(struct capture_intake *intake)
{
    for (size_t i = 0; i < intake->tray_count; i++) {
        empty_tray(intake->lane, &intake->trays[i]);
        intake->lane->trays.items[intake->trays[i].group->probe] = NULL;
    }
    intake->tray_count = 0;
}

static void make_room(struct capture_intake *intake, struct lane_group *group)
{
    struct capture_lane *lane = intake->lane;
    while (lane->trays.count <= group->probe && !lane->out_of_memory)
        lane->out_of_memory = !VECTOR_PUSH(&lane->trays, NULL);
    if (lane->out_of_memory)
        return;
    if (lane->trays.items[group->probe]) {
        empty_tray(lane, lane->trays.items[group->probe]);
        return;
    }
    if (intake->tray_count == CAPTURE_TRAYS)
        take_back_trays(intake);
    struct capture_tray *tray = &intake->trays[intake->tray_count++];
    tray->group = group;
    tray->group_number = group->number;
    tray->count = 0;
    lane->trays.items[group->probe] = tray;
}

struct capture_pen capture_intake_add(struct capture_intake *intake, struct capture_pen pen,
                                      uint32_t probe, uint64_t time, uint32_t thread,
                                      const uint64_t *values)
{
    lay_down(intake->lane, pen);
    struct lane_group *group = lane_admit(intake->lane, probe, time);
    if (group)
        make_room(intake, group);
    pen = pen_of(intake->lane);
    capture_pen_add(&pen, probe, time, thread, values);
    return pen;
}

void capture_intake_end(struct capture_intake *intake, struct capture_pen pen)
{
    lay_down(intake->lane, pen);
    take_back_trays(intake);
}
