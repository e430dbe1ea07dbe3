#include "record/rings/ring.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/units.h"
#include "record/kernel/maps.h"

/* A busy CPU writes about 200 MB a second, so the usual ring rides out a pause of some 60 ms. */
static const uint64_t usual_size = 16 * MIB;
static const uint64_t least_usual_size = 1 * MIB;
static const uint64_t usual_total = 512 * MIB;

static uint32_t choose_size(uint64_t wanted, uint32_t cpu_count)
{
    if (wanted == 0)
        for (wanted = usual_size; wanted > least_usual_size && wanted * cpu_count > usual_total;)
            wanted /= 2;
    uint32_t size = RING_MIN_SIZE;
    while (size < wanted && size < RING_MAX_SIZE)
        size *= 2;
    return size;
}

static uint32_t entry_size(const struct rings *rings)
{
    return (uint32_t)sizeof(struct ring) + rings->size + RING_MAX_RECORD;
}

static int ignore_chime(void *context, void *data, size_t size)
{
    (void)context;
    (void)data;
    (void)size;
    return 0;
}

static bool open_doorbell(struct rings *rings, struct error *error)
{
    uint32_t size = 4 * (uint32_t)sysconf(_SC_PAGESIZE);
    int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "dtrec_doorbell", 0, 0, size, NULL);
    if (fd < 0)
        return error_system(error, errno, "cannot create a BPF ring buffer");
    rings->doorbell = ring_buffer__new(fd, ignore_chime, NULL, NULL);
    if (!rings->doorbell) {
        error_begin(error, errno, "cannot map a BPF ring buffer");
        close(fd);
        return false;
    }
    rings->doorbell_fd = fd;
    return true;
}

bool rings_open(struct rings *rings, uint64_t size, struct error *error)
{
    int cpu_count = libbpf_num_possible_cpus();
    if (cpu_count <= 0)
        return error_system(error, -cpu_count, "cannot count the CPUs in /sys/devices/system/cpu");
    if (getrandom(&rings->secret, sizeof rings->secret, GRND_INSECURE) < 0)
        return error_system(error, errno, "cannot get random numbers");
    /* Fresh memory is zero, which must not be the tag of any position in the first lap. */
    rings->secret |= UINT32_C(1) << 31;
    rings->cpu_count = (uint32_t)cpu_count;
    rings->size = choose_size(size, rings->cpu_count);
    rings->fd = load_array("dtrec_rings", entry_size(rings), rings->cpu_count,
                           (void **)&rings->memory, error);
    if (rings->fd >= 0)
        return open_doorbell(rings, error);
    if (error->system_code == ENOMEM || error->system_code == E2BIG)
        error_add_detail(error, "the rings take %s for each of %u CPUs; choose less with -b",
                         units_size_text(rings->size).text, rings->cpu_count);
    return false;
}

void rings_close(struct rings *rings)
{
    if (rings->doorbell) {
        ring_buffer__free(rings->doorbell);
        close(rings->doorbell_fd);
    }
    unload_array(rings->fd, rings->memory, entry_size(rings), rings->cpu_count);
    *rings = (struct rings){0};
}

struct ring *rings_at(const struct rings *rings, uint32_t cpu)
{
    return (struct ring *)(rings->memory + (size_t)cpu * entry_size(rings));
}

void rings_answer_doorbell(struct rings *rings)
{
    ring_buffer__consume(rings->doorbell);
}
