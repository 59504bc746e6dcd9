// Links, counters and exact arithmetic.
//
// Each kernel has two forms that share their arithmetic. On arrays it does a whole frame, which is what predict() runs.
// On streams it is folded, and a call is one iteration of a process at II=1. Its state is static, and after a frame the
// counters are where they began, so the next frame follows without a gap.
#ifndef NNET_COMMON_H
#define NNET_COMMON_H

#include <ap_fixed.h>
#include <ap_int.h>
#include <hls_stream.h>

#include "nnet_cells.h"

// Before a loop over channels. The emulator defines it.
#ifndef NNET_VECTORIZE
#define NNET_VECTORIZE
#endif

// Before a kernel in a free-running process. Hardware starts one in every cycle; in C a call does a whole frame.
#ifdef __SYNTHESIS__
#define NNET_FRAME(iterations)
#else
#define NNET_FRAME(iterations) for (long long iteration = 0; iteration < (iterations); ++iteration)
#endif

namespace nnet {

// What a stream carries in one cycle; the first lane is in the low bits.
template <class T, int Lanes>
struct word {
    T lane[Lanes];
};

template <class T, int Lanes>
using stream = hls::stream<word<T, Lanes>>;

// Between two layers, for frames of `Size` values.
template <class T, int Size, int Lanes>
using fifo = stream<T, Lanes>;

constexpr int min(int a, int b) { return a < b ? a : b; }
constexpr int max(int a, int b) { return a > b ? a : b; }

// The bits that hold the numbers from 0 to `largest`.
constexpr int bits_for(int largest) {
    int bits = 1;
    while (largest >> bits)
        ++bits;
    return bits;
}

// The largest block, up to `limit`, that leaves no rest.
constexpr int block_of(int count, int limit) {
    while (count % limit)
        --limit;
    return limit;
}

// An index of a process. It wraps by comparison, so it needs no divider.
template <int Count>
class counter {
  public:
    counter() : value_(0) {}
    operator int() const { return int(value_); }
    bool first() const { return value_ == 0; }
    bool last() const { return value_ == Count - 1; }

    // True when it wraps, so that `a.next() && b.next()` steps nested indices.
    bool next() {
#pragma HLS inline
        const bool wraps = last();
        value_ = wraps ? 0 : int(value_) + 1;
        return wraps;
    }

  private:
    ap_uint<bits_for(Count - 1)> value_;
};

// A constant of more than 63 bits.
template <class T>
T wide(long long high, long long low) {
#pragma HLS inline
    return T(T(T(high) * T(1LL << 62)) + T(low));
}

// A weight of -1 or +1, in one bit.
struct bipolar {
    constexpr bipolar(int value = 1) : positive(value > 0) {}
    bool positive;
};

template <class Result, class A>
Result multiply(A a, bipolar b, in_luts) {
#pragma HLS inline
    return b.positive ? Result(a) : Result(-Result(a));
}

// Between a type and its integer codes. A port can be a fixed-point type, whose bits are the code.
template <class T>
struct coding {
    typedef T code_t;
    static T code(T value) { return value; }
    static T value(T code) { return code; }
};

template <class Fixed, class Code>
struct fixed_coding {
    typedef Code code_t;

    static Code code(Fixed value) {
#pragma HLS inline
        return Code(value.range(Code::width - 1, 0));
    }

    static Fixed value(Code code) {
#pragma HLS inline
        Fixed result = Fixed();
        result.range(Code::width - 1, 0) = code;
        return result;
    }
};

template <int W, int I>
struct coding<ap_fixed<W, I>> : fixed_coding<ap_fixed<W, I>, ap_int<W>> {};
template <int W, int I>
struct coding<ap_ufixed<W, I>> : fixed_coding<ap_ufixed<W, I>, ap_uint<W>> {};

// The same code in another type.
template <class To, class From>
To recode(From value) {
#pragma HLS inline
    return coding<To>::value(typename coding<To>::code_t(coding<From>::code(value)));
}

} // namespace nnet

#endif
