#include "analyze/engine/subroutines/address.h"

#include <stdio.h>

enum {
    GROUPS = 8
};

static size_t append(char *room, size_t size, const char *before, unsigned value, bool in_hex)
{
    int added =
        snprintf(room + size, ADDRESS_TEXT_SIZE - size, in_hex ? "%s%x" : "%s%u", before, value);
    return size + (size_t)added;
}

static struct span append_dotted(char *room, size_t size, const uint8_t bytes[4])
{
    for (size_t i = 0; i < 4; i++)
        size = append(room, size, i > 0 ? "." : "", bytes[i], false);
    return (struct span){room, size};
}

struct span address_ipv4_text(const uint8_t bytes[4], char room[ADDRESS_TEXT_SIZE])
{
    return append_dotted(room, 0, bytes);
}

struct zeros {
    size_t first, count;
};

/* The first of the longest runs. A lone zero is no run. */
static struct zeros longest_zeros(const unsigned groups[GROUPS])
{
    struct zeros longest = {GROUPS, 0};
    size_t count = 0;
    for (size_t i = 0; i < GROUPS; i++) {
        count = groups[i] == 0 ? count + 1 : 0;
        if (count > 1 && count > longest.count)
            longest = (struct zeros){i + 1 - count, count};
    }
    return longest;
}

bool address_holds_ipv4(const uint8_t bytes[16])
{
    static const uint8_t zeros[10] = {0};
    if (memcmp(bytes, zeros, sizeof(zeros)) != 0 || bytes[10] != bytes[11])
        return false;
    return bytes[10] == 0xff || (bytes[10] == 0 && (bytes[12] != 0 || bytes[13] != 0));
}

struct span address_ipv6_text(const uint8_t bytes[16], char room[ADDRESS_TEXT_SIZE])
{
    if (address_holds_ipv4(bytes)) {
        int size = snprintf(room, ADDRESS_TEXT_SIZE, "::%s", bytes[10] != 0 ? "ffff:" : "");
        return append_dotted(room, (size_t)size, bytes + 12);
    }

    unsigned groups[GROUPS];
    for (size_t i = 0; i < GROUPS; i++)
        groups[i] = (unsigned)bytes[2 * i] << 8 | bytes[2 * i + 1];
    struct zeros zeros = longest_zeros(groups);

    size_t size = 0;
    for (size_t i = 0; i < GROUPS; i++) {
        if (i == zeros.first) {
            room[size++] = ':';
            room[size++] = ':';
            i += zeros.count - 1;
        } else {
            size =
                append(room, size, size > 0 && room[size - 1] != ':' ? ":" : "", groups[i], true);
        }
    }
    return (struct span){room, size};
}

size_t address_link_size(int64_t type)
{
    if (type == ADDRESS_LINK_ETHERNET)
        return 6;
    return type == ADDRESS_LINK_INFINIBAND ? 20 : 0;
}

struct span address_link_text(const uint8_t *bytes, size_t size, char room[ADDRESS_TEXT_SIZE])
{
    size_t used = 0;
    for (size_t i = 0; i < size; i++)
        used += (size_t)snprintf(room + used, ADDRESS_TEXT_SIZE - used, i > 0 ? ":%02x" : "%02x",
                                 bytes[i]);
    return (struct span){room, used};
}
