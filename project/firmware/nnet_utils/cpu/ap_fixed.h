// ap_fixed and ap_ufixed, as far as ports need them: kernels compute on integer codes. Vitis brings its own header.
#ifndef NNET_CPU_AP_FIXED_H
#define NNET_CPU_AP_FIXED_H

#include "ap_int.h"

#ifdef NNET_UNFOLDED

// The emulator's ports are integers.
template <int W, int I>
class ap_fixed;
template <int W, int I>
class ap_ufixed;

#else

namespace nnet {
namespace cpu {

// From a double it truncates and wraps, as AMD's type does by default.
template <int W, int I, bool Signed>
class fixed {
  public:
    fixed() = default;
    fixed(double value) : code_(int128(__builtin_floor(__builtin_ldexp(value, W - I)))) {}

    double to_double() const { return __builtin_ldexp(double(int128(code_)), I - W); }
    auto range(int high, int low) { return code_.range(high, low); }
    auto range(int high, int low) const { return code_.range(high, low); }

  private:
    integer<W, Signed> code_;
};

} // namespace cpu
} // namespace nnet

template <int W, int I>
using ap_fixed = nnet::cpu::fixed<W, I, true>;
template <int W, int I>
using ap_ufixed = nnet::cpu::fixed<W, I, false>;

#endif
#endif
