// Short tables for predict(), read from registers where the CPU can shuffle 16-bit lanes.
#ifndef NNET_EMULATOR_SHUFFLES_H
#define NNET_EMULATOR_SHUFFLES_H

#include <cstdint>

namespace nnet {
namespace cpu {

#if defined(__x86_64__) && defined(__AVX2__)
#define NNET_HAS_SHUFFLES

#ifdef __AVX512BW__
const int shuffled_lanes = 32;
#else
const int shuffled_lanes = 16;
#endif

typedef std::int16_t shorts __attribute__((vector_size(2 * shuffled_lanes)));
typedef std::int16_t unaligned_shorts __attribute__((vector_size(2 * shuffled_lanes), aligned(2), may_alias));
#endif

#if defined(NNET_HAS_SHUFFLES) && defined(__AVX512BW__)

const int shuffled_entries = 256;

// table[entry] in each lane. It reads the table in whole pairs of registers.
__attribute__((always_inline)) inline shorts shuffled(const std::int16_t *table, int entries, shorts entry) {
    const unaligned_shorts *part = reinterpret_cast<const unaligned_shorts *>(table);
    shorts results = {};
    if (entries <= shuffled_lanes) {
        __asm__("vpermw %2, %1, %0" : "=v"(results) : "v"(entry), "v"(shorts(part[0])));
        return results;
    }
#pragma GCC unroll 16
    for (int first = 0; first < entries; first += 2 * shuffled_lanes, part += 2) {
        shorts found = entry;
        __asm__("vpermi2w %2, %1, %0" : "+v"(found) : "v"(shorts(part[0])), "v"(shorts(part[1])));
        results = first == 0 ? found : entry >= std::int16_t(first) ? found : results;
    }
    return results;
}

// `mask` has a bit for each lane.
inline std::uint32_t without_equal_lanes(std::uint32_t mask, shorts a, shorts b) {
    __asm__("vpcmpw $4, %2, %1, %0%{%0%}" : "+Yk"(mask) : "v"(a), "v"(b));
    return mask;
}

// y[i] = table[x[i] - first], where codes beyond the table take its ends. Gives how many of the `count` it has done.
// Entries of 32 bits are read as two halves.
template <int Entries, class Out>
int shuffle_table(const Out *table, std::int16_t first, const std::int16_t *x, Out *y, int count) {
    const int lanes = shuffled_lanes, pairs = (Entries + 2 * lanes - 1) / (2 * lanes), halves = sizeof(Out) / 2;
    const shorts lowest = shorts{} + first, highest = lowest + std::int16_t(Entries - 1);
    alignas(64) std::int16_t parts[halves][pairs * 2 * lanes] = {};
    for (int half = 0; half < halves; ++half)
        for (int entry = 0; entry < Entries; ++entry)
            parts[half][entry] = std::int16_t(table[entry] >> 16 * half);
    for (int i = 0; i + lanes <= count; i += lanes) {
        shorts entry, results[halves];
        __builtin_memcpy(&entry, x + i, sizeof entry);
        entry = (entry < lowest ? lowest : entry > highest ? highest : entry) - lowest;
        for (int half = 0; half < halves; ++half)
            results[half] = shuffled(parts[half], Entries, entry);
        for (int lane = 0; lane < lanes; ++lane)
            y[i + lane] =
                halves == 1 ? results[0][lane] : results[halves - 1][lane] * 65536 + std::uint16_t(results[0][lane]);
    }
    return count - count % lanes;
}

#else

#ifdef NNET_HAS_SHUFFLES

typedef std::int16_t eight_shorts __attribute__((vector_size(16), aligned(2), may_alias));

// table[entry] in each lane. A shuffle of bytes reaches eight entries, and the table is read in such parts.
__attribute__((always_inline)) inline shorts shuffled(const std::int16_t *table, int entries, shorts entry) {
    const eight_shorts *part = reinterpret_cast<const eight_shorts *>(table);
    const shorts bytes = (entry & 7) * 0x0202 + 0x0100;
    shorts results = {};
#pragma GCC unroll 32
    for (int first = 0; first < entries; first += 8, ++part) {
        shorts found;
        __asm__("vbroadcasti128 %1, %0" : "=x"(found) : "m"(*part));
        __asm__("vpshufb %1, %0, %0" : "+x"(found) : "x"(bytes));
        results = first == 0 ? found : entry > std::int16_t(first - 1) ? found : results;
    }
    return results;
}

// `mask` has a bit for each lane.
inline std::uint32_t without_equal_lanes(std::uint32_t mask, shorts a, shorts b) {
    shorts equal = a == b;
    std::uint32_t bits;
    __asm__("vpacksswb %0, %0, %0" : "+x"(equal)); // each half of the register then holds its lanes twice
    __asm__("vpmovmskb %1, %0" : "=r"(bits) : "x"(equal));
    return mask & ~(bits >> 8 & 0xffff);
}

#endif

// AVX2 takes so many shuffles for a table that they repay a search, but not a single read.
const int shuffled_entries = 0;

template <int Entries, class Out>
int shuffle_table(const Out *, std::int16_t, const std::int16_t *, Out *, int);

#endif

} // namespace cpu
} // namespace nnet

#endif
