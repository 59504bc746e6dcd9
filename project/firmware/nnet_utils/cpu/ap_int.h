// The part of ap_int and ap_uint that our firmware uses, on native integers. Vitis brings its own header.
#ifndef NNET_CPU_AP_INT_H
#define NNET_CPU_AP_INT_H

#include <cstdint>
#include <type_traits>

namespace nnet {
namespace cpu {

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

// A signed native integer that holds every value of a W-bit type.
template <int W, bool Signed, int Bits = W + !Signed>
using native = std::conditional_t<
    Bits <= 16, std::int16_t,
    std::conditional_t<Bits <= 32, std::int32_t, std::conditional_t<Bits <= 64, std::int64_t, int128>>>;

} // namespace cpu
} // namespace nnet

#ifdef NNET_UNFOLDED

// Every range is proven at conversion, so nothing needs to wrap, and plain integers let the compiler vectorize.
template <int W>
using ap_int = nnet::cpu::native<W, true>;
template <int W>
using ap_uint = nnet::cpu::native<W, false>;

#else

namespace nnet {
namespace cpu {

// Bits `high` down to `low` of a number, at most 128 of them.
template <class Number>
class bit_range {
  public:
    bit_range(Number &number, int high, int low) : number_(number), high_(high), low_(low) {}

    operator int128() const {
        uint128 bits = 0;
        for (int bit = high_; bit >= low_; --bit)
            bits = bits << 1 | number_.test(bit);
        return int128(bits);
    }

    void operator=(int128 bits) {
        for (int bit = low_; bit <= high_; ++bit, bits >>= 1)
            number_.set_bit(bit, bits & 1);
    }

  private:
    Number &number_;
    int high_, low_;
};

template <class Number>
struct with_ranges {
    bit_range<Number> range(int high, int low) { return {static_cast<Number &>(*this), high, low}; }
    bit_range<const Number> range(int high, int low) const { return {static_cast<const Number &>(*this), high, low}; }
};

// It wraps to W bits when assigned. Operators work on the native value, so cast operands to a type that holds the
// result: that is right with AMD's headers too.
template <int W, bool Signed, bool Arithmetic = (W + !Signed <= 128)>
class integer : public with_ranges<integer<W, Signed>> {
    typedef std::conditional_t<W + !Signed <= 64, std::int64_t, int128> value_t;
    typedef std::conditional_t<W + !Signed <= 64, std::uint64_t, uint128> bits_t;
    static const int spare = 8 * sizeof(bits_t) - W;

  public:
    static const int width = W;

#ifdef __SYNTHESIS__
    integer() = default;
#else
    // AMD's constructor sets no value, even for `= {}`. This one makes code that counts on a zero fail here too.
    integer() : value_(wrapped(~bits_t(0) / 3)) {}
#endif

    template <class T, class = std::enable_if_t<std::is_convertible<T, int128>::value>>
    constexpr integer(const T &value) : value_(wrapped(bits_t(int128(value)))) {}

    constexpr operator value_t() const { return value_; }
    int to_int() const { return int(value_); }
    bool test(int bit) const { return (value_t(value_) >> bit) & 1; }
    void set_bit(int bit, bool on) { value_ = wrapped((bits_t(value_) & ~(bits_t(1) << bit)) | bits_t(on) << bit); }

    // The native shift of a negative number is undefined.
    friend integer operator<<(integer x, int count) { return value_t(bits_t(x.value_) << count); }

  private:
    static constexpr value_t wrapped(bits_t bits) {
        return Signed ? value_t(bits << spare) >> spare : value_t(bits << spare >> spare);
    }

    native<W, Signed> value_;
};

// The beats of a wide bus are only filled and taken apart.
template <int W, bool Signed>
class integer<W, Signed, false> : public with_ranges<integer<W, Signed>> {
  public:
    static const int width = W;

    integer() : integer(0x55555555) {}

    integer(int value) {
        for (int bit = 0; bit < W; ++bit)
            bits_[bit] = bit < 31 ? (value >> bit) & 1 : value < 0;
    }

    bool test(int bit) const { return bits_[bit]; }
    void set_bit(int bit, bool on) { bits_[bit] = on; }

  private:
    bool bits_[W];
};

} // namespace cpu
} // namespace nnet

template <int W>
using ap_int = nnet::cpu::integer<W, true>;
template <int W>
using ap_uint = nnet::cpu::integer<W, false>;

#endif
#endif
