#include "symbolize/text.h"

#include <string.h>

bool span_take_line(struct text_cursor *text, struct text_cursor *line)
{
    const char *newline = text->at < text->end ? memchr(text->at, '\n', span_size(*text)) : NULL;
    if (!newline)
        return false;
    *line = (struct text_cursor){text->at, newline - (newline > text->at && newline[-1] == '\r')};
    text->at = newline + 1;
    return true;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

bool span_take_word(struct text_cursor *line, struct text_cursor *word)
{
    word->at = line->at;
    while (line->at < line->end && !is_blank(*line->at))
        line->at++;
    word->end = line->at;
    while (line->at < line->end && is_blank(*line->at))
        line->at++;
    return word->at < word->end;
}

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    int lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

bool span_take_hex(struct text_cursor *line, uint64_t *number)
{
    struct text_cursor word;
    if (!span_take_word(line, &word))
        return false;
    if (span_size(word) > 2 && word.at[0] == '0' && word.at[1] == 'x')
        word.at += 2;
    for (*number = 0; word.at < word.end; word.at++) {
        int digit = hex_digit(*word.at);
        if (digit < 0 || *number >> 60 != 0)
            return false;
        *number = *number << 4 | (uint64_t)digit;
    }
    return true;
}
