/*
 * Each operation is written once, as an expression that means the same for a word and for a vector
 * of words, so the two sets of kernels cannot drift apart. A vector comparison gives -1 where a
 * scalar one gives 1, hence the "& 1".
 */
#include "analyze/columnar/run/kernels.h"

#include <string.h>

#define VECTOR_OPERATIONS(X)                                      \
    X(STEP_ADD, add, A + B)                                       \
    X(STEP_SUBTRACT, subtract, A - B)                             \
    X(STEP_MULTIPLY, multiply, (A) * (B))                         \
    X(STEP_AND, bit_and, (A) & (B))                               \
    X(STEP_OR, bit_or, A | B)                                     \
    X(STEP_XOR, bit_xor, A ^ B)                                   \
    X(STEP_SHIFT_LEFT, shift_left, A << (B & 63))                 \
    X(STEP_SHIFT_RIGHT, shift_right, A >> (B & 63))               \
    X(STEP_EQUAL, equal, (A == B) & 1)                            \
    X(STEP_NOT_EQUAL, not_equal, (A != B) & 1)                    \
    X(STEP_LESS, less, (A < B) & 1)                               \
    X(STEP_LESS_SIGNED, less_signed, ((SIGNED)A < (SIGNED)B) & 1) \
    X(STEP_EXTEND, extend, ((A & B) ^ C) - C)                     \
    X(STEP_CHOOSE, choose, C ^ ((B ^ C) & -A))

/* AVX2 has no instructions for these. */
#define SCALAR_OPERATIONS(X)                                              \
    X(STEP_SHIFT_RIGHT_SIGNED, shift_right_signed, (SIGNED)A >> (B & 63)) \
    X(STEP_DIVIDE, divide, B ? A / B : 0)                                 \
    X(STEP_REMAINDER, modulo, B ? A % B : 0)                              \
    X(STEP_DIVIDE_SIGNED, divide_signed, signed_quotient(A, B))           \
    X(STEP_REMAINDER_SIGNED, modulo_signed, A - signed_quotient(A, B) * B)

/* Dividing the least number by -1 would trap. */
static inline uint64_t signed_quotient(uint64_t dividend, uint64_t divisor)
{
    if (divisor + 1 <= 1)
        return dividend * divisor;
    return (uint64_t)((int64_t)dividend / (int64_t)divisor);
}

#define KERNEL_PARAMETERS uint64_t *out, const struct kernel_operand *operands, size_t count
/* Copies, which no store to `out` can change. */
#define TAKE_OPERANDS const struct kernel_operand in[] = {operands[0], operands[1], operands[2]}
#define AT(number) (in[number].words + (i & in[number].mask))

#define A (*AT(0))
#define B (*AT(1))
#define C (*AT(2))
#define SIGNED int64_t
#define DEFINE_PORTABLE(kind, name, expression) \
    static void name(KERNEL_PARAMETERS)         \
    {                                           \
        TAKE_OPERANDS;                          \
        for (size_t i = 0; i < count; i++)      \
            out[i] = (uint64_t)(expression);    \
    }
VECTOR_OPERATIONS(DEFINE_PORTABLE)
SCALAR_OPERATIONS(DEFINE_PORTABLE)
#undef A
#undef B
#undef C
#undef SIGNED

static size_t select_places(uint32_t *places, const uint64_t *truths, size_t count)
{
    size_t found = 0;

    for (uint32_t i = 0; i < count; i++) {
        places[found] = i;
        found += truths[i];
    }
    return found;
}

#define PORTABLE_ROW(kind, name, expression) [kind] = (name),

const struct kernels kernels_portable = {
    .name = "portable code",
    .run = {VECTOR_OPERATIONS(PORTABLE_ROW) SCALAR_OPERATIONS(PORTABLE_ROW)},
    .select = select_places,
};

#ifdef __x86_64__

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,popcnt")))

typedef uint64_t lanes __attribute__((vector_size(LANES * 8), aligned(8), may_alias));
typedef int64_t signed_lanes __attribute__((vector_size(LANES * 8)));

#define A (*(const lanes *)AT(0))
#define B (*(const lanes *)AT(1))
#define C (*(const lanes *)AT(2))
#define REST(number)                \
    {                               \
        AT(number), in[number].mask \
    }
#define SIGNED signed_lanes
#define DEFINE_AVX2(kind, name, expression)                                                       \
    AVX2 static void name##_avx2(KERNEL_PARAMETERS)                                               \
    {                                                                                             \
        TAKE_OPERANDS;                                                                            \
        size_t i = 0;                                                                             \
        for (; i + LANES <= count; i += LANES)                                                    \
            *(lanes *)(out + i) = (lanes)(expression);                                            \
        _mm256_zeroupper();                                                                       \
        if (i < count)                                                                            \
            name(out + i, (const struct kernel_operand[]){REST(0), REST(1), REST(2)}, count - i); \
    }
VECTOR_OPERATIONS(DEFINE_AVX2)

AVX2 static size_t select_places_avx2(uint32_t *places, const uint64_t *truths, size_t count)
{
    /* For each mask of four lanes, the numbers of those that are set, a byte each. */
    static const uint32_t set_lanes[1 << LANES] = {
        0,    0,      0x01,   0x0100,   0x02,   0x0200,   0x0201,   0x020100,
        0x03, 0x0300, 0x0301, 0x030100, 0x0302, 0x030200, 0x030201, 0x03020100,
    };
    size_t found = 0;
    uint32_t i = 0;

    for (; i + LANES <= count; i += LANES) {
        __m256i signs = _mm256_slli_epi64(_mm256_loadu_si256((const __m256i *)(truths + i)), 63);
        unsigned mask = (unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(signs));
        __m128i numbers = _mm_cvtepu8_epi32(_mm_cvtsi32_si128((int)set_lanes[mask]));
        _mm_storeu_si128((__m128i *)(places + found),
                         _mm_add_epi32(numbers, _mm_set1_epi32((int)i)));
        found += (size_t)__builtin_popcount(mask);
    }
    for (; i < count; i++) {
        places[found] = i;
        found += truths[i];
    }
    return found;
}

#define AVX2_ROW(kind, name, expression) [kind] = name##_avx2,

static const struct kernels kernels_avx2 = {
    .name = "AVX2",
    .run = {VECTOR_OPERATIONS(AVX2_ROW) SCALAR_OPERATIONS(PORTABLE_ROW)},
    .select = select_places_avx2,
};

#endif

const struct kernels *kernels_best(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return &kernels_avx2;
#endif
    return &kernels_portable;
}
