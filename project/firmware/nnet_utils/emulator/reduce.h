// Reductions. One of a single channel, as in a softmax or a norm, vectorizes along its taps.
#ifndef NNET_EMULATOR_REDUCE_H
#define NNET_EMULATOR_REDUCE_H

#include "../nnet_reduce.h"

namespace nnet {
namespace cpu {

template <class C>
std::enable_if_t<(C::channels > 1)> reduce(const typename C::in_t x[], typename C::out_t y[]) {
    nnet::reduce<C>(x, y);
}

template <class C>
std::enable_if_t<C::channels == 1> reduce(const typename C::in_t x[], typename C::out_t y[]) {
    const bool sums = std::is_same<typename C::operation, add_operation>::value;
    for (int pixel = 0; pixel < C::pixels; ++pixel, x += C::taps) {
        typename C::accumulator_t total = sums ? 0 : weighted<C>(x[0], 0, 0, 0, 0);
        for (int tap = 0; tap < C::taps; ++tap)
            total = C::operation::apply(total, weighted<C>(x[tap], 0, tap, 0, 0));
        y[pixel] = total;
    }
}

} // namespace cpu
} // namespace nnet

#endif
