#include "format/thread.h"

#include <stddef.h>

#define OFFSET_U64(name) offsetof(struct capture_thread, name)
#define OFFSET_U32 OFFSET_U64
#define OFFSET_FLAG OFFSET_U64
#define OFFSET_STRING OFFSET_U64
#define OFFSET_OPTIONAL OFFSET_U64
#define OFFSET_ANCESTORS OFFSET_U64
#define OFFSET_DERIVED(name) 0
#define OFFSET(id, name, form, ...) [THREAD_##id] = OFFSET_##form(name),

static const size_t offsets[THREAD_FACT_COUNT] = {THREAD_MEMBERS(OFFSET, OFFSET)};

uint64_t capture_thread_number(const struct capture_thread *thread, enum thread_fact fact)
{
    const void *at = (const char *)thread + offsets[fact];
    enum thread_form form = thread_members[fact].form;
    if (form == THREAD_FORM_U32)
        return *(const uint32_t *)at;
    return form == THREAD_FORM_U64 ? *(const uint64_t *)at : *(const bool *)at;
}

void capture_thread_set_number(struct capture_thread *thread, enum thread_fact fact, uint64_t value)
{
    void *at = (char *)thread + offsets[fact];
    enum thread_form form = thread_members[fact].form;
    if (form == THREAD_FORM_U32)
        *(uint32_t *)at = (uint32_t)value;
    else if (form == THREAD_FORM_U64)
        *(uint64_t *)at = value;
    else
        *(bool *)at = value != 0;
}

const char *capture_thread_text(const struct capture_thread *thread, enum thread_fact fact)
{
    const void *at = (const char *)thread + offsets[fact];
    return *(const char *const *)at;
}

void capture_thread_set_text(struct capture_thread *thread, enum thread_fact fact, const char *text)
{
    void *at = (char *)thread + offsets[fact];
    *(const char **)at = text;
}
