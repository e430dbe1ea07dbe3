/*
 * Thread records: who a thread is. Before each event a program compares a few words of the task
 * with those in the thread's storage, and on any change writes a thread record with a new serial.
 * The event carries that serial, so it has the identity of its own moment.
 */
#ifndef RECORD_BPF_THREAD_H
#define RECORD_BPF_THREAD_H

#include "record/bpf/probe.h"

enum thread_field {
    THREAD_EPOCH,
    THREAD_ADDRESS,
    THREAD_FIRST_START_TIME,
    THREAD_START_TIME,
    THREAD_PROCESS_START_TIME,
    THREAD_EXEC_COUNT,
    THREAD_PID,
    THREAD_TID,
    THREAD_PPID,
    THREAD_PGID,
    THREAD_SID,
    THREAD_UID,
    THREAD_GID,
    THREAD_EUID,
    THREAD_EGID,
    THREAD_PID_NAMESPACE,
    THREAD_MOUNT_NAMESPACE,
    THREAD_NET_NAMESPACE,
    THREAD_IS_32_BIT,
    THREAD_NAME, /* from here on, payloads */
    THREAD_ARGUMENTS,
    THREAD_CWD,
    THREAD_ROOT,
    THREAD_CGROUP,
    THREAD_ANCESTORS,
    THREAD_FIELD_COUNT,
};

/* Brings the thread's `state` up to date, or jumps to `full`. It needs the ring and REG_THREAD. */
void emit_thread_check(struct emitter *e, struct label full);

#endif
