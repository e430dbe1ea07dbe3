/*
 * The per-CPU rings between the BPF programs and the recorder: one entry each of a mapped array.
 *
 * Programs on one CPU interrupt and preempt each other, so a writer reserves its record by
 * compare-and-swap on `head`, only then reads the clock, and commits by storing the record's tag
 * last. The tag is the record's position mixed with a secret, which neither an earlier lap nor
 * traced data can imitate, so nothing needs clearing. A record never wraps: it runs on into slack
 * after the ring's end.
 */
#ifndef RECORD_RINGS_RING_H
#define RECORD_RINGS_RING_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    RING_MAX_RECORD = 256 * 1024,
    RING_MIN_SIZE = 32 * 1024,
    RING_MAX_SIZE = 256 << 20,
    RING_WAKEUPS = 4, /* for each lap */
};

/* Values of `probe` that are not events. */
enum {
    RECORD_THREAD = -1,
    RECORD_PATCH = -2,
};

/* Then a word for each field, then the payloads, each padded to 8 bytes. */
struct record {
    uint32_t tag;
    uint32_t size;
    uint64_t time;
    uint32_t state; /* the serial of the thread record that describes its thread */
    int32_t probe;
    uint64_t fields[];
};

/* The words of a patch: the bytes of a path that could not be read at a syscall's entry. */
enum patch_field {
    PATCH_ENTRY_TIME,
    PATCH_ADDRESS,
    PATCH_PAYLOAD,
    PATCH_FIELD_COUNT
};

struct ring {
    uint64_t head; /* positions count bytes and never wrap */
    uint64_t tail; /* the reader moves it seldom, so it can share the writers' cache line */
    uint64_t lost, first_lost_time, last_lost_time;
    _Alignas(64) unsigned char data[];
};

#define IN_RING(member) ((int32_t)offsetof(struct ring, member))
#define IN_RECORD(member) ((int32_t)offsetof(struct record, member))
#define RECORD_FIELD(n) (IN_RECORD(fields) + 8 * (int32_t)(n))

struct rings {
    int fd;
    unsigned char *memory;
    uint32_t cpu_count;
    uint32_t size; /* of each one's data; a power of two */
    uint32_t secret;
    int doorbell_fd; /* readable once a ring has filled another part of its lap */
    struct ring_buffer *doorbell;
};

/* A size of 0 chooses one to suit the number of CPUs. */
bool rings_open(struct rings *rings, uint64_t size, struct error *error);
void rings_close(struct rings *rings);

struct ring *rings_at(const struct rings *rings, uint32_t cpu);
void rings_answer_doorbell(struct rings *rings);

static inline uint32_t rings_tag(const struct rings *rings, uint64_t position)
{
    return (uint32_t)(position >> 3) ^ rings->secret;
}

#endif
