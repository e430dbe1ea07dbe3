/*
 * The ways to store a column of numbers. All but the first three are made of other columns. No
 * coding may occur inside itself, which bounds the work of decoding.
 */
#ifndef FORMAT_WIRE_CODING_H
#define FORMAT_WIRE_CODING_H

enum coding {
    CODING_CONSTANT,
    CODING_LIST,       /* varints, in the directory */
    CODING_BINS,       /* a byte picks a range, and raw bits the place in it */
    CODING_RUNS,       /* values, and how often each repeats */
    CODING_DELTA,      /* the first value, and zigzag differences */
    CODING_DICTIONARY, /* the distinct values, and indexes into them */
    CODING_SPLIT,      /* quotients and remainders */
    CODING_COUNT,
};

enum {
    CODING_MAX_BINS = 256,
    CODING_MAX_BLOCKS = 1 << 16, /* in one chunk */
};

#endif
