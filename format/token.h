/*
 * What redaction puts in the place of text. Text is split at slashes, and each piece becomes "r_"
 * and ten letters or digits, except the empty piece, "." and "..", and the pieces of a kept text.
 */
#ifndef FORMAT_TOKEN_H
#define FORMAT_TOKEN_H

#include "format/model.h"

#define TOKEN_PREFIX "r_"
#define TOKEN_DIGITS "abcdefghijklmnopqrstuvwxyz234567"

enum {
    TOKEN_SIZE = 12
};

/* Whether redaction leaves this piece, which has no slash, as it is. */
bool token_piece_is_kept(struct capture_strings kept, const char *piece, size_t size);

/* Whether redacted text can equal `text`: each of its pieces is a token or kept. */
bool token_text_can_occur(struct capture_strings kept, const char *text);

#endif
