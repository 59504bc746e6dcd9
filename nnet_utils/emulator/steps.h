// A step function whose neighbouring values share a table, searched in vector registers where the CPU can.
//
// A value's key is its high 16 bits. The search is among the keys of the steps, so only a value that has the key of a
// step needs the step's exact start.
#ifndef NNET_EMULATOR_STEPS_H
#define NNET_EMULATOR_STEPS_H

#include "requantize.h"

namespace nnet {
namespace cpu {

#ifdef NNET_HAS_SHUFFLES

template <class C>
shorts keys_of(const typename C::in_t x[], int pixel_class) {
    typedef typename C::offset_t offset_t;
    const offset_t origin = C::key_origin(pixel_class);
    const int shift = C::key_shift();
    std::int16_t keys[shuffled_lanes];
    NNET_VECTORIZE
    for (int i = 0; i < shuffled_lanes; ++i) {
        const offset_t key = (x[i] - origin) >> shift, raised = key < -C::largest_key ? -C::largest_key : key;
        keys[i] = std::int16_t(raised > C::largest_key ? C::largest_key : raised);
    }
    return *reinterpret_cast<const unaligned_shorts *>(keys);
}

// The value `i` lies in this segment, or in an earlier one whose end has the same key.
struct doubt {
    int i, pixel_class, segment;
};

// Many at a time, as the exact starts are rarely in the cache.
template <class C>
void settle(const typename C::in_t x[], std::int16_t y[], const doubt *first, const doubt *last) {
    for (; first < last; ++first) {
        const auto is_before = [=](int segment) {
            return (segment > 0) & (x[first->i] < C::starts(first->pixel_class, segment, 0, 0));
        };
        int segment = first->segment - is_before(first->segment);
        while (is_before(segment))
            --segment;
        y[first->i] = C::stored().step_results[first->pixel_class * C::results_per_class + segment];
    }
}

// Each level of a search waits for the one before, so several registers are searched side by side.
template <class C>
void steps(const typename C::in_t x[], std::int16_t y[]) {
    constexpr int together = 4, group_values = together * shuffled_lanes;
    doubt doubts[2 * group_values], *last = doubts;
    const auto &tables = C::stored();
    for_each_group<C, shuffled_lanes, together>([&](const block_place(&group)[together]) {
        shorts keys[together], segments[together] = {}, reached[together];
#pragma GCC unroll 4
        for (int n = 0; n < together; ++n) {
            keys[n] = keys_of<C>(x + group[n].first, group[n].pixel_class);
            reached[n] = shorts{} + std::int16_t(-C::largest_key - 1);
        }
        const std::int16_t *level_keys = tables.step_keys;
#pragma GCC unroll 16
        for (int level = C::search_levels - 1; level >= 0; --level) {
            const int count = ((C::segments - 1) >> (level + 1)) + 1;
#pragma GCC unroll 4
            for (int n = 0; n < together; ++n) {
                const shorts probe =
                    shuffled(level_keys + group[n].pixel_class * C::keys_per_class, count, segments[n]);
                const shorts doubled = segments[n] + segments[n];
                segments[n] = keys[n] >= probe ? doubled + 1 : doubled;
                reached[n] = keys[n] >= probe ? probe : reached[n];
            }
            level_keys += count;
        }
        std::uint64_t in_doubt[together / 2] = {};
#pragma GCC unroll 4
        for (int n = 0; n < together; ++n) {
            const std::int16_t *const results = tables.step_results + group[n].pixel_class * C::results_per_class;
            *reinterpret_cast<unaligned_shorts *>(y + group[n].first) = shuffled(results, C::segments, segments[n]);
            in_doubt[n / 2] |= std::uint64_t(where_equal(keys[n], reached[n])) << n % 2 * shuffled_lanes;
        }
        for (int pair = 0; pair < together / 2 && C::key_shift(); ++pair)
            for (std::uint64_t lanes = in_doubt[pair]; lanes; lanes &= lanes - 1) {
                const int n = 2 * pair + __builtin_ctzll(lanes) / shuffled_lanes;
                const int lane = __builtin_ctzll(lanes) % shuffled_lanes;
                *last++ = {group[n].first + lane, group[n].pixel_class, segments[n][lane]};
            }
        if (last - doubts > group_values) {
            settle<C>(x, y, doubts, last);
            last = doubts;
        }
    });
    settle<C>(x, y, doubts, last);
}

#else

template <class C>
void steps(const typename C::in_t x[], std::int16_t y[]) {
    segments<C>(x, y);
}

#endif

} // namespace cpu
} // namespace nnet

#endif
