"""The commands' arguments, and their help."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NoReturn

from hls4ml_q._version import __version__
from hls4ml_q.cli import commands
from hls4ml_q.cli.sources import BOARD, CLOCK, DESIGN_SETTINGS, FOLDER_SETTINGS, TARGET, Setting
from hls4ml_q.config.project import KEYWORDS
from hls4ml_q.config.values import fold
from hls4ml_q.errors import Call, suggest
from hls4ml_q.quantization.judging import TASKS

_OVERVIEW = """\
example:
  hls4ml-q convert model.onnx -d prj --board pynq-z2 --clock 10 --target-fps 1e4
  hls4ml-q verify prj
  hls4ml-q build prj --synthesis --export

'hls4ml-q COMMAND --help' describes a command."""
_DATA_HELP = ".npy, .npz, .csv, .tsv or .dat; once, or once for each input"
_STEPS = {
    "csim": (["-c", "--simulation"], "C simulation"),
    "synth": (["-s", "--synthesis"], "synthesis"),
    "cosim": (["-r", "--co-simulation"], "C/RTL co-simulation"),
    "validation": (["-v", "--validation"], "compare the results of both simulations"),
    "export": (["-e", "--export"], "package the IP"),
    "vsynth": (["--vivado-synthesis"], "logic synthesis in Vivado"),
    "all": (["-a", "--all"], "all of the above"),
    "bitfile": (["--bitfile"], "a bitstream and a driver for the board"),
}
_OPERANDS = {**dict.fromkeys(["build", "program", "virtual-board", "report"], "PROJECT"), "weights": "PROJECT NEW.onnx"}
_COMMAND_OF_CALL = {"write": "convert", "load_saved_model": "convert"}


def in_command(keyword: str, value: Any) -> str:
    """How a remedy's keyword is spelled here. One that has no option is given as its key in the YAML file."""
    if isinstance(value, Call):
        return f"'hls4ml-q {_COMMAND_OF_CALL.get(value, value)}'"
    key = KEYWORDS.get(keyword, keyword)
    flags = {fold(setting.key.split(".")[-1]): setting.flags[-1] for setting in (*FOLDER_SETTINGS, *DESIGN_SETTINGS)}
    flags |= {fold(step): names[-1] for step, (names, _) in _STEPS.items()}
    if fold(key) not in flags and key[0].isupper():
        return f"'{key}: {value}' in the YAML file"
    flag = flags.get(fold(key), f"--{keyword.replace('_', '-')}")
    if isinstance(value, bool):
        return flag if value else f"no {flag}"
    return f"{flag} {shlex.quote(str(value))}"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break with the next option.
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        parsed, unknown = super().parse_known_args(args, namespace)
        if options := [word.partition("=")[0] for word in unknown if word.startswith("-")]:
            self.error(f"unknown option {options[0]}. {suggest(options[0], self._option_string_actions)}")
        return parsed, unknown

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"hls4ml-q: error: {message}\nSee '{self.prog} --help'.\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="hls4ml-q", description="Compile quantized ONNX networks to FPGA IP.", epilog=_OVERVIEW)
    parser.add_argument("--version", action="version", version=f"hls4ml-q {__version__}")
    subparsers = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], int], what: str, example: str) -> argparse.ArgumentParser:
        name = run.__name__.replace("_", "-")
        sub = subparsers.add_parser(
            name,
            help=what,
            usage=f"hls4ml-q {name} [options] {_OPERANDS.get(name, 'SOURCE')}",
            description=f"{what[0].upper()}{what[1:]}.",
            epilog=f"example:\n  hls4ml-q {name} {example}",
        )
        sub.add_argument("--json", action="store_true", help="print the result as JSON")
        sub.add_argument("--verbose", action="store_true", help="log every note, and each program that is run")
        sub.set_defaults(run=run)
        return sub

    _config(command(commands.config, "write a commented YAML configuration", "model.onnx -g name -o model.yml"))
    _convert(command(commands.convert, "write a project from a model or a configuration", "model.yml"))
    _predict(command(commands.predict, "run the firmware on samples", "prj -i x.npy -o y.npy"))
    _verify(command(commands.verify, "compare the firmware with the ONNX graph", "prj -i x.npy"))
    estimate = command(commands.estimate, "show cycles and resources, without any tool", "model.onnx --target-fps 1e4")
    _add_model(estimate, DESIGN_SETTINGS)
    _build(command(commands.build, "run the backend's tools on a project", "prj --synthesis --export"))
    _program(command(commands.program, "write a project's bitstream and weights to its board", "prj"))
    _add_project(command(commands.virtual_board, "simulate a project's board behind a serial port", "prj"))
    _weights(command(commands.weights, "load a retrained model's weights into a project", "prj retrained.onnx"))
    _report(command(commands.report, "show the results of a project's builds", "prj --html"))
    example = "net.onnx --data x.npy --labels y.npy -o net_q.onnx"
    _quantize(command(commands.quantize, "find the cheapest bit widths that keep a float model's accuracy", example))
    _explore(command(commands.explore, "sweep frame rates, clocks and boards", "model.onnx --target-fps 1e3 1e4 1e5"))
    return parser


def _add_settings(parser: argparse.ArgumentParser, settings: Iterable[Setting]) -> None:
    group = parser.add_argument_group("settings")
    for setting in settings:
        action = "append" if setting.gather else "store"
        group.add_argument(*setting.flags, action=action, dest=setting.key, metavar=setting.metavar, help=setting.help)


def _add_model(parser: argparse.ArgumentParser, settings: Iterable[Setting]) -> None:
    what = "an ONNX file, a YAML file, a project folder or a saved model (.fml, .zip)"
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=what)
    parser.add_argument("-c", "--config", metavar="FILE", help="a YAML file; options override its keys")
    parser.add_argument("-m", "--model", metavar="FILE", help="an ONNX file; overrides the YAML's OnnxModel")
    if FOLDER_SETTINGS[0] not in settings:  # there, -p is the project's name
        parser.add_argument("-p", "--project", metavar="DIR", help="a project folder")
    _add_settings(parser, settings)


def _add_project(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="PROJECT", help="a folder that 'convert' wrote")
    parser.add_argument("-p", "--project", metavar="DIR", help="the same, as an option")
    parser.add_argument("-l", "--list-options", action="help", help="the same as --help")


def _config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="SOURCE", help="an ONNX file")
    parser.add_argument("-m", "--model", metavar="FILE", help="the same, as an option")
    parser.add_argument("-o", "--output", metavar="FILE", help="where to write; .yml is added (default: stdout)")
    parser.add_argument(
        "-g", "--granularity", default="model", metavar="LEVEL", help="model (default), type or name: entries to add"
    )
    parser.add_argument(
        "--calibration-data", action="append", metavar="FILE", help="samples to calibrate unquantized tensors on"
    )
    settings = [replace(s, flags=("-c", *s.flags)) if s is CLOCK else s for s in DESIGN_SETTINGS]
    _add_settings(parser, [*FOLDER_SETTINGS, *settings])


def _convert(parser: argparse.ArgumentParser) -> None:
    _add_model(parser, [*FOLDER_SETTINGS, *DESIGN_SETTINGS])


def _predict(parser: argparse.ArgumentParser) -> None:
    _add_model(parser, DESIGN_SETTINGS)
    parser.add_argument("-i", "--input", action="append", metavar="FILE", help=f"{_DATA_HELP} (default: InputData)")
    parser.add_argument("-o", "--output", metavar="FILE", help="in one of those formats (default: stdout)")
    way = parser.add_mutually_exclusive_group()
    way.add_argument("--threads", type=int, metavar="N", help="default: every core")
    way.add_argument("--simulate", action="store_true", help="run the folded kernels, or the RTL; slower")


def _verify(parser: argparse.ArgumentParser) -> None:
    _add_model(parser, DESIGN_SETTINGS)
    parser.add_argument("-i", "--input", action="append", metavar="FILE", help=f"{_DATA_HELP} (default: drawn samples)")
    parser.add_argument(
        "--tolerance", type=float, metavar="X", help="fraction of an output's spread, if approximate (default: 0.01)"
    )


def _build(parser: argparse.ArgumentParser) -> None:
    _add_project(parser)
    steps = parser.add_argument_group("steps (default: C simulation and synthesis)")
    for step, (flags, what) in _STEPS.items():
        steps.add_argument(*flags, dest=step, action="store_true", help=what)
    parser.add_argument("--reset", action="store_true", help="clear the tool's earlier results first")
    parser.add_argument("--waveform", action="store_true", help="record a waveform in co-simulation")
    parser.add_argument("--log-to-stdout", action="store_true", help="show the tools' own output")


def _program(parser: argparse.ArgumentParser) -> None:
    _add_project(parser)
    parser.add_argument("--volatile", action="store_true", help="load the bitstream into the FPGA, not into its flash")


def _weights(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="PROJECT", help="a folder that was converted with ReloadableWeights")
    parser.add_argument("retrained", metavar="NEW.onnx", help="an export of the same architecture")
    parser.set_defaults(project=None)


def _report(parser: argparse.ArgumentParser) -> None:
    _add_project(parser)
    parser.add_argument("-f", "--full", action="store_true", help="also show the tools' own reports")
    parser.add_argument("--html", action="store_true", help="write one self-contained web page")
    parser.add_argument("-o", "--output", metavar="FILE", help="that page (default: PROJECT/report.html)")


def _quantize(parser: argparse.ArgumentParser) -> None:
    _add_model(parser, DESIGN_SETTINGS)
    parser.add_argument("--data", action="append", required=True, metavar="FILE", help=_DATA_HELP)
    parser.add_argument("--labels", metavar="FILE", help="class indices or regression targets, one row per sample")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the QONNX file to write")
    parser.add_argument("--max-loss", default=0.01, metavar="X", help="the drop in accuracy to allow (default: 0.01)")
    parser.add_argument("--task", choices=TASKS, help="if it cannot be inferred from the labels and the model")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="seed of the calibration and validation split")
    _add_search(parser, "quantization")


def _add_search(parser: argparse.ArgumentParser, folder: str) -> None:
    parser.add_argument("-d", "--dir", default=folder, help=f"where results are kept (default: {folder})")
    parser.add_argument("--workers", type=int, metavar="N", help="local processes")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the cluster of this Dask scheduler")
    parser.add_argument("--restart", action="store_true", help="run every point, also those that have a result")
    parser.add_argument("--plot", metavar="FILE", help="save a plot of the Pareto front")


def _explore(parser: argparse.ArgumentParser) -> None:
    axes = {TARGET: "target_fps", CLOCK: "clock_periods", BOARD: "boards"}
    _add_model(parser, [setting for setting in DESIGN_SETTINGS if setting not in axes])
    sweep = parser.add_argument_group("the sweep: every combination of")
    for setting, name in axes.items():
        sweep.add_argument(*setting.flags, dest=name, nargs="+", metavar=setting.metavar, help=setting.help)
    parser.add_argument("--build", action="store_true", help="synthesize each point, instead of estimating it")
    parser.add_argument("--all", action="store_true", help="show every point, not only the Pareto front")
    _add_search(parser, "exploration")
