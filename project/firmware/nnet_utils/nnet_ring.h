// A window that reads one stored word for each that it emits, from a ring of the input's latest words.
//
// A frame has up to three phases, which read, write or do both. In the last case one side moves in only C::gain of
// C::cost iterations. The compiler chose them so that each word is stored before its use, and kept until after it.
#ifndef NNET_RING_H
#define NNET_RING_H

#include "nnet_window.h"

namespace nnet {

template <int Depth>
int round_the_ring(int sum) {
#pragma HLS inline
    return sum >= Depth ? sum - Depth : sum;
}

struct traffic {
    bool reads, writes;
};

template <class C>
traffic next_traffic() {
#pragma HLS inline
    static typename C::phase_counter phase;
#pragma HLS reset variable=phase
    static ap_uint<bits_for(C::cost)> credit = C::credit;
#pragma HLS reset variable=credit

    const int cycle = phase;
    traffic now = {C::phase_reads(cycle) != 0, C::phase_writes(cycle) != 0};
    if (now.reads && now.writes) {
        const bool due = int(credit) >= C::cost - C::gain;
        credit = int(credit) + (due ? C::gain - C::cost : +C::gain);
        now = {due || C::paces_writes, due || !C::paces_writes};
    }
    if (phase.next())
        credit = +C::credit;
    return now;
}

template <class C>
void ring(stream<typename C::in_t, C::lanes_in> &in, stream<typename C::out_t, C::lanes_out> &out) {
#pragma HLS inline
    typedef typename C::out_t out_t;
    static word<typename C::in_t, C::lanes_in> words[C::depth];
#pragma HLS aggregate variable=words compact=bit
#pragma HLS dependence variable=words type=intra dependent=false
    bind_ram(words, typename C::ram());
    static counter<C::depth> newest;
#pragma HLS reset variable=newest
    static ap_uint<bits_for(C::depth - 1)> address = C::first_address;
#pragma HLS reset variable=address
    static counter<C::parts> part;
#pragma HLS reset variable=part
    static counter<C::column_turns> column_turn;
#pragma HLS reset variable=column_turn
    static counter<C::row_turns> row_turn;
#pragma HLS reset variable=row_turn
    static typename C::column_counter columns;
#pragma HLS reset variable=columns
    static typename C::row_counter rows;
#pragma HLS reset variable=rows

    const traffic now = next_traffic<C>();
    if (now.reads) {
        words[newest] = in.read();
        newest.next();
    }
    if (!now.writes)
        return;

    const int row = rows, column = columns;
    const word<typename C::in_t, C::lanes_in> x = words[int(address)];
    word<out_t, C::lanes_out> y;
    for (int i = 0; i < C::lanes_out; ++i) {
#pragma HLS unroll
        const int pixel = i / C::simd;
        const bool outside = C::row_outside(row, row_turn) || C::column_outside(column, column_turn, pixel);
        y.lane[i] = outside ? C::fill() : out_t(x.lane[int(C::column_pick(column, pixel)) * C::simd + i % C::simd]);
    }
    out.write(y);

    int column_jump = 1, row_jump = 0;
    if (part.next()) {
        column_jump = C::column_within(column, column_turn);
        if (column_turn.next()) {
            column_jump = C::column_back(column);
            row_jump = C::row_within(row, row_turn);
            if (row_turn.next()) {
                column_jump = C::column_onward(column);
                row_jump = C::row_back(row);
                if (columns.next()) {
                    row_jump = C::row_onward(row);
                    rows.next();
                }
            }
        }
    }
    address = round_the_ring<C::depth>(int(address) + round_the_ring<C::depth>(column_jump + row_jump));
}

} // namespace nnet

#endif
