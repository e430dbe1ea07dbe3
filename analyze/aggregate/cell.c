/* Reading one aggregation's value for one key. */
#include "analyze/aggregate/table.h"

const struct d_aggregation *aggregation_definition(const struct aggregation *aggregation)
{
    return aggregation->definition;
}

int64_t aggregation_divisor(const struct aggregation *aggregation)
{
    return aggregation->divisor;
}

uint64_t aggregation_resets(const struct aggregation *aggregation)
{
    return aggregation->resets;
}

uint32_t aggregation_bucket_count(const struct aggregation *aggregation)
{
    return aggregation->scale.count;
}

struct aggregate_bucket aggregation_bucket(const struct aggregation *aggregation, uint32_t number)
{
    return aggregation->scale.buckets[number];
}

static int64_t normalized(const struct aggregation *aggregation, int64_t value)
{
    /* The one quotient that does not fit is that of the least number and -1. */
    return aggregation->divisor == -1 ? (int64_t)(0 - (uint64_t)value)
                                      : value / aggregation->divisor;
}

const struct bucket_counts *aggregate_cell_counts(const struct aggregate_cell *cell)
{
    static const struct bucket_counts none;

    return cell->state && cell->aggregation->scale.count > 0 ? (const void *)cell->state : &none;
}

int64_t aggregate_cell_value(const struct aggregate_cell *cell)
{
    const struct aggregation *aggregation = cell->aggregation;
    uint64_t total = 0;

    if (!cell->state)
        return 0;
    if (aggregation->function->value)
        return normalized(aggregation,
                          aggregation->function->value(cell->state, aggregation->definition));
    COUNTS_EACH(number, aggregate_cell_counts(cell))
        total += (uint64_t)aggregate_cell_count(cell, number);
    return normalized(aggregation, (int64_t)total);
}

int64_t aggregate_cell_shown_count(const struct aggregate_cell *cell, uint32_t number)
{
    return normalized(cell->aggregation, aggregate_cell_count(cell, number));
}
