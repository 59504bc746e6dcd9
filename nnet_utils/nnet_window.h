// Every movement of data: sliding windows, padding, slices, resizes, broadcasts and transposes.
//
// Tap `k` of output row `o` reads input row C::row(o, k), which is negative where C::fill() stands instead.
// Columns are alike. Between streams a window is a ring (nnet_ring.h) or a line buffer (nnet_line_buffer.h).
#ifndef NNET_WINDOW_H
#define NNET_WINDOW_H

#include "nnet_common.h"

namespace nnet {

template <int Size>
int inside_or_fill(int place) {
#pragma HLS inline
    return place < Size ? place : -1;
}

template <int Size>
int nearest_inside(int place) {
#pragma HLS inline
    return max(0, min(place, Size - 1));
}

template <class C>
bool is_fill(int row, int column) {
#pragma HLS inline
    return C::fills && (row < 0 || column < 0);
}

template <class C>
void window(const typename C::in_t x[], typename C::out_t y[]) {
#pragma HLS inline
    typedef typename C::out_t out_t;
    int next = 0;
    for (int out_row = 0; out_row < C::out_rows; ++out_row)
        for (int out_column = 0; out_column < C::out_columns; ++out_column)
            for (int row_tap = 0; row_tap < C::row_taps; ++row_tap)
                for (int column_tap = 0; column_tap < C::column_taps; ++column_tap, next += C::channels) {
                    const int row = C::row(out_row, row_tap), column = C::column(out_column, column_tap);
                    if (is_fill<C>(row, column)) {
                        NNET_VECTORIZE
                        for (int i = 0; i < C::channels; ++i)
                            y[next + i] = C::fill();
                    } else {
                        NNET_VECTORIZE
                        for (int i = 0; i < C::channels; ++i)
                            y[next + i] = out_t(x[(row * C::columns + column) * C::channels + i]);
                    }
                }
}

// Steps through the entries of an axis's tables. It stays on each for `repeats` further steps, and takes those from
// LoopFirst to LoopLast for Loops times. A table along an image's axis then holds little more than its borders.
template <int Entries, int MostRepeats, int LoopFirst, int LoopLast, int Loops>
class walk {
  public:
    walk() : entry_(0), repeated_(0) {}
    int entry() const { return int(entry_); }
    bool last(int repeats) const { return int(repeated_) == repeats && entry() == Entries - 1 && !loops_back(); }

    // True when it wraps.
    bool next(int repeats) {
#pragma HLS inline
        const bool wraps = last(repeats), moves_on = int(repeated_) == repeats, back = loops_back();
        repeated_ = moves_on ? 0 : int(repeated_) + 1;
        if (moves_on && entry() == LoopLast)
            loop_.next();
        if (moves_on)
            entry_ = wraps ? 0 : back ? LoopFirst : entry() + 1;
        return wraps;
    }

  private:
    bool loops_back() const { return entry() == LoopLast && !loop_.last(); }

    ap_uint<bits_for(Entries - 1)> entry_;
    ap_uint<bits_for(MostRepeats)> repeated_;
    counter<Loops> loop_;
};

} // namespace nnet

#endif
