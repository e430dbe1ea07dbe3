/* Gives threads their storage in advance, for the sites that must not allocate. */
#ifndef RECORD_BPF_STORAGE_H
#define RECORD_BPF_STORAGE_H

#include "record/machine.h"

/* Covers the threads that exist now, and each new one as it is created. */
bool storage_give_in_advance(struct machine *machine, struct error *error);

#endif
