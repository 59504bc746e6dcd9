// The sums of decision trees: unrolled, as C::sums spells them out, or walked through a memory for each level.
// The array form is in emulator/forest.h.
#ifndef NNET_FOREST_H
#define NNET_FOREST_H

#include "nnet_common.h"

namespace nnet {

struct unrolled_trees {};
struct walked_trees {};

// A pointer is twice an address, plus one if that is a leaf's. Otherwise it is in the next level.
template <class Pointer>
int node_address(Pointer pointer) {
#pragma HLS inline
    return int(pointer) % 2 ? 0 : int(pointer) / 2;
}

// One level further down. From its lowest bit, a node has two pointers, its threshold above the lowest code, whether
// the code 0 is a missing value that takes the second pointer, and its feature.
template <int PointerBits, int ThresholdBits, int MissingBits, int FeatureBits, class Pointer, class Node, class Code,
          class Distance>
Pointer descend(Pointer pointer, const Node node, const Code x[], Distance lowest) {
#pragma HLS inline
    const int threshold_at = 2 * PointerBits, missing_at = threshold_at + ThresholdBits;
    const int feature_at = missing_at + MissingBits;
    const Pointer low = Pointer(node.range(PointerBits - 1, 0));
    const Pointer high = Pointer(node.range(threshold_at - 1, PointerBits));
    const Distance threshold = Distance(node.range(missing_at - 1, threshold_at));
    const bool missing_high = MissingBits && ap_uint<1>(node.range(missing_at, missing_at)) != 0;
    const Code feature = x[int(ap_uint<FeatureBits>(node.range(feature_at + FeatureBits - 1, feature_at)))];
    const bool reaches = Distance(Distance(feature) - lowest) >= threshold;
    return int(pointer) % 2 ? pointer : reaches || (missing_high && feature == 0) ? high : low;
}

template <class C>
void forest(stream<typename C::in_t, C::n_in> &in, stream<typename C::out_t, C::pe * C::values> &out, unrolled_trees) {
#pragma HLS inline
    const word<typename C::in_t, C::n_in> x = in.read();
    word<typename C::out_t, C::pe * C::values> y;
    C::sums(x.lane, y.lane);
    out.write(y);
}

template <class C>
void forest(stream<typename C::in_t, C::n_in> &in, stream<typename C::out_t, C::pe * C::values> &out, walked_trees) {
#pragma HLS inline
    typedef typename C::out_t out_t;
    static word<typename C::in_t, C::n_in> x;
#pragma HLS array_partition variable=x.lane type=complete
    static word<out_t, C::pe * C::values> totals;
#pragma HLS array_partition variable=totals.lane type=complete
    static counter<C::turns> turn;
#pragma HLS reset variable=turn
    static counter<C::tree_turns> part;
#pragma HLS reset variable=part

    if (turn.first())
        x = in.read();
    int leaves[C::pe * C::simd];
#pragma HLS array_partition variable=leaves type=complete
    for (int walker = 0; walker < C::pe * C::simd; ++walker) {
#pragma HLS unroll
        leaves[walker] = int(C::walk(walker, turn, x.lane)) / 2;
    }
    for (int lane = 0; lane < C::pe * C::values; ++lane) {
#pragma HLS unroll
        out_t sum = 0;
        for (int tree = 0; tree < C::simd; ++tree) {
#pragma HLS unroll
            const int walker = lane / C::values * C::simd + tree;
            sum = sum + out_t(C::leaf(walker, leaves[walker], lane % C::values));
        }
        totals.lane[lane] = part.first() ? sum : out_t(totals.lane[lane] + sum);
    }
    turn.next();
    if (part.next())
        out.write(totals);
}

template <class C>
void forest(stream<typename C::in_t, C::n_in> &in, stream<typename C::out_t, C::pe * C::values> &out) {
#pragma HLS inline
    forest<C>(in, out, typename C::form());
}

} // namespace nnet

#endif
