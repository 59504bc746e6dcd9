"""A design behind the UART bridge: its identity, its weights and its frames."""

from __future__ import annotations

import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .checks import flagged
from .driving import checked_inputs, decoded, encoded, read_image
from .image import IMAGE_FILE, WeightImage
from .port import Interface
from .serial_link import LINK_FORMAT_VERSION, Link, Status

LINK_FILE = "link.json"
_WORD_BYTES = 4


def boot_seed(identity: int) -> int:
    return identity % 2**32


def external_words(image: WeightImage) -> int:
    return -(-len(image.external) // _WORD_BYTES)


def boot_image(image: WeightImage) -> bytes:
    """The weights as the board's top reads them. The whole image's CRC is among them, as its scales matter too."""
    external = image.external.ljust(external_words(image) * _WORD_BYTES, b"\0")
    body = external + image.records + zlib.crc32(image.to_bytes()).to_bytes(_WORD_BYTES, "little")
    return body + zlib.crc32(body, boot_seed(image.identity)).to_bytes(_WORD_BYTES, "little")


def _holds(status: Status, boot: bytes) -> bool:
    return not status.failed and status.checksum == int.from_bytes(boot[-_WORD_BYTES:], "little")


class SerialAccelerator:
    """`port` is an open `serial.Serial`, `folder` the deployment, and `link` the content of its link.json."""

    def __init__(self, port: Any, folder: Path, link: Mapping[str, Any], timeout: float) -> None:
        if link["format_version"] > LINK_FORMAT_VERSION:
            raise ValueError(f"{LINK_FILE} has version {link['format_version']}, which needs a newer driver.")
        if not timeout > 0:
            raise ValueError(f"timeout is {timeout}, and must be a positive number of seconds.")
        self._port, self._link = port, Link(port, link["baud"], timeout)
        self._identity, self._has_flash = int(link["identity"], 16), link["has_flash"]
        self.clock_mhz = link["clock_mhz"]
        self._interface = Interface.from_json((folder / "ports.json").read_text("utf-8"))
        self._image: WeightImage | None = None
        self._is_ready = False  # the design is loaded, and holds no part of a frame
        if self._interface.loads:
            self._take(folder / IMAGE_FILE)
        else:
            self.reset()

    @property
    def retries(self) -> int:
        """How many requests have been repeated. Many tell of a poor cable, or of too high a baud rate."""
        return self._link.retries

    def predict(self, x: Any) -> Any:
        """As the model's own `predict`: real values `(N, *shape)`, in a list where there are several ports."""
        interface = self._interface
        inputs = checked_inputs(interface, x)
        count, frame_bytes = len(inputs[0]), interface.frame_bytes(interface.outputs)
        data = encoded(interface, inputs).tobytes()
        if not self._is_ready:
            self.reset()
        self._is_ready = False  # whatever ends this call early, the next one starts afresh
        received = self._link.transfer(data, count * frame_bytes)
        if interface.has_flag and (status := self._link.status()).overflow:
            raise ValueError(flagged(interface.checks, status.overflow_check))
        self._is_ready = True
        return decoded(interface, np.frombuffer(received, np.uint8).reshape(count, frame_bytes), inputs)

    def load_weights(self, path: str | os.PathLike[str]) -> None:
        """Take the weight image that `hls4ml-q weights` wrote. A wrong or damaged one changes nothing."""
        if not self._image:
            raise ValueError("this design's weights are part of its bitstream. Convert with ReloadableWeights.")
        self._take(Path(path))

    def reset(self) -> None:
        """Clear the design, and with it the state of a Continuous model. Its weights stay."""
        self._start(self._image)

    def close(self) -> None:
        self._port.close()

    def __enter__(self) -> SerialAccelerator:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _take(self, path: Path) -> None:
        image = read_image(path)
        try:
            image.check_design(self._identity)
        except ValueError as problem:
            raise ValueError(f"{path} {problem}.") from None
        self._start(image)
        self._image, self._interface = image, Interface.from_json(image.ports)

    def _start(self, image: WeightImage | None) -> None:
        self._is_ready = False
        if (found := self._link.reset().identity) != self._identity:
            raise RuntimeError(
                f"the board holds the design {found:016x}, and this driver is for {self._identity:016x}. Program the "
                "board with the bitstream in the driver's folder."
            )
        if image:
            self._load(image)
        self._is_ready = True

    def _load(self, image: WeightImage) -> None:
        """The flash's weights serve only if they are these."""
        boot = boot_image(image)
        if self._has_flash and _holds(self._link.loaded(), boot):
            return
        if image.external:
            raise RuntimeError(
                "the board's flash holds other weights than this image, or damaged ones, and the design reads them in "
                "each frame. Write them with: hls4ml-q program"
            )
        self._link.reset(host_loads=True)
        self._link.transfer(boot, 0)
        if not _holds(self._link.loaded(), boot):
            raise RuntimeError("the design did not accept its weights.")
