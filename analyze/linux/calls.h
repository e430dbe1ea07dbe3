/* A system call's arguments and result as text, in the form that strace gives them. */
#ifndef ANALYZE_LINUX_CALLS_H
#define ANALYZE_LINUX_CALLS_H

#include "analyze/linux/constants.h"
#include "format/model.h"

enum {
    LINUX_MAX_ARGUMENTS = 6
};

/* What a capture holds of the things that arguments stand for. */
struct linux_evidence {
    /* The bytes that were copied from the address on, or NULL. */
    const struct capture_blob *(*memory)(void *context, uint64_t address);
    /* The name of the descriptor's file, or NULL. */
    const char *(*file)(void *context, int64_t descriptor);
    void *context;
    const char *directory; /* the working one, or NULL */
};

struct linux_call {
    const char *name;
    const struct linux_signature *signature;  /* from linux_signature() */
    const struct capture_argument *arguments; /* their types, or NULL if all are signed numbers */
    uint32_t argument_count;
    uint64_t values[LINUX_MAX_ARGUMENTS];
    enum linux_architecture architecture;
    bool is_32_bit;
    int64_t result;
    uint64_t error;
    const struct linux_evidence *evidence; /* may be NULL */
};

/* Every name has one. */
const struct linux_signature *linux_signature(const char *name);

/* Whether the call has no return to wait for, and whether a new thread begins with its return. */
bool linux_call_never_returns(const struct linux_call *call);
bool linux_call_forks(const struct linux_call *call);

/* One argument, without the others: if its meaning depends on them, it is a number. */
void linux_write_lone_argument(const struct linux_signature *signature,
                               enum linux_architecture architecture, uint32_t index, uint64_t value,
                               struct buffer *out);

/* The arguments up to the first that the call fills in, and then the rest. No brackets. */
void linux_write_inputs(const struct linux_call *call, struct buffer *out);
void linux_write_outputs(const struct linux_call *call, struct buffer *out);

/* What follows the equals sign. */
void linux_write_result(const struct linux_call *call, struct buffer *out);

/* A struct sockaddr, as in {sa_family=AF_INET, sin_port=htons(80), ...}. False if it is too short.
 */
bool linux_write_socket_address(const uint8_t *bytes, size_t size, struct buffer *out);

#endif
