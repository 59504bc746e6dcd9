// Vectors times matrices that are data too. A matrix arrives row by row, where a row makes one output, or by columns.
#ifndef NNET_MATMUL_H
#define NNET_MATMUL_H

#include "nnet_common.h"

namespace nnet {

template <class C>
void matmul(const typename C::in_t x[], const typename C::in2_t matrices[], typename C::out_t y[]) {
#pragma HLS inline
    typedef typename C::accumulator_t accumulator_t;
    const int row_step = C::by_columns ? 1 : C::n_in, column_step = C::by_columns ? C::n_out : 1;
    for (int vector = 0; vector < C::matrices * C::vectors; ++vector) {
        const int matrix = vector / C::vectors * C::n_in * C::n_out;
        NNET_VECTORIZE
        for (int row = 0; row < C::n_out; ++row) {
            accumulator_t sum = 0;
            for (int i = 0; i < C::n_in; ++i)
                sum = sum + multiply<accumulator_t>(x[vector * C::n_in + i],
                                                    matrices[matrix + row * row_step + i * column_step],
                                                    typename C::products());
            y[vector * C::n_out + row] = sum;
        }
    }
}

// It stores a matrix, then multiplies that one's vectors. An iteration reads a block of PE x SIMD codes from `banks`
// memories, and an arriving word is one memory's part of a block. Blocks lie in the order in which they arrive.
template <class C>
void matmul(stream<typename C::in_t, C::simd> &in, stream<typename C::in2_t, C::pe * C::simd / C::banks> &in2,
            stream<typename C::out_t, C::pe> &out) {
#pragma HLS inline
    static_assert(C::n_out % C::pe == 0 && C::n_in % C::simd == 0, "PE must divide the outputs, and SIMD the inputs");
    typedef typename C::accumulator_t accumulator_t;
    const int words = C::n_in / C::simd, groups = C::n_out / C::pe, part = C::pe * C::simd / C::banks;
    const int inner_count = C::by_columns ? groups : words, outer_count = C::by_columns ? words : groups;

    static word<typename C::in2_t, part> stored[groups * words][C::banks];
#pragma HLS aggregate variable=stored compact=bit
#pragma HLS array_partition variable=stored type=complete dim=2
    bind_ram(stored, typename C::stored());
    static word<typename C::in_t, C::simd> kept[words];
#pragma HLS aggregate variable=kept compact=bit
    bind_ram(kept, typename C::kept());
    static accumulator_t sums[C::pe];
#pragma HLS array_partition variable=sums type=complete
    static counter<2> phase;
#pragma HLS reset variable=phase
    static counter<inner_count> inner;
#pragma HLS reset variable=inner
    static counter<C::banks> bank;
#pragma HLS reset variable=bank
    static counter<outer_count> outer;
#pragma HLS reset variable=outer
    static counter<words> column;
#pragma HLS reset variable=column
    static counter<groups> group;
#pragma HLS reset variable=group
    static counter<C::vectors> vector;
#pragma HLS reset variable=vector

    if (phase.first()) {
        stored[times<inner_count>(outer) + inner][bank] = in2.read();
        if (inner.next() && bank.next() && outer.next())
            phase.next();
        return;
    }
    word<typename C::in_t, C::simd> x;
    if (group.first()) {
        x = in.read();
        kept[column] = x;
    } else {
        x = kept[column];
    }
    const int block = C::by_columns ? times<groups>(column) + group : times<words>(group) + column;
    word<typename C::out_t, C::pe> y;
    for (int lane = 0; lane < C::pe; ++lane) {
#pragma HLS unroll
        accumulator_t products = 0;
        for (int tap = 0; tap < C::simd; ++tap) {
#pragma HLS unroll
            const int place = C::by_columns ? tap * C::pe + lane : lane * C::simd + tap;
            products = products + multiply<accumulator_t>(x.lane[tap], stored[block][place / part].lane[place % part],
                                                          typename C::products());
        }
        sums[lane] = column.first() ? products : accumulator_t(sums[lane] + products);
        y.lane[lane] = sums[lane];
    }
    if (column.next()) {
        out.write(y);
        if (group.next() && vector.next())
            phase.next();
    }
}

} // namespace nnet

#endif
