// The matrix kernel for values that are too wide for the processor's dot products, as those of a float model are. It
// keeps a block of vectors times outputs in registers. `Sum` is a double wherever that holds every sum exactly.
#ifndef NNET_EMULATOR_WIDE_MATRICES_H
#define NNET_EMULATOR_WIDE_MATRICES_H

#include "program.h"

namespace nnet {
namespace cpu {

#ifdef __AVX512F__
const int wide_lanes = 8, wide_block_registers = 4;
#elif defined(__AVX2__)
const int wide_lanes = 4, wide_block_registers = 2;
#else
const int wide_lanes = 2, wide_block_registers = 2;
#endif
const int wide_block_vectors = 4;

template <class C, class Sum>
class wide_matrices : public prepared {
    typedef Sum sums_t __attribute__((vector_size(8 * wide_lanes)));
    static const int block_rows = wide_lanes * wide_block_registers, blocks = (C::n_out + block_rows - 1) / block_rows;

  public:
    __attribute__((cold)) wide_matrices() : weights_(std::size_t(blocks) * C::n_in * block_rows) {
        for (int row = 0; row < C::n_out; ++row)
            for (int i = 0; i < C::n_in; ++i)
                weights_[(std::size_t(row / block_rows) * C::n_in + i) * block_rows + row % block_rows] =
                    C::weight(0, row, 0, i);
    }

    void run(const typename C::operand_t *x, typename C::out_t *y, char *scratch) const {
        Sum *const vectors = reinterpret_cast<Sum *>(scratch);
        copy(vectors, x, C::vectors * C::n_in);
        for (int block = 0; block < blocks; ++block)
            for (int vector = 0; vector < C::vectors; vector += wide_block_vectors) {
                const int first = min(vector, C::vectors - wide_block_vectors); // the last block may overlap
                run_block(vectors + first * C::n_in, block, y + first * C::n_out);
            }
    }

  private:
    void run_block(const Sum *x, int block, typename C::out_t *y) const {
        const Sum *weights = weights_ + std::size_t(block) * C::n_in * block_rows;
        sums_t sums[wide_block_vectors][wide_block_registers] = {};
        for (int i = 0; i < C::n_in; ++i, weights += block_rows)
#pragma GCC unroll 4
            for (int r = 0; r < wide_block_registers; ++r) {
                sums_t w;
                __builtin_memcpy(&w, weights + r * wide_lanes, sizeof w);
#pragma GCC unroll 4
                for (int v = 0; v < wide_block_vectors; ++v)
                    sums[v][r] += w * x[v * C::n_in + i];
            }
        Sum results[wide_block_vectors][block_rows];
        __builtin_memcpy(results, sums, sizeof results);
        for (int v = 0; v < wide_block_vectors; ++v)
            copy(y + v * C::n_out + block * block_rows, results[v], min(block_rows, C::n_out - block * block_rows));
    }

    const buffer<Sum> weights_;
};

} // namespace cpu
} // namespace nnet

#endif
