// A part of bench.cpp: what an engine has outside the chip. That is a memory whose bandwidth all ports share, or else
// a stream that repeats the program.

#if NNET_WEIGHT_PORTS == 0

class EngineMemory {
  public:
    explicit EngineMemory(uint64_t seed) : stalls_(5 * seed, 64) {
        FILE *file = std::fopen("program.bin", "rb");
        for (int byte; file && (byte = std::fgetc(file)) != EOF;)
            program_.push_back(byte);
        if (program_.empty())
            fail(MISUSED, "rtl/program.bin cannot be read");
        std::fclose(file);
    }

    void reset(Vtop &top) { top.s_program_TVALID = 0; }
    bool is_awaited() const { return has_moved_; }

    void drive(Vtop &top) {
        top.s_program_TVALID = offering_ = offering_ || !stalls_.next();
        std::memcpy(&top.s_program_TDATA, &program_[place_], sizeof top.s_program_TDATA);
    }

    void sample(Vtop &top) {
        has_moved_ = top.s_program_TREADY;
        if (offering_ && top.s_program_TREADY) {
            place_ = (place_ + sizeof top.s_program_TDATA) % program_.size();
            offering_ = false;
        }
    }

  private:
    Stalls stalls_;
    std::vector<uint8_t> program_;
    size_t place_ = 0;
    bool offering_ = false, has_moved_ = false;
};

#else

class EngineMemory {
  public:
    explicit EngineMemory(uint64_t seed) {
        for (uint64_t port = 0; port < NNET_WEIGHT_PORTS; port++)
            ports_.emplace_back(seed * (5 + 8 * port));
    }

    // What lies behind the program holds garbage.
    void fill(std::vector<uint8_t> program, size_t bytes) {
        writable_ = program.size();
        buffer_ = std::move(program);
        buffer_.resize(std::max(bytes, writable_), 0x5a);
    }

    void reset(Vtop &top) {
#define RESET_READS(n) PIN(n, ARREADY) = PIN(n, RVALID) = PIN(n, RRESP) = 0;
        EACH_PORT(RESET_READS)
#if NNET_ENGINE_WRITES
#define RESET_WRITES(n) PIN(n, AWREADY) = PIN(n, WREADY) = PIN(n, BVALID) = PIN(n, BRESP) = PIN(n, BID) = 0;
        EACH_PORT(RESET_WRITES)
#endif
    }

    bool is_awaited() const {
        const auto is_busy = [](const Port &port) { return !port.reads.empty() || !port.writes.empty(); };
        return std::any_of(ports_.begin(), ports_.end(), is_busy) && cycle_ - last_beat_ < LONGEST_SILENCE;
    }

    void drive(Vtop &top) {
        credit_ = std::min(credit_, 2.0 * NNET_WEIGHT_PORTS * BYTES) + NNET_BYTES_PER_CYCLE;
        // The ports take turns at being served first, and so do reads and writes.
        for (int turn = 0; turn < 2 * NNET_WEIGHT_PORTS; turn++) {
            const int channel = (turn + cycle_) % (2 * NNET_WEIGHT_PORTS);
            Port &port = ports_[channel % NNET_WEIGHT_PORTS];
            const bool reads = channel < NNET_WEIGHT_PORTS;
            bool &granted = reads ? port.offers_data : port.takes_data;
            const bool waits = reads ? !port.reads.empty() && port.reads[0].due <= cycle_ : !port.writes.empty();
            if (!granted && waits && credit_ >= BYTES && !port.data_stalls.next())
                granted = true, credit_ -= BYTES;
        }
#define DRIVE_READS(n) drive_reads(ports_[n], PIN(n, ARREADY), PIN(n, RVALID), &PIN(n, RDATA), PIN(n, RID), PIN(n, RLAST));
        EACH_PORT(DRIVE_READS)
#if NNET_ENGINE_WRITES
#define DRIVE_WRITES(n) drive_writes(ports_[n], PIN(n, AWREADY), PIN(n, WREADY), PIN(n, BVALID));
        EACH_PORT(DRIVE_WRITES)
#endif
    }

    void sample(Vtop &top) {
#define SAMPLE_READS(n)                                                                                                \
    if (PIN(n, RVALID) && PIN(n, RREADY))                                                                              \
        advance(ports_[n].reads, ports_[n].offers_data);                                                               \
    if (PIN(n, ARVALID) && PIN(n, ARREADY))                                                                            \
        ports_[n].reads.push_back(burst(PIN(n, ARADDR), PIN(n, ARLEN), PIN(n, ARID), 0));
        EACH_PORT(SAMPLE_READS)
#if NNET_ENGINE_WRITES
#define SAMPLE_WRITES(n)                                                                                               \
    if (PIN(n, BVALID) && PIN(n, BREADY))                                                                              \
        commit(ports_[n]);                                                                                             \
    if (PIN(n, WVALID) && PIN(n, WREADY))                                                                              \
        take(ports_[n], &PIN(n, WDATA), PIN(n, WLAST));                                                                \
    if (PIN(n, AWVALID) && PIN(n, AWREADY))                                                                            \
        ports_[n].writes.push_back(burst(PIN(n, AWADDR), PIN(n, AWLEN), 0, writable_));
        EACH_PORT(SAMPLE_WRITES)
#endif
        cycle_++;
    }

  private:
    static constexpr size_t BYTES = sizeof std::declval<Vtop>().m_axi_weights0_RDATA;
    static constexpr uint64_t LONGEST_SILENCE = 1000 + NNET_MEMORY_LATENCY;

    struct Burst {
        uint64_t offset, due;
        int beats, id;
        std::vector<uint8_t> data;
    };

    struct Port {
        explicit Port(uint64_t seed) : address_stalls(seed, 64), data_stalls(3 * seed, 64) {}
        Stalls address_stalls, data_stalls;
        std::deque<Burst> reads, writes, answers;
        bool offers_data = false, takes_data = false;
    };

    Burst burst(uint64_t address, int length, int id, size_t lowest) const {
        const uint64_t offset = address - BUFFER, bytes = (length + 1) * BYTES;
        if (address / 4096 != (address + bytes - 1) / 4096)
            fail(BROKE_PROTOCOL, "a burst crosses 4 KB");
        if (offset < lowest || offset > buffer_.size() || offset + bytes > buffer_.size())
            fail(BROKE_PROTOCOL, "a burst lies outside the engine's part of the buffer");
        return {offset, cycle_ + NNET_MEMORY_LATENCY, length + 1, id, {}};
    }

    void drive_reads(Port &port, CData &arready, CData &rvalid, void *rdata, CData &rid, CData &rlast) {
        arready = !port.address_stalls.next();
        rvalid = port.offers_data;
        std::memset(rdata, 0xa5, BYTES);
        if (port.offers_data) {
            std::memcpy(rdata, &buffer_[port.reads[0].offset], BYTES);
            rid = port.reads[0].id, rlast = port.reads[0].beats == 1;
        }
    }

    void drive_writes(Port &port, CData &awready, CData &wready, CData &bvalid) {
        awready = !port.address_stalls.next();
        wready = port.takes_data;
        bvalid = !port.answers.empty() && port.answers[0].due <= cycle_;
    }

    void advance(std::deque<Burst> &bursts, bool &granted) {
        granted = false, last_beat_ = cycle_;
        bursts[0].offset += BYTES;
        if (--bursts[0].beats == 0)
            bursts.pop_front();
    }

    void take(Port &port, const void *wdata, bool wlast) {
        Burst &burst = port.writes[0];
        if (wlast != (burst.beats == 1))
            fail(BROKE_PROTOCOL, "WLAST does not end its burst");
        burst.data.insert(burst.data.end(), static_cast<const uint8_t *>(wdata), static_cast<const uint8_t *>(wdata) + BYTES);
        if (wlast)
            port.answers.push_back({burst.offset + BYTES - burst.data.size(), cycle_ + NNET_MEMORY_LATENCY, 0, 0, burst.data});
        advance(port.writes, port.takes_data);
    }

    // A write takes effect as late as it may: with its answer.
    void commit(Port &port) {
        std::copy(port.answers[0].data.begin(), port.answers[0].data.end(), &buffer_[port.answers[0].offset]);
        port.answers.pop_front();
    }

    std::vector<Port> ports_;
    std::vector<uint8_t> buffer_;
    size_t writable_ = 0;
    uint64_t cycle_ = 0, last_beat_ = 0;
    double credit_ = 0;
};

#endif
