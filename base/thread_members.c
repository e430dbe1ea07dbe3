#include "base/thread_members.h"

#define MEMBER(id, name, its_form, ...) \
    [THREAD_##id] = {.form = THREAD_FORM_##its_form, __VA_ARGS__},
#define VARIABLE(id, name, its_form, d_name, d_type, ...) MEMBER(id, name, its_form, __VA_ARGS__)

const struct thread_member thread_members[THREAD_FACT_COUNT] = {THREAD_MEMBERS(MEMBER, VARIABLE)};
