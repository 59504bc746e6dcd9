"""Compiles a project's firmware as Vitis HLS sees it, and runs it on the scheduler of scheduler/scheduler.h."""

import math
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import jinja2
from firmware_text import CALL, FUNCTION, Firmware, process_name

SCHEDULER = Path(__file__).parent / "scheduler"
_HANG_STATUS = 3
_PIPELINE = re.compile(r"^( *for \(.*\{\n)?#pragma HLS pipeline II=(\S+)(.*)$", re.MULTILINE)
_STREAM = re.compile(r"^#pragma HLS stream variable=(\w+) depth=(\d+)$", re.MULTILINE)
_DECLARATION = re.compile(r"^ +([\w:]+ \w+;)$", re.MULTILINE)


class HangError(Exception):
    """Its text has a line for each process that waits."""


@dataclass(frozen=True)
class Run:
    codes: list  # of each frame's outputs, with the last weight image
    start: int  # the cycle in which the first word entered
    ends: list  # the cycle in which each frame's last word left
    flags: list  # the words of the overflow stream

    @property
    def latency(self):
        return self.ends[0] - self.start

    @property
    def intervals(self):
        return [later - earlier for earlier, later in zip(self.ends, self.ends[1:])]


def _pipeline_as_call(match):
    loop, interval, options = match.groups()
    arguments = f"({interval}, {str('style=flp' in options).lower()});"
    if loop:
        return (
            f"for (tool::pipelined_loop loop; !loop.entered; loop.entered = true) {loop}tool::pipeline_trip{arguments}"
        )
    return f"tool::pipeline_call{arguments}"


def _region_as_calls(match, firmware):
    """Its FIFOs outlast the call, and each of its calls is handed to the scheduler."""
    function = firmware.functions.get(match[1])
    if not (function and function.is_dataflow):
        return match[0]

    def as_process(call):
        callee = firmware.functions.get(call[1])
        if callee and callee.is_dataflow:
            return call[0]
        addresses = ", ".join(f"&{argument}" for argument in call[3].split(", "))
        return f'region.add("{process_name(call)}", {{{addresses}}}, [&] {{ {call[0]} }});'

    body = CALL.sub(as_process, _DECLARATION.sub(r"static \1", function.body))
    body = _STREAM.sub(r'tool::stream(\1, "\1", \2);', body)
    propagates = "disable_start_propagation" not in function.pragma("dataflow")
    # An array parameter is a pointer, which must outlast the call too.
    parameters = re.sub(r"(\w+)\[(\d+)\]", r"(&\1)[\2]", function.parameters)
    return f"void {match[1]}({parameters}) {{\ntool::region region({str(propagates).lower()});\n{body}}}\n"


def _main(firmware):
    top, ports = firmware.functions[firmware.top], firmware.ports
    for port in ports["inputs"] + ports["outputs"]:
        port["size"], port["slot_bits"] = math.prod(port["shape"]), 1 << (port["width"] - 1).bit_length()
    declarations = [re.sub(r"^const |&", "", each.strip()) for each in top.parameters.split(",")]
    parameters = {re.search(r"(\w+)(\[\d+\])?$", each)[1]: each for each in declarations}
    defines = (firmware.folder / "firmware/defines.h").read_text()
    layouts = re.findall(r"(typedef nnet::external_layout<[^;]*?(\w+);)", defines)
    fetched = [name for name in parameters if name.endswith("_fetched")]
    asked = {f"s_{name[2:-6]}_fetched": name for name in parameters if name.endswith("_asked")}
    beat_bits = ports["beat_bits"]
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(SCHEDULER), trim_blocks=True)
    return environment.get_template("main.cpp.j2").render(
        top=firmware.top,
        sources=firmware.sources,
        is_dataflow=top.is_dataflow,
        parameters=parameters,
        ports=ports,
        layouts={
            port: {"declaration": text, "name": name, "asked": asked.get(port)}
            for port, (text, name) in zip(fetched, layouts)
        },
        output_beats=beat_bits and sum(-(-port["size"] * port["slot_bits"] // beat_bits) for port in ports["outputs"]),
    )


class SynthesisForm:
    """`work` is a folder for the program. One that is there already is used again."""

    def __init__(self, folder, work, flags=()):
        self._firmware, self._work = Firmware(folder), Path(work)
        if not (self._work / "program").exists():
            self._compile(flags)

    def _compile(self, flags):
        root = self._firmware.folder
        for path in (path for path in (root / "firmware").rglob("*") if path.suffix in (".h", ".cpp", ".inc")):
            text = path.read_text()
            if path.suffix == ".cpp":
                text = FUNCTION.sub(lambda match: _region_as_calls(match, self._firmware), text)
            if path.name == f"{self._firmware.top}.h" and self._firmware.functions[self._firmware.top].is_dataflow:
                text = re.sub(r"(\w+_port)\[(\d+)\]", r"(&\1)[\2]", text)
            (copy := self._work / path.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(_PIPELINE.sub(_pipeline_as_call, text))
        (self._work / "main.cpp").write_text(_main(self._firmware))
        includes = [f"-I{SCHEDULER}", *flags, "-idirafter", "firmware/nnet_utils/cpu"]
        command = [os.environ.get("CXX", "g++"), "-std=c++14", "-w", *includes, "main.cpp", "-o", "program"]
        subprocess.run(command, cwd=self._work, check=True)

    def run(self, inputs, latencies=None, intervals=None, images=None, **options):
        """`inputs` is a file of frames. `latencies` and `intervals` are by process; scheduler.h has the defaults.

        The options are `stall_seed`, for ports that pause at random, and `gate=0` for a loader that holds nothing back.
        """
        slowest = self._firmware.estimate["IntervalCycles"]
        options = {"flag_ready": int(self._firmware.accepts_flag), "patience": 2 * slowest + 200, **options}
        options |= {f"latency:{name}": cycles for name, cycles in (latencies or {}).items()}
        options |= {f"interval:{name}": cycles for name, cycles in (intervals or {}).items()}
        folders = ":".join(map(str, images or [self._firmware.folder / "firmware/weights"]))
        results = self._work / "results.dat"
        command = [self._work / "program", inputs, results, folders, *(f"{k}={v}" for k, v in options.items())]
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode == _HANG_STATUS:
            raise HangError(run.stdout)
        assert run.returncode == 0, run.stdout + run.stderr

        def numbers(key):
            return [int(number) for number in re.findall(rf"^{key} (\d+)$", run.stdout, re.MULTILINE)]

        codes = [[int(code) for code in line.split()] for line in results.read_text().splitlines()]
        return Run(codes, numbers("start")[-1], numbers("frame")[-len(codes) :], numbers("overflow"))
