/* The members of a struct capture_thread by number, for code that goes through thread_members[]. */
#ifndef FORMAT_THREAD_H
#define FORMAT_THREAD_H

#include "format/model.h"

/* The member must be a number. */
uint64_t capture_thread_number(const struct capture_thread *thread, enum thread_fact fact);
void capture_thread_set_number(struct capture_thread *thread, enum thread_fact fact,
                               uint64_t value);

/* The member must be a stored text. NULL means that it was not taken. */
const char *capture_thread_text(const struct capture_thread *thread, enum thread_fact fact);
void capture_thread_set_text(struct capture_thread *thread, enum thread_fact fact,
                             const char *text);

#endif
