// The matrix kernel for predict(). It packs its input once, and keeps a block of vectors times outputs in registers.
// A convolution's window is never written out: its taps are read from the packed image.
#ifndef NNET_EMULATOR_PACKED_MATRICES_H
#define NNET_EMULATOR_PACKED_MATRICES_H

#include "dot.h"
#include "program.h"

#ifdef NNET_HAS_DOT_PRODUCTS

// Layers share a function, of which GCC would compile a copy for each.
#ifdef __clang__
#define NNET_SHARED __attribute__((noinline))
#else
#define NNET_SHARED __attribute__((noinline, noclone))
#endif

namespace nnet {
namespace cpu {

// A window over an image. Each of its vectors holds the channels of several pixels.
struct patches {
    int pixels, channels, taps;
    std::int16_t fill;
    int (*pixel)(int vector, int tap); // negative for the fill. Without it, each pixel is a vector
};

struct matrix_shape {
    int matrices, vectors, n_in, n_out; // `vectors` meet each matrix
};

const std::size_t cached_weight_bytes = 1 << 18; // so many meet all vectors before the next are read

typedef void row_reader(int matrix, int row, std::int16_t *weights);

// A block has `Vectors` times `Registers` sums. `Rest` outputs are in a last register that they do not fill.
template <class Product, int Vectors, int Registers, class Out, int Rest>
class packed_matrices : public prepared {
    typedef typename Product::weights_t weights_t;
    typedef typename Product::sums_t sums_t;
    static const int per_word = Product::per_word, block_rows = Registers * register_lanes;

  public:
    NNET_SHARED __attribute__((cold)) packed_matrices(matrix_shape shape, patches image, row_reader *read_row)
        : shape_(shape), image_(image), words_(words_of(image_.channels)),
          row_blocks_((shape.n_out + block_rows - 1) / block_rows),
          vector_blocks_((shape.vectors + Vectors - 1) / Vectors),
          weights_(std::size_t(shape.matrices) * row_blocks_ * image_.taps * words_ * Registers),
          starts_(shape.matrices * row_blocks_ * Registers),
          offsets_(std::size_t(shape.matrices) * vector_blocks_ * image_.taps * Vectors),
          fill_(image_.channels + cache_line) {
        pack_weights(read_row);
        find_offsets();
        for (int i = 0; i < image_.channels; ++i)
            fill_[i] = image_.fill;
        if (Product::counts_padding)
            find_padding();
    }

    NNET_SHARED void run(const std::int16_t *x, Out *y, char *scratch) const {
        std::uint32_t *image = reinterpret_cast<std::uint32_t *>(scratch);
        for (int plane = 0; plane < Product::planes; ++plane)
            pack_image(x, image + plane * plane_words(), plane);
        const std::size_t steps = image_.taps * words_, stride = shape_.matrices * shape_.n_out;
        const int band = max(int(cached_weight_bytes / (steps * Registers * sizeof(weights_t))), 1);
        for (int matrix = 0; matrix < shape_.matrices; ++matrix)
            for (int top = 0; top < row_blocks_; top += band)
                for (int block = 0; block < vector_blocks_; ++block) {
                    const std::uint32_t *const offsets =
                        offsets_ + (std::size_t(matrix) * vector_blocks_ + block) * image_.taps * Vectors;
                    for (int rows = top; rows < min(top + band, row_blocks_); ++rows) {
                        const int first = (matrix * row_blocks_ + rows) * Registers;
                        Out *results = y + first_vector(block) * stride + matrix * shape_.n_out + rows * block_rows;
                        run_block(image, offsets, weights_ + first * steps, starts_ + first, results, stride,
                                  rows == row_blocks_ - 1);
                    }
                }
    }

  private:
    static int words_of(int codes) { return (codes + per_word - 1) / per_word; }

    std::size_t plane_words() const { return std::size_t(image_.pixels + 1) * words_; }
    int first_vector(int block) const { return min(block * Vectors, shape_.vectors - Vectors); } // the last may overlap

    void pack_weights(row_reader *read_row) {
        const buffer<std::int16_t> row_weights(shape_.n_in);
        for (int matrix = 0; matrix < shape_.matrices; ++matrix)
            for (int row = 0; row < shape_.n_out; ++row) {
                read_row(matrix, row, row_weights);
                const int first = (matrix * row_blocks_ + row / block_rows) * Registers;
                const int place = row % block_rows / register_lanes, lane = row % register_lanes;
                weights_t *stored = weights_ + std::size_t(first) * image_.taps * words_ + place;
                const std::int16_t *next = row_weights;
                std::uint32_t excess = 0;
                for (int tap = 0; tap < image_.taps; ++tap)
                    for (int channel = 0; channel < image_.channels; channel += per_word, stored += Registers) {
                        std::int16_t word[per_word] = {};
                        for (int i = 0; i < min(per_word, image_.channels - channel); ++i)
                            excess += Product::excess(word[i] = *next++);
                        Product::set(*stored, lane, word);
                    }
                starts_[first + place][lane] = -excess;
            }
    }

    // Where each tap of each vector begins in the packed image, in the order of their use.
    void find_offsets() {
        std::uint32_t *next = offsets_;
        for (int matrix = 0; matrix < shape_.matrices; ++matrix)
            for (int block = 0; block < vector_blocks_; ++block)
                for (int tap = 0; tap < image_.taps; ++tap)
                    for (int v = 0; v < Vectors; ++v) {
                        const int vector = (first_vector(block) + v) * shape_.matrices + matrix;
                        const int pixel = image_.pixel ? image_.pixel(vector, tap) : vector;
                        *next++ = std::uint32_t(pixel < 0 ? image_.pixels : pixel) * words_;
                    }
    }

    // The bits of a pixel's last word that are its own are those that follow its codes.
    void find_padding() {
        std::int16_t codes[2][per_word + cache_line] = {};
        std::uint32_t packed[2][cache_line];
        for (int i = 0; i <= (image_.channels - 1) % per_word; ++i)
            codes[1][i] = 1;
        for (int i = 0; i < 2; ++i)
            Product::pack(codes[i], packed[i], 1, Product::planes - 1);
        last_word_bits_ = packed[0][0] ^ packed[1][0];
    }

    // The fill follows as one more pixel.
    void pack_image(const std::int16_t *x, std::uint32_t *image, int plane) const {
        const int pixels = image_.pixels, channels = image_.channels, words = words_;
        const int at_once = channels % per_word ? 0 : pixels;
        Product::pack(x, image, at_once * words, plane);
        for (std::size_t pixel = at_once; pixel <= std::size_t(pixels); ++pixel) {
            Product::pack(pixel < std::size_t(pixels) ? x + pixel * channels : fill_, image + pixel * words, words,
                          plane);
            if (Product::counts_padding)
                image[(pixel + 1) * words - 1] &= last_word_bits_;
        }
    }

#define NNET_EACH_SUM                                                                                                  \
    _Pragma("GCC unroll 8") for (int v = 0; v < Vectors; ++v)                                                          \
        _Pragma("GCC unroll 8") for (int r = 0; r < Registers; ++r)

    NNET_SHARED void run_block(const std::uint32_t *image, const std::uint32_t *offsets, const weights_t *weights,
                               const lanes *starts, Out *y, std::size_t stride, bool last) const {
        lanes totals[Vectors][Registers];
        NNET_EACH_SUM totals[v][r] = lanes{};
        for (int plane = 0; plane < Product::planes; ++plane) {
            NNET_EACH_SUM totals[v][r] += totals[v][r];
            add_plane(image + plane * plane_words(), offsets, weights, totals);
        }
        NNET_EACH_SUM {
            const auto results = as_lanes_of(y, totals[v][r] + starts[r]);
            if (Rest && last && r == Registers - 1)
                __builtin_memcpy(y + v * stride + r * register_lanes, &results, sizeof(Out) * Rest);
            else
                __builtin_memcpy(y + v * stride + r * register_lanes, &results, sizeof results);
        }
    }

    __attribute__((always_inline)) void add_plane(const std::uint32_t *image, const std::uint32_t *offsets,
                                                  const weights_t *weights, lanes (&totals)[Vectors][Registers]) const {
        sums_t sums[Vectors][Registers];
        NNET_EACH_SUM sums[v][r] = sums_t{};
        int steps = 0;
        for (int tap = 0; tap < image_.taps; ++tap, offsets += Vectors)
            for (const std::uint32_t *word = image; word < image + words_; ++word, weights += Registers) {
                NNET_EACH_SUM Product::add(sums[v][r], lanes{} + word[offsets[v]], weights[r]);
                if (Product::most_steps && __builtin_expect(++steps == Product::most_steps, 0)) {
                    NNET_EACH_SUM totals[v][r] += Product::total(sums[v][r]), sums[v][r] = sums_t{};
                    steps = 0;
                }
            }
        NNET_EACH_SUM totals[v][r] += Product::total(sums[v][r]);
    }

#undef NNET_EACH_SUM

    const matrix_shape shape_;
    const patches image_;
    const int words_, row_blocks_, vector_blocks_; // `words_` of a pixel
    const buffer<weights_t> weights_;
    const buffer<lanes> starts_;
    const buffer<std::uint32_t> offsets_;
    const buffer<std::int16_t> fill_;
    std::uint32_t last_word_bits_ = 0;
};

// The largest block that the registers hold.
template <class C>
struct blocked {
    typedef typename product_of<C>::type product;
    static const int room = sum_registers * sizeof(lanes) / max(sizeof(typename product::sums_t), sizeof(lanes)) /
                            max(sizeof(typename product::weights_t) / sizeof(lanes), 1);
    static const int each = C::vectors / C::matrices, all_registers = (C::n_out + register_lanes - 1) / register_lanes;
    static const int registers = block_of(all_registers, each == 1 ? min(room, 8) : max(room / 6, 2));
    static const int most = min(room / registers, 8), blocks = (each + most - 1) / most;
    typedef packed_matrices<product, (each + blocks - 1) / blocks, registers, typename C::out_t,
                            C::n_out % register_lanes>
        type;

    static void read_row(int matrix, int row, std::int16_t *weights) {
        for (int i = 0; i < C::n_in; ++i)
            weights[i] = C::weight(matrix, row, 0, i);
    }
};

} // namespace cpu
} // namespace nnet

#endif
#endif
