// The C interface of the library that predict() and trace() load.
#include "emulator/steps.h"

#define NNET_EXPORT extern "C" __attribute__((visibility("default")))

NNET_EXPORT const char *nnet_load(const char *folder) { return nnet_program.load(folder); }
NNET_EXPORT std::size_t nnet_workspace_bytes() { return nnet_program.workspace_bytes(); }
NNET_EXPORT int nnet_frames_at_once() { return 1; }

// `records` has an entry for each step: where its values go, or null.
NNET_EXPORT void nnet_run_frames(char *workspace, const double *const *inputs, double *const *records, int frames) {
    nnet_program.run(workspace, inputs, records, frames);
}

NNET_EXPORT void nnet_run(char *workspace, const double *const *inputs, double *const *records) {
    nnet_run_frames(workspace, inputs, records, 1);
}
