// A constant matrix as shared shifts and additions (distributed arithmetic), which C::sums spells out.
#ifndef NNET_ADDER_GRAPH_H
#define NNET_ADDER_GRAPH_H

#include <type_traits>

#include "nnet_matvec.h"

namespace nnet {

// One copy of the graph, which several vectors can take in turns.
template <class C>
word<typename C::out_t, C::n_out> shared_sums(word<typename C::in_t, C::n_in> x) {
#pragma HLS inline off
#pragma HLS pipeline II=1 style=flp
    word<typename C::out_t, C::n_out> y;
    C::sums(x.lane, y.lane);
    return y;
}

template <class C>
std::enable_if_t<C::takes_turns> adder_graph(const typename C::in_t x[], typename C::out_t y[]) {
#pragma HLS inline
#pragma HLS allocation function instances=shared_sums<C> limit=C::pixels_at_once
    for (int vector = 0; vector < C::vectors; ++vector) {
        word<typename C::in_t, C::n_in> codes;
        for (int i = 0; i < C::n_in; ++i)
            codes.lane[i] = x[vector * C::n_in + i];
        const word<typename C::out_t, C::n_out> results = shared_sums<C>(codes);
        for (int i = 0; i < C::n_out; ++i)
            y[vector * C::n_out + i] = results.lane[i];
    }
}

template <class C>
std::enable_if_t<!C::takes_turns> adder_graph(const typename C::in_t x[], typename C::out_t y[]) {
#pragma HLS inline
    for (int vector = 0; vector < C::vectors; ++vector)
        C::sums(&x[vector * C::n_in], &y[vector * C::n_out]);
}

template <class C>
void adder_graph(stream<typename C::in_t, C::pixels_at_once * C::n_in> &in,
                 stream<typename C::out_t, C::pixels_at_once * C::n_out> &out) {
#pragma HLS inline
    const word<typename C::in_t, C::pixels_at_once * C::n_in> x = in.read();
    word<typename C::out_t, C::pixels_at_once * C::n_out> y;
    for (int pixel = 0; pixel < C::pixels_at_once; ++pixel) {
#pragma HLS unroll
        C::sums(&x.lane[pixel * C::n_in], &y.lane[pixel * C::n_out]);
    }
    out.write(y);
}

} // namespace nnet

#endif
