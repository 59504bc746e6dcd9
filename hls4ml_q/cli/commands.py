"""What each command does. Each returns the exit status."""

from __future__ import annotations

import contextlib
import logging
import shlex
import shutil
import signal
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np

from hls4ml_q import exploration
from hls4ml_q.backends.open_flow import programming
from hls4ml_q.backends.open_flow.virtual_board import simulated_board
from hls4ml_q.cli import sources
from hls4ml_q.cli.commented_yaml import commented_yaml, starting_config
from hls4ml_q.cli.console import print_json
from hls4ml_q.config.project import ProjectConfig
from hls4ml_q.config.yaml_io import to_yaml
from hls4ml_q.errors import ConfigError, DataError, ToolError
from hls4ml_q.project.folder import building
from hls4ml_q.quantization.quantize import quantize_config
from hls4ml_q.report import parse_vivado_report, print_vivado_report, read_vivado_report
from hls4ml_q.report.estimate import estimate_table
from hls4ml_q.report.html import write_html_report
from hls4ml_q.samples.data_files import check_destination, read_samples, rows_text, write_samples
from hls4ml_q.system.files import replacing, spare_name
from hls4ml_q.system.progress import progress, working
from hls4ml_q.system.tools import exit_on_termination
from hls4ml_q.technology.devices import find_device

log = logging.getLogger(__name__)

_ALL_STEPS = ("csim", "synth", "cosim", "validation", "export", "vsynth")


def config(args: Namespace) -> int:
    if bool(args.source) == bool(args.model):
        raise ConfigError("config needs one ONNX file. See --help.")
    given = sources.with_settings({"OnnxModel": args.source or args.model}, args)
    find_device(ProjectConfig(given))
    with working("Reading the model"):
        content = starting_config(given, args.granularity, args.calibration_data)
    if args.output:
        path = Path(args.output if args.output.lower().endswith(sources.YAML_SUFFIXES) else f"{args.output}.yml")
        _write_keeping_edits(path, commented_yaml(content).encode())
    if args.json:
        print_json(content)
    elif args.output:
        print(f"Wrote {path}. Edit it, then run: hls4ml-q convert {shlex.quote(str(path))}")
    else:
        print(commented_yaml(content), end="")
    return 0


def _write_keeping_edits(path: Path, data: bytes) -> None:
    if path.is_file() and path.read_bytes() != data:
        kept = shutil.copy2(path, spare_name(path))
        log.warning("The earlier %s is kept as %s.", path, kept)
    with replacing(path) as file:
        file.write(data)


def convert(args: Namespace) -> int:
    model = sources.convert(args)
    with working("Writing the project"):
        model.write()
    folder = model.config.get_output_dir()
    if args.json:
        print_json({"OutputDir": folder, "Estimate": model.estimate()})
    else:
        print(f"{model.summary()}\n\nWrote {folder}. Check it with: hls4ml-q verify {shlex.quote(folder)}")
    return 0


def predict(args: Namespace) -> int:
    with sources.opened_model(args) as model:
        interface = model._interface
        if not (files := args.input or model.config.get_config_value("InputData")):
            raise ConfigError("predict needs samples. Give --input FILE, or set InputData in the YAML file.")
        batches = read_samples(files, interface.inputs)
        if args.output:
            _check_not_an_input(Path(args.output), files if isinstance(files, list) else [files])
            check_destination(Path(args.output), interface.outputs)
        with working(f"Compiling, and running {len(batches[0]):,} samples"):
            result = model.simulate(batches) if args.simulate else model.predict(batches, args.threads)
    outputs = [result] if isinstance(result, np.ndarray) else result
    if args.output:
        write_samples(Path(args.output), outputs, interface.outputs)
    if args.json and args.output:
        print_json({"Samples": len(outputs[0]), "File": args.output})
    elif args.json:
        by_name = {port.tensor: output for port, output in zip(interface.outputs, outputs)}
        print_json({"Samples": len(outputs[0]), "Outputs": by_name})
    elif args.output:
        print(f"Wrote the results of {len(outputs[0]):,} samples to {args.output}.")
    else:
        sys.stdout.writelines(rows_text([sample[None] for sample in row]) for row in zip(*outputs))
    return 0


def _check_not_an_input(output: Path, inputs: list[object]) -> None:
    if output.exists() and any(
        isinstance(path, str) and Path(path).exists() and output.samefile(path) for path in inputs
    ):
        raise DataError(f"{output} holds the inputs, which would be lost. Write the results to another file.")


def verify(args: Namespace) -> int:
    with sources.opened_model(args) as model:
        batches = args.input and read_samples(args.input, model._interface.inputs)
        with working("Compiling and verifying"):
            result = model.verify(batches, tolerance=args.tolerance)
    if args.json:
        print_json({name.title().replace("_", ""): value for name, value in vars(result).items()})
    else:
        print(result)
    return 0 if result.ok else 1


def weights(args: Namespace) -> int:
    model = sources.link(sources.project_folder(args))
    with working("Loading the weights"):
        image = model.load_weights(args.retrained)
    if args.json:
        print_json({"File": str(image)})
    else:
        print(f"Wrote {image}. Copy it to the board, over the driver's copy, or pass it to load_weights.")
    return 0


def estimate(args: Namespace) -> int:
    with sources.opened_model(args) as model:
        figures = model.estimate()
    if args.json:
        print_json(figures)
    else:
        print(estimate_table(figures))
    return 0


def build(args: Namespace) -> int:
    steps = {step: args.all or vars(args)[step] for step in _ALL_STEPS}
    options = {option: vars(args)[option] for option in ("bitfile", "reset", "waveform", "log_to_stdout")}
    model = sources.link(sources.project_folder(args))
    # The tools' output must neither get into the JSON nor be written over.
    shown = contextlib.nullcontext() if args.log_to_stdout else working("Building")
    with shown, contextlib.redirect_stdout(sys.stderr if args.json else sys.stdout):
        results = model.build(**options, **(steps if any(steps.values()) or args.bitfile else {}))
    (print_json if args.json else print_vivado_report)(results)
    return 0


def program(args: Namespace) -> int:
    with sources.link(sources.project_folder(args))._project.opened() as project, building(project.folder):
        written = programming.program(project, args.volatile, echo=args.verbose and not args.json)
    if args.json:
        print_json({"Files": [str(path) for path in written]})
    else:
        driver = shlex.quote(str(written[-1].with_name("driver.py")))
        print(f"Programmed the {project.board}. Run it with: python {driver} x.npy -o y.npy --port PORT")
    return 0


def virtual_board(args: Namespace) -> int:
    linked = sources.link(sources.project_folder(args))._project
    with exit_on_termination(), contextlib.ExitStack() as running:
        with linked.opened() as project, working("Compiling the board"):
            board = running.enter_context(simulated_board(project))
        if args.json:
            print_json({"Port": board.port})
        else:
            print(board.port)
        sys.stdout.flush()
        progress.info("The virtual %s runs until you press Ctrl-C.", project.board)
        with contextlib.suppress(KeyboardInterrupt):
            if (status := board.process.wait()) != -signal.SIGINT:
                raise ToolError(f"the virtual board's simulation ended with status {status}.")
    return 0


def report(args: Namespace) -> int:
    folder = sources.project_folder(args)
    if args.full and (args.html or args.output or args.json):
        log.warning("--full has no effect: the tools' own reports are only printed, without --html or --json.")
    if args.html or args.output:
        with working("Drawing the report"):
            page = write_html_report(folder, args.output)
        if args.json:
            print_json({"File": str(page)})
        else:
            print(f"Wrote {page}.")
    elif args.json:
        print_json(parse_vivado_report(folder) or {"Estimate": sources.link(folder).estimate()})
    elif parse_vivado_report(folder):
        read_vivado_report(folder, args.full)
    else:
        table = estimate_table(sources.link(folder).estimate())
        print(f"{table}\n\nThere are no build results yet. Get them with: hls4ml-q build {shlex.quote(str(folder))}")
    return 0


def _check_writable(*files: str | None) -> None:
    """Before a long search."""
    for path in map(Path, filter(None, files)):
        if path.is_dir() or not path.parent.is_dir():
            raise DataError(f"cannot write {path}. Give a file in a folder that exists.")


def quantize(args: Namespace) -> int:
    given, path = sources.read_config(args), Path(args.output)
    _check_not_an_input(path, [str(given.get("OnnxModel")), *args.data, args.labels])
    _check_writable(args.output, args.plot)
    options = {"executor": args.scheduler, "workers": args.workers, "resume": not args.restart, "progress": True}
    found = quantize_config(
        given, args.data, args.labels, args.max_loss, None, args.task, args.seed, Path(args.dir), **options
    )
    _write_keeping_edits(path, found.model.SerializeToString())
    written = {"File": str(path)}
    if found.after["States"]:  # the ONNX file has no place for their types
        written["Config"] = str(yaml_file := path.with_suffix(".yml"))
        keys = {key: value for key, value in given.items() if key not in ("InputShape", "FormatVersion", "Chosen")}
        _write_keeping_edits(
            yaml_file, to_yaml(keys | {"OnnxModel": path.name, "HLSConfig": found.hls_config}).encode()
        )
    if args.json:
        print_json(written | found.as_dict())
    else:
        print(f"{found}\n\nWrote {' and '.join(written.values())}.")
    if args.plot:
        found.plot(args.plot)
    return 0 if found.met else 1


def explore(args: Namespace) -> int:
    _check_writable(args.plot)
    found = exploration.explore(
        sources.read_config(args),
        args.target_fps,
        args.clock_periods,
        args.boards,
        build=args.build,
        output_dir=args.dir,
        executor=args.scheduler,
        workers=args.workers,
        resume=not args.restart,
    )
    if args.json:
        print_json({"Points": found.points, "Front": found.front})
    else:
        print(found.table(args.all))
    if args.plot:
        found.plot(args.plot)
    return 1 if any(point["Error"] for point in found.points) else 0
