// A sum, maximum or minimum over taps, for each channel: pooling, reductions and depthwise convolution.
//
// C::weight(word, tap, group, lane) is that of tap `word * simd + tap` in channel `group * pe + lane`.
// On arrays a word holds all taps and a group all channels.
#ifndef NNET_REDUCE_H
#define NNET_REDUCE_H

#include "nnet_dots.h"
#include "nnet_operations.h"

namespace nnet {

template <class C>
typename C::accumulator_t weighted(typename C::in_t x, int word, int tap, int group, int lane) {
#pragma HLS inline
    return multiply<typename C::accumulator_t>(x, C::weight(word, tap, group, lane), typename C::products());
}

template <class C>
void reduce(const typename C::in_t x[], typename C::out_t y[]) {
#pragma HLS inline
    typedef typename C::accumulator_t accumulator_t;
    const int block = block_of(C::channels, 256); // channels whose totals are at hand together
    for (int pixel = 0; pixel < C::pixels; ++pixel)
        for (int first = 0; first < C::channels; first += block) {
            const int start = pixel * C::taps * C::channels + first;
            accumulator_t totals[block];
            NNET_VECTORIZE
            for (int i = 0; i < block; ++i)
                totals[i] = weighted<C>(x[start + i], 0, 0, 0, first + i);
            for (int tap = 1; tap < C::taps; ++tap) {
                NNET_VECTORIZE
                for (int i = 0; i < block; ++i) {
                    const accumulator_t term = weighted<C>(x[start + tap * C::channels + i], 0, tap, 0, first + i);
                    totals[i] = C::operation::apply(totals[i], term);
                }
            }
            NNET_VECTORIZE
            for (int i = 0; i < block; ++i)
                y[pixel * C::channels + first + i] = totals[i];
        }
}

template <class C>
struct reduce_weights {
    static const int sets = 1;
    int word, group;
    auto operator()(int, int lane, int tap) const {
#pragma HLS inline
        return C::weight(word, tap, group, lane);
    }
};

// Each pixel's and lane's result over the taps of one word.
template <class C, int Pixels>
void reduce_word(const typename C::in_t (&x)[Pixels][C::pe][C::simd], int part, int group,
                 typename C::accumulator_t (&y)[Pixels][C::pe], unpacked) {
#pragma HLS inline
    for (int i = 0; i < Pixels * C::pe; ++i) {
#pragma HLS unroll
        const int pixel = i / C::pe, lane = i % C::pe;
        typename C::accumulator_t total = weighted<C>(x[pixel][lane][0], part, 0, group, lane);
        for (int tap = 1; tap < C::simd; ++tap) {
#pragma HLS unroll
            total = C::operation::apply(total, weighted<C>(x[pixel][lane][tap], part, tap, group, lane));
        }
        y[pixel][lane] = total;
    }
}

template <class C, int Pixels>
void reduce_word(const typename C::in_t (&x)[Pixels][C::pe][C::simd], int part, int group,
                 typename C::accumulator_t (&y)[Pixels][C::pe], packed_codes) {
#pragma HLS inline
    dots<C>(x, reduce_weights<C>{part, group}, y, packed_codes());
}

template <class C>
void reduce(stream<typename C::in_t, C::pixels_at_once * C::pe * C::simd> &in,
            stream<typename C::out_t, C::pixels_at_once * C::pe> &out) {
#pragma HLS inline
    static_assert(C::channels % C::pe == 0 && C::taps % C::simd == 0, "PE must divide the channels, and SIMD the taps");
    static_assert(C::simd == 1 || C::pe == C::channels, "a word holds several taps only if it holds all channels");
    typedef typename C::accumulator_t accumulator_t;
    const int words = C::taps / C::simd, groups = C::channels / C::pe, pixels = C::pixels_at_once;

    static accumulator_t totals[groups][pixels * C::pe];
#pragma HLS array_partition variable=totals type=complete dim=2
#pragma HLS dependence variable=totals type=inter direction=raw dependent=true distance=groups
    bind_ram(totals, typename C::totals());
    static counter<groups> group;
#pragma HLS reset variable=group
    static counter<words> part;
#pragma HLS reset variable=part

    const word<typename C::in_t, pixels * C::pe * C::simd> x = in.read();
    typename C::in_t codes[pixels][C::pe][C::simd];
#pragma HLS array_partition variable=codes type=complete dim=0
    for (int i = 0; i < pixels * C::simd * C::pe; ++i) {
#pragma HLS unroll
        codes[i / (C::simd * C::pe)][i % C::pe][i / C::pe % C::simd] = x.lane[i];
    }
    accumulator_t results[pixels][C::pe];
#pragma HLS array_partition variable=results type=complete dim=0
    reduce_word<C>(codes, part, group, results, typename C::sharing());
    word<typename C::out_t, pixels * C::pe> y;
    for (int lane = 0; lane < pixels * C::pe; ++lane) {
#pragma HLS unroll
        accumulator_t total = results[lane / C::pe][lane % C::pe];
        if (!part.first())
            total = C::operation::apply(totals[group][lane], total);
        totals[group][lane] = total;
        y.lane[lane] = total;
    }
    if (part.last())
        out.write(y);
    if (group.next())
        part.next();
}

} // namespace nnet

#endif
