// The decision trees of nnet_forest.h, walked by their links.
#ifndef NNET_EMULATOR_FOREST_H
#define NNET_EMULATOR_FOREST_H

#include "program.h"

namespace nnet {
namespace cpu {

// A link is a node's number, or the complement of a leaf's.
template <class C>
int reached_leaf(int link, const typename C::in_t x[]) {
    while (link >= 0) {
        const typename C::in_t feature = x[C::features(link)];
        link = C::children(link, (feature >= C::thresholds(link)) | (C::missing_high(link) & (feature == 0)));
    }
    return ~link;
}

template <class C>
void forest(const typename C::in_t x[], typename C::out_t y[]) {
    for (int i = 0; i < C::rows * C::groups; ++i, y += C::values) {
        for (int value = 0; value < C::values; ++value)
            y[value] = 0;
        for (int tree = 0; tree < C::trees; ++tree) {
            const int leaf = reached_leaf<C>(C::roots(i % C::groups, tree), x + i / C::groups * C::n_in);
            for (int value = 0; value < C::values; ++value)
                y[value] += C::leaves(leaf, value);
        }
    }
}

} // namespace cpu
} // namespace nnet

#endif
