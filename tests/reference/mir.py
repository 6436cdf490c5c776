#!/usr/bin/env python3
"""Checks `whydiff mir print`, `compact` and `verify` against llc 22, on real code for all four targets."""

import argparse
import random
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/mir"))
import corpus
from mutations import mutate

STAGES = {
    "generic": ("-global-isel", "-global-isel-abort=0", "-stop-after=regbankselect"),
    "ssa": ("-stop-after=finalize-isel",),
    "virtual": ("-stop-after=machine-scheduler",),
    "allocated": ("-stop-before=prologepilog",),
    "final": ("-stop-after=livedebugvalues",),
}
LEAST_CAUGHT = 0.95


@dataclass
class Sample:
    whydiff: Path
    machine: str
    text: str

    def ours(self, *command: str, text: str) -> subprocess.CompletedProcess[str]:
        flags = [f"-{flag}" for flag in corpus.MACHINES[self.machine].llc if flag.startswith("-m")]
        return subprocess.run([self.whydiff, "mir", *command, *flags, "-"], input=text, text=True, capture_output=True)

    def llc(self, text: str) -> subprocess.CompletedProcess[str]:
        flags = *corpus.MACHINES[self.machine].llc, "-x=mir", "-run-pass=machineverifier", "-disable-symbolication"
        return subprocess.run(["llc-22", *flags], input=text, text=True, errors="replace", capture_output=True)

    def misses(self) -> list[str]:
        expected = self.llc(self.text)
        if expected.returncode != 0:
            return []  # llc cannot read all that it writes.
        faults = self.ours("verify", text=self.text)
        misses = [f"false alarm: {faults.stdout[:300]}{faults.stderr}"] if faults.returncode != 0 else []
        if self.llc(self.ours("print", text=self.text).stdout).stdout != expected.stdout:
            misses.append("llc reads our print as other MIR")
        compact = self.ours("compact", "--drop-defaults", text=self.text).stdout
        # llc numbers registers its own way, so the two are compared with ours.
        again = [self.ours("compact", text=result.stdout).stdout for result in (self.llc(compact), expected)]
        again = [self.ours("print", text=text).stdout for text in again]
        if not again[0] or again[0] != again[1]:
            misses.append("llc reads our compact form as other MIR")
        return misses

    def judge(self, seed: int, verbose: bool) -> tuple[bool, bool]:
        """Whether llc and whydiff reject a mutant."""
        name, line, text = mutate(self.text, random.Random(seed))
        theirs, ours = self.llc(text), self.ours("verify", text=text)
        assert ours.returncode in (0, 1), ours.stderr
        if verbose and bool(theirs.returncode) != bool(ours.returncode):
            why = [row for row in theirs.stderr.splitlines() if "Bad machine" in row or "error" in row][:1]
            print(f"{self.machine}, {name}: {line.strip()[:200]}\n    {why or ours.stdout[:160].splitlines()[:1]}")
        return theirs.returncode != 0, ours.returncode != 0


def samples(whydiff: Path, folder: Path, machine: str, seed: int) -> list[Sample]:
    module = folder / f"{machine}.bc"
    if machine.startswith("gfx"):
        corpus.libclc_module(module, 6, seed)
    else:
        corpus.c_module(module, machine, [random.Random(f"{machine}{seed}").choice(corpus.SMALL)], ["-O2", "-g1"])
    paths = [corpus.stopped(folder / f"{machine}-{name}", module, machine, *flags) for name, flags in STAGES.items()]
    return [Sample(whydiff, machine, path.read_text()) for path in paths]


def constructs(whydiff: Path, folder: Path, machine: str) -> Sample:
    source = Path(corpus.__file__).with_name("constructs.cpp")
    module = corpus.c_module(folder / f"{machine}-constructs.bc", machine, [source], ["-O2", "-g"])
    path = corpus.stopped(module.with_suffix(".mir"), module, machine, *STAGES["allocated"])
    return Sample(whydiff, machine, path.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("whydiff", type=Path)
    parser.add_argument("--mutants", type=int, default=360)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="show each mutant that only one side rejects")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        # Debian has no C library for RV32.
        machines = [machine for machine in corpus.MACHINES if machine != "riscv32"]
        made = pool.map(lambda machine: samples(options.whydiff, Path(folder), machine, options.seed), machines)
        inputs = [sample for group in made for sample in group]
        inputs += [constructs(options.whydiff, Path(folder), machine) for machine in ("riscv64", "x86-64", "aarch64")]
        checked = zip(inputs, pool.map(Sample.misses, inputs))
        misses = [f"{sample.machine}: {miss}" for sample, found in checked for miss in found]
        valid = [sample for sample in inputs if sample.llc(sample.text).returncode == 0]
        seeds = range(options.seed * options.mutants, (options.seed + 1) * options.mutants)
        verdicts = Counter(pool.map(lambda seed: valid[seed % len(valid)].judge(seed, options.verbose), seeds))
    caught, rejected = verdicts[True, True], verdicts[True, True] + verdicts[True, False]
    print(f"{len(valid)} files; of {rejected} mutants that llc rejects, whydiff rejects {caught}")
    print(f"of {options.mutants - rejected} that llc accepts, whydiff rejects {verdicts[False, True]}")
    if caught < LEAST_CAUGHT * rejected:
        misses.append("too few mutants caught")
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
