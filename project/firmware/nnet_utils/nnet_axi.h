// Between AXI4-Stream beats and words. A code takes a slot of a power of two bits, the first in the low bits.
#ifndef NNET_AXI_H
#define NNET_AXI_H

#include <ap_axi_sdata.h>

#include "nnet_common.h"

namespace nnet {

template <class Bits, class T, int Lanes>
void unpack(Bits data, word<T, Lanes> &y) {
#pragma HLS inline
    typedef typename coding<T>::code_t code_t;
    const int slot = Bits::width / Lanes;
    for (int i = 0; i < Lanes; ++i) {
#pragma HLS unroll
        y.lane[i] = coding<T>::value(code_t(data.range(i * slot + code_t::width - 1, i * slot)));
    }
}

template <class Bits, class T, int Lanes>
void unpack(Bits data, stream<T, Lanes> &out) {
#pragma HLS inline
    word<T, Lanes> y;
    unpack(data, y);
    out.write(y);
}

// A signed code's sign fills its slot.
template <class Bits, class T, int Lanes>
Bits pack(word<T, Lanes> x) {
#pragma HLS inline
    const int slot = Bits::width / Lanes;
    Bits data = 0;
    for (int i = 0; i < Lanes; ++i) {
#pragma HLS unroll
        data.range(i * slot + slot - 1, i * slot) = ap_int<slot>(coding<T>::code(x.lane[i]));
    }
    return data;
}

} // namespace nnet

#endif
