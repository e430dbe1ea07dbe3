/*
 * Which socket a packet belongs to, and which process a socket.
 *
 * The kernel keeps no process with a socket, and a packet has no socket yet where it can be seen
 * coming in. So three tables are kept:
 *
 *     owners   socket -> the process that used it last
 *     flows    a connection's addresses, or a bound address and port -> socket
 *     ghosts   a connection's addresses -> its process, before it has a socket and after
 *
 * Only recorded processes are entered. In a narrow scope, then, traffic is kept exactly if the
 * tables lead to an owner.
 */
#ifndef RECORD_PROVIDERS_NET_OWNERS_H
#define RECORD_PROVIDERS_NET_OWNERS_H

#include "record/providers/net/traffic.h"

/* The `state` of every site of the three providers. */
struct network {
    int owners, flows, ghosts;
    bool follows_sockets;
};

struct owner {
    struct user user;
    uint64_t inode;                       /* tells a datagram socket from the last at its address */
    uint64_t last_signature, last_device; /* of its last packet */
    uint64_t connection, state;           /* of a ghost */
};

#define IN_OWNER(member) ((int32_t)offsetof(struct owner, member))

bool network_make_tables(struct network *network, struct machine *machine, struct error *error);

/* All of these work on the socket and the flow in the slots, and set or use REG_OWNER. */

void emit_find_owner(struct emitter *e);
/* The same for a socket whose end no tracepoint tells of. */
void emit_find_datagram_owner(struct emitter *e);
void emit_forget_owner(struct emitter *e);
/* Makes REG_TASK's process the owner, if it is recorded. */
void emit_note_user(struct emitter *e);
/* The same if the TCP socket is locked by a process, which can then only be the current one. */
void emit_note_lock_holder(struct emitter *e);
/* Gives the socket an owner with the user in the slots. */
void emit_add_owner(struct emitter *e);
/* Jumps if there is no owner; but when all is recorded, a socket gets one that is no process. */
void emit_require_owner(struct emitter *e, struct label none);
/* Copies the owner's process to the slots, or notes that there is none. */
void emit_take_user(struct emitter *e);

void emit_enter_connection(struct emitter *e);
void emit_enter_port(struct emitter *e);
/* Removes the connection's entry, and leaves a ghost. */
void emit_retire_connection(struct emitter *e);
/* Replaces the socket with the one that is bound to the flow's local port, or jumps. */
void emit_find_port(struct emitter *e, struct label none);

/* For a parsed packet: fills in its socket and state, and leaves its owner or 0. */
void emit_find_packet_owner(struct emitter *e);
/* Ends the program if the packet has only moved to a device above or below its last one. */
void emit_skip_repeat(struct emitter *e);

/* R0 = the IP socket of the file whose address is in R0; or it jumps. */
void emit_socket_of_file(struct emitter *e, struct label none);

#endif
