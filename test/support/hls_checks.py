"""Holds the form of a model's firmware that Vitis synthesizes to its layer graph and its estimate."""

import numpy as np
from graphs import random_inputs
from synthesis_form import SynthesisForm

from hls4ml_q.samples.data_files import rows_text


class Hardware:
    """A written project on the scheduler, with the pipeline depths that the planner expects."""

    def __init__(self, model, flags=()):
        self.model, self._work = model, model._design.folder / "scheduled"
        self._form = SynthesisForm(model._design.folder, self._work, flags)
        schedule = model._design.schedule
        self.latencies = {stage.name: stage.latency for stage in schedule.stages}
        if schedule.pipeline:
            self.latencies |= dict.fromkeys(["compute_frame", model._design.name], schedule.pipeline.latency + 1)

    def checked_run(self, frames=6, x=None, **options):
        """Consecutive frames, which must give the codes that NumPy computes from the layer graph."""
        graph = self.model._design.graph
        batches = random_inputs(graph, frames) if x is None else x
        codes = [layer.port.encode(batch) for layer, batch in zip(graph.inputs, batches, strict=True)]
        (inputs := self._work / "inputs.dat").write_text(rows_text(codes))
        run = self._form.run(inputs, **{"latencies": self.latencies, **options})
        expected = graph.evaluate(codes)
        assert run.codes == np.hstack([expected[layer.name].astype(object) for layer in graph.outputs]).tolist()
        return run


def assert_runs_as_planned(model, flags=(), x=None):
    """The same codes with stalls and with deeper pipelines, and without them the planned interval."""
    model.write()
    hardware, estimate = Hardware(model, flags), model.estimate()
    hardware.checked_run(x=x, stall_seed=1)
    hardware.checked_run(x=x, latencies={name: cycles + 3 for name, cycles in hardware.latencies.items()})
    frames = 6 + 2 * estimate["LatencyCycles"] // estimate["IntervalCycles"]
    run = hardware.checked_run(frames, x)
    settled = np.mean(run.intervals[len(run.intervals) // 2 :])
    assert settled <= estimate["IntervalCycles"] + estimate["DrainCycles"]
    return run
