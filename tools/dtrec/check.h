/* --check: what this machine and this user can record. */
#ifndef TOOLS_DTREC_CHECK_H
#define TOOLS_DTREC_CHECK_H

/* Prints the findings, and gives the exit status: a failure if nothing can be recorded. */
int check_run(void);

#endif
