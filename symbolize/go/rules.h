#ifndef SYMBOLIZE_GO_RULES_H
#define SYMBOLIZE_GO_RULES_H

#include "symbolize/go/table.h"
#include "symbolize/unwind/rules.h"

/* Fills a zeroed rule for a frame of Go code on x86-64. Its expressions are constants. */
void go_rule_of(const struct go_frame *frame, struct frame_rule *rule);

#endif
