#!/usr/bin/env python3
"""Checks what whydiff makes of stripped Go programs: their functions, their causes, and one more altered byte.

usage: go.py WHYDIFF [GO]
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SOURCE = """package main

import "os"

var built string

type counter struct{ step, %s int }

//go:noinline
func (c counter) grows(x int) int { return x + c.step%s }

func main() {
	var found interface{ grows(int) int } = counter{step: len(os.Args)}
	println(built, found.grows(3), found)
}
"""
GROWTH = " + x*x*x/(c.step|7) + x>>3*x/(c.step|9)%x + (x^77)/(c.step|11)"
ALTERED_BYTES = 60


@dataclass
class Builder:
    go: str
    folder: Path
    arch: str
    mode: str

    def build(self, name: str, built: str = "May 1 2020 10:00:00", more: str = "", field: str = "x") -> Path:
        (self.folder / "main.go").write_text(SOURCE % (field, more))
        variables = {"GOARCH": self.arch, "CGO_ENABLED": "0", "GOCACHE": str(self.folder / "cache")}
        strip = "-w" if name == "named" else "-s"
        flags = ["-trimpath", f"-buildmode={self.mode}", f"-ldflags={strip} -X 'main.built={built}'"]
        command = [self.go, "build", *flags, "-o", name, "main.go"]
        subprocess.run(command, cwd=self.folder, env=os.environ | variables, check=True)
        return self.folder / name


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout


def causes(whydiff: str, old: Path, new: Path) -> list[tuple[str, list[list[str]]]]:
    return [(cause["kind"], cause["places"]) for cause in json.loads(output(whydiff, "--json", "-", old, new))["causes"]]


def shown(whydiff: str, old: Path, new: Path) -> list[str]:
    return [line for line in output(whydiff, old, new).splitlines() if "follows: " not in line]


def faults(whydiff: str, builder: Builder) -> Iterator[str]:
    plain, named = builder.build("plain"), builder.build("named")
    symbols = output(builder.go, "tool", "nm", named)
    listed = set(re.findall(r"^[0-9a-f]+ <(.+)>:$", output(whydiff, "show", "--disassemble", plain), re.MULTILINE))
    if missing := set(re.findall(r" T ((?:main|os)\.[^[\n]+)\n", symbols)) - listed or "main.main" not in listed:
        yield f"functions not found: {missing}"

    grown = builder.build("grown", more=GROWTH)
    blamed = {place[-1] for kind, places in causes(whydiff, plain, grown) if kind == "code" for place in places}
    lines = output(whydiff, plain, grown).count("\n")
    if {name for name in blamed if not name.startswith(".")} != {"main.counter.grows"} or lines > 200:
        yield f"one grown function gives {lines} lines, and blames {sorted(blamed)}"

    later = builder.build("later", built="September 14 2021 11:22:33" + " " * 64)
    before = causes(whydiff, builder.build("earlier", built="May 1 2020 10:00:00" + " " * 64), later)
    if [kind for kind, _ in before] != ["timestamp"]:
        yield f"a later date gives {before}"

    # A longer name moves the types after it. An offset that is left behind must not be folded with the others.
    renamed = builder.build("renamed", field="a_field_with_a_name_that_is_long_enough_to_move_all_the_types")
    old, new, report = plain.read_bytes(), renamed.read_bytes(), shown(whydiff, plain, renamed)
    if len(report) > 100:
        yield f"a longer name gives {len(report)} lines"
    if builder.mode != "pie":
        return  # Nothing says which of its words are addresses.
    places = [at for at in range(new.index(b"*main.counter"), min(len(old), len(new))) if old[at] != new[at]]
    for at in random.Random(1).sample(places, ALTERED_BYTES):
        renamed.write_bytes(new[:at] + old[at : at + 1] + new[at + 1 :])
        if shown(whydiff, plain, renamed) == report:
            yield f"the old byte at {at:#x} goes unnoticed"


def main() -> int:
    whydiff, go = [*sys.argv[1:], "/usr/lib/go-1.19/bin/go"][:2]
    with tempfile.TemporaryDirectory() as scratch:
        builders = [Builder(go, Path(scratch), *target) for target in [("amd64", "pie"), ("arm64", "exe")]]
        failed = [f"{builder.arch}: {fault}" for builder in builders for fault in faults(whydiff, builder)]
    print(*failed, f"{len(failed)} faults in {len(builders)} kinds of Go program", sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
