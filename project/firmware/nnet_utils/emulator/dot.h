// The dot products of this CPU. In each, a 32-bit word of input codes meets a vector register of outputs.
//
// A form of product has:
//   per_word, planes   the codes in a word, and how many words hold their bits, the highest first
//   pack               codes to words. It may read and write up to a register past their ends
//   weights_t, set     a word's weights for a register of outputs, and how those of one lane are stored
//   sums_t, add, total sums in the making, which take `most_steps` words (0 is any number), and their values
//   excess             what a weight adds to the total beyond its product
#ifndef NNET_EMULATOR_DOT_H
#define NNET_EMULATOR_DOT_H

#if (defined(__x86_64__) && defined(__AVX2__)) || (defined(__ARM_NEON) && defined(__AARCH64EL__))
#define NNET_HAS_DOT_PRODUCTS

#include <cstdint>

#ifdef __ARM_NEON
#include <arm_neon.h>
#endif

#include "../nnet_common.h"

namespace nnet {
namespace cpu {

#if defined(__ARM_NEON)
const int register_lanes = 4, sum_registers = 24;
#elif defined(__AVX512BW__)
const int register_lanes = 16, sum_registers = 24;
#else
const int register_lanes = 8, sum_registers = 8;
#endif

// Unsigned, so that sums may wrap on their way.
typedef std::uint32_t lanes __attribute__((vector_size(4 * register_lanes)));
typedef std::uint16_t short_lanes __attribute__((vector_size(4 * register_lanes)));
typedef std::uint16_t half_lanes __attribute__((vector_size(2 * register_lanes)));
typedef std::uint8_t byte_lanes __attribute__((vector_size(2 * register_lanes)));

template <class T>
T load(const void *from) {
    T loaded;
    __builtin_memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

inline half_lanes as_lanes_of(std::int16_t *, lanes sums) { return __builtin_convertvector(sums, half_lanes); }
inline lanes as_lanes_of(std::int32_t *, lanes sums) { return sums; }

// The instructions. On x86 they are assembly, as its header of intrinsics takes longer to compile than a small model.
#ifdef __ARM_NEON

struct pair_sums {
    int32x4_t low, high; // a sum for each of a lane's two codes
};

inline void add_pairs(pair_sums &sums, lanes x, lanes w) {
    sums.low = vmlal_s16(sums.low, vget_low_s16(int16x8_t(x)), vget_low_s16(int16x8_t(w)));
    sums.high = vmlal_high_s16(sums.high, int16x8_t(x), int16x8_t(w));
}

inline lanes total_of(pair_sums sums) { return lanes(vpaddq_s32(sums.low, sums.high)); }
inline lanes widened(half_lanes bytes) { return lanes(vmovl_s8(int8x8_t(bytes))); }

#ifdef __ARM_FEATURE_DOTPROD
const bool multiplies_bytes = true;
inline void add_bytes(lanes &sums, lanes x, lanes w) {
    sums = lanes(vdotq_s32(int32x4_t(sums), int8x16_t(x), int8x16_t(w)));
}
#else
const bool multiplies_bytes = false;
void add_bytes(lanes &sums, lanes x, lanes w);
#endif
const bool bytes_saturate = false;
const int lowest_byte = -128;

const int counted_bits = 32, counted_steps = 31;
inline lanes count_bits(lanes bits) { return lanes(vcntq_u8(uint8x16_t(bits))); }

#else

#if defined(__AVX512BW__) && defined(__AVX512VNNI__)
#define NNET_VNNI(name, sums, x, w) __asm__(name " %2, %1, %0" : "+v"(sums) : "v"(x), "v"(w))
#elif !defined(__AVX512BW__) && defined(__AVXVNNI__)
#define NNET_VNNI(name, sums, x, w) __asm__("%{vex%} " name " %2, %1, %0" : "+x"(sums) : "x"(x), "x"(w))
#endif

typedef lanes pair_sums;
inline lanes total_of(lanes sums) { return sums; }

inline lanes widened(half_lanes bytes) {
    lanes shorts;
    __asm__("vpmovsxbw %1, %0" : "=v"(shorts) : "v"(bytes));
    return shorts;
}

const bool multiplies_bytes = true;
const int lowest_byte = 0;

#ifdef NNET_VNNI
const bool bytes_saturate = false;
inline void add_pairs(lanes &sums, lanes x, lanes w) { NNET_VNNI("vpdpwssd", sums, x, w); }
inline void add_bytes(lanes &sums, lanes x, lanes w) { NNET_VNNI("vpdpbusd", sums, x, w); }
#else
const bool bytes_saturate = true; // and a lane holds two sums of 16 bits

inline void add_pairs(lanes &sums, lanes x, lanes w) {
    lanes products;
    __asm__("vpmaddwd %2, %1, %0" : "=v"(products) : "v"(x), "v"(w));
    sums += products;
}

inline void add_bytes(lanes &sums, lanes x, lanes w) {
    short_lanes products;
    __asm__("vpmaddubsw %2, %1, %0" : "=v"(products) : "v"(x), "v"(w));
    sums = lanes(short_lanes(sums) + products);
}
#endif

#if defined(__AVX512BW__) && defined(__AVX512VPOPCNTDQ__)
const int counted_bits = 32, counted_steps = 0;

inline lanes count_bits(lanes bits) {
    __asm__("vpopcntd %0, %0" : "+v"(bits));
    return bits;
}
#else
const int counted_bits = 16, counted_steps = 63; // each byte holds four, whose count is looked up

inline lanes count_bits(lanes nibbles) {
#define NNET_COUNTS 0x02010100, 0x03020201, 0x03020201, 0x04030302
#ifdef __AVX512BW__
    const lanes counts = {NNET_COUNTS, NNET_COUNTS, NNET_COUNTS, NNET_COUNTS};
#else
    const lanes counts = {NNET_COUNTS, NNET_COUNTS};
#endif
    __asm__("vpshufb %0, %1, %0" : "+v"(nibbles) : "v"(counts));
    return nibbles;
}
#endif

#endif

// Codes of 16 bits. A weight that is used once in a frame is quicker to widen than to fetch wide.
template <bool Widens>
struct in_pairs {
    static const int per_word = 2, planes = 1, most_steps = 0;
    static const bool counts_padding = false;
    typedef std::conditional_t<Widens, half_lanes, lanes> weights_t;
    typedef pair_sums sums_t;

    static void pack(const std::int16_t *x, std::uint32_t *words, int count, int) {
        for (int word = 0; word < count; word += register_lanes)
            __builtin_memcpy(words + word, x + 2 * word, sizeof(lanes));
    }

    static void set(half_lanes &to, int lane, const std::int16_t *w) { to[lane] = (w[0] & 0xff) | (w[1] & 0xff) << 8; }
    static void set(lanes &to, int lane, const std::int16_t *w) { to[lane] = load<std::uint32_t>(w); }
    static void add(sums_t &sums, lanes x, half_lanes w) { add_pairs(sums, x, widened(w)); }
    static void add(sums_t &sums, lanes x, lanes w) { add_pairs(sums, x, w); }
    static lanes total(sums_t sums) { return total_of(sums); }
    static int excess(int) { return 0; }
};

// Codes of 8 bits from `Lowest` up, which are moved into the range that the instruction takes.
template <int Lowest>
struct in_bytes {
    static const int per_word = 4, planes = 1, most_steps = 0, moved = lowest_byte - Lowest;
    static const bool counts_padding = false;
    typedef lanes weights_t;
    typedef lanes sums_t;

    static void pack(const std::int16_t *x, std::uint32_t *words, int count, int) {
        for (int word = 0; word < count; word += register_lanes / 2) {
            const short_lanes codes = load<short_lanes>(x + 4 * word) + std::uint16_t(moved);
            const byte_lanes bytes = __builtin_convertvector(codes, byte_lanes);
            __builtin_memcpy(words + word, &bytes, sizeof bytes);
        }
    }

    static void set(lanes &to, int lane, const std::int16_t *w) {
        for (int i = 0; i < 4; ++i)
            to[lane] |= std::uint32_t(w[i] & 0xff) << 8 * i;
    }

    static void add(lanes &sums, lanes x, lanes w) { add_bytes(sums, x, w); }
    static lanes total(lanes sums) { return bytes_saturate ? sums + (sums >> 16) : sums; }
    static int excess(int w) { return moved * w; }
};

// Weights of -1, +1 and perhaps 0. A bit x times -1 is (not x) - 1, so a sum is a count of bits.
template <int Planes, int Lowest, bool HasZeros>
struct in_bits {
    static const int per_word = counted_bits, planes = Planes, most_steps = counted_steps;
    static const bool counts_padding = !HasZeros;
    typedef lanes sums_t;

    struct weights_t {
        lanes masks[1 + HasZeros]; // the negative weights, and those that are not zero
    };

    static void pack(const std::int16_t *x, std::uint32_t *words, int count, int plane) {
        for (int word = 0; word < count; ++word)
            words[word] = bits_of(x + word * per_word, Lowest, Planes - 1 - plane);
    }

    static void set(weights_t &to, int lane, const std::int16_t *w) {
        to.masks[HasZeros][lane] = bits_of(w, 0, 0);
        to.masks[0][lane] = bits_of(w, 0, 15);
    }

    static void add(lanes &sums, lanes x, const weights_t &w) {
        sums += count_bits(HasZeros ? (x ^ w.masks[0]) & w.masks[HasZeros] : x ^ w.masks[0]);
    }

    static lanes total(lanes sums) {
        const lanes halves = (sums & 0x00ff00ff) + (sums >> 8 & 0x00ff00ff);
        return most_steps ? (halves + (halves >> 16)) & 0xffff : sums;
    }

    static int excess(int w) { return (w < 0 ? (1 << Planes) - 1 : 0) - Lowest * w; }

  private:
    // One bit of each code, in whichever order is quickest: the weights have the same.
    static std::uint32_t bits_of(const std::int16_t *codes, int lowest, int bit) {
#if defined(__AVX512BW__) && defined(__AVX512VPOPCNTDQ__)
        std::uint32_t mask;
        const short_lanes lifted = load<short_lanes>(codes) - std::uint16_t(lowest);
        __asm__("vptestmw %2, %1, %0" : "=k"(mask) : "v"(lifted), "v"(short_lanes{} + std::uint16_t(1 << bit)));
        return mask;
#else
        typedef std::uint16_t eight __attribute__((vector_size(16)));
        typedef std::uint64_t halves __attribute__((vector_size(16)));
        eight bits = {};
#pragma GCC unroll 4
        for (int i = 0; i < per_word / 8; ++i)
            bits += bits + ((load<eight>(codes + 8 * i) - std::uint16_t(lowest)) >> bit & 1);
        const std::uint64_t four = halves(bits)[0] | halves(bits)[1] << per_word / 8;
        return std::uint32_t(four | four >> 24);
#endif
    }
};

// The quickest form for a matrix layer.
template <class C>
struct product_of {
    static const int lowest = C::signed_input ? -(1 << (min(C::input_bits, 8) - 1)) : 0;
    static const bool bits = C::unit_weights && C::input_bits <= counted_bits / 16 && C::n_in >= counted_bits;
    static const bool small = C::input_bits + C::signed_weight_bits <= 15 && sizeof(typename C::out_t) == 2;
    static const bool bytes =
        multiplies_bytes && C::input_bits <= 8 && C::signed_weight_bits <= 8 && (small || !bytes_saturate);
    typedef in_pairs<C::vectors == C::matrices && C::signed_weight_bits <= 8> pairs;
    typedef std::conditional_t<bits, in_bits<C::input_bits, lowest, !C::bipolar_weights>,
                               std::conditional_t<bytes, in_bytes<lowest>, pairs>>
        type;
};

} // namespace cpu
} // namespace nnet

#endif
#endif
