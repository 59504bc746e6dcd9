// Runs a design's processes on bounded FIFOs. Reads and writes block, so the order of the processes' turns changes
// neither the words nor whether they all arrive. Each process therefore does a whole frame at once, and its moves are
// noted; they are then replayed against the FIFOs' depths. A replay that ends proves the depths free of deadlock.
#ifndef NNET_CPU_SIMULATION_H
#define NNET_CPU_SIMULATION_H

#include <cstdint>
#include <cstdio>
#include <deque>
#include <vector>

#include "hls_stream.h"

namespace nnet {
namespace cpu {

class simulation {
  public:
    static simulation &get() {
        static simulation only;
        return only;
    }

    template <class T>
    void bound(hls::stream<T> &stream, const char *name, std::size_t depth) {
        fifos_.emplace_back(std::uint32_t(fifos_.size()), name, depth);
        stream.keeper = &fifos_.back();
    }

    // Each after those that it reads from.
    void add(void (*run_frame)(std::size_t)) { processes_.push_back({run_frame, {}}); }

    // Prints each FIFO on which a process waits for ever. True if there is none.
    bool run(std::size_t frames) {
        for (std::size_t frame = 0; frame < frames; ++frame) {
            for (process &each : processes_) {
                running_ = &each;
                each.run_frame(frame);
            }
            for (bool moved = true; moved;) {
                moved = false;
                for (process &each : processes_)
                    moved |= replay(each);
            }
        }
        bool ended = true;
        for (const process &each : processes_)
            if (!each.moves.empty()) {
                std::printf("%s %s\n", each.moves[0].writes ? "full" : "empty", fifos_[each.moves[0].fifo].name);
                ended = false;
            }
        return ended;
    }

  private:
    struct move {
        std::uint32_t fifo : 31, writes : 1;
    };

    struct process {
        void (*run_frame)(std::size_t);
        std::deque<move> moves; // not yet replayed
    };

    struct fifo final : stream_keeper {
        fifo(std::uint32_t number, const char *name, std::size_t depth) : number(number), name(name), depth(depth) {}
        void note(bool writes) override { get().running_->moves.push_back({number, writes}); }

        std::uint32_t number;
        const char *name;
        std::size_t depth, words = 0;
    };

    // Until it blocks. True if it moved at all.
    bool replay(process &which) {
        bool moved = false;
        for (; !which.moves.empty(); which.moves.pop_front(), moved = true) {
            const move next = which.moves.front();
            fifo &link = fifos_[next.fifo];
            if (link.words == (next.writes ? link.depth : 0))
                break;
            link.words += next.writes ? 1 : -1;
        }
        return moved;
    }

    std::vector<process> processes_;
    std::deque<fifo> fifos_;
    process *running_ = nullptr;
};

} // namespace cpu
} // namespace nnet

#endif
