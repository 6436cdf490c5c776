#!/usr/bin/env python3
"""Times whydiff and diffoscope on the oldest and the newest version that apt offers of some Debian packages.

Needs diffoscope on the PATH, and `apt-get update` run once.
"""

import functools
import statistics
import subprocess
from pathlib import Path

import harness

PACKAGES = ["curl", "libexpat1", "libcurl4", "linux-libc-dev", "libxml2", "tzdata", "libssl3", "libc6", "git"]


def is_older(one: str, other: str) -> int:
    return -1 if subprocess.run(["dpkg", "--compare-versions", one, "lt", other]).returncode == 0 else 1


def download(package: str, inputs: Path) -> list[Path]:
    """The two versions as a.deb and b.deb, or nothing if apt offers only one."""
    folder = inputs / package
    pair = [folder / "a.deb", folder / "b.deb"]
    if not all(path.exists() for path in pair):
        offered = subprocess.check_output(["apt-cache", "madison", package], text=True).splitlines()
        versions = sorted({line.split("|")[1].strip() for line in offered}, key=functools.cmp_to_key(is_older))
        if len(versions) < 2:
            return []
        folder.mkdir(parents=True, exist_ok=True)
        for version, path in zip([versions[0], versions[-1]], pair):
            command = ["apt-get", "-qq", "download", f"{package}={version}"]
            subprocess.run(command, cwd=folder, check=True, stderr=subprocess.DEVNULL)
            next(folder.glob("*_*.deb")).rename(path)
    return pair


def unpack_seconds(pair: list[Path]) -> float:
    """dpkg-deb decompressing both sides at once, with nothing written."""
    script = 'dpkg-deb --fsys-tarfile "$1" >/dev/null & dpkg-deb --fsys-tarfile "$2" >/dev/null; wait'
    return harness.measure(["sh", "-c", script, "sh", *pair]).seconds


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("packages", nargs="*", default=PACKAGES)
    arguments = parser.parse_args()
    rows: list[list[str]] = []
    ratios: list[tuple[float, float, float]] = []
    for package in arguments.packages:
        if not (pair := download(package, arguments.inputs)):
            print(f"{package}: apt offers only one version, skipped")
            continue
        ours = harness.measure([arguments.whydiff, *pair], [1])
        full = harness.measure([arguments.whydiff, "--full", *pair], [1])
        peer = harness.measure(["diffoscope", *pair], [1])
        ratios.append((peer.seconds / ours.seconds, peer.seconds / full.seconds, 100 * ours.lines / peer.lines))
        speed, full_speed, share = ratios[-1]
        times = [f"{seconds:.3f}" for seconds in (unpack_seconds(pair), ours.seconds)] + [f"{peer.seconds:.1f}"]
        memory = f"{ours.peak_megabytes:.0f} / {peer.peak_megabytes:.0f}"
        rows.append([package, *times, f"{speed:.0f}", f"{full_speed:.0f}", memory, f"{ours.lines:,} ({share:.1f}%)"])
    speed, full_speed, share = (statistics.geometric_mean(column) for column in zip(*ratios))
    rows.append(["geometric mean", "", "", "", f"{speed:.0f}", f"{full_speed:.0f}", "", f"{share:.1f}%"])
    header = ["pair", "unpack, s", "whydiff, s", "diffoscope, s", "times as fast", "with --full"]
    harness.print_table([*header, "peak MB, ours / theirs", "lines (of theirs)"], rows)


if __name__ == "__main__":
    main()
