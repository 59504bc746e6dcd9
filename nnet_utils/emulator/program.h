// What predict() runs: a list of steps, each of which is one layer's kernel on whole tensors of native integers.
//
// Tensors lie in the calling thread's workspace. Layers of the same structure share one kernel, which finds the
// constants of the layer that it is running through constants().
#ifndef NNET_EMULATOR_PROGRAM_H
#define NNET_EMULATOR_PROGRAM_H

#define NNET_UNFOLDED 1 // ap_int is a native integer

// Results never overlap operands, and a short loop vectorizes only if it stays a loop.
#ifndef __clang__
#define NNET_VECTORIZE _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <initializer_list>

#include "../nnet_common.h"

namespace nnet {
namespace cpu {

const std::size_t cache_line = 64;

inline char *aligned(char *place) { return place + -reinterpret_cast<std::uintptr_t>(place) % cache_line; }

// Zeros at the start of a cache line. The standard containers would double the time that a small model compiles.
template <class T>
class buffer {
  public:
    explicit buffer(std::size_t count) : bytes_(new char[count * sizeof(T) + 2 * cache_line]()) {}
    buffer(const buffer &) = delete;
    ~buffer() { delete[] bytes_; }
    operator T *() const { return reinterpret_cast<T *>(aligned(bytes_)); }

  private:
    char *bytes_;
};

// The base of every config. A processor has no choice of cells.
struct config {
    typedef in_luts products, gains, gains2;
};

// What a kernel makes of a layer's constants when the library is loaded.
struct prepared {
    virtual ~prepared() = default;
};

struct tensor {
    std::size_t place, size; // in bytes from the workspace's start, and the values of a frame
    int value_bytes;
};

enum class role {
    input,
    output,
    layer,
    if_recorded, // no later step reads it, as they compute it themselves
    in_cell,     // the recurrent layer that follows runs it
};

struct step;

struct kernel {
    void (*run)(const step &layer, char *workspace);
    prepared *(*prepare)();
};

struct step {
    role when;
    kernel code;
    std::size_t constants; // their place in the file
    tensor result;
    std::initializer_list<std::size_t> operands; // their places
    const char *loaded;
    prepared *state;

    template <class T>
    const T *input(char *workspace, int number) const {
        return reinterpret_cast<const T *>(workspace + operands.begin()[number]);
    }

    template <class T>
    T *output(char *workspace) const {
        return reinterpret_cast<T *>(workspace + result.place);
    }
};

struct thread_state {
    const step *layer;
    char *scratch; // memory that a kernel may use while it runs
};

static thread_local thread_state current;
static bool signal_starts __attribute__((unused)); // layers with a state forget it in this frame

template <class Constants>
const Constants &constants() {
    return *reinterpret_cast<const Constants *>(current.layer->loaded);
}

inline void run_step(const step &layer, char *workspace) {
    current.layer = &layer;
    layer.code.run(layer, workspace);
}

template <class To, class From>
void copy(To *to, const From *from, int count) {
    NNET_VECTORIZE
    for (int i = 0; i < count; ++i)
        to[i] = To(from[i]);
}

// Calls `function` with a pointer of the tensor's own type.
template <class Function>
void with_values(const tensor &of, char *workspace, Function function) {
    char *const values = workspace + of.place;
    if (of.value_bytes == 2)
        function(reinterpret_cast<std::int16_t *>(values));
    else if (of.value_bytes == 4)
        function(reinterpret_cast<std::int32_t *>(values));
    else if (of.value_bytes == 8)
        function(reinterpret_cast<std::int64_t *>(values));
    else
        function(reinterpret_cast<int128 *>(values));
}

// A matrix that is transposed by perfect shuffles, which vectorize. `Side` is a power of two.
template <class T, int Side>
class square {
  public:
    // Whether so many values of each frame are better moved through it.
    static bool suits(std::size_t values) { return Side > 1 && sizeof(T) <= 4 && values >= Side; }

    T *row(int number) { return buffers_[0] + number * Side; }

    __attribute__((noinline)) const T *transposed() {
        int from = 0;
#pragma GCC unroll 1
        for (int moved = 1; moved < Side; moved *= 2, from = !from) {
            const T *const cards = buffers_[from];
            T *const shuffled = buffers_[!from];
            NNET_VECTORIZE
            for (int i = 0; i < Side * Side / 2; ++i)
                shuffled[2 * i] = cards[i], shuffled[2 * i + 1] = cards[Side * Side / 2 + i];
        }
        return buffers_[from];
    }

  private:
    alignas(cache_line) T buffers_[2][Side * Side];
};

// A small model runs `Frames` frames at once. A tensor then holds each of its values for all frames side by side, so
// that every loop fills the vector registers.
template <int Frames>
class program {
  public:
    template <int Steps>
    program(step (&steps)[Steps], std::size_t constant_bytes, std::size_t tensor_bytes, std::size_t scratch_bytes)
        : steps_(steps), count_(Steps), constant_bytes_(constant_bytes), tensor_bytes_(tensor_bytes),
          scratch_bytes_(scratch_bytes), constants_(constant_bytes) {}

    ~program() {
        for (int number = 0; number < count_; ++number)
            delete steps_[number].state;
    }

    std::size_t workspace_bytes() const { return cache_line + tensor_bytes_ + scratch_bytes_; }

    // Null, or what went wrong.
    __attribute__((cold)) const char *load(const char *folder) {
        static char path[4096], problem[sizeof path + 64];
        std::snprintf(path, sizeof path, "%s/constants.bin", folder);
        std::FILE *file = std::fopen(path, "rb");
        if (!file) {
            std::snprintf(problem, sizeof problem, "%s cannot be opened", path);
            return problem;
        }
        const bool is_whole = std::fread(constants_, 1, constant_bytes_ + 1, file) == constant_bytes_;
        std::fclose(file);
        if (!is_whole) {
            std::snprintf(problem, sizeof problem, "%s does not hold exactly %zu bytes", path, constant_bytes_);
            return problem;
        }
        for (step *layer = steps_; layer < steps_ + count_; ++layer) {
            layer->loaded = constants_ + layer->constants;
            current.layer = layer;
            if (layer->code.prepare)
                layer->state = layer->code.prepare();
        }
        return nullptr;
    }

    // At most `Frames` frames, which follow one another in each array. `records` has an entry for each step: where its
    // values go, or null.
    template <class Value>
    void run(char *memory, const Value *const *inputs, Value *const *records, int frames) const {
        char *const workspace = aligned(memory);
        current.scratch = workspace + tensor_bytes_;
        for (int number = 0; number < count_; ++number) {
            const step &layer = steps_[number];
            if (layer.when == role::input)
                fill(layer.result, workspace, *inputs++, frames);
            else if (layer.when == role::layer || (layer.when == role::if_recorded && records[number]))
                run_step(layer, workspace);
            if (records[number])
                record(layer.result, workspace, records[number], frames);
        }
        if (signal_starts)
            signal_starts = false;
    }

  private:
    // Missing frames repeat the last, as every range is proven only for valid inputs.
    template <class Value>
    static void fill(const tensor &port, char *workspace, const Value *from, int frames) {
        with_values(port, workspace, [=, size = port.size](auto *values) {
            std::size_t i = 0;
            for (square<std::decay_t<decltype(*values)>, Frames> tile; tile.suits(size - i); i += Frames) {
                for (int frame = 0; frame < Frames; ++frame)
                    copy(tile.row(frame), from + min(frame, frames - 1) * size + i, Frames);
                copy(values + i * Frames, tile.transposed(), Frames * Frames);
            }
            for (int frame = 0; frame < Frames; ++frame)
                for (std::size_t rest = i; rest < size; ++rest)
                    values[rest * Frames + frame] = from[min(frame, frames - 1) * size + rest];
        });
    }

    template <class Value>
    static void record(const tensor &result, char *workspace, Value *to, int frames) {
        with_values(result, workspace, [=, size = result.size](const auto *values) {
            std::size_t i = 0;
            for (square<std::decay_t<decltype(*values)>, Frames> tile; tile.suits(size - i); i += Frames) {
                copy(tile.row(0), values + i * Frames, Frames * Frames);
                const auto *const by_frame = tile.transposed();
                for (int frame = 0; frame < frames; ++frame)
                    copy(to + frame * size + i, by_frame + frame * Frames, Frames);
            }
            for (int frame = 0; frame < min(frames, Frames); ++frame)
                for (std::size_t rest = i; rest < size; ++rest)
                    to[frame * size + rest] = Value(values[rest * Frames + frame]);
        });
    }

    step *const steps_;
    const int count_;
    const std::size_t constant_bytes_, tensor_bytes_, scratch_bytes_;
    const buffer<char> constants_;
};

} // namespace cpu
} // namespace nnet

#endif
