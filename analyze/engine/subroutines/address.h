/* Network addresses as text. The numbers are Linux's, whatever machine runs the analyzer. */
#ifndef ANALYZE_ENGINE_SUBROUTINES_ADDRESS_H
#define ANALYZE_ENGINE_SUBROUTINES_ADDRESS_H

#include <stdint.h>

#include "analyze/engine/subroutines/span.h"

enum {
    ADDRESS_TEXT_SIZE = 64,
    ADDRESS_FAMILY_IPV4 = 2,
    ADDRESS_FAMILY_IPV6 = 10,
    ADDRESS_LINK_ETHERNET = 1,
    ADDRESS_LINK_INFINIBAND = 32,
};

struct span address_ipv4_text(const uint8_t bytes[4], char room[ADDRESS_TEXT_SIZE]);

/* Whether it is an IPv4 address, in the last four bytes, that is mapped or embedded. */
bool address_holds_ipv4(const uint8_t bytes[16]);

/* RFC 5952's form, where such an address keeps its dots. */
struct span address_ipv6_text(const uint8_t bytes[16], char room[ADDRESS_TEXT_SIZE]);

/* The bytes in a hardware address of this type, or 0 for an unknown type. */
size_t address_link_size(int64_t type);
struct span address_link_text(const uint8_t *bytes, size_t size, char room[ADDRESS_TEXT_SIZE]);

#endif
