// Two tensors, each times a constant, combined element by element.
#ifndef NNET_BINARY_H
#define NNET_BINARY_H

#include "nnet_operations.h"

namespace nnet {

template <class C>
typename C::out_t combined(typename C::in_t a, typename C::in2_t b) {
#pragma HLS inline
    typedef typename C::accumulator_t accumulator_t;
    return typename C::out_t(C::operation::apply(multiply<accumulator_t>(a, C::gain(), typename C::gains()),
                                                 multiply<accumulator_t>(b, C::gain2(), typename C::gains2())));
}

template <class C>
void binary(const typename C::in_t a[], const typename C::in2_t b[], typename C::out_t y[]) {
#pragma HLS inline
    NNET_VECTORIZE
    for (int i = 0; i < C::size; ++i)
        y[i] = combined<C>(a[i], b[i]);
}

template <class C>
void binary(stream<typename C::in_t, C::pe> &in, stream<typename C::in2_t, C::pe> &in2,
            stream<typename C::out_t, C::pe> &out) {
#pragma HLS inline
    static_assert(C::size % C::pe == 0, "PE must divide the tensor");
    const word<typename C::in_t, C::pe> a = in.read();
    const word<typename C::in2_t, C::pe> b = in2.read();
    word<typename C::out_t, C::pe> y;
    for (int lane = 0; lane < C::pe; ++lane) {
#pragma HLS unroll
        y.lane[lane] = combined<C>(a.lane[lane], b.lane[lane]);
    }
    out.write(y);
}

} // namespace nnet

#endif
