/* The sites of the ip, tcp and udp providers, and the hooks that keep their tables up to date. */
#ifndef RECORD_PROVIDERS_NET_SITES_H
#define RECORD_PROVIDERS_NET_SITES_H

#include "record/providers/traced.h"

extern const struct site_kind network_site_kind;

/* What all their rows have. They fire in interrupts and under sockets' locks. */
#define NETWORK_ROW .kind = &network_site_kind, .is_fragile = true, .is_hot = true

/* The `place` of a provider whose first two rows are send and receive. */
bool network_place(struct provider_context *context, struct enabling *const *enablings,
                   size_t count, struct sites *sites, struct error *error);

/* A row's `emit` for the packets that have a socket here. */
void emit_socket_packet(struct emitter *e);

/* Parses the TCP socket of inet_sock_set_state in its new state, with the old as last argument. */
void emit_parse_state_change(struct emitter *e);

#endif
