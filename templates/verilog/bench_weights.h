// A part of bench.cpp: it loads the weight image through the registers, and stands in for the DDR.
// NNET_LOADS says whether the top has the registers, and NNET_WEIGHT_PORTS how many AXI4 masters it has.

[[noreturn]] void fail(Status status, const char *problem) {
    std::printf("ERROR: %s\n", problem);
    std::exit(status);
}

constexpr uint64_t BUFFER = 0x876543000; // any page above 4 GB

#if NNET_WEIGHT_PORTS == 0
#define EACH_PORT(X)
#elif NNET_WEIGHT_PORTS == 1
#define EACH_PORT(X) X(0)
#elif NNET_WEIGHT_PORTS == 2
#define EACH_PORT(X) X(0) X(1)
#elif NNET_WEIGHT_PORTS == 3
#define EACH_PORT(X) X(0) X(1) X(2)
#else
#define EACH_PORT(X) X(0) X(1) X(2) X(3)
#endif
#define PIN(port, signal) top.m_axi_weights##port##_##signal

#if NNET_ENGINE
#include "bench_engine.h"
#else
struct EngineMemory {
    explicit EngineMemory(uint64_t) {}
    void reset(Vtop &) {}
    void drive(Vtop &) {}
    void sample(Vtop &) {}
    bool is_awaited() const { return false; }
};
#endif

#if !NNET_LOADS

struct Weights : EngineMemory {
    Weights(const char *, uint64_t seed) : EngineMemory(seed) {}
    template <class Bench>
    void load(Bench &, Vtop &) {}
};

#else

constexpr int MEMORY_CYCLES = 24;

class Memory {
  public:
    explicit Memory(uint64_t seed) : addresses_(5 * seed, 64), data_(7 * seed, 64) {}
    bool is_awaited() const { return !bursts_.empty(); }

    template <class Data>
    void drive(const std::vector<uint8_t> &buffer, CData &arready, CData &rvalid, Data &rdata, CData &rlast) {
        arready = !addresses_.next();
        offering_ = offering_ || (!data_.next() && !bursts_.empty() && bursts_[0].due <= cycle_);
        rvalid = offering_;
        std::memset(&rdata, 0xa5, sizeof rdata);
        if (offering_) {
            if (bursts_[0].offset + sizeof rdata > buffer.size())
                fail(BROKE_PROTOCOL, "a read lies outside the buffer of weights");
            std::memcpy(&rdata, &buffer[bursts_[0].offset], sizeof rdata);
            rlast = bursts_[0].beats == 1;
        }
    }

    void sample(bool asks, uint64_t address, int length, size_t bytes, bool takes) {
        if (asks && address / 4096 != (address + (length + 1) * bytes - 1) / 4096)
            fail(BROKE_PROTOCOL, "a burst crosses 4 KB");
        if (asks)
            bursts_.push_back({address - BUFFER, length + 1, cycle_ + MEMORY_CYCLES});
        if (takes) {
            offering_ = false;
            bursts_[0].offset += bytes;
            if (--bursts_[0].beats == 0)
                bursts_.pop_front();
        }
        cycle_++;
    }

  private:
    struct Burst {
        uint64_t offset;
        int beats;
        uint64_t due;
    };

    Stalls addresses_, data_;
    std::deque<Burst> bursts_;
    uint64_t cycle_ = 0;
    bool offering_ = false;
};

class Weights {
  public:
    // The caller has checked the image.
    Weights(const char *path, uint64_t seed) : memories_(NNET_WEIGHT_PORTS, Memory(seed)), engine_(seed) {
        FILE *file = std::fopen(path, "rb");
        if (!file || std::fread(&header_, sizeof header_, 1, file) != 1)
            fail(MISUSED, "the weight image cannot be read");
        words_.resize(3 * header_.records);
        buffer_.resize(header_.external);
        if (std::fread(words_.data(), 4, words_.size(), file) != words_.size() ||
            std::fread(buffer_.data(), 1, buffer_.size(), file) != buffer_.size())
            fail(MISUSED, "the weight image is truncated");
        std::fclose(file);
    }

    void reset(Vtop &top) {
        top.s_axi_control_AWVALID = top.s_axi_control_WVALID = top.s_axi_control_ARVALID = 0;
        top.s_axi_control_BREADY = top.s_axi_control_RREADY = 1;
        top.s_axi_control_WSTRB = 15;
#define RESET(n) PIN(n, ARREADY) = PIN(n, RVALID) = PIN(n, RRESP) = 0;
        EACH_PORT(RESET)
        engine_.reset(top);
    }

    void drive(Vtop &top) {
#define DRIVE(n) memories_[n].drive(buffer_, PIN(n, ARREADY), PIN(n, RVALID), PIN(n, RDATA), PIN(n, RLAST));
        if (!NNET_ENGINE) {
            EACH_PORT(DRIVE)
        }
        engine_.drive(top);
    }

    void sample(Vtop &top) {
#define SAMPLE(n)                                                                                                      \
    memories_[n].sample(PIN(n, ARVALID) && PIN(n, ARREADY), PIN(n, ARADDR), PIN(n, ARLEN), sizeof PIN(n, RDATA),       \
                        PIN(n, RVALID) && PIN(n, RREADY));
        if (!NNET_ENGINE) {
            EACH_PORT(SAMPLE)
        }
        engine_.sample(top);
    }

    bool is_awaited() const {
        const auto awaited = [](const Memory &each) { return each.is_awaited(); };
        return engine_.is_awaited() || std::any_of(memories_.begin(), memories_.end(), awaited);
    }

    template <class Bench>
    void load(Bench &bench, Vtop &top) {
        const auto until = [&](const CData &pin) {
            bool high = false;
            for (int cycle = 0; !high; cycle++) {
                if (cycle > 1000)
                    fail(BROKE_PROTOCOL, "s_axi_control does not answer");
                bench.clock(false);
                high = pin;
                bench.clock(true);
            }
        };
        const auto read = [&](int address) {
            top.s_axi_control_ARADDR = address, top.s_axi_control_ARVALID = 1;
            until(top.s_axi_control_ARREADY);
            top.s_axi_control_ARVALID = 0;
            return uint64_t(top.s_axi_control_RDATA);
        };
        const auto write = [&](int address, uint32_t value) {
            top.s_axi_control_AWADDR = address, top.s_axi_control_WDATA = value;
            top.s_axi_control_AWVALID = top.s_axi_control_WVALID = 1;
            until(top.s_axi_control_AWREADY);
            top.s_axi_control_AWVALID = top.s_axi_control_WVALID = 0;
            if (top.s_axi_control_BRESP)
                fail(BROKE_PROTOCOL, "s_axi_control refused a write");
        };
        if ((read(0x08) | read(0x0c) << 32) != header_.identity)
            fail(MISUSED, "the weight image is for another design");
#if NNET_ENGINE && NNET_WEIGHT_PORTS
        engine_.fill(buffer_, read(0x1c) * 4096);
#endif
        write(0x10, uint32_t(BUFFER));
        write(0x14, BUFFER >> 32);
        for (const uint32_t word : words_)
            write(0x18, word);
        write(0x04, 2);
        for (int tries = 0; !(read(0x00) & 1); tries++)
            if (tries > 1000)
                fail(BROKE_PROTOCOL, "the design did not take its weights");
    }

  private:
    struct {
        char start[16];
        uint64_t identity;
        uint32_t records, ports;
        uint64_t external;
    } header_;
    std::vector<uint32_t> words_;
    std::vector<uint8_t> buffer_;
    std::vector<Memory> memories_;
    EngineMemory engine_;
};

#endif
