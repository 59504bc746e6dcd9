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

// Each of these lanes of a block lies in its segment, or in an earlier one whose end has the same key.
struct doubt {
    shorts segments;
    int first, pixel_class;
    std::uint32_t lanes;
};

// Many at a time, as the exact starts are rarely in the cache.
template <class C>
void settle(const typename C::in_t x[], std::int16_t y[], const doubt *block, const doubt *last) {
    for (; block < last; ++block) {
        std::uint32_t lanes = block->lanes;
        do {
            const int lane = __builtin_ctz(lanes), i = block->first + lane;
            const auto is_before = [=](int segment) {
                return (segment > 0) & (x[i] < C::starts(block->pixel_class, segment, 0, 0));
            };
            int segment = block->segments[lane] - is_before(block->segments[lane]);
            while (is_before(segment))
                --segment;
            y[i] = C::stored().step_results[block->pixel_class * C::results_per_class + segment];
        } while (lanes &= lanes - 1);
    }
}

// Each level of a search waits for the one before, so several registers are searched side by side.
template <class C>
void steps(const typename C::in_t x[], std::int16_t y[]) {
    constexpr int together = 4, settled_together = 32;
    doubt doubts[settled_together + together], *last = doubts;
    const auto &tables = C::stored();
    for_each_group<C, shuffled_lanes, together>([&](const block_place(&group)[together]) {
        shorts keys[together], segments[together] = {};
        std::uint32_t certain[together];
#pragma GCC unroll 4
        for (int n = 0; n < together; ++n) {
            keys[n] = keys_of<C>(x + group[n].first, group[n].pixel_class);
            certain[n] = ~0u;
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
                certain[n] = without_equal_lanes(certain[n], keys[n], probe);
            }
            level_keys += count;
        }
#pragma GCC unroll 4
        for (int n = 0; n < together; ++n) {
            const std::int16_t *const results = tables.step_results + group[n].pixel_class * C::results_per_class;
            *reinterpret_cast<unaligned_shorts *>(y + group[n].first) = shuffled(results, C::segments, segments[n]);
            last->segments = segments[n], last->lanes = ~certain[n]; // always, as a branch would be hard to predict
            last->first = group[n].first, last->pixel_class = group[n].pixel_class;
            last += (last->lanes != 0) & (C::key_shift() != 0);
        }
        if (last - doubts >= settled_together) {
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
