// Processes that change how codes travel: width converters, ports and forks.
#ifndef NNET_LINKS_H
#define NNET_LINKS_H

#include "nnet_common.h"

namespace nnet {

constexpr int gcd(int a, int b) {
    while (b) {
        const int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

// Lane `i` moves to lane `i + steps * Step`, round the word; `steps` is less than `Steps`.
template <int Step, int Steps, class T, int Lanes>
word<T, Lanes> rotated(word<T, Lanes> x, int steps) {
#pragma HLS inline
    constexpr int bits = Steps > 1 ? bits_for(Steps - 1) : 0;
    for (int bit = 0; bit < bits; ++bit) {
#pragma HLS unroll
        const word<T, Lanes> before = x;
        for (int i = 0; i < Lanes; ++i) {
#pragma HLS unroll
            if ((steps >> bit) & 1)
                x.lane[(i + (Step << bit)) % Lanes] = before.lane[i];
        }
    }
    return x;
}

// Joins any two widths. A frame's last word may be partly filled: the rest is dropped, or written as zeros.
// Codes are counted in units that divide both widths, so where one width divides the other nothing rotates.
// Each process has its own `Id`, and so its own state.
template <int Size, int Id, class In, int LanesIn, class Out, int LanesOut>
void regroup(stream<In, LanesIn> &in, stream<Out, LanesOut> &out) {
#pragma HLS inline
    const int unit = gcd(LanesIn, LanesOut), units_in = LanesIn / unit, units_out = LanesOut / unit;
    const int reads = (Size + LanesIn - 1) / LanesIn, writes = (Size + LanesOut - 1) / LanesOut;
    const int capacity = LanesIn + LanesOut - unit;

    static Out buffer[capacity];
#pragma HLS array_partition variable=buffer type=complete
    static ap_uint<bits_for(units_in + units_out)> held = 0, phase = 0; // the phase is `held` modulo a word read
#pragma HLS reset variable=held
#pragma HLS reset variable=phase
    static counter<reads> read;
#pragma HLS reset variable=read
    static counter<writes> written;
#pragma HLS reset variable=written
    static bool read_all = false;
#pragma HLS reset variable=read_all

    if (!read_all && held < units_out) {
        const word<In, LanesIn> x = rotated<unit, min(units_in, units_out)>(in.read(), int(phase));
        for (int i = 0; i < capacity; ++i) {
#pragma HLS unroll
            if (i / unit >= held)
                buffer[i] = recode<Out>(x.lane[i % LanesIn]);
        }
        held = int(held) + units_in;
        read_all = read.next();
    }
    if (read_all || held >= units_out) {
        const bool last = written.next();
        word<Out, LanesOut> y;
        for (int i = 0; i < LanesOut; ++i) {
#pragma HLS unroll
            y.lane[i] = last && i >= Size - (writes - 1) * LanesOut ? recode<Out>(0) : buffer[i];
        }
        out.write(y);
        for (int i = LanesOut; i < capacity; ++i) {
#pragma HLS unroll
            buffer[i - LanesOut] = buffer[i];
        }
        held = last ? 0 : int(held) - units_out;
        phase = last ? 0 : int(phase) - units_out % units_in + (phase < units_out % units_in ? units_in : 0);
        read_all = read_all && !last;
    }
}

// Joins any two widths, where a new word starts after each row of `RowIn` codes on one side and `RowOut` on the other.
// Copies of its first codes fill a row's last word.
template <int RowIn, int RowOut, int Id, class In, int LanesIn, class Out, int LanesOut>
void regroup_rows(stream<In, LanesIn> &in, stream<Out, LanesOut> &out) {
#pragma HLS inline
    const int reads = (RowIn + LanesIn - 1) / LanesIn, writes = (RowOut + LanesOut - 1) / LanesOut;
    const int rest_in = RowIn - (reads - 1) * LanesIn, rest_out = RowOut - (writes - 1) * LanesOut;
    const int unit = gcd(gcd(LanesIn, LanesOut), gcd(rest_in, rest_out));
    const int capacity = (LanesIn > LanesOut ? LanesIn : LanesOut) - unit, units = capacity / unit;

    static Out kept[capacity]; // the latest codes, of which the lowest `spent` units have left already
#pragma HLS array_partition variable=kept type=complete
    static ap_uint<bits_for(units)> spent = units;
#pragma HLS reset variable=spent
    static counter<reads> read;
#pragma HLS reset variable=read
    static counter<writes> written;
#pragma HLS reset variable=written

    const int gone = int(spent), needed = written.last() ? rest_out / unit : LanesOut / unit;
    int held = units - gone;
    word<Out, capacity + LanesIn> recent;
    for (int i = 0; i < capacity + LanesIn; ++i) {
#pragma HLS unroll
        recent.lane[i] = kept[i % capacity];
    }
    if (held < needed) {
        const word<In, LanesIn> x = in.read();
        const bool last = read.next();
        for (int i = 0; i < LanesIn; ++i) {
#pragma HLS unroll
            recent.lane[capacity + i] = recode<Out>(x.lane[i]);
        }
        for (int i = 0; i < capacity; ++i) {
#pragma HLS unroll
            kept[i] = last ? recent.lane[i + rest_in] : recent.lane[i + LanesIn];
        }
        held += last ? rest_in / unit : LanesIn / unit;
    }
    if (held >= needed) {
        const word<Out, capacity + LanesIn> aligned = rotated<capacity + LanesIn - unit, units + 1>(recent, gone);
        const bool last = written.next();
        word<Out, LanesOut> y;
        for (int i = 0; i < LanesOut; ++i) {
#pragma HLS unroll
            y.lane[i] = last ? aligned.lane[i % rest_out] : aligned.lane[i];
        }
        out.write(y);
        held -= needed;
    }
    spent = units - held;
}

// An array port is there for one call of the top function, so its process is a loop over one frame.
template <int Size, class In, class Out, int Lanes>
void convert(const In x[], stream<Out, Lanes> &out) {
    for (int iteration = 0; iteration < Size / Lanes; ++iteration) {
#pragma HLS pipeline II=1 style=flp
        word<Out, Lanes> y;
        for (int i = 0; i < Lanes; ++i) {
#pragma HLS unroll
            y.lane[i] = recode<Out>(x[iteration * Lanes + i]);
        }
        out.write(y);
    }
}

template <int Size, class In, int Lanes, class Out>
void convert(stream<In, Lanes> &in, Out y[]) {
    for (int iteration = 0; iteration < Size / Lanes; ++iteration) {
#pragma HLS pipeline II=1 style=flp
        const word<In, Lanes> x = in.read();
        for (int i = 0; i < Lanes; ++i) {
#pragma HLS unroll
            y[iteration * Lanes + i] = recode<Out>(x.lane[i]);
        }
    }
}

template <int Size, class T, int Lanes, class... Copies>
void fork(stream<T, Lanes> &in, Copies &...copies) {
#pragma HLS inline
    const word<T, Lanes> x = in.read();
    const int each[] = {0, (copies.write(x), 0)...};
    (void)each, (void)x; // an unused input has no copies
}

} // namespace nnet

#endif
