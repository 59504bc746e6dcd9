// hls::stream. It is unbounded, as in C simulation, and tells a simulation of each move. Vitis brings its own header.
#ifndef NNET_CPU_HLS_STREAM_H
#define NNET_CPU_HLS_STREAM_H

#ifdef NNET_UNFOLDED

namespace hls {
template <class T>
class stream {}; // whole tensors travel instead
} // namespace hls

#else

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#include <vector>

namespace nnet {
namespace cpu {

struct stream_keeper {
    virtual void note(bool writes) = 0;

  protected:
    ~stream_keeper() = default;
};

// All streams share this one class: a container for each type of word would take most of a design's compile time.
class byte_queue {
  public:
    void push(const void *word, std::size_t bytes) {
        const char *first = static_cast<const char *>(word);
        bytes_.insert(bytes_.end(), first, first + bytes);
    }

    void pop(void *word, std::size_t bytes) {
        if (size() == 0) {
            std::fputs("ERROR: a stream was read while empty\n", stderr);
            std::abort();
        }
        std::memcpy(word, &bytes_[taken_], bytes);
        taken_ += bytes;
        if (taken_ >= size()) {
            bytes_.erase(bytes_.begin(), bytes_.begin() + taken_);
            taken_ = 0;
        }
    }

    std::size_t size() const { return bytes_.size() - taken_; }

  private:
    std::vector<char> bytes_;
    std::size_t taken_ = 0;
};

} // namespace cpu
} // namespace nnet

namespace hls {

template <class T>
class stream {
    static_assert(std::is_trivially_copyable<T>::value, "a stream's words are stored as bytes");

  public:
    stream() = default;
    explicit stream(const char *) {}
    stream(const stream &) = delete;
    stream &operator=(const stream &) = delete;

    void write(const T &word) {
        if (keeper)
            keeper->note(true);
        queue_.push(&word, sizeof word);
    }

    T read() {
        if (keeper)
            keeper->note(false);
        T word;
        queue_.pop(&word, sizeof word);
        return word;
    }

    bool empty() const { return size() == 0; }
    std::size_t size() const { return queue_.size() / sizeof(T); }

    nnet::cpu::stream_keeper *keeper = nullptr;

  private:
    nnet::cpu::byte_queue queue_;
};

} // namespace hls

#endif
#endif
