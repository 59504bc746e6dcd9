"""Runs the network on a board with PYNQ 3.0 or later.

From Python: `Accelerator().predict(x)`. From a shell: `python3 driver.py input.npy -o output.npy`.
Run it as root in a login shell (`sudo -i`), which enters PYNQ's virtual environment.
"""

from __future__ import annotations

import os
import time
import warnings
from pathlib import Path

os.environ.setdefault("XILINX_XRT", "/usr")  # without it PYNQ finds no device, and sudo drops it

try:
    import numpy as np
    import pynq
except ImportError as missing:
    raise ImportError(
        f"{missing}. On a PYNQ image, run `sudo -i` first, or as root `source /etc/profile.d/pynq_venv.sh`."
    ) from None
from hls4ml_q_host import driving, image
from hls4ml_q_host.checks import flagged
from hls4ml_q_host.port import Interface

__all__ = ["Accelerator"]

FOLDER = Path(__file__).resolve().parent
DMA_LIMIT_BYTES = 2**26 - 1
_STATUS_REGISTERS = {"sendchannel": 0x04, "recvchannel": 0x34}
_DMA_CONTROL, _DMA_RESET = 0x00, 0x4  # the bit resets both channels, and reads 1 until they are quiet
_DMA_RESET_SECONDS = 1.0
_FLAG_NUMBER, _FLAG_RAISED = 0x0, 0x8  # the data registers of the GPIO
_DMA_ERRORS = {
    0x10: "an internal error, such as a packet above the buffer",
    0x20: "a slave error",
    0x40: "a bad address",
}


class Accelerator:
    """Loads the bitstream in this file's folder.

    `timeout` is the seconds that one transfer may take. `buffer_bytes` bounds each of the two buffers, which come from
    the board's small pool of contiguous memory. `clock_mhz` is the clock that the IP runs at.
    """

    def __init__(self, timeout: float = 10.0, buffer_bytes: int = 16 << 20) -> None:
        bitstreams = sorted(FOLDER.glob("*.bit"))
        if len(bitstreams) != 1:
            raise FileNotFoundError(
                f"{FOLDER} holds {len(bitstreams)} bitstreams, not one. Copy the folder deploy/ to the board, whole."
            )
        self._bitstream, self._timeout, self._buffer_bytes = bitstreams[0], timeout, buffer_bytes
        self._interface = Interface.from_json((FOLDER / "ports.json").read_text("utf-8"))
        self._image = driving.read_image(FOLDER / image.IMAGE_FILE) if self._interface.loads else None
        self._external = None  # the buffer that the IP reads its weights from
        self.clock_mhz = timed_mhz = float((FOLDER / "clock_hz.txt").read_text()) / 1e6
        self._load()
        if self.clock_mhz < 0.99 * timed_mhz:
            warnings.warn(f"the board's PLL gives {self.clock_mhz:.1f} MHz, not {timed_mhz:.1f} MHz.", stacklevel=2)

    def load_weights(self, path) -> None:
        """Take the weight image that `hls4ml-q weights` wrote. A wrong or damaged one changes nothing."""
        if not self._image:
            raise ValueError("this design's weights are part of its bitstream. Convert with ReloadableWeights.")
        self._write_image(driving.read_image(Path(path)), path)

    def _write_image(self, weights, path) -> None:
        registers = self._registers
        try:
            weights.check_design(image.read_identity(registers.read))
        except ValueError as problem:
            raise ValueError(f"{path} {problem}.") from None
        address = 0
        if weights.external:
            # Contiguous memory is scarce, so all images of the design share one buffer.
            if self._external is None:
                with_tensors = registers.read(image.BUFFER_PAGES) * image.PAGE_BYTES  # of an engine
                self._external = _allocate(max(len(weights.external), with_tensors))  # PYNQ aligns it to a page
            registers.write(image.COMMAND, image.STOP)  # no frame may meet a half-written buffer
            self._external[: len(weights.external)] = np.frombuffer(weights.external, np.uint8)
            self._external.flush()
            address = self._external.device_address
        weights.load(registers.read, registers.write, address, self._timeout)
        self._image, self._interface = weights, Interface.from_json(weights.ports)

    @property
    def _registers(self):
        return self._overlay.loader if "loader" in self._overlay.ip_dict else self._overlay.network

    def predict(self, x):
        """As the model's own `predict`: real values `(N, *shape)`, in a list where there are several ports."""
        interface = self._interface
        inputs = driving.checked_inputs(interface, x)
        sizes = [interface.frame_bytes(ports) for ports in (interface.inputs, interface.outputs)]
        count = len(inputs[0])
        at_once = max(1, min(count, self._frames_per_transfer(max(sizes))))
        received = np.empty((count, sizes[1]), np.uint8)
        with _allocate(at_once * sizes[0]) as sending, _allocate(at_once * sizes[1]) as receiving:
            for start in range(0, count, at_once):
                part = slice(start, start + at_once)
                data, wanted = driving.encoded(interface, [values[part] for values in inputs]), received[part].size
                sending[: data.size] = data
                self._transfer(sending, data.size, receiving, wanted)
                if self._overflow():
                    self._restart()
                if self._image and self._registers.read(image.STATUS) & image.READ_ERROR:
                    raise RuntimeError("the memory answered a read of the weights with an error.")
                received[part] = receiving[:wanted].reshape(-1, sizes[1])
        return driving.decoded(interface, received, inputs)

    def _load(self) -> None:
        overlay = pynq.Overlay(str(self._bitstream), download=False)
        # download() would apply Vivado's divisors to whatever PLL the board runs, and start the design at that clock.
        overlay.clock_dict = {number: clock for number, clock in overlay.clock_dict.items() if number != 0}
        self.clock_mhz = _set_clock(self.clock_mhz)
        overlay.download()
        self._overlay = overlay
        if self._image:
            self._write_image(self._image, FOLDER / image.IMAGE_FILE)

    def _overflow(self) -> str | None:
        if self._interface.has_flag and self._overlay.flag.read(_FLAG_RAISED):
            return flagged(self._interface.checks, self._overlay.flag.read(_FLAG_NUMBER))
        return None

    def _restart(self, cause: BaseException | None = None) -> None:
        """Clears the frames that are under way, and the overflow flag. If that was raised, it is the error."""
        overflow = self._overflow()
        bus_failed = self._image and self._registers.read(image.STATUS) & image.READ_ERROR
        _stop(self._overlay.dma)
        self._load()
        if bus_failed and isinstance(cause, TimeoutError):  # an engine or an embedding stands still after an error
            raise RuntimeError("the memory answered a read or a write of the IP with an error.") from cause
        if overflow and not isinstance(cause, KeyboardInterrupt):
            raise ValueError(overflow) from cause

    def _frames_per_transfer(self, frame_bytes: int) -> int:
        limit = min(DMA_LIMIT_BYTES, self._overlay.dma.buffer_max_size)
        if frame_bytes > limit:
            raise ValueError(f"a frame has {frame_bytes} bytes, and the DMA moves at most {limit} at once.")
        return min(limit, self._buffer_bytes) // frame_bytes

    def _transfer(self, sending, sent_bytes: int, receiving, wanted_bytes: int) -> None:
        dma = self._overlay.dma
        try:
            dma.recvchannel.transfer(receiving, nbytes=wanted_bytes)
            dma.sendchannel.transfer(sending, nbytes=sent_bytes)
            deadline = time.monotonic() + self._timeout
            _wait(dma, dma.sendchannel, deadline, "did not take all of its input")
            _wait(dma, dma.recvchannel, deadline, "did not finish its output")
            if (got := dma.recvchannel.transferred) != wanted_bytes:
                raise RuntimeError(f"the IP sent {got} bytes, not {wanted_bytes}. Is ports.json of the same build?")
        except BaseException as problem:
            self._restart(problem)  # before the DMA's buffers are freed
            raise


def _allocate(size: int):
    return pynq.allocate(shape=(size,), dtype=np.uint8)


def _set_clock(limit_mhz: float) -> float:
    """PYNQ takes the nearest clock that it can make, which may be above the one that timing was closed for."""
    asked = pynq.Clocks.fclk0_mhz = limit_mhz
    while pynq.Clocks.fclk0_mhz > limit_mhz * 1.001:
        asked *= 0.98
        if asked < limit_mhz / 2:
            raise RuntimeError(f"the board's clock stays at {pynq.Clocks.fclk0_mhz} MHz, above {limit_mhz} MHz.")
        pynq.Clocks.fclk0_mhz = asked
    return pynq.Clocks.fclk0_mhz


def _stop(dma) -> None:
    """A soft reset lets the bursts that have begun finish. One that reprogramming cuts off can hang the system."""
    dma.write(_DMA_CONTROL, _DMA_RESET)
    deadline = time.monotonic() + _DMA_RESET_SECONDS
    while dma.read(_DMA_CONTROL) & _DMA_RESET:
        if time.monotonic() > deadline:
            raise RuntimeError("the DMA does not finish its bursts, so the FPGA was left as it is. Restart the board.")


def _wait(dma, channel, deadline: float, fault: str) -> None:
    """PYNQ's own wait has no timeout, and takes a channel that an error halted for one that was never started."""
    while not channel.idle:
        _raise_errors(dma)  # of either channel, since one that halts stalls the other
        if time.monotonic() > deadline:
            raise TimeoutError(f"the IP {fault} in time. If it is only slow, raise timeout or lower buffer_bytes.")
    _raise_errors(dma)
    channel.wait()  # invalidates the cache


def _raise_errors(dma) -> None:
    for name, register in _STATUS_REGISTERS.items():
        if getattr(dma, name).error:
            status = dma.read(register)
            causes = " and ".join(cause for bit, cause in _DMA_ERRORS.items() if status & bit)
            raise RuntimeError(f"the DMA's {name} halted on {causes} (status {status:#x}).")


def main() -> None:
    parser = driving.command_parser("seconds for one transfer")
    driving.run_command(parser, lambda arguments: Accelerator(arguments.timeout))


if __name__ == "__main__":
    main()
