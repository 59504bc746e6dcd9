// A window that has all its taps at hand: the latest rows lie in a memory, and their latest columns in registers.
//
// For each step along the rows it takes every step along the columns. A step may shift a row or a column in, which it
// reads unless it is past the input's end. Where both steps emit, the windows leave in C::turns words.
#ifndef NNET_LINE_BUFFER_H
#define NNET_LINE_BUFFER_H

#include "nnet_window.h"

namespace nnet {

// What stands for a word past the input's end. No tap takes it.
template <class T, int Lanes>
word<T, Lanes> blank() {
#pragma HLS inline
    word<T, Lanes> x;
    for (int i = 0; i < Lanes; ++i) {
#pragma HLS unroll
        x.lane[i] = 0;
    }
    return x;
}

// The next column: `arrived`, then the same place of the rows before, the latest first.
template <class C, class T, int Lanes>
word<T, (C::lines + 1) * Lanes> next_column(word<T, Lanes> arrived, bool pushes) {
#pragma HLS inline
    const int kept = max(C::lines, 1) * Lanes, words = C::line_words;
    static word<T, kept> lines[words];
#pragma HLS aggregate variable=lines compact=bit
#pragma HLS dependence variable=lines type=inter direction=raw dependent=true distance=words
    bind_ram(lines, typename C::ram());
    static counter<words> place;
#pragma HLS reset variable=place

    const word<T, kept> before = lines[place];
    word<T, kept> after;
    word<T, (C::lines + 1) * Lanes> column;
    for (int i = 0; i < (C::lines + 1) * Lanes; ++i) {
#pragma HLS unroll
        column.lane[i] = i < Lanes ? arrived.lane[i % Lanes] : before.lane[max(i - Lanes, 0)];
    }
    for (int i = 0; i < kept; ++i) {
#pragma HLS unroll
        after.lane[i] = column.lane[i];
    }
    if (pushes)
        lines[place] = after;
    place.next();
    return column;
}

template <class C, class Pixel, int Rows, int Span, class Column>
void shift_in(Pixel (&held)[Rows][Span], Column column, int row) {
#pragma HLS inline
    const int taken = C::lanes_in / C::channels;
    for (int tap = 0; tap < Rows; ++tap) {
#pragma HLS unroll
        for (int at = 0; at < Span - taken; ++at) {
#pragma HLS unroll
            held[tap][at] = held[tap][at + taken];
        }
        for (int i = 0; i < C::lanes_in; ++i) {
#pragma HLS unroll
            const typename C::out_t code = column.lane[int(C::row_pick(row, tap)) * C::lanes_in + i];
            held[tap][Span - taken + i / C::channels].lane[i % C::channels] =
                C::row_outside(row, tap) ? C::fill() : code;
        }
    }
}

template <class C, class Pixel, int Rows, int Span>
word<typename C::out_t, C::lanes_out> windows_part(Pixel (&held)[Rows][Span], int column, int turn) {
#pragma HLS inline
    word<typename C::out_t, C::lanes_out> y;
    for (int i = 0; i < C::turns * C::lanes_out; ++i) {
#pragma HLS unroll
        const int tap = i / C::channels, row = tap / C::column_lanes % Rows;
        const int lane = tap / (C::column_lanes * Rows) * C::column_lanes + tap % C::column_lanes;
        const typename C::out_t code = held[row][int(C::column_pick(column, lane))].lane[i % C::channels];
        if (i < C::lanes_out || i / C::lanes_out == turn)
            y.lane[i % C::lanes_out] = C::column_outside(column, lane) ? C::fill() : code;
    }
    return y;
}

template <class C>
void line_buffer(stream<typename C::in_t, C::lanes_in> &in, stream<typename C::out_t, C::lanes_out> &out) {
#pragma HLS inline
    static word<typename C::out_t, C::channels> held[C::row_lanes][C::span];
#pragma HLS aggregate variable=held compact=bit
#pragma HLS array_partition variable=held type=complete dim=0
    static counter<C::turns> turn;
#pragma HLS reset variable=turn
    static typename C::column_counter columns;
#pragma HLS reset variable=columns
    static typename C::row_counter rows;
#pragma HLS reset variable=rows

    const int row = rows, column = columns;
    if (turn.first() && C::column_shifts(column)) {
        auto entering = blank<typename C::in_t, (C::lines + 1) * C::lanes_in>();
        if (C::column_reads(column))
            entering = next_column<C>(C::row_reads(row) ? in.read() : blank<typename C::in_t, C::lanes_in>(),
                                      C::row_shifts(row) != 0);
        shift_in<C>(held, entering, row);
    }
    const bool writes = C::row_emits(row) && C::column_emits(column);
    if (writes)
        out.write(windows_part<C>(held, column, turn));
    if ((!writes || turn.next()) && columns.next())
        rows.next();
}

} // namespace nnet

#endif
