// Frames of codes, from a file through a design's ports and back. It is never synthesized.
#ifndef NNET_TESTBENCH_H
#define NNET_TESTBENCH_H

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "nnet_common.h"
#include "nnet_files.h"

namespace nnet {

[[noreturn]] inline void fail(const std::string &problem) {
    std::printf("ERROR: %s\n", problem.c_str());
    std::exit(1);
}

template <class Code>
std::string decimal(Code value) {
    std::string digits;
    for (Code rest = value < 0 ? Code(-value) : value; rest != 0 || digits.empty(); rest = rest / 10)
        digits.insert(digits.begin(), char('0' + int(rest % 10)));
    return value < 0 ? "-" + digits : digits;
}

// In a file a frame is a line, with its ports one after another.
template <class Code>
class frames {
  public:
    frames(std::size_t frame_size, std::size_t count) : frame_size_(frame_size), codes_(frame_size * count) {}

    frames(std::size_t frame_size, const std::string &path) : frame_size_(frame_size) {
        number_reader reader(path.c_str());
        if (!reader.is_open())
            fail(path + " cannot be opened");
        for (Code code; reader.read(code);)
            codes_.push_back(code);
        if (!reader.ended() || codes_.empty() || codes_.size() % frame_size)
            fail(path + " must hold frames of " + std::to_string(frame_size) + " integers");
    }

    std::size_t count() const { return codes_.size() / frame_size_; }
    Code *operator[](std::size_t frame) { return &codes_[frame * frame_size_]; }

    void save(const std::string &path) const {
        std::FILE *file = std::fopen(path.c_str(), "w");
        if (!file)
            fail(path + " cannot be written");
        for (std::size_t i = 0; i < codes_.size(); ++i)
            std::fprintf(file, "%s%c", decimal(codes_[i]).c_str(), (i + 1) % frame_size_ ? ' ' : '\n');
        if (std::fclose(file))
            fail(path + " cannot be written");
    }

    // Saves a test bench's results, and fails unless they are those that the project in `folder` expects.
    void judge(const std::string &folder, const std::string &path) const {
        save(path);
        const frames expected(frame_size_, folder + "/tb_data/expected_codes.dat");
        if (expected.count() != count())
            fail(std::to_string(count()) + " frames ran, but " + std::to_string(expected.count()) + " are expected");
        std::size_t differences = 0;
        for (std::size_t i = 0; i < codes_.size(); ++i)
            if (codes_[i] != expected.codes_[i] && ++differences <= 10)
                std::printf("ERROR: frame %zu, value %zu: got %s, expected %s\n", i / frame_size_, i % frame_size_,
                            decimal(codes_[i]).c_str(), decimal(expected.codes_[i]).c_str());
        if (differences)
            fail(std::to_string(differences) + " output values differ from tb_data/expected_codes.dat");
        std::printf("PASS: %zu frames match\n", count());
    }

  private:
    std::size_t frame_size_;
    std::vector<Code> codes_;
};

template <int Size, class Code, class T>
void send(const Code *codes, T *port) {
    for (int i = 0; i < Size; ++i)
        port[i] = recode<T>(codes[i]);
}

template <int Size, class Code, class T, int Lanes>
void send(const Code *codes, stream<T, Lanes> &port) {
    for (int first = 0; first < Size; first += Lanes) {
        word<T, Lanes> x;
        send<Lanes>(codes + first, x.lane);
        port.write(x);
    }
}

template <int Size, class Code, class T>
void receive(Code *codes, const T *port) {
    for (int i = 0; i < Size; ++i)
        codes[i] = recode<Code>(port[i]);
}

template <int Size, class Code, class T, int Lanes>
void receive(Code *codes, stream<T, Lanes> &port) {
    for (int first = 0; first < Size; first += Lanes)
        receive<Lanes>(codes + first, port.read().lane);
}

// The beats of one port of an AXI top. `Slot` is the integer type of a code's place in a beat, and `last` is the final
// beat's TLAST.
template <int Size, class Slot, class Code, class Beat>
void send_beats(const Code *codes, hls::stream<Beat> &port, bool last) {
    const int lanes = decltype(Beat::data)::width / Slot::width;
    for (int first = 0; first < Size; first += lanes) {
        Beat beat;
        beat.data = 0;
        for (int i = 0; i < min(lanes, Size - first); ++i)
            beat.data.range((i + 1) * Slot::width - 1, i * Slot::width) = Slot(codes[first + i]);
        beat.keep = -1;
        beat.strb = -1;
        beat.last = last && first + lanes >= Size;
        port.write(beat);
    }
}

template <int Size, class Slot, class Code, class Beat>
void receive_beats(Code *codes, hls::stream<Beat> &port, bool last) {
    const int bits = decltype(Beat::data)::width, lanes = bits / Slot::width;
    for (int first = 0; first < Size; first += lanes) {
        Beat beat = port.read();
        for (int i = 0; i < min(lanes, Size - first); ++i)
            codes[first + i] = Slot(beat.data.range((i + 1) * Slot::width - 1, i * Slot::width));
        for (int byte = 0; byte < bits / 8; ++byte)
            if (!beat.keep.test(byte) || !beat.strb.test(byte))
                fail("an output beat has TKEEP or TSTRB cleared");
        if ((beat.last != 0) != (last && first + lanes >= Size))
            fail("the output's TLAST is not on the last beat of the frame whose input carried it");
    }
}

} // namespace nnet

#endif
