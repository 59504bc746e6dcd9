// Products whose second factor is data: those of two tensors, and a matrix layer's over frames that lie side by side.
#ifndef NNET_EMULATOR_MATMUL_H
#define NNET_EMULATOR_MATMUL_H

#include "../nnet_matmul.h"
#include "dot.h"
#include "program.h"

namespace nnet {
namespace cpu {

#ifdef NNET_HAS_DOT_PRODUCTS

// A word of a dot product holds neighbouring terms of `a`, and a register those of `b` for a column in each lane.
// b(term, column) lies at term * TermStep + column * ColumnStep. The lanes past the last column keep what they held.
template <int Terms, int Columns, int TermStep, int ColumnStep>
struct pairs_of_terms {
    typedef std::int16_t term_t;
    typedef pair_sums sums_t;
    static const int words = (Terms + 1) / 2, row_pitch = Terms;

    static int pack_columns(const std::int16_t *b, std::uint32_t *packed, int pitch, int *) {
        for (int term = 0; term + 1 < Terms; term += 2, b += 2 * TermStep, packed += pitch) {
            NNET_VECTORIZE
            for (int column = 0; column < Columns; ++column) {
                const std::int16_t *const pair = b + column * ColumnStep;
                packed[column] = TermStep == 1 ? load<std::uint32_t>(pair)
                                               : std::uint16_t(pair[0]) | std::uint32_t(pair[TermStep]) << 16;
            }
        }
        for (int column = 0; Terms % 2 && column < Columns; ++column)
            packed[column] = std::uint16_t(b[column * ColumnStep]);
        return 0;
    }

    static const term_t *packed_rows(const std::int16_t *a, int, char *) { return a; }

    static void add(sums_t &sums, lanes a, lanes b) { add_pairs(sums, a, b); }
    static lanes total(sums_t sums, const term_t *) { return total_of(sums); }
};

// The values of `b` are moved into the range that the instruction takes, which adds `Moved` times the row of `a`.
// With `Exceeds` they can be above 127, as is a state of exactly 1. Words that have such a value are packed a second
// time, with the excess, behind the others. pack_columns() lists those in `repeated`, and gives their number.
template <int Terms, int Columns, int TermStep, int ColumnStep, int Moved, bool Exceeds>
struct quads_of_terms {
    typedef std::int8_t term_t;
    typedef lanes sums_t;
    static const int words = (Terms + 3) / 4, row_pitch = 4 * words + 4;

    template <class Part>
    static void pack_word(const std::int16_t *b, int word, std::uint32_t *packed, Part part) {
        const int last = Terms % 4 ? min(Terms - 1 - 4 * word, 3) : 3; // further terms meet zeros
        b += 4 * word * TermStep;
        NNET_VECTORIZE
        for (int column = 0; column < Columns; ++column) {
            const auto byte = [=](int i) {
                return std::uint32_t(part(b[column * ColumnStep + min(i, last) * TermStep])) & 255;
            };
            packed[column] = byte(0) | byte(1) << 8 | byte(2) << 16 | byte(3) << 24;
        }
    }

    static bool has_excess(const std::int16_t *b, int first_term, int terms) {
        std::int16_t highest = 0;
        for (int i = first_term * Columns; i < min(first_term + terms, Terms) * Columns; ++i)
            highest = b[i] > highest ? b[i] : highest;
        return highest > 127;
    }

    static int pack_columns(const std::int16_t *b, std::uint32_t *packed, int pitch, int *repeated) {
        const auto within = [](std::int16_t x) { return std::int16_t(Exceeds && x > 127 ? 127 : x); };
        for (int word = 0; word < words; ++word, packed += pitch)
            pack_word(b, word, packed, [=](std::int16_t x) { return within(x) + Moved; });
        if (!Exceeds || !has_excess(b, 0, Terms))
            return 0;
        int count = 0;
        for (int word = 0; word < words; ++word)
            if (has_excess(b, 4 * word, 4)) {
                pack_word(b, word, packed + count * pitch, [=](std::int16_t x) { return x - within(x); });
                repeated[count++] = word;
            }
        return count;
    }

    // Each row is padded to whole words, and followed by its sum.
    static const term_t *packed_rows(const std::int16_t *a, int count, char *memory) {
        term_t *const rows = reinterpret_cast<term_t *>(memory);
        for (term_t *row = rows; row < rows + count * row_pitch; row += row_pitch, a += Terms) {
            std::uint32_t sum = 0;
            __builtin_memset(row + 4 * (words - 1), 0, 4);
            NNET_VECTORIZE
            for (int term = 0; term < Terms; ++term) {
                row[term] = term_t(a[term]);
                sum += a[term];
            }
            sum *= Moved;
            __builtin_memcpy(row + 4 * words, &sum, 4);
        }
        return rows;
    }

    static void add(sums_t &sums, lanes a, lanes b) { add_bytes(sums, b, a); }
    static lanes total(sums_t sums, const term_t *row) { return sums - load<std::uint32_t>(row + 4 * words); }
};

#endif

// y[row][column] is the sum over `term` of a[row][term] * b[term][column], or of b[column][term] if it is transposed.
template <class C, int Rows, int Terms, int Columns, bool Transposed>
class matrix_product {
    typedef typename C::accumulator_t accumulator_t;
    static const int term_step = Transposed ? 1 : Columns, column_step = Transposed ? Terms : 1;

  public:
    // `a` in the form that run() takes, which may lie in `memory`.
    template <class A>
    static const A *packed_rows(const A *a, int, char *, std::false_type) {
        return a;
    }

    template <class A, class B, class Out>
    static void run(const A *a, const B *b, Out *y, char *, std::false_type) {
        const int block = Transposed ? 1 : block_of(Columns, 64);
        for (int row = 0; row < Rows; ++row, a += Terms)
            for (int first = 0; first < Columns; first += block, y += block) {
                accumulator_t totals[block] = {};
                for (int term = 0; term < Terms; ++term)
                    for (int i = 0; i < block; ++i)
                        totals[i] += multiply<accumulator_t>(a[term], b[term * term_step + (first + i) * column_step]);
                copy(y, totals, block);
            }
    }

#ifdef NNET_HAS_DOT_PRODUCTS
    static auto packed_rows(const std::int16_t *a, int count, char *memory, std::true_type) {
        return form::packed_rows(a, count, memory);
    }

    template <class Term, class Out>
    static void run(const Term *rows, const std::int16_t *b, Out *y, char *scratch, std::true_type) {
        std::uint32_t *const packed = reinterpret_cast<std::uint32_t *>(scratch);
        int repeated[exceeds ? form::words : 1];
        const int repeats = form::pack_columns(b, packed, pitch, repeated);
        for (int row = 0; row < Rows; row += block_rows) {
            const int top = min(row, Rows - block_rows); // the last blocks may overlap
            for (int first = 0; first < registers; first += block_registers)
                run_block(rows + top * form::row_pitch, packed, min(first, registers - block_registers),
                          y + top * Columns, repeated, repeats);
        }
    }

  private:
    // Short rows would not repay their packing, and the search for an excess reads `b` term by term.
    static const bool in_bytes = C::byte_factors && multiplies_bytes && !bytes_saturate && Terms >= 32 &&
                                 !(C::second_exceeds_byte && Transposed);
    static const bool exceeds = in_bytes && C::second_exceeds_byte;
    static const int moved = lowest_byte + (C::signed_second ? 128 : 0);
    typedef std::conditional_t<in_bytes, quads_of_terms<Terms, Columns, term_step, column_step, moved, exceeds>,
                               pairs_of_terms<Terms, Columns, term_step, column_step>>
        form;
    typedef typename form::term_t term_t;
    typedef typename form::sums_t sums_t;
    static const int registers = (Columns + register_lanes - 1) / register_lanes, pitch = registers * register_lanes;
    static const int room = sum_registers * sizeof(lanes) / sizeof(sums_t), most_registers = room > 12 ? 5 : 2;
    static const int blocks = (registers + most_registers - 1) / most_registers;
    static const int block_registers = (registers + blocks - 1) / blocks;
    static const int block_rows = min(Rows, min(room / block_registers, 12));

#define NNET_EACH_SUM                                                                                                  \
    _Pragma("GCC unroll 12") for (int v = 0; v < block_rows; ++v)                                                      \
        _Pragma("GCC unroll 8") for (int r = 0; r < block_registers; ++r)

    template <class Out>
    static void run_block(const term_t *rows, const std::uint32_t *packed, int first, Out *y, const int *repeated,
                          int repeats) {
        sums_t sums[block_rows][block_registers];
        NNET_EACH_SUM sums[v][r] = sums_t{};
        packed += first * register_lanes;
#pragma GCC unroll 1
        for (const term_t *a = rows; a < rows + form::words * 4 / sizeof *a; a += 4 / sizeof *a, packed += pitch) {
            NNET_EACH_SUM form::add(sums[v][r], lanes{} + load<std::uint32_t>(a + v * form::row_pitch),
                                    load<lanes>(packed + r * register_lanes));
        }
#pragma GCC unroll 1
        for (int n = 0; exceeds && n < repeats; ++n, packed += pitch) {
            const term_t *const a = rows + 4 * repeated[n];
            NNET_EACH_SUM form::add(sums[v][r], lanes{} + load<std::uint32_t>(a + v * form::row_pitch),
                                    load<lanes>(packed + r * register_lanes));
        }
        NNET_EACH_SUM {
            const auto results = as_lanes_of(y, form::total(sums[v][r], rows + v * form::row_pitch));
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

// Whether the processor's dot products take these factors.
#ifdef NNET_HAS_DOT_PRODUCTS
template <class C, class A, class B>
using has_short_factors =
    std::integral_constant<bool, sizeof(A) == 2 && sizeof(B) == 2 && sizeof(typename C::accumulator_t) <= 4>;
#else
template <class C, class A, class B>
using has_short_factors = std::false_type;
#endif

template <class C>
void matmul(const typename C::in_t x[], const typename C::in2_t matrices[], typename C::out_t y[]) {
    typedef matrix_product<C, C::vectors, C::n_in, C::n_out, !C::by_columns> product;
    const has_short_factors<C, typename C::in_t, typename C::in2_t> is_short{};
    char *const rest = aligned(current.scratch + C::vectors * (C::n_in + 7));
    for (int matrix = 0; matrix < C::matrices; ++matrix) {
        const auto *rows =
            product::packed_rows(x + matrix * C::vectors * C::n_in, C::vectors, current.scratch, is_short);
        product::run(rows, matrices + matrix * C::n_in * C::n_out, y + matrix * C::vectors * C::n_out, rest, is_short);
    }
}

// The frames are the columns of a product, whose rows are packed once.
template <class C>
struct interleaved_matrices : prepared {
    typedef matrix_product<C, C::n_out, C::n_in, C::frames, false> product;
    typedef has_short_factors<C, decltype(*C::stored().weight), typename C::in_t> is_short;
    static const std::size_t most_bytes = std::size_t(C::n_out) * (C::n_in + 7); // of a packed matrix

    interleaved_matrices() : memory(C::matrices * most_bytes) {
        for (int matrix = 0; matrix < C::matrices; ++matrix)
            rows[matrix] = product::packed_rows(C::stored().weight + matrix * C::n_out * C::n_in, C::n_out,
                                                memory + matrix * most_bytes, is_short());
    }

    const buffer<char> memory;
    decltype(product::packed_rows(C::stored().weight, 0, nullptr, is_short())) rows[C::matrices];
};

template <class C>
prepared *prepare_interleaved_matvec() {
    return new interleaved_matrices<C>;
}

template <class C>
void interleaved_matvec(const typename C::in_t x[], typename C::out_t y[]) {
    typedef interleaved_matrices<C> matrices;
    const auto &rows = static_cast<const matrices *>(current.layer->state)->rows;
    for (int vector = 0; vector < C::vectors; ++vector)
        matrices::product::run(rows[vector % C::matrices], x + vector * C::n_in * C::frames,
                               y + vector * C::n_out * C::frames, current.scratch, typename matrices::is_short());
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
