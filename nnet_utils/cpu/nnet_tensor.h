// What links are for predict(): whole tensors in the calling thread's workspace.
#ifndef NNET_CPU_TENSOR_H
#define NNET_CPU_TENSOR_H

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

namespace nnet {
namespace cpu {

const std::size_t cache_line = 64;

struct frame_state {
    char *free;             // the rest of the workspace, which a kernel may use while it runs
    double *const *records; // for each tensor still to be declared, where its codes go, or null
};

static thread_local frame_state current_frame;
static bool signal_starts __attribute__((unused)); // layers with a state forget it in this frame

inline char *aligned(char *place) { return place + -reinterpret_cast<std::uintptr_t>(place) % cache_line; }
inline void begin_frame(char *workspace, double *const *records) { current_frame = {aligned(workspace), records}; }

// For tensors of these sizes, and a packed copy of any one of them.
inline std::size_t workspace_bytes(std::initializer_list<std::size_t> tensors) {
    std::size_t all = 0, largest = 0;
    for (std::size_t bytes : tensors) {
        all += bytes;
        largest = bytes > largest ? bytes : largest;
    }
    return all + 3 * largest + 4 * cache_line;
}

// A window over an image. Each of its vectors holds the channels of several pixels.
struct patches {
    int pixels, channels, taps;
    std::int16_t fill;
    int (*pixel)(int vector, int tap); // negative for the fill
    void (*write)(const std::int16_t *image, std::int16_t *vectors);
};

// The members that do not depend on the size are compiled once for each type of code.
template <class T>
class tensor_base {
  public:
    tensor_base(const tensor_base &) = delete;

    __attribute__((noinline)) operator T *() const {
        if (window_ && !written_)
            window_->write(window_source_, reinterpret_cast<std::int16_t *>(codes_));
        written_ = true;
        return codes_;
    }

    // Its codes are this window over `source`, and are only written if someone asks for them.
    void defer(const patches *window, const std::int16_t *source) {
        window_ = window;
        window_source_ = source;
    }

    const patches *window() const { return window_; }
    const std::int16_t *window_source() const { return window_source_; }

    void share(const tensor_base &source) {
        codes_ = source.codes_;
        defer(source.window_, source.window_source_);
    }

    template <class From>
    __attribute__((noinline)) void copy(const From *source) {
        for (std::size_t i = 0; i < size_; ++i)
            codes_[i] = T(source[i]);
    }

  protected:
    __attribute__((noinline)) tensor_base(std::size_t size, std::size_t bytes, bool recorded)
        : codes_(reinterpret_cast<T *>(current_frame.free)), size_(size),
          record_(recorded ? *current_frame.records++ : nullptr) {
        current_frame.free += bytes;
    }

    __attribute__((noinline)) ~tensor_base() {
        if (!record_)
            return;
        const T *codes = *this;
        for (std::size_t i = 0; i < size_; ++i)
            record_[i] = double(codes[i]);
    }

  private:
    T *codes_;
    std::size_t size_;
    double *record_;
    const patches *window_ = nullptr;
    const std::int16_t *window_source_ = nullptr;
    mutable bool written_ = false;
};

struct unrecorded {}; // of a tensor within a kernel

template <class T, int Size>
struct tensor : tensor_base<T> {
    static constexpr std::size_t bytes = (sizeof(T) * Size / cache_line + 1) * cache_line;
    tensor() : tensor_base<T>(Size, bytes, true) {}
    explicit tensor(unrecorded) : tensor_base<T>(Size, bytes, false) {}
};

} // namespace cpu

// A change of width or a fork moves nothing.
template <int Size, class T>
void convert(cpu::tensor<T, Size> &x, cpu::tensor<T, Size> &y) {
    y.share(x);
}

template <int Size, class T, class... Others>
void fork(cpu::tensor<T, Size> &x, Others &...copies) {
    const int each[] = {(copies.share(x), 0)...};
    (void)each;
}

template <int Size, class In, class Out>
void convert(cpu::tensor<In, Size> &x, cpu::tensor<Out, Size> &y) {
    y.copy(static_cast<In *>(x));
}

template <int Size, class In, class Out>
void convert(const In *x, cpu::tensor<Out, Size> &y) {
    y.copy(x);
}

template <int Size, class In, class Out>
void convert(cpu::tensor<In, Size> &x, Out *y) {
    const In *codes = x;
    for (int i = 0; i < Size; ++i)
        y[i] = Out(codes[i]);
}

} // namespace nnet

#endif
