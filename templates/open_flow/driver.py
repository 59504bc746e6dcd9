"""Runs the network on a board, through its serial port. It needs NumPy and pyserial.

From Python: `Accelerator("/dev/ttyUSB1").predict(x)`.
From a shell: `python driver.py input.npy -o output.npy --port /dev/ttyUSB1`.
"""

from __future__ import annotations

import contextlib
import json
from pathlib import Path

try:
    import serial
    from hls4ml_q_host import driving
    from hls4ml_q_host.serial_board import LINK_FILE, SerialAccelerator
    from serial.tools.list_ports import comports
except ImportError as missing:
    raise ImportError(f"{missing}. Keep this folder whole, and run: pip install numpy pyserial") from None

__all__ = ["Accelerator"]

FOLDER = Path(__file__).resolve().parent


class Accelerator(SerialAccelerator):
    """Resets the design on the board at `port`, and checks that it is the one in this file's folder.

    `timeout` is the seconds for which the board may make no progress. `close()`, or a `with` block, frees the port.
    """

    def __init__(self, port: str, timeout: float = 10.0) -> None:
        link = json.loads((FOLDER / LINK_FILE).read_text("utf-8"))
        try:
            opened = serial.serial_for_url(port, link["baud"], exclusive=True)
        except serial.SerialException as problem:
            others = ", ".join(each.device for each in comports()) or "none"
            raise OSError(f"cannot open {port}: {problem}. This computer's serial ports: {others}.") from None
        # An FTDI chip otherwise holds each reply back for 16 ms. Only Linux has the setting, and only for some ports.
        with contextlib.suppress(AttributeError, NotImplementedError, OSError, ValueError):
            opened.set_low_latency_mode(True)
        try:
            super().__init__(opened, FOLDER, link, timeout)
        except BaseException:
            opened.close()
            raise


def main() -> None:
    parser = driving.command_parser("seconds for which the board may make no progress")
    parser.add_argument("--port", required=True, help="the board's serial port, such as /dev/ttyUSB1 or COM4")
    driving.run_command(parser, lambda arguments: Accelerator(arguments.port, arguments.timeout))


if __name__ == "__main__":
    main()
