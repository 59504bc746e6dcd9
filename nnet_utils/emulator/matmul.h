// Products whose second factor is data: those of two tensors, and a matrix layer's over frames that lie side by side.
#ifndef NNET_EMULATOR_MATMUL_H
#define NNET_EMULATOR_MATMUL_H

#include "../nnet_matmul.h"
#include "dot.h"
#include "program.h"

namespace nnet {
namespace cpu {

// y[row][column] is the sum over `term` of a[row][term] * b[term][column], or of b[column][term] if it is transposed.
template <int Rows, int Terms, int Columns, bool Transposed, class Accumulator>
struct matrix_product {
    template <class A, class B, class Out>
    static void run(const A *a, const B *b, Out *y) {
        const int block = Transposed ? 1 : block_of(Columns, 64);
        for (int row = 0; row < Rows; ++row, a += Terms)
            for (int first = 0; first < Columns; first += block, y += block) {
                Accumulator totals[block] = {};
                for (int term = 0; term < Terms; ++term)
                    for (int i = 0; i < block; ++i)
                        totals[i] += multiply<Accumulator>(a[term], b[place(term, first + i)]);
                copy(y, totals, block);
            }
    }

#ifdef NNET_HAS_DOT_PRODUCTS
    // Two neighbouring terms of `a` are a word already. Those of `b` are packed, a column in each lane.
    template <class Out>
    static std::enable_if_t<sizeof(Accumulator) <= 4 && sizeof(Out) <= 4> run(const std::int16_t *a,
                                                                              const std::int16_t *b, Out *y) {
        std::uint32_t *const packed = reinterpret_cast<std::uint32_t *>(current.scratch);
        pack(b, packed);
        for (int row = 0; row < Rows; row += block_rows) {
            const int top = min(row, Rows - block_rows); // the last blocks may overlap
            for (int first = 0; first < registers; first += block_registers)
                run_block(a + top * Terms, packed, min(first, registers - block_registers), y + top * Columns);
        }
    }
#endif

  private:
    static int place(int term, int column) { return Transposed ? column * Terms + term : term * Columns + column; }

#ifdef NNET_HAS_DOT_PRODUCTS
    static const int words = (Terms + 1) / 2, registers = (Columns + register_lanes - 1) / register_lanes;
    static const int pitch = registers * register_lanes, room = sum_registers * sizeof(lanes) / sizeof(pair_sums);
    static const int most_registers = room > 12 ? 5 : 2, blocks = (registers + most_registers - 1) / most_registers;
    static const int block_registers = (registers + blocks - 1) / blocks;
    static const int block_rows = min(Rows, min(room / block_registers, 12));

    // The lanes past the last column keep what they held, and their sums are dropped.
    static void pack(const std::int16_t *b, std::uint32_t *packed) {
        for (int term = 0; term + 1 < Terms; term += 2, packed += pitch) {
            NNET_VECTORIZE
            for (int column = 0; column < Columns; ++column)
                packed[column] = Transposed ? load<std::uint32_t>(b + place(term, column))
                                            : std::uint16_t(b[place(term, column)]) |
                                                  std::uint32_t(b[place(term + 1, column)]) << 16;
        }
        for (int column = 0; Terms % 2 && column < Columns; ++column)
            packed[column] = std::uint16_t(b[place(Terms - 1, column)]);
    }

#define NNET_EACH_SUM                                                                                                  \
    _Pragma("GCC unroll 12") for (int v = 0; v < block_rows; ++v)                                                      \
        _Pragma("GCC unroll 8") for (int r = 0; r < block_registers; ++r)

    template <class Out>
    static void run_block(const std::int16_t *a, const std::uint32_t *packed, int first, Out *y) {
        pair_sums sums[block_rows][block_registers];
        NNET_EACH_SUM sums[v][r] = pair_sums{};
        packed += first * register_lanes;
#pragma GCC unroll 1
        for (int word = 0; word < words; ++word, a += 2, packed += pitch) {
            NNET_EACH_SUM add_pairs(sums[v][r], lanes{} + load<std::uint32_t>(a + v * Terms),
                                    load<lanes>(packed + r * register_lanes));
        }
        NNET_EACH_SUM {
            const auto results = as_lanes_of(y, total_of(sums[v][r]));
            Out *const to = y + v * Columns + (first + r) * register_lanes;
            if (Columns % register_lanes && first + r == registers - 1)
                __builtin_memcpy(to, &results, sizeof(Out) * (Columns % register_lanes));
            else
                __builtin_memcpy(to, &results, sizeof results);
        }
    }

#undef NNET_EACH_SUM
#endif
};

template <class C>
void matmul(const typename C::in_t x[], const typename C::in2_t matrices[], typename C::out_t y[]) {
    typedef matrix_product<C::vectors, C::n_in, C::n_out, !C::by_columns, typename C::accumulator_t> product;
    for (int matrix = 0; matrix < C::matrices; ++matrix)
        product::run(x + matrix * C::vectors * C::n_in, matrices + matrix * C::n_in * C::n_out,
                     y + matrix * C::vectors * C::n_out);
}

// The frames are the columns of a product.
template <class C>
void interleaved_matvec(const typename C::in_t x[], typename C::out_t y[]) {
    typedef matrix_product<C::n_out, C::n_in, C::frames, false, typename C::accumulator_t> product;
    for (int vector = 0; vector < C::vectors; ++vector)
        product::run(C::stored().weight + vector % C::matrices * C::n_out * C::n_in, x + vector * C::n_in * C::frames,
                     y + vector * C::n_out * C::frames);
}

// Each frame has matrices of its own.
template <class C>
void interleaved_matmul(const typename C::in_t x[], const typename C::in2_t matrices[], typename C::out_t y[]) {
    typedef typename C::accumulator_t accumulator_t;
    const int row_step = C::by_columns ? 1 : C::n_in, term_step = C::by_columns ? C::n_out : 1;
    for (int vector = 0; vector < C::matrices * C::vectors; ++vector, x += C::n_in * C::frames) {
#pragma GCC unroll 1
        for (int row = 0; row < C::n_out; ++row, y += C::frames) {
            const auto *const w = matrices + (vector / C::vectors * C::n_in * C::n_out + row * row_step) * C::frames;
            accumulator_t totals[C::frames] = {};
#pragma GCC unroll 1
            for (int term = 0; term < C::n_in; ++term) {
                NNET_VECTORIZE
                for (int frame = 0; frame < C::frames; ++frame)
                    totals[frame] +=
                        multiply<accumulator_t>(x[term * C::frames + frame], w[term * term_step * C::frames + frame]);
            }
            copy(y, totals, C::frames);
        }
    }
}

} // namespace cpu
} // namespace nnet

#endif
