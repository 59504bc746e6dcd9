// Tables that the weight image fills. Its records arrive on a stream, from the loader IP or from a test bench.
#ifndef NNET_LOADING_H
#define NNET_LOADING_H

#include <cstdint>

#include "nnet_common.h"

namespace nnet {

struct record {
    std::uint64_t data;
    std::uint32_t high; // eight more bits of data, which no piece has, and then the place
    int place() const { return int(high >> 8); }
};

typedef hls::stream<record> records;

// Each piece of each memory is a column, whose places span a power of two.
template <int First, class Piece, int Memories, int Words, int Pieces>
void store(Piece (&table)[Memories][Words][Pieces], record arrived) {
#pragma HLS inline
    const int word_bits = Words > 1 ? bits_for(Words - 1) : 0, word = arrived.place() & ((1 << word_bits) - 1);
    const int column = (arrived.place() >> word_bits) - (First >> word_bits);
#ifdef __SYNTHESIS__
    for (int i = 0; i < Memories * Pieces; ++i) {
#pragma HLS unroll
        if (column == i)
            table[i / Pieces][word][i % Pieces] = Piece(arrived.data);
    }
#else
    if (column >= 0 && column < Memories * Pieces && word < Words)
        table[column / Pieces][word][column % Pieces] = Piece(arrived.data);
#endif
}

// Hardware starts a process in every cycle. In C a call goes on until its work is done.
#ifdef __SYNTHESIS__
const bool in_software = false;
#define NNET_UNTIL(done)
#else
const bool in_software = true;
#define NNET_UNTIL(done) while (!(done))
#endif

} // namespace nnet

#endif
