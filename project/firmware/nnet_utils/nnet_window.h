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

// Stands in for a counter of rows or columns whose tables would be long. Its value is the number of a span of positions
// that behave alike, which lasts for 1 + Spans::repeats(span) steps. The spans from loop_first to loop_last come
// `loops` times, so a table holds little more than an image's borders.
template <class Spans>
class span_counter {
  public:
    span_counter() : span_(0), repeated_(0) {}
    operator int() const { return int(span_); }

    // True when it wraps.
    bool next() {
#pragma HLS inline
        const int span = int(span_);
        const bool moves_on = int(repeated_) == Spans::repeats(span);
        const bool back = span == Spans::loop_last && !loop_.last();
        const bool wraps = moves_on && span == Spans::count - 1 && !back;
        repeated_ = moves_on ? 0 : int(repeated_) + 1;
        if (moves_on && span == Spans::loop_last)
            loop_.next();
        if (moves_on)
            span_ = wraps ? 0 : back ? +Spans::loop_first : span + 1;
        return wraps;
    }

  private:
    ap_uint<bits_for(Spans::count - 1)> span_;
    ap_uint<bits_for(Spans::most_repeats)> repeated_;
    counter<Spans::loops> loop_;
};

} // namespace nnet

#endif
