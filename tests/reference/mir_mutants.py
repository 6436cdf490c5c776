#!/usr/bin/env python3
"""Checks that `whydiff mir validate` proves no wrong code. It plants seeded mistakes in llc's own output, and has each
mutant that is proved judged by another method: qemu on RISC-V, and hashed walks on AMDGPU."""

import argparse
import difflib
import random
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/mir"))
import corpus
import pressure
import walks
from miscompiles import loosen, miscompile

VERDICTS = {0: "proved", 1: "refuted", 2: "unreadable", 3: "undecided"}
FLAGS = ("-O2", "-O1 -fno-omit-frame-pointer", "-Os -fstack-clash-protection", "-O2 -march=rv{}gcv_zba -ffreestanding")


@dataclass(frozen=True)
class Step:
    machine: str
    before: str
    after: str


STEPS = {
    "allocation, RV64": Step("riscv64", "greedy,1", "virtregrewriter,1"),
    "allocation, RV32": Step("riscv32", "greedy,1", "virtregrewriter,1"),
    "allocation, gfx900": Step("gfx900", "greedy", "virtregrewriter,2"),
    "allocation, gfx950": Step("gfx950", "greedy", "virtregrewriter,2"),
    "frames, RV64": Step("riscv64", "prologepilog", "prologepilog"),
    "frames, RV32": Step("riscv32", "prologepilog", "prologepilog"),
}


def behaviour(step: Step, mir: Path) -> list[walks.Value] | bytes | None:
    if step.machine.startswith("gfx"):
        return walks.trace(mir.read_text())
    return corpus.output(mir, step.machine, f"-start-after={step.after}")


def try_mutants(options: argparse.Namespace, folder: Path, step: Step, seed: int, counts: Counter[str]) -> list[str]:
    """Returns the changes that are proved, though the judge sees a difference."""
    source = folder / f"{step.machine}-{step.before}-{seed}.c"
    source.write_text(pressure.alone(seed))
    is_gpu = step.machine.startswith("gfx")
    flags = FLAGS[0 if is_gpu else seed % len(FLAGS)].format(step.machine[-2:]).split()
    module = corpus.c_module(source.with_suffix(".bc"), step.machine, [source], flags)
    stress = ["-stress-regalloc=40"] * is_gpu
    before = corpus.stopped(source.with_suffix(".before"), module, step.machine, f"-stop-before={step.before}", *stress)
    after = corpus.stopped(source.with_suffix(".after"), module, step.machine, f"-stop-after={step.after}", *stress)

    def verdict(mir: Path) -> str:
        command = options.whydiff, "mir", "validate", before, mir
        return VERDICTS[subprocess.run(command, capture_output=True).returncode]

    expected, mutant, misses = behaviour(step, after), source.with_suffix(".mutant"), []
    originals = after.read_text(), loosen(after.read_text())
    for original in originals:
        mutant.write_text(original)
        if expected in (None, corpus.UNBUILT) or verdict(mutant) != "proved":
            return [f"{after.name} is not proved, or does not run"]
    for index in range(options.mutants):
        original = originals[index % 2]
        mistake, text = miscompile(original, random.Random(f"{seed} {index}"))
        mutant.write_text(text)
        counts[found := verdict(mutant)] += 1
        # Some that are refuted go to the judge too, to show how much it sees.
        if found == "proved" or (found == "refuted" and counts[found] % 20 == 0):
            seen = behaviour(step, mutant)
            is_alike = walks.agree(expected, seen) if is_gpu else seen == expected
            outcome = "refused by llc" if seen == corpus.UNBUILT else "alike" if is_alike else "different"
            counts[f"{found} and {outcome}"] += 1
            if found == "proved" and (outcome == "different" or mistake == "cross_mask"):
                change = difflib.unified_diff(original.splitlines(), text.splitlines(), n=2, lineterm="")
                misses.append("\n".join([f"{after.name}, mutant {index} ({mistake}) is proved:", *list(change)[2:30]]))
    return misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("whydiff", type=Path)
    parser.add_argument("--seed", type=int, default=1, help="that of the first function")
    parser.add_argument("--functions", type=int, default=1, help="for each step")
    parser.add_argument("--mutants", type=int, default=30, help="of each function")
    parser.add_argument("--step", nargs="*", default=STEPS, choices=STEPS)
    parser.add_argument("--keep", type=Path, help="work in this folder, and reuse what llc left there")
    options = parser.parse_args()
    misses = []
    with tempfile.TemporaryDirectory() as temporary:
        for offset, (name, step) in enumerate(STEPS.items()):
            counts, first = Counter[str](), options.seed + offset
            for seed in range(first, first + options.functions * (name in options.step)):
                misses += try_mutants(options, options.keep or Path(temporary), step, seed, counts)
            print(f"{name}: {dict(sorted(counts.items()))}", flush=True)
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
