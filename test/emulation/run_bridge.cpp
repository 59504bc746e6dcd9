// Runs a project's library as predict() does, where Python cannot: samples on stdin, output codes on stdout, as doubles.
#include <cstdio>
#include <cstdlib>
#include <vector>

extern "C" std::size_t nnet_workspace_bytes();
extern "C" const char *nnet_load(const char *folder);
extern "C" void nnet_run(char *workspace, const double *const *inputs, double *const *records);

// The arguments are the number of inputs, their sizes, and the step and the size of each output.
int main(int argc, char **argv) {
    if (nnet_load("emulator"))
        return 1;
    const int count = std::atoi(argv[1]);
    std::vector<std::vector<double>> inputs, outputs;
    std::vector<double *> ports, records(10000);
    for (int i = 0; i < count; ++i) {
        inputs.emplace_back(std::atoi(argv[2 + i]));
        ports.push_back(inputs.back().data());
    }
    for (int i = 2 + count; i < argc; i += 2) {
        outputs.emplace_back(std::atoi(argv[i + 1]));
        records[std::atoi(argv[i])] = outputs.back().data();
    }
    std::vector<char> workspace(nnet_workspace_bytes());
    for (;;) {
        for (std::vector<double> &input : inputs)
            if (!std::fread(input.data(), sizeof(double), input.size(), stdin))
                return 0;
        nnet_run(workspace.data(), ports.data(), records.data());
        for (const std::vector<double> &output : outputs)
            std::fwrite(output.data(), sizeof(double), output.size(), stdout);
    }
}
