/*
 * The usual conversions, for programs that print a line for each of millions of events.
 *
 * These write straight into room that the caller has reserved, and give the end of what they wrote.
 * They work eight characters at a time, and may scribble on up to DIGITS_ROOM bytes in all.
 */
#ifndef ANALYZE_PRINT_DIGITS_H
#define ANALYZE_PRINT_DIGITS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    DIGITS_MAX_WIDTH = 32,
    DIGITS_ROOM = 3 * DIGITS_MAX_WIDTH,
};

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* The first character is the word's lowest byte. */
static inline void digits_store(char *at, uint64_t characters)
{
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    characters = __builtin_bswap64(characters);
#endif
    memcpy(at, &characters, sizeof(characters));
}

/* Splits a number below 10^8 in two, then four, then eight, all parts at once. */
static inline uint64_t digits_of_eight(uint64_t value)
{
    uint64_t fours = value / 10000 | (value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x7f0000007f);
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);

    return (tens | (twos - 10 * tens) << 8) + EACH_BYTE('0');
}

static inline size_t digits_decimal_count(uint64_t value)
{
    static const uint64_t powers[] = {0,
                                      10U,
                                      100U,
                                      1000U,
                                      10000U,
                                      100000U,
                                      1000000U,
                                      10000000U,
                                      100000000U,
                                      1000000000U,
                                      10000000000U,
                                      100000000000U,
                                      1000000000000U,
                                      10000000000000U,
                                      100000000000000U,
                                      1000000000000000U,
                                      10000000000000000U,
                                      100000000000000000U,
                                      1000000000000000000U,
                                      10000000000000000000U};
    /* 1233 / 4096 is just above the logarithm of 2. */
    size_t guess = (size_t)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;

    return guess + (value >= powers[guess]);
}

/* `count` is what digits_decimal_count() gave. */
static inline char *digits_decimal(char *at, uint64_t value, size_t count)
{
    const uint64_t eight = 100000000;
    unsigned unused_bits = 8 * (unsigned)(-count % 8);

    if (count <= 8) {
        digits_store(at, digits_of_eight(value) >> unused_bits);
        return at + count;
    }
    if (count <= 16) {
        digits_store(at, digits_of_eight(value / eight) >> unused_bits);
    } else {
        digits_store(at, digits_of_eight(value / eight / eight) >> unused_bits);
        digits_store(at + count - 16, digits_of_eight(value / eight % eight));
    }
    digits_store(at + count - 8, digits_of_eight(value % eight));
    return at + count;
}

static inline uint64_t digits_of_hex(uint64_t half)
{
    uint64_t nibbles = (half | half << 16) & UINT64_C(0x0000ffff0000ffff);

    nibbles = (nibbles | nibbles << 8) & UINT64_C(0x00ff00ff00ff00ff);
    nibbles = __builtin_bswap64((nibbles | nibbles << 4) & EACH_BYTE(0x0f));

    uint64_t letters = (nibbles + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);
    return nibbles + EACH_BYTE('0') + letters * ('a' - '9' - 1);
}

static inline size_t digits_hex_count(uint64_t value)
{
    return (size_t)(67 - __builtin_clzll(value | 1)) / 4;
}

static inline char *digits_hex(char *at, uint64_t value, size_t count)
{
    value <<= 64 - 4 * count;
    digits_store(at, digits_of_hex(value >> 32));
    if (count > 8)
        digits_store(at + 8, digits_of_hex(value & UINT32_MAX));
    return at + count;
}

/* What `count` characters leave of a field. */
static inline char *digits_pad(char *at, char filler, size_t width, size_t count)
{
    if (width <= count)
        return at;
    memset(at, filler, DIGITS_MAX_WIDTH);
    return at + (width - count);
}

/* Text of at most DIGITS_MAX_WIDTH bytes, as two copies that may overlap. */
static inline char *digits_copy(char *at, const char *text, size_t size)
{
    if (size >= 16) {
        memcpy(at, text, 16);
        memcpy(at + size - 16, text + size - 16, 16);
    } else if (size >= 8) {
        memcpy(at, text, 8);
        memcpy(at + size - 8, text + size - 8, 8);
    } else if (size >= 4) {
        memcpy(at, text, 4);
        memcpy(at + size - 4, text + size - 4, 4);
    } else if (size > 0) {
        const char first = text[0], middle = text[size / 2], last = text[size - 1];
        at[0] = first;
        at[size / 2] = middle;
        at[size - 1] = last;
    }
    return at + size;
}

/* On the right of a field, whose `filler` is '0' or a space. */
static inline char *digits_number(char *at, uint64_t magnitude, bool is_negative, bool is_hex,
                                  size_t width, char filler)
{
    size_t count = is_hex ? digits_hex_count(magnitude) : digits_decimal_count(magnitude);

    if (is_negative && filler == '0')
        *at++ = '-';
    at = digits_pad(at, filler, width, count + is_negative);
    if (is_negative && filler != '0')
        *at++ = '-';
    return is_hex ? digits_hex(at, magnitude, count) : digits_decimal(at, magnitude, count);
}

#endif
