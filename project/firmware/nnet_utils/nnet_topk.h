// The best `k` codes of each vector, or their indices, best first. The lowest index wins a tie.
#ifndef NNET_TOPK_H
#define NNET_TOPK_H

#include "nnet_common.h"

namespace nnet {

template <class C>
struct ranking {
    typename C::in_t values[C::k];
    ap_uint<bits_for(C::classes - 1)> indices[C::k];

    void clear() {
#pragma HLS inline
        for (int place = 0; place < C::k; ++place) {
#pragma HLS unroll
            values[place] = 0;
            indices[place] = 0;
        }
    }

    bool beats(typename C::in_t x, int place, int taken) const {
#pragma HLS inline
        return taken <= place || (C::largest ? x > values[place] : x < values[place]);
    }

    // The first `taken` places hold earlier codes, which win a tie.
    void insert(typename C::in_t x, int index, int taken) {
#pragma HLS inline
        for (int i = 1; i <= C::k; ++i) {
#pragma HLS unroll
            const int place = C::k - i, above = max(place - 1, 0);
            if (place > 0 && beats(x, above, taken)) {
                values[place] = values[above];
                indices[place] = indices[above];
            } else if (beats(x, place, taken)) {
                values[place] = x;
                indices[place] = index;
            }
        }
    }

    typename C::out_t result(int place) const {
#pragma HLS inline
        typedef typename C::out_t out_t;
        return C::gives_indices ? out_t(indices[place]) : out_t(values[place]);
    }
};

template <class C>
void topk(const typename C::in_t x[], typename C::out_t y[]) {
#pragma HLS inline
    for (int vector = 0; vector < C::vectors; ++vector) {
        ranking<C> best;
        best.clear();
        for (int index = 0; index < C::classes; ++index)
            best.insert(x[vector * C::classes + index], index, index);
        for (int place = 0; place < C::k; ++place)
            y[vector * C::k + place] = best.result(place);
    }
}

template <class C>
void topk(stream<typename C::in_t, C::simd> &in, stream<typename C::out_t, C::k> &out) {
#pragma HLS inline
    static_assert(C::classes % C::simd == 0, "SIMD must divide the classes");
    const int words = C::classes / C::simd, candidates = min(C::k, C::simd);
    static ranking<C> best;
#pragma HLS array_partition variable=best.values type=complete
#pragma HLS array_partition variable=best.indices type=complete
    static counter<words> part;
#pragma HLS reset variable=part

    const word<typename C::in_t, C::simd> x = in.read();
    // A word is ranked apart, so that only the insertions of its best wait for the iteration before.
    const int first = part * C::simd;
    ranking<C> of_word;
    of_word.clear();
    for (int lane = 0; lane < C::simd; ++lane) {
#pragma HLS unroll
        of_word.insert(x.lane[lane], first + lane, lane);
    }
    for (int place = 0; place < candidates; ++place) {
#pragma HLS unroll
        best.insert(of_word.values[place], int(of_word.indices[place]), first + place);
    }
    if (part.next()) {
        word<typename C::out_t, C::k> y;
        for (int place = 0; place < C::k; ++place) {
#pragma HLS unroll
            y.lane[place] = best.result(place);
        }
        out.write(y);
    }
}

} // namespace nnet

#endif
