/* A critical path as text for people, and as JSON. */
#ifndef ANALYZE_WHY_PRINT_H
#define ANALYZE_WHY_PRINT_H

#include "analyze/why/path.h"

struct why_answer {
    struct why_question question;
    bool is_window;     /* otherwise it is one wait */
    bool began_earlier; /* the wait began before the capture */
    int64_t wall_offset;
    struct why_steps steps;

    const struct names *names;
    const struct capture_info *info;
    uint64_t start_time; /* of the capture */
};

/* The C library's frames say no more than the call's name does, nor do the scheduler's. */
bool why_is_plumbing(const struct names *names, const struct names_frame *frame);

void why_write_text(const struct why_answer *answer, struct buffer *out);
void why_write_json(const struct why_answer *answer, struct buffer *out);

#endif
