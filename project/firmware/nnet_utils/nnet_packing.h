// Reads a table of constants from packed words of plain integers, which compile far faster than an ap_int each.
//
// A table is an array [memory][word][piece]. Each bank has a row of fields at each address, the first in the low bits.
// A long row is cut into `Slices` memories of `Fields` fields each. Short rows share a word, `Rows` at a time.
#ifndef NNET_PACKING_H
#define NNET_PACKING_H

#include <cstdint>
#include <type_traits>

#include "nnet_common.h"

namespace nnet {

template <class Code, int Bits, bool Signed, int Slices, int Fields, int Rows>
class packing {
  public:
    // In hardware only the address varies, so a field is a choice of wires.
    template <class Piece, int Memories, int Words, int Pieces>
    static Code read(const Piece (&table)[Memories][Words][Pieces], int bank, int address, int field) {
#pragma HLS inline
        const int memory = bank * Slices + field / Fields, word = unsigned(address) / Rows;
        const int first = field % Fields * Bits, low_bits = Bits > 64 ? 64 : 0;
        const top_t top = bits_at<Bits - low_bits, top_t>(table[memory][word], address, first + low_bits);
        if (!low_bits)
            return Code(top);
        const Code low = Code(bits_at<64, std::uint64_t>(table[memory][word], address, first));
        const Code half = Code(1LL << (low_bits / 2));
        return Code(Code(Code(Code(top) * half) * half) + low);
    }

  private:
    typedef std::conditional_t<Signed, std::int64_t, std::uint64_t> top_t;

    template <int Count, class Integer, class Piece, int Pieces>
    static Integer bits_at(const Piece (&word)[Pieces], int address, int first) {
#pragma HLS inline
        const int piece = first / 64, place = first % 64;
        std::uint64_t bits = word[piece];
        constexpr int levels = Rows > 1 ? bits_for(Rows - 1) : 0;
        for (int level = 0; level < levels; ++level) {
#pragma HLS unroll
            bits = (address >> level) & 1 ? bits >> (Fields * Bits << level) % 64 : bits;
        }
        bits >>= place;
        if (Pieces > 1 && place + Count > 64)
            bits |= std::uint64_t(word[min(piece + 1, Pieces - 1)]) << (64 - place) % 64;
        return Integer(bits << (64 - Count)) >> (64 - Count);
    }
};

} // namespace nnet

#endif
