// What lies around the IP: a source or a sink on each port, and the loader IP's gate. It prints what it sees.
#ifndef TOOL_SURROUNDINGS_H
#define TOOL_SURROUNDINGS_H

#include <functional>
#include <random>

#include "scheduler.h"

namespace tool {

class surroundings {
  public:
    void parse_options(int count, char **words) {
        for (int i = 0; i < count; ++i) {
            const char *equals = std::strchr(words[i], '=');
            options[std::string(words[i], equals - words[i])] = std::atoi(equals + 1);
        }
        random_.seed(option("stall_seed", 0));
    }

    void add_input(fifo &port, const char *name) { inputs_.push_back(&named(port, name)); }
    void add_records(fifo &port, const char *name) { records_ = &named(port, name); }
    void add_fetched(fifo &port, const char *name) { fetched_.push_back(&named(port, name)); }
    void add_flag(fifo &port, const char *name) { output_ports[&port] = flag_ = &named(port, name); }

    // `answer` takes an index from one port, and puts its row on the other.
    void add_table(fifo &asked, fifo &fetched, const char *name, std::function<void()> answer) {
        output_ports[&asked] = &named(asked, name);
        tables_.push_back({&asked, &named(fetched, name), answer});
    }

    void add_output(fifo &port, const char *name, std::size_t words_of_frame) {
        output_ports[&port] = &named(port, name);
        outputs_.push_back({&port, words_of_frame});
    }

    fifo &add_array(void *data, std::size_t bytes, const char *name, bool is_input) {
        array_port &port = array_ports[data];
        port.data = data;
        port.bytes = bytes;
        port.is_input = is_input;
        if (is_input)
            inputs_.push_back(&named(port, name));
        else
            outputs_.push_back({&named(port, name), 1});
        return port;
    }

    // Until all frames have come out. False, with a line for each process that waits, if the design hangs.
    bool run(std::size_t frames) {
        frames_ = frames;
        finished_ = 0;
        input_words_ = inputs_[0]->outside.size();
        fetched_words_.clear();
        for (fifo *port : fetched_)
            fetched_words_.push_back(port->outside.size());
        const int patience = option("patience", 1000);
        long long last_frame = 0;
        for (fifo::last_move() = fifo::now(); fifo::now() - fifo::last_move() < patience; ++fifo::now()) {
            drain();
            feed();
            for (table &each : tables_)
                serve(each);
            for (process *each : processes)
                each->cycle();
            // The flag may follow the last frame, and a process with no inputs may move words for ever.
            last_frame = finished_ < frames ? fifo::now() : last_frame;
            if (fifo::now() - last_frame > patience)
                break;
        }
        for (process *each : processes)
            if (finished_ < frames && !each->obstacle().empty())
                std::printf("waits %s: %s\n", each->name.c_str(), each->obstacle().c_str());
        return finished_ == frames;
    }

  private:
    static const int settling_cycles = 64; // for which the loader keeps its gate shut after the last record

    struct output {
        fifo *port;
        std::size_t words_of_frame;
    };

    struct table {
        fifo *asked, *fetched;
        std::function<void()> answer;
    };

    static fifo &named(fifo &port, const char *name) {
        port.name = name;
        return port;
    }

    bool pauses() { return option("stall_seed", 0) && random_() % 3 == 0; }

    bool offer(fifo &port) {
        if (port.outside.empty() || !port.has_room() || pauses())
            return false;
        port.push(port.outside.front());
        port.outside.pop_front();
        return true;
    }

    void feed() {
        if (records_ && offer(*records_))
            gate_opens_ = fifo::now() + settling_cycles;
        const bool is_loading = (records_ && !records_->outside.empty()) || fifo::now() < gate_opens_;
        if (is_loading && option("gate", 1))
            return;
        for (fifo *port : inputs_) {
            const bool is_first = port == inputs_[0] && port->outside.size() == input_words_;
            if (offer(*port) && is_first)
                std::printf("start %lld\n", fifo::now());
        }
        // The loader reads the weights of a frame only once that frame has begun.
        const std::size_t unbegun = inputs_[0]->outside.size() / (input_words_ / frames_);
        for (std::size_t number = 0; number < fetched_.size(); ++number)
            if (fetched_[number]->outside.size() > unbegun * (fetched_words_[number] / frames_))
                offer(*fetched_[number]);
    }

    static void accept(fifo &port) {
        if (port.refuses || !port.has_word())
            return;
        port.outside.push_back(port.words.front());
        port.pop();
    }

    // At once, as the memory's latency is counted in that of the layer's process.
    void serve(table &which) {
        which.asked->refuses = pauses();
        accept(*which.asked);
        if (!which.asked->outside.empty())
            which.answer();
        offer(*which.fetched);
    }

    void drain() {
        std::size_t whole = frames_;
        for (const output &each : outputs_) {
            each.port->refuses = pauses();
            accept(*each.port);
            whole = std::min(whole, each.port->outside.size() / each.words_of_frame);
        }
        for (; finished_ < whole; ++finished_)
            std::printf("frame %lld\n", fifo::now());
        if (flag_) {
            flag_->refuses = !option("flag_ready", 1);
            accept(*flag_);
        }
    }

    std::vector<fifo *> inputs_, fetched_;
    std::vector<output> outputs_;
    std::vector<table> tables_;
    std::vector<std::size_t> fetched_words_;
    fifo *records_ = nullptr, *flag_ = nullptr;
    std::size_t frames_ = 0, finished_ = 0, input_words_ = 0;
    long long gate_opens_ = 0;
    std::minstd_rand random_;
};

} // namespace tool

#endif
