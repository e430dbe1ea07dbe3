/* What a stripped Ruby hides from 3.3 on, found through functions that it still exports. */
#ifndef RECORD_STACKS_RUNTIMES_RUBY_HIDDEN_H
#define RECORD_STACKS_RUNTIMES_RUBY_HIDDEN_H

#include "record/stacks/runtimes/interpreter.h"

/*
 * The address of ruby_current_vm_ptr, which is the one variable that ruby_vm_at_exit() reads. 0 if
 * the code is of another shape.
 */
uint64_t ruby_find_vm(const struct elf_file *file, struct code_range at_exit);

/*
 * rb_vm_exec(), with a jump to which both rb_iseq_eval() and rb_iseq_eval_main() end. Empty if the
 * code is of another shape.
 */
struct code_range ruby_find_loop(const struct elf_file *file, struct code_range eval,
                                 struct code_range eval_main);

#endif
