#include "record/stacks/runtimes/script.h"

#include <assert.h>

#include "format/model.h"

static void add(struct script *s, enum step_code code, int reg, int base, int32_t number,
                int detail)
{
    assert(s->count < SCRIPT_MAX_STEPS && reg < SCRIPT_REGISTERS);
    s->steps[s->count++] =
        (struct script_step){(uint8_t)code, (uint8_t)reg, (uint8_t)base, (uint8_t)detail, number};
}

void script_compute(struct script *s, enum step_code code, int reg, int base, int32_t number)
{
    add(s, code, reg, base, number, 0);
}

void script_load(struct script *s, int size, int reg, int base, int32_t offset)
{
    add(s, STEP_LOAD, reg, base, offset, size);
}

void script_try(struct script *s, int size, int reg, int base, int32_t offset)
{
    add(s, STEP_TRY, reg, base, offset, size);
}

void script_label(struct script *s, int label)
{
    assert(label < SCRIPT_MAX_LABELS);
    s->labels[label] = s->count;
}

void script_jump(struct script *s, int label)
{
    script_jump_if_zero(s, SCRIPT_ZERO, label);
}

void script_jump_if(struct script *s, enum step_code code, int reg, int base, int32_t number,
                    int label)
{
    add(s, code, reg, base, number, label);
}

void script_jump_if_zero(struct script *s, int reg, int label)
{
    add(s, STEP_IF_EQUAL, reg, SCRIPT_ZERO, 0, label);
}

void script_value(struct script *s, int tag, int reg)
{
    script_copy(s, tag, reg, SCRIPT_ZERO);
}

void script_copy(struct script *s, int tag, int address, int size)
{
    add(s, STEP_ITEM, size, address, 0, tag);
}

void script_copy_spare(struct script *s, int tag, int address, int size)
{
    add(s, STEP_SPARE_ITEM, size, address, 0, tag);
}

void script_function(struct script *s, int address, int label)
{
    script_value(s, ITEM_FUNCTION, address);
    script_jump_if(s, STEP_IF_SEEN, address, SCRIPT_ZERO, 0, label);
}

void script_finish(struct script *s, int whole, int broken)
{
    script_label(s, whole);
    add(s, STEP_END, SCRIPT_ZERO, SCRIPT_ZERO, STACK_WHOLE, 0);
    script_label(s, broken);
    add(s, STEP_END, SCRIPT_ZERO, SCRIPT_ZERO, STACK_BROKEN, 0);
    for (struct script_step *step = s->steps; step < s->steps + s->count; step++)
        if (step->code >= STEP_IF_EQUAL && step->code <= STEP_IF_OTHER_THREAD)
            step->detail = s->labels[step->detail];
}
