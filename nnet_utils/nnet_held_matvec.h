// A matrix layer whose weights pass by once a frame, on a stream. It stores its input; then each word of weights meets
// the window of every pixel, and adds to that pixel's sums; then it gives out the sums.
#ifndef NNET_HELD_MATVEC_H
#define NNET_HELD_MATVEC_H

#include "nnet_matvec.h"
#include "nnet_window.h"

namespace nnet {

template <class C>
struct fetched_weights {
    static const int sets = 1;
    const word<typename C::fetched_t, C::pe * C::simd> &current;
    auto operator()(int, int lane, int tap) const {
#pragma HLS inline
        return C::fetched(current.lane[lane * C::simd + tap]);
    }
};

// A sum is used again only after those of all other pixels, of which a layer with its sums in blocks has four or more.
template <class T, int Depth, class Cells>
void bind_sums(T (&sums)[Depth], Cells cells) {
#pragma HLS inline
    bind_ram(sums, cells);
}

template <class T, int Depth>
void bind_sums(T (&sums)[Depth], in_blocks cells) {
#pragma HLS inline
#pragma HLS dependence variable=sums type=inter distance=4 dependent=true
    bind_ram(sums, cells);
}

template <class T, int Depth>
void bind_sums(T (&sums)[Depth], in_ultras cells) {
#pragma HLS inline
#pragma HLS dependence variable=sums type=inter distance=4 dependent=true
    bind_updated_ram(sums, cells);
}

template <class C>
void held_matvec(stream<typename C::in_t, C::simd> &in, stream<typename C::out_t, C::pe> &out,
                 stream<typename C::fetched_t, C::pe * C::simd> &fetched) {
#pragma HLS inline
    typedef typename C::accumulator_t accumulator_t;
    const int parts = C::channels / C::simd, groups = C::n_out / C::pe;

    static word<typename C::in_t, C::simd> image[C::rows * C::columns * parts];
#pragma HLS aggregate variable=image compact=bit
    bind_ram(image, typename C::image());
    static word<accumulator_t, C::pe> sums[C::vectors * groups];
#pragma HLS aggregate variable=sums compact=bit
    bind_sums(sums, typename C::sums());
    static word<typename C::fetched_t, C::pe * C::simd> current;
    static counter<3> phase;
#pragma HLS reset variable=phase
    static counter<C::rows * C::columns * parts> stored;
#pragma HLS reset variable=stored
    static counter<C::out_columns> column;
#pragma HLS reset variable=column
    static counter<C::out_rows> row;
#pragma HLS reset variable=row
    static counter<C::vectors> pixel;
#pragma HLS reset variable=pixel
    static counter<parts> part;
#pragma HLS reset variable=part
    static counter<C::column_taps> column_tap;
#pragma HLS reset variable=column_tap
    static counter<C::row_taps> row_tap;
#pragma HLS reset variable=row_tap
    static counter<groups> group;
#pragma HLS reset variable=group
    static counter<C::vectors * groups> given;
#pragma HLS reset variable=given

    const int slot = phase.last() ? int(given) : times<groups>(pixel) + group;
    word<accumulator_t, C::pe> so_far = sums[slot];
    bool ends;
    if (phase.first()) {
        image[stored] = in.read();
        ends = stored.next();
    } else if (phase.last()) {
        word<typename C::out_t, C::pe> y;
        for (int lane = 0; lane < C::pe; ++lane) {
#pragma HLS unroll
            y.lane[lane] = so_far.lane[lane];
        }
        out.write(y);
        ends = given.next();
    } else {
        if (pixel.first())
            current = fetched.read();
        const int source_row = C::row(row, row_tap), source_column = C::column(column, column_tap);
        const bool outside = is_fill<C>(source_row, source_column);
        const word<typename C::in_t, C::simd> x =
            image[outside ? 0 : times<C::columns * parts>(source_row) + times<parts>(source_column) + part];
        typename C::operand_t codes[1][1][C::simd];
#pragma HLS array_partition variable=codes type=complete dim=0
        for (int i = 0; i < C::simd; ++i) {
#pragma HLS unroll
            codes[0][0][i] = outside ? C::fill() : typename C::operand_t(x.lane[i]);
        }
        accumulator_t products[1][C::pe];
#pragma HLS array_partition variable=products type=complete dim=0
        dots<C>(codes, fetched_weights<C>{current}, products, typename C::sharing());
        const bool starts = part.first() && column_tap.first() && row_tap.first();
        for (int lane = 0; lane < C::pe; ++lane) {
#pragma HLS unroll
            so_far.lane[lane] = starts ? products[0][lane] : accumulator_t(so_far.lane[lane] + products[0][lane]);
        }
        sums[slot] = so_far;
        if (column.next())
            row.next();
        ends = pixel.next() && part.next() && column_tap.next() && row_tap.next() && group.next();
    }
    if (ends)
        phase.next();
}

} // namespace nnet

#endif
