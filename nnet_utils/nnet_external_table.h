// An embedding whose table lies in external memory. One process hands the indices to the loader, and another takes the
// rows from it, so that many rows can be on their way. No index lies outside the table.
#ifndef NNET_EXTERNAL_TABLE_H
#define NNET_EXTERNAL_TABLE_H

#include "nnet_common.h"

namespace nnet {

template <class C>
void external_table(const typename C::in_t indices[], typename C::out_t y[]) {
#pragma HLS inline
    for (int access = 0; access < C::accesses; ++access) {
        const int row = int(indices[access]) - C::first;
        for (int column = 0; column < C::columns; ++column)
            y[access * C::columns + column] = C::values(row, column);
    }
}

template <class C>
void ask_for_row(stream<typename C::in_t, 1> &indices, stream<typename C::in_t, 1> &asked) {
#pragma HLS inline
    asked.write(indices.read());
}

template <class C>
void external_table(stream<typename C::out_t, C::pe> &out, stream<typename C::out_t, C::pe> &fetched) {
#pragma HLS inline
    out.write(fetched.read());
}

} // namespace nnet

#endif
