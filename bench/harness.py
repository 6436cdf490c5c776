"""What the benchmarks share: their arguments, timing a command, and printing a table."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Command = Sequence[str | Path]


@dataclass
class Run:
    seconds: float
    peak_megabytes: float
    lines: int


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--whydiff", type=Path, default=ROOT / "target/release/whydiff")
    parser.add_argument("--inputs", type=Path, default=ROOT / "target/bench", help="where inputs are kept")
    return parser


def run_once(command: Command, statuses: Sequence[int]) -> Run:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            raise SystemExit(f"{' '.join(map(str, command))} ended with status {process.returncode}")
        output.seek(0)
        lines = sum(block.count(b"\n") for block in iter(lambda: output.read(1 << 20), b""))
    return Run(seconds, usage.ru_maxrss / 1024, lines)


def measure(command: Command, statuses: Sequence[int] = (0,), budget: float = 2.0, most: int = 9) -> Run:
    """The median wall time of up to `most` runs within about `budget` seconds. Output goes to a file."""
    runs = [run_once(command, statuses)]
    while len(runs) < most and sum(run.seconds for run in runs) < budget:
        runs.append(run_once(command, statuses))
    seconds = statistics.median(run.seconds for run in runs)
    return Run(seconds, max(run.peak_megabytes for run in runs), runs[0].lines)


def add_limit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=int, default=300, help="seconds after which diffoscope is stopped; 0 skips it")


def times_diffoscope(pair: Sequence[Path], ours: Run, limit: int) -> str:
    """How many times as fast we are; a lower bound if diffoscope had to be stopped."""
    if not limit:
        return ""
    with tempfile.TemporaryDirectory() as scratch:
        command = ["env", f"TMPDIR={scratch}", "timeout", "-k1", str(limit), "diffoscope"]
        seconds = measure([*command, *(path.resolve() for path in pair)], [1, 2, 124, -9]).seconds
    return f"over {limit / ours.seconds:,.0f}" if seconds >= limit else f"{seconds / ours.seconds:,.0f}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in header, ["---"] * len(header), *rows:
        print("| " + " | ".join(row) + " |")
