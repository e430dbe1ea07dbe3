#include "analyze/engine/subroutines/number.h"

#include <limits.h>

struct span number_to_text(int64_t value, unsigned base, char room[NUMBER_TEXT_SIZE])
{
    bool is_negative = base == 10 && value < 0;
    uint64_t rest = is_negative ? -(uint64_t)value : (uint64_t)value;
    size_t at = NUMBER_TEXT_SIZE;
    do {
        room[--at] = "0123456789abcdefghijklmnopqrstuvwxyz"[rest % base];
        rest /= base;
    } while (rest > 0);

    if (is_negative)
        room[--at] = '-';
    if (base == 16)
        room[--at] = 'x';
    if (base == 16 || (base == 8 && value != 0))
        room[--at] = '0';
    return (struct span){room + at, NUMBER_TEXT_SIZE - at};
}

static char character_at(struct span text, size_t at)
{
    return (char)(at < text.size ? text.bytes[at] : '\0');
}

static unsigned digit_value(char c)
{
    if (c >= '0' && c <= '9')
        return (unsigned)(c - '0');
    if (c >= 'a' && c <= 'z')
        return (unsigned)(c - 'a') + 10;
    if (c >= 'A' && c <= 'Z')
        return (unsigned)(c - 'A') + 10;
    return UINT_MAX;
}

static bool has_hex_prefix(struct span text, size_t at)
{
    char letter = character_at(text, at + 1);
    return character_at(text, at) == '0' && (letter == 'x' || letter == 'X');
}

uint64_t number_from_text(struct span text, unsigned base)
{
    size_t at = 0;
    while (character_at(text, at) == ' ' || character_at(text, at) == '\t')
        at++;
    bool is_negative = character_at(text, at) == '-';
    if (is_negative || character_at(text, at) == '+')
        at++;
    if (base == 16 && has_hex_prefix(text, at))
        at += 2;

    uint64_t value = 0;
    for (unsigned digit; (digit = digit_value(character_at(text, at))) < base; at++)
        value = value * base + digit;
    return is_negative ? -value : value;
}
