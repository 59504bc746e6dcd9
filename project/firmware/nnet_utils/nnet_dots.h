// The dot products of one iteration: y[pixel][lane] is the sum over `term` of a code times a weight.
//
// Lanes share their codes if CodeLanes is 1. The pixels take W::sets sets of weights in turn, which w(set, lane, term)
// reads, as an array of them all could pass the limit of a partition. Products that share a factor can share a DSP: the
// other factors lie side by side in one wide number, and so do the products.
#ifndef NNET_DOTS_H
#define NNET_DOTS_H

#include "nnet_common.h"

namespace nnet {

struct unpacked {};
struct packed_weights {}; // those of neighbouring lanes, which share a code
struct packed_codes {};   // those of neighbouring pixels, which share a weight

// Each of the `Lanes` products has a signed field, which holds the sum of `Chain` of them. The lowest `Overlaps` fields
// share their top bit with the next, and then a chain has one product.
template <int Lanes, int FieldBits, int Overlaps, int Chain>
struct dsp_packing {
    static const int lanes = Lanes, field_bits = FieldBits, overlaps = Overlaps, chain = Chain;
    typedef ap_int<Lanes * FieldBits - Overlaps + 1> fields_t;
    static constexpr int place(int lane) { return lane * FieldBits - min(lane, Overlaps); }
};

// The weights of neighbouring lanes, and zeros past the last.
template <class W, int Lanes>
struct neighbouring_weights {
    W w;
    int set, first;
    auto operator()(int i, int term) const {
#pragma HLS inline
        typedef decltype(w(0, 0, 0)) weight_t;
        return first + i < Lanes ? w(set, min(first + i, Lanes - 1), term) : weight_t(0);
    }
};

// The codes of pixels that are `Step` apart, and zeros past the last.
template <class X, int Pixels, int Lanes, int Terms, int Step>
struct neighbouring_codes {
    const X (&x)[Pixels][Lanes][Terms];
    int first, lane;
    X operator()(int i, int term) const {
#pragma HLS inline
        return first + i * Step < Pixels ? x[min(first + i * Step, Pixels - 1)][lane][term] : X(0);
    }
};

// y[lane] is the dot product of a(lane, term) and b[term], with one multiplier for each term.
template <class C, class A, class B, int Terms>
void shared_dots(const A &a, const B (&b)[Terms], typename C::accumulator_t (&y)[C::dsp::lanes]) {
#pragma HLS inline
    typedef typename C::dsp dsp;
    typedef typename dsp::fields_t fields_t;
    typedef typename C::factors_t factors_t;
    typedef typename C::accumulator_t accumulator_t;
    const long long half = 1LL << (dsp::field_bits - 1);
    for (int first = 0; first < Terms; first += dsp::chain) {
#pragma HLS unroll
        fields_t fields = 0;
        for (int link = 0; link < dsp::chain; ++link) {
#pragma HLS unroll
            const int term = min(first + link, Terms - 1);
            factors_t factors = 0;
            for (int lane = 0; lane < dsp::lanes; ++lane) {
#pragma HLS unroll
                factors = factors + factors_t(factors_t(a(lane, term)) * factors_t(1LL << dsp::place(lane)));
            }
            if (first + link < Terms)
                fields = fields + multiply<fields_t>(factors, b[term], in_dsps());
        }
        for (int lane = 0; lane < dsp::lanes; ++lane) {
#pragma HLS unroll
            // A shared bit also holds the lowest bit of the next product, which is an AND of its factors' lowest bits.
            const bool overlaps = lane < dsp::overlaps;
            const bool odd = overlaps && (a(min(lane + 1, dsp::lanes - 1), first) & 1) != 0 && (b[first] & 1) != 0;
            const fields_t field = fields_t(fields_t(fields + fields_t(odd ? 0 : half)) & (2 * half - 1)) - half;
            fields = fields_t(fields - field) >> (dsp::field_bits - overlaps);
            y[lane] = first == 0 ? accumulator_t(field) : accumulator_t(y[lane] + accumulator_t(field));
        }
    }
}

template <class C, class X, class W, int Pixels, int CodeLanes, int Lanes, int Terms>
void dots(const X (&x)[Pixels][CodeLanes][Terms], const W &w, typename C::accumulator_t (&y)[Pixels][Lanes], unpacked) {
#pragma HLS inline
    typedef typename C::accumulator_t accumulator_t;
    for (int pixel = 0; pixel < Pixels; ++pixel) {
#pragma HLS unroll
        for (int lane = 0; lane < Lanes; ++lane) {
#pragma HLS unroll
            accumulator_t sum = 0;
            for (int term = 0; term < Terms; ++term) {
#pragma HLS unroll
                sum = sum + multiply<accumulator_t>(x[pixel][lane % CodeLanes][term], w(pixel % W::sets, lane, term),
                                                    typename C::products());
            }
            y[pixel][lane] = sum;
        }
    }
}

template <class C, class X, class W, int Pixels, int Lanes, int Terms>
void dots(const X (&x)[Pixels][1][Terms], const W &w, typename C::accumulator_t (&y)[Pixels][Lanes], packed_weights) {
#pragma HLS inline
    const int packed = C::dsp::lanes;
    for (int pixel = 0; pixel < Pixels; ++pixel) {
#pragma HLS unroll
        for (int first = 0; first < Lanes; first += packed) {
#pragma HLS unroll
            typename C::accumulator_t sums[packed];
#pragma HLS array_partition variable=sums type=complete
            shared_dots<C>(neighbouring_weights<W, Lanes>{w, pixel % W::sets, first}, x[pixel][0], sums);
            for (int i = 0; i < packed; ++i) {
#pragma HLS unroll
                if (first + i < Lanes)
                    y[pixel][first + i] = sums[i];
            }
        }
    }
}

template <class C, class X, class W, int Pixels, int CodeLanes, int Lanes, int Terms>
void dots(const X (&x)[Pixels][CodeLanes][Terms], const W &w, typename C::accumulator_t (&y)[Pixels][Lanes],
          packed_codes) {
#pragma HLS inline
    const int packed = C::dsp::lanes;
    for (int row = 0; row < W::sets * Lanes; ++row) {
#pragma HLS unroll
        const int set = row / Lanes, lane = row % Lanes;
        decltype(w(0, 0, 0)) weights[Terms];
#pragma HLS array_partition variable=weights type=complete
        for (int term = 0; term < Terms; ++term) {
#pragma HLS unroll
            weights[term] = w(set, lane, term);
        }
        for (int first = 0; first < Pixels; first += packed * W::sets) {
#pragma HLS unroll
            typename C::accumulator_t sums[packed];
#pragma HLS array_partition variable=sums type=complete
            const neighbouring_codes<X, Pixels, CodeLanes, Terms, W::sets> codes{x, first + set, lane % CodeLanes};
            shared_dots<C>(codes, weights, sums);
            for (int i = 0; i < packed; ++i) {
#pragma HLS unroll
                if (first + i * W::sets + set < Pixels)
                    y[first + i * W::sets + set][lane] = sums[i];
            }
        }
    }
}

} // namespace nnet

#endif
