// Matrix layers. A convolution's config also describes its window, and its operand is then the image.
#ifndef NNET_EMULATOR_MATVEC_H
#define NNET_EMULATOR_MATVEC_H

#include "../nnet_matvec.h"
#include "../nnet_window.h"
#include "packed_matrices.h"
#include "wide_matrices.h"

namespace nnet {
namespace cpu {

template <class C>
struct window_of : C {
    typedef typename C::operand_t out_t;
};

template <class C>
struct matrix_of : C {
    typedef typename C::operand_t in_t;
};

// The vectors that meet the matrices, and the scratch memory that is left.
template <class C>
std::enable_if_t<!C::has_window, const typename C::in_t *> vectors_of(const typename C::in_t *x, char *&) {
    return x;
}

template <class C>
std::enable_if_t<C::has_window, const typename C::operand_t *> vectors_of(const typename C::in_t *x, char *&scratch) {
    auto *const vectors = reinterpret_cast<typename C::operand_t *>(scratch);
    nnet::window<window_of<C>>(x, vectors);
    scratch = aligned(scratch + sizeof *vectors * C::vectors * C::n_in);
    return vectors;
}

#ifdef NNET_HAS_DOT_PRODUCTS

// Whether its values are narrow enough for the processor's dot products.
template <class C>
constexpr bool is_packed() {
    const bool short_factors = sizeof(typename C::operand_t) == 2 && sizeof(C::weight(0, 0, 0, 0)) == 2;
    return short_factors && sizeof(typename C::in_t) == 2 && sizeof(typename C::accumulator_t) <= 4;
}

template <class C>
int pixel_of(int vector, int tap) {
    const int row = C::row(vector / C::out_columns, tap / C::column_taps);
    const int column = C::column(vector % C::out_columns, tap % C::column_taps);
    return is_fill<C>(row, column) ? -1 : row * C::columns + column;
}

// A pixel starts a word, so few channels would leave most of it empty.
template <class C, bool HasWindow = C::has_window>
struct reads_image : std::false_type {};

template <class C>
struct reads_image<C, true> {
    static const int per_word = product_of<C>::type::per_word, taps = C::row_taps * C::column_taps;
    static const bool value = taps * C::channels == C::n_in && taps * ((C::channels + per_word - 1) / per_word) <=
                                                                   2 * ((C::n_in + per_word - 1) / per_word);
};

template <class C>
std::enable_if_t<reads_image<C>::value, patches> patches_of() {
    return {C::rows * C::columns, C::channels, C::row_taps * C::column_taps, C::fill(), pixel_of<C>};
}

template <class C>
std::enable_if_t<!reads_image<C>::value, patches> patches_of() {
    return {C::vectors, C::n_in, 1, 0, nullptr};
}

template <class C>
std::enable_if_t<is_packed<C>(), prepared *> prepare_matvec() {
    const matrix_shape shape = {C::matrices, blocked<C>::each, C::n_in, C::n_out};
    return new typename blocked<C>::type(shape, patches_of<C>(), blocked<C>::read_row);
}

template <class C>
std::enable_if_t<is_packed<C>()> matvec(const typename C::in_t x[], typename C::out_t y[]) {
    char *scratch = current.scratch;
    const std::int16_t *const operand = reads_image<C>::value ? x : vectors_of<C>(x, scratch);
    static_cast<const typename blocked<C>::type *>(current.layer->state)->run(operand, y, scratch);
}

#else

template <class C>
constexpr bool is_packed() {
    return false;
}

#endif

// Whether several vectors meet each weight, so that a block of them in registers pays.
template <class C>
constexpr bool is_wide() {
    const bool fills_blocks = C::matrices == 1 && C::vectors >= wide_block_vectors && C::n_out >= 8;
    return !is_packed<C>() && fills_blocks && sizeof(typename C::accumulator_t) <= 8;
}

template <class C>
using wide_matrices_of = wide_matrices<C, std::conditional_t<C::exact_in_doubles, double, std::int64_t>>;

template <class C>
std::enable_if_t<is_wide<C>(), prepared *> prepare_matvec() {
    return new wide_matrices_of<C>;
}

template <class C>
std::enable_if_t<is_wide<C>()> matvec(const typename C::in_t x[], typename C::out_t y[]) {
    char *scratch = current.scratch;
    const typename C::operand_t *const vectors = vectors_of<C>(x, scratch);
    static_cast<const wide_matrices_of<C> *>(current.layer->state)->run(vectors, y, scratch);
}

template <class C>
std::enable_if_t<!is_packed<C>() && !is_wide<C>(), prepared *> prepare_matvec() {
    return nullptr;
}

template <class C>
std::enable_if_t<!is_packed<C>() && !is_wide<C>()> matvec(const typename C::in_t x[], typename C::out_t y[]) {
    char *scratch = current.scratch;
    nnet::matvec<matrix_of<C>>(vectors_of<C>(x, scratch), y);
}

} // namespace cpu
} // namespace nnet

#endif
