/* How each system call's arguments are shown, where their types in the capture do not say enough.
 */
#ifndef ANALYZE_LINUX_SIGNATURES_H
#define ANALYZE_LINUX_SIGNATURES_H

#include "analyze/linux/calls.h"

enum linux_form {
    BY_TYPE,
    OMITTED,
    DECIMAL,
    HEX,
    ADDRESS,
    MODE,
    DESCRIPTOR,
    DIRECTORY, /* a descriptor, or AT_FDCWD */
    SIGNAL,
    BYTES, /* the next argument is their number */
    SOCKET_ADDRESS,
    TIME_SPAN,
    STRINGS,

    /* The meaning of these depends on an earlier argument. */
    CREATION_MODE,
    FCNTL_ARGUMENT,
    FUTEX_ARGUMENT,
    IOCTL_ARGUMENT,
    MREMAP_ADDRESS,
    PRCTL_ARGUMENT,
    SOCKET_OPTION,
    SOCKET_PROTOCOL,

    /* The call fills these in. */
    OUT,
    OUT_BYTES, /* the result is their number */
    OUT_SOCKET_ADDRESS,

    FIRST_SET /* plus an enum linux_set */
};

enum linux_result {
    GIVES_NUMBER,
    GIVES_ADDRESS,
    GIVES_DESCRIPTOR,
    GIVES_MODE,
    GIVES_READY_COUNT,
    GIVES_BY_COMMAND, /* fcntl */
    GIVES_CHILD,
    GIVES_NOTHING,
};

struct linux_signature {
    const char *name;
    uint8_t forms[LINUX_MAX_ARGUMENTS];
    enum linux_result result;
};

#endif
