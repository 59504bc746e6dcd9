// Short tables for predict(), read from registers where the CPU can shuffle 16-bit lanes.
#ifndef NNET_EMULATOR_SHUFFLES_H
#define NNET_EMULATOR_SHUFFLES_H

#include <cstdint>

namespace nnet {
namespace cpu {

#if defined(__x86_64__) && defined(__AVX512BW__)

const int shuffled_entries = 256;

// y[i] = table[x[i] - first], where codes beyond the table take its ends. Gives how many of the `count` it has done.
// Entries of 32 bits are read as two halves.
template <int Entries, class Out>
int shuffle_table(const Out *table, std::int16_t first, const std::int16_t *x, Out *y, int count) {
    typedef std::int16_t shorts __attribute__((vector_size(64)));
    const int lanes = 32, pairs = (Entries + 2 * lanes - 1) / (2 * lanes), halves = sizeof(Out) / 2;
    const shorts lowest = shorts{} + first, highest = lowest + std::int16_t(Entries - 1);
    alignas(64) std::int16_t parts[halves][pairs * 2 * lanes] = {};
    for (int half = 0; half < halves; ++half)
        for (int entry = 0; entry < Entries; ++entry)
            parts[half][entry] = std::int16_t(table[entry] >> 16 * half);
    shorts held[halves][pairs][2];
    __builtin_memcpy(held, parts, sizeof held);
    for (int i = 0; i + lanes <= count; i += lanes) {
        shorts entry, results[halves] = {};
        __builtin_memcpy(&entry, x + i, sizeof entry);
        entry = (entry < lowest ? lowest : entry > highest ? highest : entry) - lowest;
        for (int half = 0; half < halves; ++half)
            for (int pair = 0; pair < pairs; ++pair) {
                shorts found = entry;
                __asm__("vpermi2w %2, %1, %0" : "+v"(found) : "v"(held[half][pair][0]), "v"(held[half][pair][1]));
                results[half] = entry >= std::int16_t(2 * lanes * pair) ? found : results[half];
            }
        for (int lane = 0; lane < lanes; ++lane)
            y[i + lane] =
                halves == 1 ? results[0][lane] : results[halves - 1][lane] * 65536 + std::uint16_t(results[0][lane]);
    }
    return count - count % lanes;
}

#else

const int shuffled_entries = 0;

template <int Entries, class Out>
int shuffle_table(const Out *, std::int16_t, const std::int16_t *, Out *, int);

#endif

} // namespace cpu
} // namespace nnet

#endif
