#include "dlang/spelling.h"

#include <ctype.h>
#include <string.h>

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours. Case is free. */
static unsigned edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    unsigned rows[3][D_MAX_SPELLING] = {{0}};
    for (size_t j = 0; j <= b_size; j++)
        rows[0][j] = (unsigned)j;
    for (size_t i = 1; i <= a_size; i++) {
        unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = (unsigned)i;
        for (size_t j = 1; j <= b_size; j++) {
            unsigned replaced = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
            row[j] = MIN_OF(replaced, MIN_OF(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN_OF(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_size % 3][b_size];
}

void d_spelling_consider(struct d_spelling *spelling, const char *candidate)
{
    size_t word_size = strlen(spelling->word), size = strlen(candidate);
    size_t allowed = MIN_OF(word_size / 3, 2);
    if (word_size >= D_MAX_SPELLING || size >= D_MAX_SPELLING || size + allowed < word_size ||
        word_size + allowed < size || strcmp(candidate, spelling->word) == 0)
        return;
    unsigned distance = edit_distance(spelling->word, word_size, candidate, size);
    if (distance > allowed || (spelling->best[0] && distance >= spelling->distance))
        return;
    memcpy(spelling->best, candidate, size + 1);
    spelling->distance = distance;
}

void d_spelling_suggest(const struct d_spelling *spelling, const char *prefix, struct error *error)
{
    for (const char *c = spelling->best; *c; c++) {
        if (!isprint((unsigned char)*c))
            return;
    }
    if (spelling->best[0])
        error_add_detail(error, "did you mean '%s%s'?", prefix, spelling->best);
}
