// The forms of nnet_requantize.h that vectorize badly: those with wide integers, or a table entry for each value.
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

struct block_place {
    int first, pixel_class, channel;
};

// As for_each_block, with an array of `Together` blocks in each call. The last may repeat a block.
template <class C, int Block, int Together, class Function>
void for_each_group(Function function) {
    const int per_pixel = (C::channels + Block - 1) / Block, count = C::rows * C::columns * per_pixel;
    for (int next = 0; next < count; next += Together) {
        block_place group[Together];
#pragma GCC unroll 4
        for (int member = 0; member < Together; ++member) {
            const unsigned number = min(next + member, count - 1), pixel = number / per_pixel;
            const int channel = min(number % per_pixel * Block, C::channels - Block);
            const int pixel_class = int(C::row_class(pixel / C::columns)) + int(C::column_class(pixel % C::columns));
            group[member] = {int(pixel) * C::channels + channel, pixel_class, channel};
        }
        function(group);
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

template <class To, class From>
To with_bits_of(From from) {
    static_assert(sizeof(To) == sizeof(From), "a float is stored as an integer of its size");
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

// A rescaling whose integers would be wide. Floats estimate each result with a fraction, which nearly always decides
// it. Where a fraction is below C::doubtful(), the blocks are computed exactly.
template <class C>
void estimated_rescale(const typename C::in_t x[], typename C::out_t y[]) {
    typedef typename C::real_t real_t;
    typedef typename C::fixed_t fixed_t;
    constexpr int blocks = (C::channels + 255) / 256, even_share = (C::channels + blocks - 1) / blocks;
    constexpr int size = min(C::channels, (even_share + 31) / 32 * 32), together = size <= 32 ? 4 : 1;
    for_each_group<C, size, together>([=](const block_place(&group)[together]) {
        fixed_t least_fraction = C::doubtful();
        NNET_VECTORIZE
        for (int i = 0; i < size; ++i) {
#pragma GCC unroll 4
            for (const block_place &at : group) {
                const auto read = [&](auto table) { return fixed_t(table(at.pixel_class, 0, 0, at.channel + i)); };
                const real_t total = real_t(x[at.first + i]) * with_bits_of<real_t>(read(C::gain)) +
                                     with_bits_of<real_t>(read(C::offset));
                // The limits are positive, so a float compares with them as its bits do, which is quicker.
                const fixed_t bits = with_bits_of<fixed_t>(total), lowest = read(C::lowest), highest = read(C::highest);
                const fixed_t raised = bits > lowest ? bits : lowest;
                const fixed_t result = fixed_t(with_bits_of<real_t>(raised < highest ? raised : highest));
                const fixed_t fraction = result & ((fixed_t(1) << C::fraction_bits) - 1);
                least_fraction = fraction < least_fraction ? fraction : least_fraction;
                y[at.first + i] = typename C::out_t((result >> C::fraction_bits) + C::least_result());
            }
        }
        if (least_fraction == C::doubtful())
            return;
#pragma GCC unroll 1
        for (const block_place &at : group) {
            NNET_VECTORIZE
            for (int i = 0; i < size; ++i)
                y[at.first + i] = by_rescaling::apply<C>(x[at.first + i], at.pixel_class, 0, at.channel + i);
        }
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
        const auto refined = [=](std::size_t segment, int level, int i) {
            __asm__("" : "+r"(segment)); // vectors that are filled a value at a time are slower
            if (level == C::bucket_levels)
                return segment;
            const std::size_t probe = min(segment + (1 << level), C::segments - 1);
            const bool is_reached = x[first + i] >= C::starts(pixel_class, probe, 0, channel + i);
            return segment + ((probe - segment) & -std::size_t(is_reached));
        };
        // A level at a time, so that no read waits for the one before it.
        for (int level = C::bucket_levels - 1; level > 0; --level)
            for (int i = 0; i < block; ++i)
                found[i] = refined(level == C::bucket_levels - 1 ? C::bucket_segment(found[i]) : found[i], level, i);
        for (int i = 0; i < block; ++i) {
            const std::size_t segment = refined(C::bucket_levels > 1 ? found[i] : C::bucket_segment(found[i]), 0, i);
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
