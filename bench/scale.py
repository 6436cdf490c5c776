#!/usr/bin/env python3
"""Times whydiff on inputs of awkward size or shape, each also at a tenth of its size, beside diffoscope.

Needs diffoscope, g++, zstd and apt. The inputs take about 7 GB, and the 4 GB pair needs 2 GB more in TMPDIR.
"""

import io
import json
import random
import shutil
import subprocess
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import harness
import packages

WORDS = "alpha beta gamma delta open close read write index table value error count first last next".split()


def sentence(seeded: random.Random) -> str:
    return " ".join(seeded.choices(WORDS, k=6)) + f" {seeded.getrandbits(32):x}\n"


def small_files(count: int, side: int) -> Iterator[tuple[str, bytes]]:
    """One in a hundred differs."""
    seeded = random.Random(1)
    for number in range(count):
        text = "".join(sentence(seeded) for _ in range(12)) + (f"{side} {number}\n" if number % 100 == 0 else "")
        yield f"{number % 37}/{number % 29}/{number}.txt", text.encode()


def tiny(path: Path, _: int, side: int) -> None:
    path.write_text(f"side {side}\n")


def tree(path: Path, count: int, side: int) -> None:
    for name, data in small_files(count, side):
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)


def many_members(path: Path, count: int, side: int) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in small_files(count, side):
            archive.writestr(zipfile.ZipInfo(name, (2020 + side, 1, 1, 0, 0, 0)), data, zipfile.ZIP_DEFLATED)


def noise(path: Path, size: int, side: int) -> None:
    path.write_bytes(random.Random(side).randbytes(size))


def shuffled(path: Path, count: int, side: int) -> None:
    seeded = random.Random(1)
    lines = [sentence(seeded) for _ in range(count)]
    random.Random(side).shuffle(lines)
    path.write_text("".join(lines))


def one_line_json(path: Path, count: int, side: int) -> None:
    seeded = random.Random(1)
    records = [
        {"id": number, "name": sentence(seeded), "tags": seeded.sample(WORDS, 2), "stock": side * (number % 5000 == 0)}
        for number in range(count)
    ]
    path.write_text(json.dumps(records, separators=(",", ":")))


def large_tar(path: Path, megabytes: int, side: int) -> None:
    """Members of 64 kB to 512 MB, of which three differ, in data that compresses to about half."""
    seeded, sixteen_values = random.Random(1), bytes(range(16)) * 16
    zstd = subprocess.Popen(["zstd", "-q1f", "-o", path], stdin=subprocess.PIPE)
    sizes = [megabytes << 17] * 2 + [1 << 22] * (megabytes // 8) + [1 << 16] * (megabytes * 4)
    with tarfile.open(fileobj=zstd.stdin, mode="w|", bufsize=1 << 20, copybufsize=1 << 20) as archive:
        for number, size in enumerate(sizes):
            data = bytearray().join(seeded.randbytes(1 << 16).translate(sixteen_values) for _ in range(size >> 16))
            data[size // 2] ^= side * (number in (0, 2, len(sizes) - 1))
            member = tarfile.TarInfo(f"data/{number}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    zstd.communicate()


def unpack_package(name: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not list(folder.glob(f"{name}_*.deb")):
        subprocess.run(["apt-get", "-qq", "download", name], cwd=folder, check=True, stderr=subprocess.DEVNULL)
        subprocess.run(["dpkg-deb", "-x", next(folder.glob(f"{name}_*.deb")), folder], check=True)


def debug_library(path: Path, _: int, side: int) -> None:
    """Debian's unoptimised libstdc++ with all its DWARF, behind one function that grows."""
    unpack_package("libstdc++6-12-dbg", path.parent)
    body = ["return v.size();", "v.push_back(7); return v.size() / 3;"][side]
    (path.parent / "first.cc").write_text(f"#include <vector>\nint first(std::vector<int> &v) {{ {body} }}\n")
    archive = ["-Wl,--whole-archive", next(path.parent.rglob("debug/libstdc++.a")), "-Wl,--no-whole-archive"]
    link = ["gcc", "-g", "-shared", "-fPIC", "-Wl,-z,muldefs,-Bsymbolic", "first.cc", *archive, "-o", path.name]
    subprocess.run(link, cwd=path.parent, check=True)


def other_release(path: Path, _: int, side: int) -> None:
    unpack_package(f"libstdc++6-{11 + side}-dbg", path.parent / str(side))
    shutil.copy(next((path.parent / str(side)).rglob("debug/libstdc++.so.6")), path)


def package(name: str) -> Callable[[Path, int, int], None]:
    return lambda path, _, side: path.symlink_to(packages.download(name, path.parents[2])[side].resolve())


def unrelated_programs(path: Path, _: int, side: int) -> None:
    name, pattern = [("chromium", "usr/lib/chromium/chromium"), ("firefox-esr", "usr/lib/*/libxul.so")][side]
    unpack_package(name, path.parent)
    path.symlink_to(next(path.parent.glob(pattern)).resolve())


@dataclass
class Case:
    title: str
    make: Callable[[Path, int, int], None]
    size: int = 0
    """Zero if it comes in one size only."""
    floor: str = ""
    """A shell command on $1 and $2 that does only the reading or unpacking."""

    def pair(self, folder: Path, size: int) -> list[Path]:
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{size}{letter}" for letter in "ab"]
        for side, path in enumerate(paths):
            if not path.exists():
                self.make(path, size, side)
        return paths


CASES = {
    "tiny": Case("Two tiny files", tiny),
    "tree": Case("A tree of 100,000 files", tree, 100_000, floor='diff -r "$1" "$2"'),
    "zip": Case("A zip of 100,000 members", many_members, 100_000),
    "noise": Case("200 MB of unrelated bytes", noise, 200_000_000),
    "lines": Case("A million shuffled lines", shuffled, 1_000_000),
    "json": Case("50 MB of JSON on one line", one_line_json, 500_000),
    "tar": Case("4 GB in a tar.zst", large_tar, 4000, floor='zstd -t "$1" & zstd -t "$2"; wait'),
    "dwarf": Case("libstdc++ with DWARF, one function grown", debug_library),
    "releases": Case("libstdc++ with DWARF, 11 against 12", other_release),
    "postgresql": Case("postgresql-15, two releases", package("postgresql-15")),
    "go": Case("containerd, two releases", package("containerd")),
    "chromium": Case("chromium, two releases", package("chromium")),
    "programs": Case("Chromium's program against Firefox's", unrelated_programs),
}


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    harness.add_limit(parser)
    options = parser.parse_args()
    rows: list[list[str]] = []
    for name in options.cases:
        case, folder = CASES[name], options.inputs / "scale" / name
        pair = case.pair(folder, case.size)
        ours, growth = harness.measure([options.whydiff, *pair], [1], budget=16), ""
        if case.size:
            tenth = harness.measure([options.whydiff, *case.pair(folder, case.size // 10)], [1])
            growth = f"{ours.seconds / tenth.seconds:.1f}, {ours.peak_megabytes / tenth.peak_megabytes:.1f}"
        ratio = harness.times_diffoscope(pair, ours, options.limit)
        if case.floor:
            floor = harness.measure(["sh", "-c", case.floor, "sh", *pair], [0, 1], budget=16)
            ratio += f"; `{' '.join(case.floor.split()[:2])}` takes {floor.seconds:.2f} s"
        rows.append([case.title, f"{ours.seconds:.3f}", f"{ours.peak_megabytes:,.0f}", growth, ratio])
    harness.print_table(["Pair", "Seconds", "Peak MB", "Both, over a tenth's", "Times diffoscope's speed"], rows)


if __name__ == "__main__":
    main()
