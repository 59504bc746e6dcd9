"""Finding and running external programs: compilers, simulators and synthesis tools."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from hls4ml_q.errors import ProjectError, Remedy, ToolError

log = logging.getLogger(__name__)

# The forms of Vitis, Vivado and Yosys; of Verilator; of g++ and clang; of make; and of the linker.
ERROR_LINE = re.compile(r"^\s*(ERROR|FATAL|%Error|Error:)|\b(error|ERROR):|^make.*\*\*\*|undefined reference")
_LINES_SHOWN = 12
_SECONDS_TO_END = 5


def count_cores() -> int:
    """Those that this process may use. macOS does not tell them from the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def find_program(*names: str, advice: str, remedy: Remedy | None = None) -> str:
    """The first of these on PATH. `advice` says what needs it and how to get it, and `remedy` how to do without."""
    for name in names:
        if path := shutil.which(name):
            return os.path.abspath(path)
    raise ToolError(f"{' or '.join(names)} was not found on PATH. {advice}", remedy)


def find_compiler() -> list[str]:
    """The start of a C++ compiler's command line. It is a list, as CXX may be such as `ccache g++`."""
    if not (chosen := os.environ.get("CXX", "").strip()):
        return [find_program("g++", "clang++", "c++", advice="Install a C++14 compiler, or name one in CXX.")]
    try:
        program, *arguments = [chosen] if shutil.which(chosen) else shlex.split(chosen)
    except ValueError as error:
        raise ToolError(f"CXX={chosen!r} is not a command: {error}.") from None
    return [find_program(program, advice="The variable CXX names it: correct or unset that."), *arguments]


def flags_in(variable: str, default: str = "") -> list[str]:
    """Of an environment variable."""
    try:
        return shlex.split(os.environ.get(variable, default))
    except ValueError as error:
        raise ToolError(f"{variable} is not a list of flags: {error}.") from None


def run_tool(
    command: Sequence[str | Path],
    *,
    what: str,
    cwd: Path | None = None,
    log_file: Path | None = None,
    env: Mapping[str, str] | None = None,
    echo: bool = False,
    progress: Callable[[str], None] | None = None,
    check: bool = True,
) -> ToolRun:
    """Run a program, without a shell, to its end.

    `what` names the step in messages, and `env` adds to the environment. Each line of output goes to `log_file`, to
    `progress`, and with `echo` to stdout. With `check`, an exit status other than 0 is a ToolError.
    """
    arguments = [str(argument) for argument in command]
    log.debug("Running %s", shlex.join(arguments))
    run = ToolRun(what, log_file)
    with _log_writer(log_file) as write, _started(arguments, cwd, env) as process:
        assert process.stdout
        for line in process.stdout:
            write(line)
            run.lines.append(line.rstrip())
            if echo:
                sys.stdout.write(line)
            if progress:
                progress(line.rstrip())
        run.status = process.wait()
    if check and run.status:
        raise run.failure(f"{Path(arguments[0]).name} {run.ending}")
    return run


class ToolRun:
    """What a program left: its exit status, and stdout and stderr together."""

    def __init__(self, what: str, log_file: Path | None) -> None:
        self.what, self.log_file = what, log_file
        self.status = 0
        self.lines: list[str] = []

    @property
    def output(self) -> str:
        return "\n".join(self.lines)

    @property
    def ending(self) -> str:
        return f"exited with status {self.status}" if self.status >= 0 else f"was ended by signal {-self.status}"

    def failure(self, reason: str) -> ToolError:
        """An error that quotes the tool: its first error lines, or else its last lines."""
        errors = list(dict.fromkeys(filter(ERROR_LINE.search, self.lines)))[:_LINES_SHOWN]
        quoted = [f"  {line[:400]}" for line in errors or deque(filter(None, self.lines), _LINES_SHOWN)]
        where = [f"The whole log is in {self.log_file}."] if self.log_file else []
        return ToolError("\n".join([f"{self.what} failed: {reason}.", *quoted, *where]))


@contextlib.contextmanager
def _log_writer(path: Path | None) -> Iterator[Callable[[str], object]]:
    if path is None:
        yield lambda line: None
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("w", encoding="utf-8", buffering=1)  # by line, so that a long run can be followed
    except OSError as error:
        raise ProjectError(f"cannot write the log {path}: {error.strerror}.") from None
    with file:
        yield file.write


@contextlib.contextmanager
def _started(arguments: list[str], cwd: Path | None, env: Mapping[str, str] | None) -> Iterator[subprocess.Popen[str]]:
    """The running program. It has a process group of its own, as vendors' launchers are scripts that start others."""
    try:
        process = subprocess.Popen(
            arguments,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,  # a tool that falls to its prompt then ends, instead of waiting
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise ToolError(f"cannot start {arguments[0]}: {error}.") from None
    with process, exit_on_termination():
        try:
            yield process
        except BaseException:
            _end_group(process)
            raise


@contextlib.contextmanager
def exit_on_termination() -> Iterator[None]:
    """Turn `kill` and a closed terminal into an exception, since neither reaches the tool's own process group."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGTERM, signal.SIGHUP] if in_main_thread else []
    unhandled = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _end_group(process: subprocess.Popen[str]) -> None:
    try:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_SECONDS_TO_END)
    finally:
        # Children can outlive the launcher, and a second Ctrl-C can cut the wait short.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
