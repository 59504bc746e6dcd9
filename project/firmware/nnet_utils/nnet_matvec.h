// Constant matrices times a frame of vectors, which meet the matrices in turn.
//
// C::weight(group, lane, word, tap) is in row `group * pe + lane` of the stacked matrices, column `word * simd + tap`.
// On arrays a group is a whole matrix and a word a whole vector.
#ifndef NNET_MATVEC_H
#define NNET_MATVEC_H

#include "nnet_dots.h"

namespace nnet {

template <class C>
void matvec(const typename C::in_t x[], typename C::out_t y[]) {
#pragma HLS inline
    typedef typename C::accumulator_t accumulator_t;
    for (int vector = 0; vector < C::vectors; ++vector)
        for (int row = 0; row < C::n_out; ++row) {
            const int matrix = vector % C::matrices;
            accumulator_t sum = 0;
            for (int i = 0; i < C::n_in; ++i)
                sum = sum + multiply<accumulator_t>(x[vector * C::n_in + i], C::weight(matrix, row, 0, i),
                                                    typename C::products());
            y[vector * C::n_out + row] = sum;
        }
}

template <class C>
struct matvec_weights {
    static const int sets = C::pixels_at_once > 1 ? C::matrices : 1;
    int group, word;
    auto operator()(int set, int lane, int tap) const {
#pragma HLS inline
        return C::weight(group + set, lane, word, tap);
    }
};

// The first group of outputs reads a vector and keeps it; the later groups replay it. A word may also hold several
// whole vectors, which then meet all matrices at once.
template <class C>
void matvec(stream<typename C::in_t, C::pixels_at_once * C::simd> &in,
            stream<typename C::out_t, C::pixels_at_once * C::pe> &out) {
#pragma HLS inline
    static_assert(C::n_out % C::pe == 0 && C::n_in % C::simd == 0, "PE must divide the outputs, and SIMD the inputs");
    typedef typename C::accumulator_t accumulator_t;
    const int words = C::n_in / C::simd, groups = C::n_out / C::pe;
    const int pixels = C::pixels_at_once, sets = matvec_weights<C>::sets;

    static word<typename C::in_t, pixels * C::simd> kept[words];
#pragma HLS aggregate variable=kept compact=bit
    bind_ram(kept, typename C::kept());
    static accumulator_t sums[pixels * C::pe];
#pragma HLS array_partition variable=sums type=complete
    static counter<words> column;
#pragma HLS reset variable=column
    static counter<groups> group;
#pragma HLS reset variable=group
    static counter<C::matrices / sets * groups> stacked_group;
#pragma HLS reset variable=stacked_group

    word<typename C::in_t, pixels * C::simd> x;
    if (group.first()) {
        x = in.read();
        kept[column] = x;
    } else {
        x = kept[column];
    }
    typename C::in_t codes[pixels][1][C::simd];
#pragma HLS array_partition variable=codes type=complete dim=0
    for (int i = 0; i < pixels * C::simd; ++i) {
#pragma HLS unroll
        codes[i / C::simd][0][i % C::simd] = x.lane[i];
    }
    // The products are summed apart, so that only one addition waits for the iteration before.
    accumulator_t products[pixels][C::pe];
#pragma HLS array_partition variable=products type=complete dim=0
    dots<C>(codes, matvec_weights<C>{stacked_group, column}, products, typename C::sharing());
    word<typename C::out_t, pixels * C::pe> y;
    for (int lane = 0; lane < pixels * C::pe; ++lane) {
#pragma HLS unroll
        const accumulator_t part = products[lane / C::pe][lane % C::pe];
        sums[lane] = column.first() ? part : accumulator_t(sums[lane] + part);
        y.lane[lane] = sums[lane];
    }
    if (column.next()) {
        out.write(y);
        group.next();
        stacked_group.next();
    }
}

} // namespace nnet

#endif
