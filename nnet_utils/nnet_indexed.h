// A table that is read (a gather) or updated (a scatter) at indices that are data. No index lies outside the table.
#ifndef NNET_INDEXED_H
#define NNET_INDEXED_H

#include "nnet_common.h"

namespace nnet {

enum table_operation { table_gather, table_set, table_add, table_max, table_min };

template <class C, class Update>
typename C::out_t updated(typename C::out_t old, Update update) {
#pragma HLS inline
    typedef typename C::out_t out_t;
    if (C::operation == table_add)
        return out_t(old + out_t(update));
    const bool keeps = C::operation == table_max ? old > out_t(update) : old < out_t(update);
    return C::operation != table_set && keeps ? old : out_t(update);
}

// `y` holds the tables.
template <class C>
void scatter(const typename C::in_t indices[], const typename C::in2_t updates[], typename C::out_t y[]) {
#pragma HLS inline
    for (int access = 0; access < C::tables * C::accesses; ++access) {
        const int first_row = access / C::accesses * C::rows;
        for (int column = 0; column < C::columns; ++column) {
            const int place = access * C::columns + column;
            const int target = (first_row + int(indices[C::by_element ? place : access])) * C::columns + column;
            y[target] = updated<C>(y[target], updates[place]);
        }
    }
}

template <class C>
void gather(const typename C::in_t indices[], const typename C::in2_t tables[], typename C::out_t y[]) {
#pragma HLS inline
    for (int access = 0; access < C::tables * C::accesses; ++access) {
        const int first_row = access / C::accesses * C::rows;
        for (int column = 0; column < C::columns; ++column) {
            const int place = access * C::columns + column;
            y[place] = tables[(first_row + int(indices[C::by_element ? place : access])) * C::columns + column];
        }
    }
}

// A gather, or a scatter into a table that starts as `fill`.
template <class C>
void indexed(const typename C::in_t indices[], const typename C::in2_t x[], typename C::out_t y[]) {
#pragma HLS inline
    if (C::operation == table_gather) {
        gather<C>(indices, x, y);
        return;
    }
    for (int i = 0; i < C::tables * C::rows * C::columns; ++i)
        y[i] = C::fill();
    scatter<C>(indices, x, y);
}

template <class C>
void indexed(const typename C::in_t indices[], const typename C::in2_t updates[], const typename C::in3_t tables[],
             typename C::out_t y[]) {
#pragma HLS inline
    for (int i = 0; i < C::tables * C::rows * C::columns; ++i)
        y[i] = tables[i];
    scatter<C>(indices, updates, y);
}

// Where the folded kernel is in a table: it stores the rows, accesses them, and after a scatter returns them.
template <class C>
struct table_position {
    counter<C::operation == table_gather ? 2 : 3> phase;
    counter<C::columns / C::pe> group;
    counter<C::rows> row;
    counter<C::accesses> access;

    bool storing() const { return phase.first(); }
    bool accessing() const { return int(phase) == 1; }

    void next() {
#pragma HLS inline
        if (group.next() && (accessing() ? access.next() : row.next()))
            phase.next();
    }
};

template <class C>
table_position<C> next_position() {
#pragma HLS inline
    static table_position<C> position;
#pragma HLS reset variable=position
    const table_position<C> now = position;
    position.next();
    return now;
}

// One iteration. `initial` is the word of the table to store, and `updates` that of an access.
template <class C>
void access_table(table_position<C> now, stream<typename C::in_t, C::banks> &indices,
                  word<typename C::out_t, C::pe> initial, word<typename C::in2_t, C::pe> updates,
                  stream<typename C::out_t, C::pe> &out) {
#pragma HLS inline
    static_assert(C::columns % C::pe == 0, "PE must divide the columns");
    const bool scatters = C::operation != table_gather;
    const int groups = C::columns / C::pe, lanes = C::pe / C::banks, depth = C::rows * groups, forwarded = 2;
    typedef word<typename C::out_t, lanes> part_t;

    static part_t stored[depth][C::banks];
#pragma HLS aggregate variable=stored compact=bit
#pragma HLS array_partition variable=stored type=complete dim=2
#pragma HLS dependence variable=stored type=inter direction=raw distance=3 dependent=true
    bind_updated_ram(stored, typename C::stored());
    // A write takes longer than an iteration to reach the memory, so the latest are kept beside it.
    static part_t recent[forwarded][C::banks];
#pragma HLS array_partition variable=recent type=complete dim=0
    static ap_uint<bits_for(depth - 1)> recent_address[forwarded][C::banks];
#pragma HLS array_partition variable=recent_address type=complete dim=0
    static word<typename C::in_t, C::banks> index;

    if (now.accessing() && (C::by_element || now.group.first()))
        index = indices.read();
    word<typename C::out_t, C::pe> y;
    for (int bank = 0; bank < C::banks; ++bank) {
#pragma HLS unroll
        const int address = times<groups>(now.accessing() ? int(index.lane[bank]) : int(now.row)) + now.group;
        part_t part = stored[address][bank];
        for (int age = 0; age < forwarded; ++age) {
#pragma HLS unroll
            if (int(recent_address[age][bank]) == address)
                part = recent[age][bank];
        }
        for (int lane = 0; lane < lanes; ++lane) {
#pragma HLS unroll
            const int place = bank * lanes + lane;
            y.lane[place] = part.lane[lane];
            const bool takes_initial = now.storing() || !scatters;
            part.lane[lane] = takes_initial ? initial.lane[place] : updated<C>(part.lane[lane], updates.lane[place]);
        }
        if (now.storing() || (scatters && now.accessing())) {
            stored[address][bank] = part;
            recent[0][bank] = recent[1][bank];
            recent_address[0][bank] = recent_address[1][bank];
            recent[1][bank] = part;
            recent_address[1][bank] = address;
        }
    }
    if (now.phase.last())
        out.write(y);
}

template <class To, class From, int Lanes>
word<To, Lanes> read_if(bool wanted, stream<From, Lanes> &in) {
#pragma HLS inline
    word<From, Lanes> x = {};
    if (wanted)
        x = in.read();
    word<To, Lanes> y;
    for (int lane = 0; lane < Lanes; ++lane) {
#pragma HLS unroll
        y.lane[lane] = To(x.lane[lane]);
    }
    return y;
}

template <class C>
void indexed(stream<typename C::in_t, C::banks> &indices, stream<typename C::in2_t, C::pe> &in2,
             stream<typename C::out_t, C::pe> &out) {
#pragma HLS inline
    typedef typename C::out_t out_t;
    const bool gathers = C::operation == table_gather;
    const table_position<C> now = next_position<C>();
    const word<typename C::in2_t, C::pe> x = read_if<typename C::in2_t>(gathers ? now.storing() : now.accessing(), in2);
    word<out_t, C::pe> initial;
    for (int lane = 0; lane < C::pe; ++lane) {
#pragma HLS unroll
        initial.lane[lane] = gathers ? out_t(x.lane[lane]) : C::fill();
    }
    access_table<C>(now, indices, initial, x, out);
}

template <class C>
void indexed(stream<typename C::in_t, C::banks> &indices, stream<typename C::in2_t, C::pe> &updates,
             stream<typename C::in3_t, C::pe> &tables, stream<typename C::out_t, C::pe> &out) {
#pragma HLS inline
    const table_position<C> now = next_position<C>();
    const word<typename C::out_t, C::pe> initial = read_if<typename C::out_t>(now.storing(), tables);
    access_table<C>(now, indices, initial, read_if<typename C::in2_t>(now.accessing(), updates), out);
}

} // namespace nnet

#endif
