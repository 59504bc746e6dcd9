"""Recognizes the files of training frameworks, and says how to make ONNX of each."""

from __future__ import annotations

import io
import shlex
import zipfile
from pathlib import Path

_PICKLE_STARTS = (b"\x80\x02", b"\x80\x04", b"\x80\x05")


def framework_file(data: bytes, path: Path | None) -> str | None:
    """The rest of a sentence about the file, and on a line of its own the command. It is never run or unpickled."""
    given, result = (str(path), str(path.with_suffix(".onnx"))) if path else ("MODEL", "model.onnx")
    result = "exported.onnx" if result == given else result
    members = _members(data)
    if data[4:8] == b"TFL3":
        command = shlex.join(["python", "-m", "tf2onnx.convert", "--tflite", given, "--output", result])
        return f"is a TensorFlow Lite model. With tensorflow and tf2onnx installed, convert it to ONNX:\n  {command}"
    if data.startswith(b"\x89HDF") or "config.json" in members:
        command = _python("keras", f"keras.models.load_model({given!r}, compile=False), {result!r}")
        return f"is a Keras file. Load it for convert_from_keras_model, or export it to ONNX:\n  {command}"
    if "constants.pkl" in members:
        command = _python("torch", f"torch.jit.load({given!r}), {result!r}, input_shape=SHAPE")
        return f"is a TorchScript model. Export it to ONNX, with one sample's SHAPE such as (3, 32, 32):\n  {command}"
    if "data.pkl" in members or (data.startswith(_PICKLE_STARTS) and path and path.suffix in (".pt", ".pth")):
        return (
            "is a PyTorch checkpoint, which needs the model's own code. In Python, with one sample's SHAPE such as "
            f"(3, 32, 32):\n  model.load_state_dict(torch.load({given!r}))\n"
            f"  hls4ml_q.converters.export_to_onnx(model, {result!r}, input_shape=SHAPE)"
        )
    return "is a zip archive. Unpack it first" if data.startswith(b"PK\x03\x04") else None


def _members(data: bytes) -> set[str]:
    if not data.startswith(b"PK"):
        return set()
    try:
        return {name.rpartition("/")[2] for name in zipfile.ZipFile(io.BytesIO(data)).namelist()}
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return set()


def _python(package: str, arguments: str) -> str:
    """In double quotes, unless a shell would read something into them."""
    code = f"import {package}, hls4ml_q; hls4ml_q.converters.export_to_onnx({arguments})"
    return f"python -c {shlex.quote(code)}" if set(code) & set('"$`\\!') else f'python -c "{code}"'
