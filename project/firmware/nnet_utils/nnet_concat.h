// A run of the first tensor's codes, then a run of the second's, and so on.
#ifndef NNET_CONCAT_H
#define NNET_CONCAT_H

#include "nnet_common.h"

namespace nnet {

template <class C>
void concat(const typename C::in_t a[], const typename C::in2_t b[], typename C::out_t y[]) {
#pragma HLS inline
    const int both = C::run + C::run2;
    for (int pair = 0; pair < C::size / both; ++pair) {
        for (int i = 0; i < C::run; ++i)
            y[pair * both + i] = a[pair * C::run + i];
        for (int i = 0; i < C::run2; ++i)
            y[pair * both + C::run + i] = b[pair * C::run2 + i];
    }
}

// Each run of the word goes to `First` in its own pixel of y.
template <int First, int Pixels, class In, int Lanes, class Out, int LanesOut>
void read_into(stream<In, Lanes> &in, word<Out, LanesOut> &y) {
#pragma HLS inline
    const word<In, Lanes> x = in.read();
    for (int i = 0; i < Lanes; ++i) {
#pragma HLS unroll
        y.lane[i / (Lanes / Pixels) * (LanesOut / Pixels) + First + i % (Lanes / Pixels)] = x.lane[i];
    }
}

// A word holds part of one run, or both runs whole for each of its pixels.
template <class C>
void concat(stream<typename C::in_t, C::pixels_at_once * min(C::pe, C::run)> &in,
            stream<typename C::in2_t, C::pixels_at_once * min(C::pe, C::run2)> &in2,
            stream<typename C::out_t, C::pixels_at_once * C::pe> &out) {
#pragma HLS inline
    const bool whole = C::pe == C::run + C::run2;
    static_assert(whole || (C::run % C::pe == 0 && C::run2 % C::pe == 0), "PE must divide both runs, or be their sum");
    static counter<(C::run + C::run2) / C::pe> part;
#pragma HLS reset variable=part

    const bool in_first_run = part < C::run / C::pe;
    word<typename C::out_t, C::pixels_at_once * C::pe> y;
    if (whole || in_first_run)
        read_into<0, C::pixels_at_once>(in, y);
    if (whole || !in_first_run)
        read_into<whole ? C::run : 0, C::pixels_at_once>(in2, y);
    out.write(y);
    part.next();
}

} // namespace nnet

#endif
