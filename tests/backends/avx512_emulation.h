/* The AVX-512 intrinsics that the kernels use, for machines without them. SIMDe supplies most;
 * those that its version 0.7.4 lacks are written here from Intel's descriptions. */
#ifndef TESTS_BACKENDS_AVX512_EMULATION_H
#define TESTS_BACKENDS_AVX512_EMULATION_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/blend.h>
#include <simde/x86/avx512/cmp.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/permutex2var.h>
#include <simde/x86/avx512/set.h>
#include <simde/x86/avx512/sqrt.h>

#include <assert.h>
#include <stdint.h>
#include <string.h>

typedef float emulated_floats __attribute__((vector_size(64)));
typedef int32_t emulated_ints __attribute__((vector_size(64)));
typedef uint8_t emulated_bytes __attribute__((vector_size(16)));

/* Neither touches the memory of a lane that is masked out. */
static inline emulated_floats emulated_masked_load(uint16_t mask, const float *from)
{
    emulated_floats value = {0};
    for (int i = 0; i < 16; i++)
        if (mask >> i & 1)
            value[i] = from[i];
    return value;
}

static inline void emulated_masked_store(float *to, uint16_t mask, emulated_floats value)
{
    for (int i = 0; i < 16; i++)
        if (mask >> i & 1)
            to[i] = value[i];
}

/* The instruction faults on any other address. */
static inline void emulated_stream(float *to, emulated_floats value)
{
    assert((uintptr_t)to % 64 == 0);
    memcpy(to, &value, sizeof value);
}

#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#undef _mm512_stream_ps
#undef _mm512_cvtepi32_ps
#undef _mm512_cvttps_epi32
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepi32_epi8
#define _mm512_maskz_loadu_ps emulated_masked_load
#define _mm512_mask_storeu_ps emulated_masked_store
#define _mm512_stream_ps emulated_stream
#define _mm512_cvtepi32_ps(x) __builtin_convertvector((emulated_ints)(x), emulated_floats)
/* Towards zero. */
#define _mm512_cvttps_epi32(x) ((__m512i) __builtin_convertvector(x, emulated_ints))
/* Extends with zeros. */
#define _mm512_cvtepu8_epi32(x)                                                                    \
    ((__m512i) __builtin_convertvector((emulated_bytes)(x), emulated_ints))
/* Keeps the low bytes, without saturating. */
#define _mm512_cvtepi32_epi8(x)                                                                    \
    ((__m128i) __builtin_convertvector((emulated_ints)(x), emulated_bytes))

#endif
