// The past of an endless signal: with each code come those of earlier samples, `distance` codes apart, the oldest
// first. They outlast the frame, and are zero after a reset.
#ifndef NNET_DELAYS_H
#define NNET_DELAYS_H

#include "nnet_common.h"

namespace nnet {

template <class C>
void delays(stream<typename C::in_t, C::pe> &in, stream<typename C::out_t, C::pe * C::taps> &out) {
#pragma HLS inline
    typedef typename C::out_t out_t;
    typedef word<out_t, C::pe *(C::taps - 1)> past_t;
    constexpr int depth = C::distance / C::pe;
    static past_t past[depth];
#pragma HLS aggregate variable=past compact=bit
#pragma HLS dependence variable=past type=inter direction=RAW distance=depth dependent=true
    bind_ram(past, typename C::past());
    static counter<depth> place;
    static bool written = false;
#pragma HLS reset variable=place
#pragma HLS reset variable=written

    const word<typename C::in_t, C::pe> x = in.read();
    word<out_t, C::pe * C::taps> y;
    past_t kept = past[place];
    for (int lane = 0; lane < C::pe; ++lane) {
#pragma HLS unroll
        for (int tap = 0; tap < C::taps - 1; ++tap) {
#pragma HLS unroll
            y.lane[lane * C::taps + tap] = written ? kept.lane[lane * (C::taps - 1) + tap] : out_t(0);
        }
        y.lane[lane * C::taps + C::taps - 1] = x.lane[lane];
        for (int tap = 1; tap < C::taps; ++tap) {
#pragma HLS unroll
            kept.lane[lane * (C::taps - 1) + tap - 1] = y.lane[lane * C::taps + tap];
        }
    }
    past[place] = kept;
    written |= place.next();
    out.write(y);
}

} // namespace nnet

#endif
