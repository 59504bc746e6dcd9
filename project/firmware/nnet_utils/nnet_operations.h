// The operations that reductions and two-input layers are built with.
#ifndef NNET_OPERATIONS_H
#define NNET_OPERATIONS_H

#include "nnet_common.h"

namespace nnet {

struct add_operation {
    template <class T>
    static T apply(T a, T b) {
        return T(a + b);
    }
};

template <class Cells>
struct mul_operation {
    template <class T>
    static T apply(T a, T b) {
        return multiply<T>(a, b, Cells());
    }
};

struct max_operation {
    template <class T>
    static T apply(T a, T b) {
        return a > b ? a : b;
    }
};

struct min_operation {
    template <class T>
    static T apply(T a, T b) {
        return a < b ? a : b;
    }
};

} // namespace nnet

#endif
