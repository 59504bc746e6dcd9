// Greedy non-maximum suppression. Each round selects the best box that is left, and the next round drops the boxes
// that overlap it. A round that finds no box gives -1. The lowest index wins a tie.
#ifndef NNET_SUPPRESS_H
#define NNET_SUPPRESS_H

#include "nnet_common.h"

namespace nnet {

template <class C>
struct scored_box {
    typename C::coordinate_t low[2], high[2];
    typename C::in3_t score;
};

template <class C>
typename C::area_t shared_area(const scored_box<C> &a, const scored_box<C> &b) {
#pragma HLS inline
    typedef typename C::accumulator_t accumulator_t;
    typename C::side_t sides[2];
    for (int axis = 0; axis < 2; ++axis) {
#pragma HLS unroll
        const accumulator_t low = a.low[axis] > b.low[axis] ? a.low[axis] : b.low[axis];
        const accumulator_t high = a.high[axis] < b.high[axis] ? a.high[axis] : b.high[axis];
        sides[axis] = high > low ? accumulator_t(high - low) : accumulator_t(0);
    }
    return multiply<typename C::area_t>(sides[0], sides[1], typename C::products());
}

// Whether their intersection over union is above numerator / denominator.
template <class C>
bool overlap(const scored_box<C> &a, const scored_box<C> &b) {
#pragma HLS inline
    typedef typename C::accumulator_t accumulator_t;
    const accumulator_t shared = shared_area<C>(a, b);
    const accumulator_t joined = accumulator_t(shared_area<C>(a, a)) + accumulator_t(shared_area<C>(b, b)) - shared;
    return multiply<accumulator_t>(shared, C::denominator()) >
           multiply<accumulator_t>(joined, C::numerator(), typename C::gains());
}

// The best box so far.
template <class C>
struct selection {
    typename C::out_t index;
    scored_box<C> box;

    static selection none() {
#pragma HLS inline
        selection result = {};
        result.index = -1;
        return result;
    }

    void offer(const selection &later) {
#pragma HLS inline
        if (later.index >= 0 && (index < 0 || later.box.score > box.score))
            *this = later;
    }

    bool suppresses(const selection &other) const {
#pragma HLS inline
        return index == other.index || overlap<C>(box, other.box);
    }
};

template <class C>
scored_box<C> box_at(const typename C::in_t lows[], const typename C::in2_t highs[], const typename C::in3_t scores[],
                     int place) {
#pragma HLS inline
    scored_box<C> box;
    for (int axis = 0; axis < 2; ++axis) {
#pragma HLS unroll
        box.low[axis] = lows[2 * place + axis];
        box.high[axis] = highs[2 * place + axis];
    }
    box.score = scores[place];
    return box;
}

template <class C>
void suppress(const typename C::in_t lows[], const typename C::in2_t highs[], const typename C::in3_t scores[],
              const typename C::in4_t eligible[], typename C::out_t y[]) {
#pragma HLS inline
    for (int set = 0; set < C::sets; ++set) {
        bool alive[C::boxes];
        selection<C> chosen = selection<C>::none();
        for (int round = 0; round < C::rounds; ++round) {
            selection<C> best = selection<C>::none();
            for (int index = 0; index < C::boxes; ++index) {
                const int place = set * C::boxes + index;
                if (round > 0 && !alive[index])
                    continue;
                const selection<C> candidate = {typename C::out_t(index), box_at<C>(lows, highs, scores, place)};
                alive[index] = round == 0 ? eligible[place] != 0 : !chosen.suppresses(candidate);
                if (alive[index])
                    best.offer(candidate);
            }
            chosen = best;
            y[set * C::rounds + round] = chosen.index;
        }
    }
}

// A round takes its boxes SIMD at a time. It then pauses, so that its selection is known when the next one starts.
template <class C>
void suppress(stream<typename C::in_t, 2 * C::simd> &lows, stream<typename C::in2_t, 2 * C::simd> &highs,
              stream<typename C::in3_t, C::simd> &scores, stream<typename C::in4_t, C::simd> &eligible,
              stream<typename C::out_t, 1> &out) {
#pragma HLS inline
    static_assert(C::boxes % C::simd == 0, "SIMD must divide the boxes");
    const int words = C::boxes / C::simd, distance = C::pause + 1;
    static word<scored_box<C>, C::simd> stored[words];
#pragma HLS aggregate variable=stored compact=bit
#pragma HLS dependence variable=stored type=inter direction=raw distance=distance dependent=true
    bind_ram(stored, typename C::stored());
    static word<bool, C::simd> alive[words];
#pragma HLS aggregate variable=alive compact=bit
#pragma HLS dependence variable=alive type=inter direction=raw distance=distance dependent=true
    bind_ram(alive, typename C::alive());
    // In a memory, by the parity of the round, since only a memory can be declared to be read so much later.
    static selection<C> selections[2];
#pragma HLS aggregate variable=selections compact=bit
#pragma HLS dependence variable=selections type=inter direction=raw distance=distance dependent=true
    bind_ram(selections, in_luts());
    static selection<C> best;
    static counter<words + C::pause> time;
#pragma HLS reset variable=time
    static counter<C::rounds> round;
#pragma HLS reset variable=round
    (void)distance;

    if (time < words) {
        word<scored_box<C>, C::simd> boxes = stored[time];
        word<bool, C::simd> left = alive[time];
        if (round.first()) {
            const word<typename C::in_t, 2 * C::simd> low = lows.read();
            const word<typename C::in2_t, 2 * C::simd> high = highs.read();
            const word<typename C::in3_t, C::simd> score = scores.read();
            const word<typename C::in4_t, C::simd> flags = eligible.read();
            for (int lane = 0; lane < C::simd; ++lane) {
#pragma HLS unroll
                boxes.lane[lane] = box_at<C>(low.lane, high.lane, score.lane, lane);
                left.lane[lane] = flags.lane[lane] != 0;
            }
            stored[time] = boxes;
        }
        // A word is ranked apart, so that only one comparison waits for the iteration before.
        const selection<C> chosen = selections[round & 1];
        selection<C> of_word = selection<C>::none();
        for (int lane = 0; lane < C::simd; ++lane) {
#pragma HLS unroll
            const selection<C> candidate = {typename C::out_t(time * C::simd + lane), boxes.lane[lane]};
            left.lane[lane] = left.lane[lane] && (round.first() || !chosen.suppresses(candidate));
            if (left.lane[lane])
                of_word.offer(candidate);
        }
        alive[time] = left;
        if (time.first())
            best = of_word;
        else
            best.offer(of_word);
        if (time == words - 1)
            selections[(round + 1) & 1] = best;
    }
    if (time.next()) {
        const word<typename C::out_t, 1> y = {{best.index}};
        out.write(y);
        round.next();
    }
}

} // namespace nnet

#endif
