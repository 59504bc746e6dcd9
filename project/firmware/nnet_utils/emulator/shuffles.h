// Short tables for predict(), read from registers where the CPU can shuffle 16-bit lanes.
#ifndef NNET_EMULATOR_SHUFFLES_H
#define NNET_EMULATOR_SHUFFLES_H

#include <cstdint>

namespace nnet {
namespace cpu {

#if defined(__x86_64__) && defined(__AVX512BW__)

const int shuffled_entries = 256;

// y[i] = table[x[i] - first], where codes beyond the table take its ends. Gives how many of the `count` it has done.
template <int Entries>
int shuffle_table(const std::int16_t *table, std::int16_t first, const std::int16_t *x, std::int16_t *y, int count) {
    typedef std::int16_t shorts __attribute__((vector_size(64)));
    const int lanes = 32, pairs = (Entries + 2 * lanes - 1) / (2 * lanes);
    const shorts lowest = shorts{} + first, highest = lowest + std::int16_t(Entries - 1);
    shorts held[pairs][2] = {};
    __builtin_memcpy(held, table, sizeof *table * Entries);
    for (int i = 0; i + lanes <= count; i += lanes) {
        shorts entry, result = {};
        __builtin_memcpy(&entry, x + i, sizeof entry);
        entry = (entry < lowest ? lowest : entry > highest ? highest : entry) - lowest;
        for (int pair = 0; pair < pairs; ++pair) {
            shorts found = entry;
            __asm__("vpermi2w %2, %1, %0" : "+v"(found) : "v"(held[pair][0]), "v"(held[pair][1]));
            result = entry >= std::int16_t(2 * lanes * pair) ? found : result;
        }
        __builtin_memcpy(y + i, &result, sizeof result);
    }
    return count - count % lanes;
}

#else

const int shuffled_entries = 0;

template <int Entries>
int shuffle_table(const std::int16_t *, std::int16_t, const std::int16_t *, std::int16_t *, int);

#endif

} // namespace cpu
} // namespace nnet

#endif
