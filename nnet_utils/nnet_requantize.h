// A function of one code for each channel, in one of three exact forms: thresholds, a table, or multiply-add-shift.
//
// A table is read as C::table(pixel_class, entry, group, lane), for channel `group * pe + lane`. On arrays a group
// holds all channels. Classes differ at an image's borders.
#ifndef NNET_REQUANTIZE_H
#define NNET_REQUANTIZE_H

#include "nnet_common.h"

namespace nnet {

// The lowest code, plus one for each threshold that is reached or, in a falling channel, is not.
struct by_thresholds {
    template <class C>
    static typename C::out_t apply(typename C::in_t x, int pixel_class, int group, int lane) {
#pragma HLS inline
        typedef typename C::out_t out_t;
        ap_uint<bits_for(C::steps)> reached = 0;
        for (int step = 0; step < C::steps; ++step) {
#pragma HLS unroll
            reached = reached + (x >= C::thresholds(pixel_class, step, group, lane) ? 1 : 0);
        }
        if (C::falling(pixel_class, 0, group, lane) != 0)
            reached = C::steps - reached;
        return out_t(C::lowest() + out_t(reached));
    }
};

// Codes beyond the table take its ends.
struct by_lookup {
    template <class C>
    static int entry(typename C::in_t x) {
#pragma HLS inline
        typedef typename C::offset_t offset_t;
        const offset_t offset = offset_t(x) - C::first();
        return offset < 0 ? 0 : offset >= C::entries ? C::entries - 1 : int(offset);
    }

    template <class C>
    static typename C::out_t apply(typename C::in_t x, int pixel_class, int group, int lane) {
#pragma HLS inline
        return typename C::out_t(C::values(pixel_class, entry<C>(x), group, lane));
    }
};

// `(multiplier * x + bias) >> shift` with the parameters of the code's segment, kept from `floor` to `ceiling`.
struct by_rescaling {
    template <class C>
    static typename C::out_t apply(typename C::in_t x, int pixel_class, int group, int lane) {
#pragma HLS inline
        int segment = 0;
        for (int level = 0; level < C::search_levels; ++level) {
#pragma HLS unroll
            const int probe = min(segment + (1 << (C::search_levels - 1 - level)), C::segments - 1);
            segment = x >= C::starts(pixel_class, probe, group, lane) ? probe : segment;
        }
        return on_line<C>(x, C::multiplier(pixel_class, segment, group, lane),
                          C::bias(pixel_class, segment, group, lane), C::tie(pixel_class, segment, group, lane),
                          pixel_class, group, lane);
    }

    template <class C, class Multiplier>
    static typename C::out_t on_line(typename C::in_t x, Multiplier multiplier, typename C::accumulator_t bias,
                                     typename C::accumulator_t tie, int pixel_class, int group, int lane) {
#pragma HLS inline
        typedef typename C::accumulator_t accumulator_t;
        accumulator_t total = multiply<accumulator_t>(x, multiplier, typename C::products()) + bias;
        // A half-even tie lands less than `tie` above a step, so this moves such ties and nothing else.
        total = total - (((total >> C::shift()) & 1) != C::tie_parity ? tie : accumulator_t(0));

        const accumulator_t floor = C::floor(pixel_class, 0, group, lane);
        const accumulator_t ceiling = C::ceiling(pixel_class, 0, group, lane);
        accumulator_t y = total >> C::shift();
        y = y < floor ? floor : y;
        y = y > ceiling ? ceiling : y;
        return C::narrowed(y);
    }
};

// The low `Bits` of `x`, counted from `lowest`.
template <class Out, int Bits, class T>
Out wrapped(T x, long long lowest) {
#pragma HLS inline
    typedef ap_int<Bits + 1> bits_t;
    const long long mask = ~0ULL >> (64 - Bits);
    return Out(bits_t(bits_t(bits_t(x & mask) - bits_t(lowest & mask)) & mask) + bits_t(lowest));
}

template <class C>
void requantize(const typename C::in_t x[], typename C::out_t y[]) {
#pragma HLS inline
    for (int row = 0; row < C::rows; ++row)
        for (int column = 0; column < C::columns; ++column) {
            const int pixel_class = int(C::row_class(row)) + int(C::column_class(column));
            const int first = (row * C::columns + column) * C::channels;
            NNET_VECTORIZE
            for (int i = 0; i < C::channels; ++i)
                y[first + i] = C::form::template apply<C>(x[first + i], pixel_class, 0, i);
        }
}

template <class C>
void requantize(stream<typename C::in_t, C::pe> &in, stream<typename C::out_t, C::pe> &out) {
#pragma HLS inline
    static_assert(C::channels % C::pe == 0, "PE must divide the channels");
    const int groups = C::channels / C::pe;
    static counter<groups> group;
#pragma HLS reset variable=group
    static counter<C::columns> column;
#pragma HLS reset variable=column
    static counter<C::rows> row;
#pragma HLS reset variable=row

    const int pixel_class = int(C::row_class(row)) + int(C::column_class(column));
    const word<typename C::in_t, C::pe> x = in.read();
    word<typename C::out_t, C::pe> y;
    for (int lane = 0; lane < C::pe; ++lane) {
#pragma HLS unroll
        y.lane[lane] = C::form::template apply<C>(x.lane[lane], pixel_class, group, lane);
    }
    out.write(y);
    if (group.next() && column.next())
        row.next();
}

} // namespace nnet

#endif
