// A cell that is reused over the steps of a sequence. Its config lists the cell's layers, each with a config of its
// own.
//
// A step is one or more sweeps through the units, PE at a time. Each sweep is a pipelined loop that reads states from
// one array and writes them to another, so no iteration waits for the one before.
#ifndef NNET_RECURRENT_H
#define NNET_RECURRENT_H

#include "nnet_common.h"

namespace nnet {

template <class C, class... Links>
void recurrent(Links &...links) {
    C::run(links...);
}

// The same codes, in rows of another length.
template <class T, int Rows, int Lanes, int NewRows, int NewLanes>
void hand_on(const T (&from)[Rows][Lanes], T (&to)[NewRows][NewLanes]) {
#pragma HLS inline
    static_assert(Rows * Lanes == NewRows * NewLanes, "both must hold the same units");
    for (int i = 0; i < Rows * Lanes; ++i) {
#pragma HLS unroll
        to[i / NewLanes][i % NewLanes] = from[i / Lanes][i % Lanes];
    }
}

template <class T, int Rows, int Lanes>
void clear(T (&state)[Rows][Lanes]) {
#pragma HLS inline
    for (int i = 0; i < Rows * Lanes; ++i) {
#pragma HLS unroll
        state[i / Lanes][i % Lanes] = 0;
    }
}

template <class In, class T, int Lanes>
void read_row(stream<In, Lanes> &in, T (&row)[Lanes]) {
#pragma HLS inline
    const word<In, Lanes> x = in.read();
    for (int lane = 0; lane < Lanes; ++lane) {
#pragma HLS unroll
        row[lane] = x.lane[lane];
    }
}

// One iteration of a matrix whose config is C.
template <class C>
void add_products(const typename C::in_t x[], typename C::accumulator_t sums[], int group, int column) {
#pragma HLS inline
    typedef typename C::accumulator_t accumulator_t;
    for (int lane = 0; lane < C::pe; ++lane) {
#pragma HLS unroll
        accumulator_t products = 0;
        for (int tap = 0; tap < C::simd; ++tap) {
#pragma HLS unroll
            products =
                products + multiply<accumulator_t>(x[tap], C::weight(group, lane, column, tap), typename C::products());
        }
        sums[lane] = column == 0 ? products : accumulator_t(sums[lane] + products);
    }
}

} // namespace nnet

#endif
