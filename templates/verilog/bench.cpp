// Drives the AXI4-Stream top in Verilator, and checks that it keeps the protocol.
//
// Usage: bench SENT RECEIVED BEATS PATIENCE SEED LONGEST_STALL IMAGE [WAVEFORM]
// Both files hold Beat records; those of SENT get their cycles too. It runs until BEATS beats have come out, or until
// neither port has moved for PATIENCE cycles without a stall. A SEED other than 0 makes both ports stall at random,
// or with NNET_PLAIN only the input.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <vector>

#include "Vtop.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif

namespace {

enum Status { PASSED, MISUSED, BROKE_PROTOCOL, DEADLOCKED };

constexpr size_t BEAT_BYTES = sizeof(std::declval<Vtop>().s_axis_TDATA);
constexpr int RESET_CYCLES = 1;

struct __attribute__((packed)) Beat {
    uint8_t data[BEAT_BYTES];
    uint8_t last;
    int64_t cycle;
};

// Spells of no stalls, some, mostly stalls and nothing but, so that FIFOs run both full and empty.
class Stalls {
  public:
    Stalls(uint64_t seed, uint64_t longest) : state_(seed), longest_(longest), enabled_(seed != 0) {}

    bool next() {
        if (!enabled_)
            return false;
        if (left_-- == 0) {
            const int eighths[] = {0, 0, 1, 4, 7, 8, 8};
            eighths_ = eighths[random() % 7];
            left_ = random() % (random() % 4 ? 16 : longest_);
        }
        return static_cast<int>(random() % 8) < eighths_;
    }

  private:
    uint64_t random() { return (state_ = state_ * 6364136223846793005u + 1442695040888963407u) >> 33; }

    uint64_t state_, longest_, left_ = 0;
    int eighths_ = 0;
    bool enabled_;
};

#include "bench_weights.h"

class Bench {
  public:
    Bench(const char *waveform, const char *image, uint64_t seed) : weights(image, seed) {
        context_.randReset(2);
        context_.randSeed(1);
        context_.traceEverOn(waveform != nullptr);
        top = std::make_unique<Vtop>(&context_);
#if VM_TRACE
        top->trace(&trace_, 99);
        trace_.open(waveform);
#endif
        top->s_axis_TVALID = top->m_axis_TREADY = top->ap_rst_n = 0;
        set_all_bytes(top->s_axis_TKEEP);
        weights.reset(*top);
        for (int cycle = 0; cycle < RESET_CYCLES; cycle++) {
            clock(false);
            clock(true);
        }
        top->ap_rst_n = 1;
    }

    void clock(bool level) {
        if (top->ap_rst_n)
            level ? weights.sample(*top) : weights.drive(*top);
        top->ap_clk = level;
        top->eval();
#if VM_TRACE
        trace_.dump(time_++);
#endif
    }

    bool keeps_all_bytes() const {
        return std::memcmp(&top->m_axis_TKEEP, &top->s_axis_TKEEP, sizeof top->m_axis_TKEEP) == 0;
    }

  private:
    template <class Keep>
    static void set_all_bytes(Keep &keep) {
        std::memset(&keep, 0, sizeof keep);
        for (size_t byte = 0; byte < BEAT_BYTES; byte++)
            reinterpret_cast<uint8_t *>(&keep)[byte / 8] |= 1 << byte % 8;
    }

    VerilatedContext context_;

  public:
    std::unique_ptr<Vtop> top;
    Weights weights;

  private:
#if VM_TRACE
    VerilatedVcdC trace_;
    uint64_t time_ = 0;
#endif
};

Status run(Bench &bench, std::vector<Beat> &sent, std::vector<Beat> &received, size_t beats, uint64_t patience,
           Stalls source, Stalls sink) {
    Vtop &top = *bench.top;
    size_t next = 0;
    uint64_t idle = 0;
    bool offering = false, refused = false;
    Beat before = {};
    for (int64_t cycle = 0; received.size() < beats || next < sent.size(); cycle++) {
        const bool source_stalls = source.next() && !offering, sink_stalls = sink.next();
        offering = !source_stalls && next < sent.size();
        top.s_axis_TVALID = offering;
        top.s_axis_TLAST = offering ? sent[next].last : 1;
        if (offering)
            std::memcpy(&top.s_axis_TDATA, sent[next].data, BEAT_BYTES);
        else
            std::memset(&top.s_axis_TDATA, 0x5a, BEAT_BYTES);
        top.m_axis_TREADY = !sink_stalls;
        bench.clock(false);

        Beat out = {{}, top.m_axis_TLAST, 0};
        std::memcpy(out.data, &top.m_axis_TDATA, BEAT_BYTES);
        if (refused && (!top.m_axis_TVALID || std::memcmp(&out, &before, sizeof out))) {
            std::printf("ERROR: m_axis changed a beat before it was taken, in cycle %lld\n", (long long)cycle);
            return BROKE_PROTOCOL;
        }
        if (top.m_axis_TVALID && !bench.keeps_all_bytes()) {
            std::printf("ERROR: m_axis_TKEEP is not all ones in cycle %lld\n", (long long)cycle);
            return BROKE_PROTOCOL;
        }
        refused = top.m_axis_TVALID && sink_stalls;
        before = out;

        idle += !source_stalls && !sink_stalls && !bench.weights.is_awaited();
        if (top.m_axis_TVALID && !sink_stalls && received.size() < beats) {
            out.cycle = cycle;
            received.push_back(out);
            idle = 0;
        }
        if (offering && top.s_axis_TREADY) {
            sent[next++].cycle = cycle;
            offering = false;
            idle = 0;
        }
        if (idle > patience)
            return DEADLOCKED;
        bench.clock(true);
    }
    return PASSED;
}

// Only a top with guessed types has the flag, which may rise after the last beat has left.
template <class Top>
auto report_flag(Bench &bench, Top *top, uint64_t patience) -> decltype(void(top->overflow_check)) {
    top->s_axis_TVALID = 0;
    for (uint64_t cycle = 0; cycle < patience && !top->overflow; cycle++) {
        bench.clock(false);
        bench.clock(true);
    }
    if (top->overflow)
        std::printf("overflow %d\n", int(top->overflow_check));
}

void report_flag(Bench &, ...) {}

bool load(const char *path, std::vector<Beat> &beats) {
    FILE *file = std::fopen(path, "rb");
    if (!file)
        return false;
    for (Beat beat; std::fread(&beat, sizeof beat, 1, file) == 1;)
        beats.push_back(beat);
    return std::fclose(file) == 0;
}

bool save(const char *path, const std::vector<Beat> &beats) {
    FILE *file = std::fopen(path, "wb");
    if (!file)
        return false;
    const bool complete = std::fwrite(beats.data(), sizeof(Beat), beats.size(), file) == beats.size();
    return std::fclose(file) == 0 && complete;
}

} // namespace

int main(int count, char **arguments) {
    std::vector<Beat> sent, received;
    if (count != 8 + VM_TRACE || !load(arguments[1], sent)) {
        std::printf("ERROR: usage: bench SENT RECEIVED BEATS PATIENCE SEED LONGEST_STALL IMAGE%s\n",
                    VM_TRACE ? " WAVEFORM" : "");
        return MISUSED;
    }
    const auto number = [&](int place) { return std::strtoull(arguments[place], nullptr, 10); };
    Bench bench(arguments[8], arguments[7], number(5));
    bench.weights.load(bench, *bench.top);
    const Stalls source(2 * number(5), number(6)), sink(NNET_PLAIN ? 0 : 3 * number(5), number(6));
    const Status status = run(bench, sent, received, number(3), number(4), source, sink);
    report_flag(bench, bench.top.get(), number(4));
    if (!save(arguments[1], sent) || !save(arguments[2], received)) {
        std::perror("ERROR: cannot save the beats");
        return MISUSED;
    }
    return status;
}
