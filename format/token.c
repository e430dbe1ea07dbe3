#include "format/token.h"

#include <string.h>

static bool has_piece(const char *text, const char *piece, size_t size)
{
    for (size_t length;; text += length + 1) {
        length = strcspn(text, "/");
        if (length == size && memcmp(text, piece, size) == 0)
            return true;
        if (text[length] == '\0')
            return false;
    }
}

bool token_piece_is_kept(struct capture_strings kept, const char *piece, size_t size)
{
    for (size_t i = 0; i < kept.count; i++)
        if (has_piece(kept.items[i], piece, size))
            return true;
    return has_piece("/./..", piece, size);
}

static bool is_token(const char *piece, size_t size)
{
    size_t prefix = strlen(TOKEN_PREFIX);
    return size == TOKEN_SIZE && strncmp(piece, TOKEN_PREFIX, prefix) == 0 &&
           strspn(piece + prefix, TOKEN_DIGITS) == size - prefix;
}

bool token_text_can_occur(struct capture_strings kept, const char *text)
{
    for (size_t length;; text += length + 1) {
        length = strcspn(text, "/");
        if (!is_token(text, length) && !token_piece_is_kept(kept, text, length))
            return false;
        if (text[length] == '\0')
            return true;
    }
}
