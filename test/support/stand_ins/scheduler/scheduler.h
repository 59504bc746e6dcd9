// Runs firmware that is compiled with __SYNTHESIS__ cycle by cycle, as Vitis HLS documents the hardware that it builds.
// synthesis_form.py turns the firmware's pragmas into calls of this file.
//
// - A process is a coroutine that is called again and again. A pipelined call, or a trip of a pipelined loop, is an
//   iteration: it takes its words in one cycle, and its writes can be read `latency` cycles later.
// - A write to a full FIFO stalls the whole pipeline. A missing input stalls it too, unless its style is flp.
// - A pipelined loop drains before the code after it runs.
// - A FIFO's flags are registers, so a move shows in the next cycle.
// - Unless a region disables start propagation, each call of a consumer takes a token that a call of its producer made.
// - Each AXI4-Stream port has a register slice. Its writer stalls while the slice holds a word that is not accepted.
#ifndef TOOL_SCHEDULER_H
#define TOOL_SCHEDULER_H

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <ucontext.h>
#include <vector>

namespace tool {

struct fifo {
    std::string name;
    std::size_t depth = 2;
    std::deque<std::string> words;
    std::deque<std::string> outside; // of a port: the words that the test bench has yet to send, or has received
    bool refuses = false;            // of an output port: TREADY is low in this cycle

    bool has_word() const { return words.size() > (pushed_in_ == now() ? 1u : 0u); }
    bool has_room() const { return words.size() + (popped_in_ == now()) < depth; }

    void push(const std::string &word) {
        words.push_back(word);
        pushed_in_ = last_move() = now();
    }

    void pop() {
        words.pop_front();
        popped_in_ = last_move() = now();
    }

    static long long &now() {
        static long long cycle = 0;
        return cycle;
    }

    static long long &last_move() {
        static long long cycle = 0;
        return cycle;
    }

  private:
    long long pushed_in_ = -1, popped_in_ = -1;
};

// An array port of the top. Its FIFO has a word for each call.
struct array_port : fifo {
    void *data;
    std::size_t bytes;
    bool is_input;
};

static std::map<const void *, array_port> array_ports;
static std::map<const void *, fifo *> output_ports;
static std::map<std::string, int> options; // from the command line

inline int option(const std::string &name, int otherwise) { return options.count(name) ? options[name] : otherwise; }

class process;
static process *running = nullptr;
static std::deque<process *> processes;

class process {
  public:
    process(const std::string &name, std::vector<const void *> arguments, std::function<void()> body)
        : name(name), arguments(arguments), latency(option("latency:" + name, 2)), body_(body),
          stack_(static_cast<char *>(std::malloc(stack_bytes))) {
        getcontext(&own_);
        own_.uc_stack.ss_sp = stack_;
        own_.uc_stack.ss_size = stack_bytes;
        makecontext(&own_, [] { running->run(); }, 0);
        for (const void *argument : arguments)
            if (output_ports.count(argument))
                slices_.push_back(output_ports[argument]);
    }

    const std::string name;
    const std::vector<const void *> arguments;
    int latency;
    fifo *start_tokens = nullptr;
    std::vector<fifo *> consumers_tokens;

    void cycle() {
        if (!obstacle().empty() && (!awaited_ || !flushes_ || full_output() || stalled_slice()))
            return;
        ++age_;
        for (; !writes_.empty() && writes_.front().due <= age_; writes_.pop_front())
            writes_.front().target->push(writes_.front().word);
        if (awaited_ && !awaited_->has_word())
            return;
        running = this;
        swapcontext(&outer_, &own_);
        running = nullptr;
    }

    // Empty if it can go on.
    std::string obstacle() const {
        if (const fifo *slice = stalled_slice())
            return "its word on " + slice->name + " is not accepted";
        if (const fifo *full = full_output())
            return full->name + " is full";
        if (awaited_ && !awaited_->has_word())
            return awaited_->name + " is empty";
        return "";
    }

    void pipeline_call(int interval, bool flushes) {
        if (!call_is_iteration_)
            begin_iteration(interval, flushes);
        call_is_iteration_ = true;
    }

    void pipeline_trip(int interval, bool flushes) {
        if (!call_is_iteration_) // which unrolls its loops
            begin_iteration(interval, flushes);
    }

    void leave_loop() {
        if (call_is_iteration_)
            return;
        end_iteration();
        for (int cycle = 0; cycle < latency + 1; ++cycle)
            yield();
    }

    std::string read(fifo &source) {
        if (std::count(reads_.begin(), reads_.end(), &source)) // a FIFO moves one word in a cycle
            end_iteration();
        in_iteration_ = true;
        return take(source);
    }

    void write(fifo &target, const std::string &word) {
        for (const pending &earlier : unissued_)
            if (earlier.target == &target) {
                end_iteration();
                break;
            }
        in_iteration_ = true;
        unissued_.push_back({0, &target, word});
    }

  private:
    static const std::size_t stack_bytes = 8 << 20;

    struct pending {
        long long due;
        fifo *target;
        std::string word;
    };

    const fifo *stalled_slice() const {
        for (const fifo *slice : slices_)
            if (slice->refuses && slice->has_word())
                return slice;
        return nullptr;
    }

    const fifo *full_output() const {
        for (const pending &each : writes_) {
            if (each.due > age_ + 1)
                break;
            if (!each.target->has_room())
                return each.target;
        }
        return nullptr;
    }

    void yield() { swapcontext(&own_, &outer_); }

    void wait_for(fifo &source) {
        for (awaited_ = &source; !source.has_word();)
            yield();
        awaited_ = nullptr;
    }

    // The word leaves its FIFO only when the iteration has all of its inputs.
    std::string take(fifo &source) {
        wait_for(source);
        reads_.push_back(&source);
        return source.words.front();
    }

    void begin_iteration(int interval, bool flushes) {
        end_iteration();
        interval_ = std::max(interval, option("interval:" + name, 1));
        flushes_ = flushes;
        in_iteration_ = true;
    }

    void issue_writes(int cycles) {
        for (pending &each : unissued_)
            writes_.push_back({age_ + cycles, each.target, each.word});
        unissued_.clear();
    }

    void end_iteration() {
        if (!in_iteration_)
            return;
        for (fifo *source : reads_)
            source->pop();
        reads_.clear();
        issue_writes(std::max(latency - 1, 1)); // the FIFO takes the last cycle
        in_iteration_ = false;
        for (int cycle = 0; cycle < interval_; ++cycle)
            yield();
    }

    void pass_start_tokens() {
        if (start_tokens) {
            wait_for(*start_tokens);
            start_tokens->pop();
        }
        for (fifo *tokens : consumers_tokens) {
            while (!tokens->has_room())
                yield();
            tokens->push("");
        }
    }

    void run() {
        std::vector<array_port *> inputs, outputs;
        for (const void *argument : arguments)
            if (array_ports.count(argument))
                (array_ports[argument].is_input ? inputs : outputs).push_back(&array_ports[argument]);
        for (;;) {
            const long long began = age_;
            flushes_ = true; // waiting for a start stalls nothing
            pass_start_tokens();
            for (array_port *port : inputs)
                std::memcpy(port->data, take(*port).data(), port->bytes);
            call_is_iteration_ = false;
            body_();
            for (array_port *port : outputs)
                unissued_.push_back({0, port, std::string(static_cast<char *>(port->data), port->bytes)});
            end_iteration();
            issue_writes(1);
            if (age_ == began)
                yield();
        }
    }

    std::function<void()> body_;
    char *stack_;
    ucontext_t own_, outer_;
    long long age_ = 0; // the cycles in which its pipeline has moved
    int interval_ = 1;
    bool flushes_ = true, in_iteration_ = false, call_is_iteration_ = false;
    fifo *awaited_ = nullptr;
    std::vector<fifo *> reads_, slices_;
    std::vector<pending> unissued_;
    std::deque<pending> writes_;
};

inline void write(fifo &target, const void *word, std::size_t bytes) {
    const std::string copy(static_cast<const char *>(word), bytes);
    if (running)
        running->write(target, copy);
    else
        target.outside.push_back(copy);
}

inline void read(fifo &source, void *word) {
    const std::string found = running ? running->read(source) : source.outside.at(0);
    if (!running)
        source.outside.pop_front();
    std::memcpy(word, found.data(), found.size());
}

inline bool is_empty(fifo &source) { return running ? !source.has_word() : source.outside.empty(); }

// What the pragmas become.

inline void stream(fifo &link, const char *name, int depth) {
    link.name = name;
    link.depth = depth;
}

inline void pipeline_call(int interval, bool flushes) { running->pipeline_call(interval, flushes); }
inline void pipeline_trip(int interval, bool flushes) { running->pipeline_trip(interval, flushes); }

struct pipelined_loop {
    bool entered = false;
    ~pipelined_loop() { running->leave_loop(); }
};

class region {
  public:
    explicit region(bool propagates_start) : propagates_start_(propagates_start) {}

    void add(const char *name, std::vector<const void *> arguments, std::function<void()> body) {
        process *const added = new process(name, arguments, body);
        for (std::size_t number = 0; propagates_start_ && number < members_.size(); ++number) {
            const std::vector<const void *> &others = members_[number]->arguments;
            if (std::find_first_of(others.begin(), others.end(), arguments.begin(), arguments.end()) == others.end())
                continue;
            // It has room for a token of each process on the way from the producer.
            added->start_tokens = new fifo;
            stream(*added->start_tokens, ("the FIFO of start tokens for " + added->name).c_str(),
                   int(members_.size() - number) + 1);
            members_[number]->consumers_tokens.push_back(added->start_tokens);
            break;
        }
        members_.push_back(added);
        processes.push_back(added);
    }

  private:
    bool propagates_start_;
    std::vector<process *> members_;
};

} // namespace tool

#endif
