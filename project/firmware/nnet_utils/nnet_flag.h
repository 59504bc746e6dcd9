// The overflow flag. It is a stream that sends one word, since a free-running top may have only streams.
#ifndef NNET_FLAG_H
#define NNET_FLAG_H

#include "nnet_common.h"

namespace nnet {

// `number` says which layer overflowed in a frame, or is 0.
template <class C, class Flag>
void flag(const typename C::in_t number[], hls::stream<Flag> &out) {
#pragma HLS inline
    static bool raised = false;
#pragma HLS reset variable=raised
    if (!raised && number[0] != 0) {
        raised = true;
        out.write(Flag(number[0]));
    }
}

template <class C, class Flag>
void flag(stream<typename C::in_t, 1> &in, hls::stream<Flag> &out) {
#pragma HLS inline
    const word<typename C::in_t, 1> number = in.read();
    flag<C>(number.lane, out);
}

} // namespace nnet

#endif
