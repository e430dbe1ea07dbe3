#include "record/kernel/maps.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/kernel/privilege.h"

static int checked_map(int fd, struct error *error)
{
    if (fd < 0) {
        error_begin(error, errno, "cannot create a BPF map");
        privilege_explain(error);
    }
    return MAX_OF(fd, -1);
}

static int create_map(enum bpf_map_type type, const char *name, uint32_t value_size, uint32_t count,
                      const struct bpf_map_create_opts *options, struct error *error)
{
    return checked_map(bpf_map_create(type, name, sizeof(uint32_t), value_size, count, options),
                       error);
}

int load_table(enum bpf_map_type type, const char *name, uint32_t key_size, uint32_t value_size,
               uint32_t count, struct error *error)
{
    return checked_map(bpf_map_create(type, name, key_size, value_size, count, NULL), error);
}

static size_t array_size(uint32_t value_size, uint32_t count)
{
    return ROUND_UP((size_t)value_size, 8) * count;
}

static int load_flagged_array(const char *name, uint32_t value_size, uint32_t count, uint32_t flags,
                              void **memory, struct error *error)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = flags | (memory ? BPF_F_MMAPABLE : 0));
    int fd = create_map(BPF_MAP_TYPE_ARRAY, name, value_size, count, &options, error);
    if (fd < 0 || !memory)
        return fd;
    void *mapped =
        mmap(NULL, array_size(value_size, count), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED) {
        error_begin(error, errno, "cannot map a BPF array");
        close(fd);
        return -1;
    }
    *memory = mapped;
    return fd;
}

int load_array(const char *name, uint32_t value_size, uint32_t count, void **memory,
               struct error *error)
{
    return load_flagged_array(name, value_size, count, 0, memory, error);
}

int load_inner_array(const char *name, uint32_t value_size, uint32_t count, void **memory,
                     struct error *error)
{
    return load_flagged_array(name, value_size, count, BPF_F_INNER_MAP, memory, error);
}

int load_array_of_arrays(const char *name, int inner_fd, uint32_t count, struct error *error)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = (uint32_t)inner_fd);
    return create_map(BPF_MAP_TYPE_ARRAY_OF_MAPS, name, sizeof(uint32_t), count, &options, error);
}

void unload_array(int fd, void *memory, uint32_t value_size, uint32_t count)
{
    if (!memory)
        return;
    munmap(memory, array_size(value_size, count));
    close(fd);
}

/* The kernel insists on BTF for the key and value of task storage. */
int load_task_storage(uint32_t size, struct error *error)
{
    struct btf *btf = btf__new_empty();
    int key = btf ? btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED) : -1;
    int value = key > 0 ? btf__add_array(btf, key, key, size / sizeof(int)) : -1;
    int fd = -1;
    if (value < 0 || btf__load_into_kernel(btf) != 0) {
        error_begin(error, errno, "cannot describe per-thread storage to the kernel");
        privilege_explain(error);
    } else {
        LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC,
                    .btf_fd = (uint32_t)btf__fd(btf), .btf_key_type_id = (uint32_t)key,
                    .btf_value_type_id = (uint32_t)value);
        fd = create_map(BPF_MAP_TYPE_TASK_STORAGE, "dtrec_threads", size, 0, &options, error);
    }
    btf__free(btf);
    return fd;
}
