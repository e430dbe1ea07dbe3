/* Creates BPF maps. Each function returns a descriptor, or -1 with the error set. */
#ifndef RECORD_KERNEL_MAPS_H
#define RECORD_KERNEL_MAPS_H

#include <linux/bpf.h>
#include <stdint.h>

#include "base/error.h"

/* A hash table or the like, with all its memory set aside now. */
int load_table(enum bpf_map_type type, const char *name, uint32_t key_size, uint32_t value_size,
               uint32_t count, struct error *error);

/* A zeroed array. With `memory` it is mapped too; release that with unload_array(). */
int load_array(const char *name, uint32_t value_size, uint32_t count, void **memory,
               struct error *error);
/* The same, for a member of an array of arrays, whose members may differ in their counts. */
int load_inner_array(const char *name, uint32_t value_size, uint32_t count, void **memory,
                     struct error *error);
void unload_array(int fd, void *memory, uint32_t value_size, uint32_t count);

/* An empty array of arrays whose values have the size of those in `inner_fd`. */
int load_array_of_arrays(const char *name, int inner_fd, uint32_t count, struct error *error);

/* `size` bytes for each thread, zero at first and freed with the thread. */
int load_task_storage(uint32_t size, struct error *error);

#endif
