// Runs the frames in tb_data/ through the emulator, and fails on any difference from the expected values.
#include "emulator/steps.h"
#include "firmware/nnet_utils/nnet_testbench.h"

typedef nnet::cpu::int128 nnet_value;

int main(int argc, char **argv) {
    if (argc != 3)
        nnet::fail("usage: myproject_test PROJECT_FOLDER RESULTS_FILE");
    const std::string folder = argv[1];
    if (const char *problem = nnet_program.load((folder + "/emulator").c_str()))
        nnet::fail(problem);
    nnet::frames<nnet_value> inputs(2738, folder + "/tb_data/input_codes.dat");
    nnet::frames<nnet_value> results(2738, inputs.count());
    std::vector<char> workspace(nnet_program.workspace_bytes());
    std::vector<nnet_value *> records(8);

    nnet::cpu::signal_starts = true;
    for (std::size_t frame = 0; frame < inputs.count(); ++frame) {
        const nnet_value *const ports[] = {
            inputs[frame] + 0, // x
        };
        records[7] = results[frame] + 0; // DequantizeLinear_11_out0
        nnet_program.run(workspace.data(), ports, records.data(), 1);
    }
    results.judge(folder, argv[2]);
    return 0;
}
