// An AXI4-Stream beat without side channels. Vitis brings its own header.
#ifndef NNET_CPU_AP_AXI_SDATA_H
#define NNET_CPU_AP_AXI_SDATA_H

#include <ap_int.h>

template <int Data, int User, int Id, int Dest>
struct ap_axiu {
    static_assert(User == 0 && Id == 0 && Dest == 0, "TUSER, TID and TDEST are not emulated");
    ap_uint<Data> data;
    ap_uint<Data / 8> keep, strb;
    ap_uint<1> last;
};

#endif
