// The forms of nnet_requantize.h that read a table at an address of each value's own, which does not vectorize.
#ifndef NNET_EMULATOR_REQUANTIZE_H
#define NNET_EMULATOR_REQUANTIZE_H

#include "../nnet_requantize.h"
#include "shuffles.h"

namespace nnet {
namespace cpu {

// Calls function(first value, pixel class, first channel) for each block of channels. The last may overlap.
template <class C, int Block, class Function>
void for_each_block(Function function) {
    for (int pixel = 0; pixel < C::rows * C::columns; ++pixel) {
        const int pixel_class = int(C::row_class(pixel / C::columns)) + int(C::column_class(pixel % C::columns));
        for (int next = 0; next < C::channels; next += Block) {
            const int channel = min(next, C::channels - Block);
            function(pixel * C::channels + channel, pixel_class, channel);
        }
    }
}

template <class C>
constexpr bool is_shuffled() {
    const bool shorts = sizeof(typename C::in_t) == 2 && sizeof(typename C::offset_t) == 2;
    return C::one_table && C::entries <= shuffled_entries && shorts && sizeof(typename C::out_t) <= 4;
}

template <class C>
std::enable_if_t<is_shuffled<C>()> lookup(const typename C::in_t x[], typename C::out_t y[]) {
    const int size = C::rows * C::columns * C::channels;
    typename C::out_t table[C::entries];
    for (int entry = 0; entry < C::entries; ++entry)
        table[entry] = C::values(0, entry, 0, 0);
    for (int i = shuffle_table<C::entries>(table, C::first(), x, y, size); i < size; ++i)
        y[i] = table[by_lookup::entry<C>(x[i])];
}

// The entries vectorize and the reads do not, so they are separate loops.
template <class C>
std::enable_if_t<!is_shuffled<C>()> lookup(const typename C::in_t x[], typename C::out_t y[]) {
    constexpr int block = min(C::channels, 256);
    for_each_block<C, block>([=](int first, int pixel_class, int channel) {
        int entries[block];
        NNET_VECTORIZE
        for (int i = 0; i < block; ++i)
            entries[i] = by_lookup::entry<C>(x[first + i]);
#pragma GCC unroll 4
        for (int i = 0; i < block; ++i)
            y[first + i] = typename C::out_t(C::values(pixel_class, entries[i], 0, channel + i));
    });
}

// A rescaling whose sums need more than 64 bits. The high bits of its factors estimate each sum within C::most_error(),
// which nearly always decides the result. Where it does not, the block is computed exactly.
template <class C>
void wide_rescale(const typename C::in_t x[], typename C::out_t y[]) {
    constexpr int block = min(C::channels, 256);
    for_each_block<C, block>([=](int first, int pixel_class, int channel) {
        std::int64_t in_doubt = 0;
        NNET_VECTORIZE
        for (int i = 0; i < block; ++i) {
            const std::int64_t total = (std::int64_t(x[first + i]) >> C::dropped_bits()) *
                                           C::coarse_multiplier(pixel_class, 0, 0, channel + i) +
                                       C::coarse_bias(pixel_class, 0, 0, channel + i);
            std::int64_t result = (total + C::most_error()) >> C::coarse_shift();
            in_doubt |= result ^ ((total - C::most_error()) >> C::coarse_shift());
            const std::int64_t floor = C::floor(pixel_class, 0, 0, channel + i),
                               ceiling = C::ceiling(pixel_class, 0, 0, channel + i);
            result = result < floor ? floor : result;
            y[first + i] = typename C::out_t(result > ceiling ? ceiling : result);
        }
        for (int i = 0; in_doubt && i < block; ++i)
            y[first + i] = by_rescaling::apply<C>(x[first + i], pixel_class, 0, channel + i);
    });
}

// A rescaling of a few segments compares each value with all of their starts, which vectorizes.
template <class C>
void few_segments(const typename C::in_t x[], typename C::out_t y[]) {
    typedef typename C::accumulator_t accumulator_t;
    for_each_block<C, C::channels>([=](int first, int pixel_class, int) {
        NNET_VECTORIZE
        for (int i = 0; i < C::channels; ++i) {
            accumulator_t multiplier = 0, bias = 0, tie = 0;
#pragma GCC unroll 16
            for (int segment = 0; segment < C::segments; ++segment) {
                const accumulator_t reached =
                    -accumulator_t((segment == 0) | (x[first + i] >= C::starts(pixel_class, segment, 0, i)));
                multiplier ^= (multiplier ^ C::multiplier(pixel_class, segment, 0, i)) & reached;
                bias ^= (bias ^ C::bias(pixel_class, segment, 0, i)) & reached;
                tie ^= (tie ^ C::tie(pixel_class, segment, 0, i)) & reached;
            }
            y[first + i] = by_rescaling::on_line<C>(x[first + i], multiplier, bias, tie, pixel_class, 0, i);
        }
    });
}

// One of many segments. The high bits of a value choose a bucket, which gives the first segment that it can
// be in, and a binary search of C::bucket_levels does the rest. Only the loop that reads the tables is scalar.
template <class C>
void segments(const typename C::in_t x[], typename C::out_t y[]) {
    typedef typename C::accumulator_t accumulator_t;
    constexpr int block = min(C::channels, 256);
    for_each_block<C, block>([=](int first, int pixel_class, int channel) {
        int found[block];
        NNET_VECTORIZE
        for (int i = 0; i < block; ++i) {
            const accumulator_t bucket = (accumulator_t(x[first + i]) >> C::bucket_shift()) - C::first_bucket();
            found[i] = bucket < 0 ? 0 : bucket >= C::buckets ? C::buckets - 1 : int(bucket);
        }
        decltype(C::multiplier(0, 0, 0, 0)) multipliers[block];
        decltype(C::bias(0, 0, 0, 0)) biases[block];
        decltype(C::tie(0, 0, 0, 0)) ties[block];
        for (int i = 0; i < block; ++i) {
            std::size_t segment = C::bucket_segment(found[i]);
            __asm__("" : "+r"(segment)); // vectors that are filled a value at a time are slower
            for (int level = C::bucket_levels - 1; level >= 0; --level) {
                const std::size_t probe = min(segment + (1 << level), C::segments - 1);
                segment +=
                    (probe - segment) & -std::size_t(x[first + i] >= C::starts(pixel_class, probe, 0, channel + i));
            }
            multipliers[i] = C::multiplier(pixel_class, segment, 0, channel + i);
            biases[i] = C::bias(pixel_class, segment, 0, channel + i);
            ties[i] = C::tie(pixel_class, segment, 0, channel + i);
        }
        NNET_VECTORIZE
        for (int i = 0; i < block; ++i)
            y[first + i] =
                by_rescaling::on_line<C>(x[first + i], multipliers[i], biases[i], ties[i], pixel_class, 0, channel + i);
    });
}

} // namespace cpu
} // namespace nnet

#endif
