// Loads a model's library, and spreads a batch of samples over threads without the GIL.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

namespace py = pybind11;

#if defined(__x86_64__) && defined(__GLIBC__)
#define WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

namespace {

// What is wrong with a batch's values.
struct Findings {
    std::int64_t not_finite = 0, clipped = 0;
};

// Real values to codes: round((x * gain + bias) / divisor) + zero within [low, high], or for `sign` whether that
// quotient is 0 or more. Codes stay doubles, which hold them exactly and convert quickly.
struct Encoder {
    double gain, bias, divisor, low, high, zero;
    bool sign;
    std::vector<std::int32_t> order; // for each place in the stream, the element of the sample; empty if they agree

    template <class T>
    inline __attribute__((always_inline)) Findings encode(const T *__restrict x, double *__restrict codes,
                                                          std::size_t count) const {
        const double g = gain, b = bias, d = divisor, z = zero, lo = low - zero, hi = high - zero;
        // Adding 1.5 * 2^52 rounds half to even. Without limits the values are codes already, and may be too wide.
        const double rounder = low < -1e300 ? 0 : 6755399441055744.0;
        std::int64_t not_finite = 0, clipped = 0;
        for (std::size_t i = 0; i < count; ++i) {
            const double value = x[i], scaled = d == 1 ? value * g + b : (value * g + b) / d;
            const double rounded = sign ? (scaled >= 0 ? hi : lo) : (scaled + rounder) - rounder;
            const double raised = rounded > lo ? rounded : lo, kept = raised < hi ? raised : hi;
            not_finite += value - value != 0;
            clipped += kept != rounded;
            codes[i] = kept + z;
        }
        return {not_finite, clipped};
    }
};

WIDEST_VECTORS Findings encode(const Encoder &encoder, const float *x, double *codes, std::size_t count) {
    return encoder.encode(x, codes, count);
}

WIDEST_VECTORS Findings encode(const Encoder &encoder, const double *x, double *codes, std::size_t count) {
    return encoder.encode(x, codes, count);
}

// The limits of a tensor's codes, which repeat along it.
struct Watch {
    std::size_t tensor, size;
    std::vector<double> low, high;
};

WIDEST_VECTORS bool is_exceeded(const Watch &watch, const double *codes) {
    const double *low = watch.low.data(), *high = watch.high.data();
    const std::size_t period = watch.low.size();
    std::int64_t beyond = 0;
    if (period == 1)
        for (std::size_t i = 0; i < watch.size; ++i)
            beyond += (codes[i] < *low) | (codes[i] > *high);
    else
        for (const double *end = codes + watch.size; codes < end; codes += period)
            for (std::size_t i = 0; i < period; ++i)
                beyond += (codes[i] < low[i]) | (codes[i] > high[i]);
    return beyond;
}

// Set from another thread, it ends a run after the samples that are under way.
struct Stop {
    std::atomic<bool> requested{false};
};

struct Batch {
    const char *data;
    std::size_t size; // of a sample
    bool single_precision;
};

class Library {
  public:
    Library(const std::string &path, const std::string &weights, std::vector<Watch> watches)
        : handle_(dlopen(path.c_str(), RTLD_NOW), &dlclose), watches_(std::move(watches)) {
        if (!handle_)
            throw std::runtime_error(dlerror());
        if (dlsym(handle_.get(), "nnet_run_frames")) {
            run_ = symbol<void (*)(char *, const double *const *, double *const *, int)>("nnet_run_frames");
            frames_ = symbol<int (*)()>("nnet_frames_at_once")();
        } else { // a project of the first two releases
            const auto run = symbol<void (*)(char *, const double *const *, double *const *)>("nnet_run");
            run_ = [run](char *workspace, auto inputs, auto tensors, int) { run(workspace, inputs, tensors); };
        }
        workspace_bytes_ = symbol<std::size_t (*)()>("nnet_workspace_bytes")();
        if (const char *problem = symbol<const char *(*)(const char *)>("nnet_load")(weights.c_str()))
            throw std::runtime_error(problem);
    }

    // `tensors` has an entry for each of the firmware's tensors: an array `(N, size)` to fill with its codes, or None.
    // `exceeded`, `(N, watches)`, is filled too.
    std::vector<Findings> run(const std::vector<py::array> &inputs, const std::vector<Encoder> &encoders,
                              std::vector<std::optional<py::array_t<double>>> &tensors, py::array_t<bool> &exceeded,
                              std::size_t threads, const Stop &stop) {
        const std::size_t samples = inputs.at(0).shape(0);
        std::vector<Batch> batches;
        for (const py::array &input : inputs)
            batches.push_back(
                {static_cast<const char *>(input.data()), std::size_t(input.shape(1)), input.itemsize() == 4});
        std::vector<std::pair<double *, std::size_t>> results;
        for (auto &tensor : tensors)
            results.emplace_back(tensor ? tensor->mutable_data() : nullptr, tensor ? tensor->shape(1) : 0);
        bool *const marks = exceeded.mutable_data();

        threads = std::max<std::size_t>(1, std::min(threads, (samples + frames_ - 1) / frames_));
        std::vector<Worker> workers;
        for (std::size_t i = 0; i < threads; ++i)
            workers.emplace_back(workspace(), batches, results.size(), watches_, frames_);

        py::gil_scoped_release unlocked;
        const std::size_t stride = frames_ * std::clamp<std::size_t>(samples / (threads * frames_ * 16), 1, 256);
        std::atomic<std::size_t> next{0};
        auto work = [&](Worker &worker) {
            for (std::size_t first; (first = next.fetch_add(stride)) < samples && !stop.requested;)
                for (std::size_t sample = first, end = std::min(first + stride, samples);
                     sample < end && !stop.requested; sample += frames_)
                    run_samples(worker, sample, std::min(frames_, end - sample), batches, encoders, results, marks);
        };
        std::vector<std::thread> helpers;
        try {
            for (std::size_t i = 1; i < threads; ++i)
                helpers.emplace_back(work, std::ref(workers[i]));
        } catch (const std::system_error &) {
            // The threads that did start share the work.
        }
        work(workers[0]);
        for (std::thread &helper : helpers)
            helper.join();

        std::vector<Findings> findings(inputs.size());
        const std::lock_guard<std::mutex> lock(mutex_);
        for (Worker &worker : workers) {
            for (std::size_t port = 0; port < findings.size(); ++port) {
                findings[port].not_finite += worker.findings[port].not_finite;
                findings[port].clipped += worker.findings[port].clipped;
            }
            idle_workspaces_.push_back(std::move(worker.workspace));
        }
        return findings;
    }

    // The next sample is the first of a signal.
    void start_signal() const { symbol<void (*)()>("nnet_start_signal")(); }

  private:
    using Workspace = std::unique_ptr<char[]>;

    // One thread's memory. What it writes is padded, so that two threads never share a cache line.
    struct Worker {
        Worker(Workspace memory, const std::vector<Batch> &batches, std::size_t tensor_count,
               const std::vector<Watch> &watches, std::size_t frames)
            : workspace(std::move(memory)), findings(batches.size() + padding), tensors(tensor_count + padding) {
            for (const Batch &batch : batches) {
                codes.emplace_back((frames + 1) * batch.size + padding);
                inputs.push_back(codes.back().data());
            }
            for (const Watch &watch : watches)
                watched.emplace_back(new double[frames * watch.size + padding]);
        }
        static constexpr std::size_t padding = 16;
        Workspace workspace;
        std::vector<Findings> findings;
        std::vector<double *> tensors;
        std::vector<std::vector<double>> codes; // each frame's in stream order, then one in the sample's own
        std::vector<const double *> inputs;
        std::vector<std::unique_ptr<double[]>> watched;
    };

    void encode_sample(Worker &worker, std::size_t port, const Batch &batch, const Encoder &encoder, std::size_t sample,
                       std::size_t frame) const {
        double *const streamed = worker.codes[port].data() + frame * batch.size;
        double *const codes = encoder.order.empty() ? streamed : worker.codes[port].data() + frames_ * batch.size;
        const std::size_t first = sample * batch.size;
        const Findings found =
            batch.single_precision
                ? encode(encoder, reinterpret_cast<const float *>(batch.data) + first, codes, batch.size)
                : encode(encoder, reinterpret_cast<const double *>(batch.data) + first, codes, batch.size);
        for (std::size_t i = 0; i < encoder.order.size(); ++i)
            streamed[i] = codes[encoder.order[i]];
        worker.findings[port].not_finite += found.not_finite;
        worker.findings[port].clipped += found.clipped;
    }

    void run_samples(Worker &worker, std::size_t first, std::size_t count, const std::vector<Batch> &batches,
                     const std::vector<Encoder> &encoders, const std::vector<std::pair<double *, std::size_t>> &results,
                     bool *exceeded) const {
        for (std::size_t port = 0; port < batches.size(); ++port)
            for (std::size_t frame = 0; frame < count; ++frame)
                encode_sample(worker, port, batches[port], encoders[port], first + frame, frame);
        for (std::size_t i = 0; i < results.size(); ++i)
            worker.tensors[i] = results[i].first ? results[i].first + first * results[i].second : nullptr;
        for (std::size_t i = 0; i < watches_.size(); ++i)
            if (double *&record = worker.tensors[watches_[i].tensor]; !record)
                record = worker.watched[i].get();
        run_(worker.workspace.get(), worker.inputs.data(), worker.tensors.data(), int(count));
        for (std::size_t frame = 0; frame < count; ++frame)
            for (std::size_t i = 0; i < watches_.size(); ++i) {
                const double *codes = worker.tensors[watches_[i].tensor] + frame * watches_[i].size;
                exceeded[(first + frame) * watches_.size() + i] = is_exceeded(watches_[i], codes);
            }
    }

    // Workspaces are kept between calls, as touching fresh memory costs more than a small batch.
    Workspace workspace() {
        const std::lock_guard<std::mutex> lock(mutex_);
        if (idle_workspaces_.empty())
            return Workspace(new char[workspace_bytes_]);
        Workspace memory = std::move(idle_workspaces_.back());
        idle_workspaces_.pop_back();
        return memory;
    }

    template <class Function>
    Function symbol(const char *name) const {
        if (void *address = dlsym(handle_.get(), name))
            return reinterpret_cast<Function>(address);
        throw std::runtime_error(std::string("the library has no function ") + name);
    }

    std::unique_ptr<void, int (*)(void *)> handle_;
    std::vector<Watch> watches_;
    std::function<void(char *workspace, const double *const *inputs, double *const *tensors, int frames)> run_;
    std::size_t workspace_bytes_, frames_ = 1; // that the library runs at once
    std::mutex mutex_;
    std::vector<Workspace> idle_workspaces_;
};

} // namespace

PYBIND11_MODULE(_runner, module) {
    py::class_<Findings>(module, "Findings")
        .def_readonly("not_finite", &Findings::not_finite)
        .def_readonly("clipped", &Findings::clipped);
    py::class_<Encoder>(module, "Encoder")
        .def(py::init<double, double, double, double, double, double, bool, std::vector<std::int32_t>>());
    py::class_<Watch>(module, "Watch")
        .def(py::init<std::size_t, std::size_t, std::vector<double>, std::vector<double>>());
    py::class_<Stop>(module, "Stop").def(py::init<>()).def("request", [](Stop &stop) { stop.requested = true; });
    py::class_<Library>(module, "Library")
        .def(py::init<std::string, std::string, std::vector<Watch>>())
        .def("run", &Library::run)
        .def("start_signal", &Library::start_signal);
}
