// The parts of a fully unrolled pipeline, which is the netlist that the Verilog backend builds too.
//
// A wire is a native unsigned integer whose high bits are zero. Synthesis drops those, and native integers compile many
// times sooner than tens of thousands of ap_ints. Only values of more than 64 bits are wide_wires, as GCC's time grows
// with the square of their number.
#ifndef NNET_CIRCUIT_H
#define NNET_CIRCUIT_H

#include "nnet_common.h"

// C simulation runs a few frames, and optimizing a function of so many lines would take far longer. Wide wires
// that are split in halves leave the register allocator less to do.
#if defined(__SYNTHESIS__) || defined(__clang__)
#define NNET_UNOPTIMIZED
#else
#define NNET_UNOPTIMIZED __attribute__((optimize("O0", "split-wide-types")))
#endif

namespace nnet {

typedef unsigned long long wire;
__extension__ typedef unsigned __int128 wide_wire;

template <class Wire>
Wire bits(Wire x, int high, int low) {
#pragma HLS inline
    return (x >> low) & (~Wire(0) >> (8 * int(sizeof(Wire)) - 1 - (high - low)));
}

// One bit, `count` times over, as in a sign extension.
template <class Wire>
Wire copies(Wire x, int bit, int count) {
#pragma HLS inline
    return bits(Wire(0) - bits(x, bit, bit), count - 1, 0);
}

// A pipeline register. With `#pragma HLS inline` in place of these pragmas, Vitis places the registers itself.
template <int Bits, class Wire>
Wire registered(Wire x) {
#pragma HLS inline off
#pragma HLS pipeline II=1
#pragma HLS latency min=1 max=1
    return bits(x, Bits - 1, 0);
}

// Of two signed factors, in one DSP with `Registers` of its own.
template <int ABits, int BBits, int Registers, class Wire>
Wire product(Wire a, Wire b) {
#pragma HLS inline
    const ap_int<ABits + BBits> result = ap_int<ABits>(wire(a)) * ap_int<BBits>(wire(b));
#pragma HLS bind_op variable=result op=mul impl=dsp latency=Registers
    return Wire(static_cast<long long>(result));
}

// Between wires and the values of ports and kernels.
template <class T>
void to_wire(T value, wire &x) {
#pragma HLS inline
    x = wire(ap_uint<64>(coding<T>::code(value)));
}

template <class T>
void to_wire(T value, wide_wire &x) {
#pragma HLS inline
    const ap_int<128> code = coding<T>::code(value);
    x = wide_wire(wire(ap_uint<64>(code >> 64))) << 64 | wire(ap_uint<64>(code));
}

template <class Wire, int Bits, class T>
Wire wire_of(T value) {
#pragma HLS inline
    Wire x;
    to_wire(value, x);
    return bits(x, Bits - 1, 0);
}

template <int Bits, class T, class Wire, int Size>
void to_wires(const T (&values)[Size], Wire (&wires)[Size]) {
#pragma HLS inline
    for (int i = 0; i < Size; ++i)
        wires[i] = wire_of<Wire, Bits>(values[i]);
}

template <class T>
T value_of(wire x) {
#pragma HLS inline
    return coding<T>::value(typename coding<T>::code_t(x));
}

template <class T>
T value_of(wide_wire x) {
#pragma HLS inline
    const ap_int<128> code = (ap_int<128>(wire(x >> 64)) << 64) | ap_int<128>(wire(x));
    return coding<T>::value(typename coding<T>::code_t(code));
}

} // namespace nnet

#endif
