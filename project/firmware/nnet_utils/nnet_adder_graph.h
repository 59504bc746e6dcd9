// A constant matrix as shared shifts and additions (distributed arithmetic), which C::sums spells out.
#ifndef NNET_ADDER_GRAPH_H
#define NNET_ADDER_GRAPH_H

#include "nnet_common.h"

namespace nnet {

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
