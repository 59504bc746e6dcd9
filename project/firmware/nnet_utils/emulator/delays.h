// The delay lines of nnet_delays.h, a frame at a time.
#ifndef NNET_EMULATOR_DELAYS_H
#define NNET_EMULATOR_DELAYS_H

#include "program.h"

namespace nnet {
namespace cpu {

template <class C>
void delays(const typename C::in_t x[], typename C::out_t y[]) {
    constexpr int reach = (C::taps - 1) * C::distance;
    static typename C::out_t past[reach];
    static int oldest;
    for (int i = 0; signal_starts && i < reach; ++i)
        past[i] = 0;
    for (int i = 0; i < C::size; ++i, y += C::taps) {
        for (int tap = 0; tap < C::taps - 1; ++tap)
            y[tap] = past[(oldest + tap * C::distance) % reach];
        y[C::taps - 1] = past[oldest] = x[i];
        oldest = (oldest + 1) % reach;
    }
}

} // namespace cpu
} // namespace nnet

#endif
