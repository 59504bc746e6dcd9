"""What the boards' drivers share: checking and encoding inputs, decoding outputs, and the command line."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .image import WeightImage
from .port import Interface


def checked_inputs(interface: Interface, x: Any) -> list[np.ndarray]:
    """Real values `(N, *shape)` for each input."""
    ports = interface.inputs
    arrays = list(x) if len(ports) > 1 and isinstance(x, (list, tuple)) else [x]
    if len(arrays) != len(ports):
        raise ValueError(f"the model takes a list of {len(ports)} arrays, and got {len(arrays)}.")
    inputs = []
    for port, values in zip(ports, map(np.asarray, arrays)):
        if values.shape == port.shape:
            values = values[None]
        if values.shape[1:] != port.shape or not values.size:
            raise ValueError(f"input {port.name!r} has the shape {values.shape}, not N frames of {port.shape}.")
        if values.dtype.kind not in "biuf" or port.not_numbers(values).any():
            raise ValueError(f"input {port.name!r} holds values that are not finite real numbers.")
        if finding := port.misfit(values):
            raise ValueError(finding)
        if finding := port.overflow(values):
            if port.guessed:
                raise ValueError(finding)
            warnings.warn(finding, stacklevel=3)
        inputs.append(values)
    if len({len(values) for values in inputs}) > 1:
        raise ValueError(f"the inputs differ in their numbers of frames: {[len(values) for values in inputs]}.")
    return inputs


def encoded(interface: Interface, inputs: Sequence[np.ndarray]) -> np.ndarray:
    """The bytes of the frames, one after another."""
    codes = [port.encode(values) for port, values in zip(interface.inputs, inputs)]
    return interface.pack(interface.inputs, codes).ravel()


def decoded(interface: Interface, frames: np.ndarray, inputs: Sequence[np.ndarray]) -> Any:
    """From bytes `(N, frame)` to real values, in a list where there are several outputs."""
    codes = interface.unpack(interface.outputs, frames)
    ports = zip(interface.outputs, codes)
    outputs: list[np.ndarray] = [port.decode(values).astype(port.result_dtype(inputs)) for port, values in ports]
    return outputs if len(outputs) > 1 else outputs[0]


def read_image(path: Path) -> WeightImage:
    try:
        return WeightImage.from_bytes(path.read_bytes())
    except ValueError as problem:
        raise ValueError(f"{path} {problem}.") from None


def command_parser(timeout_help: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Run the network on the board.")
    parser.add_argument("inputs", nargs="+", help="a .npy file for each input")
    parser.add_argument("-o", "--output", required=True, help=".npy for one output, .npz for several")
    parser.add_argument("--timeout", type=float, default=10.0, help=timeout_help)
    parser.add_argument("--weights", help="a weight image to use in place of the one in this folder")
    return parser


def run_command(parser: argparse.ArgumentParser, open_board: Callable[[argparse.Namespace], Any]) -> None:
    arguments = parser.parse_args()
    try:
        inputs = [np.load(path) for path in arguments.inputs]
        accelerator = open_board(arguments)
        if arguments.weights:
            accelerator.load_weights(arguments.weights)
        outputs = accelerator.predict(inputs if len(inputs) > 1 else inputs[0])
        if isinstance(outputs, list):
            np.savez(arguments.output, *outputs)
        else:
            np.save(arguments.output, outputs)
    except (OSError, RuntimeError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
