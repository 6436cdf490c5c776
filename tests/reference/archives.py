#!/usr/bin/env python3
"""Checks reports on real Debian packages and on other tools' archives against dpkg-deb, GNU tar and diffoscope.

usage: archives.py WHYDIFF
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
from packages import download

PACKAGES = ["curl", "libxml2", "tzdata", "libssl3"]
# Each writes `tree` to `out`.
ARCHIVERS = {
    "ustar": "tar --format=ustar --exclude='n*' -cf out tree",
    "gnu-sparse": "tar --format=gnu -S -czf out tree",
    **{f"pax-{v}": f"tar --format=pax -S --sparse-version={v} --xattrs -cJf out tree" for v in ("0.0", "0.1", "1.0")},
    **{codec: f"tar -c tree | {codec} > out" for codec in ("zstd", "bzip2", "lz4", "lzma")},
    "zip": "zip -qy out.zip tree/* && mv out.zip out",
    "zip64": "zip -qy -fz out.zip tree/* && mv out.zip out",
    "zip-streamed": "zip -qy - tree/* | cat > out",
}
LONG_NAME = "n" * 150


def report(whydiff: str, old: Path, new: Path) -> dict[str, Any]:
    done = subprocess.run([whydiff, "--json", "-", old, new], capture_output=True)
    assert done.returncode == 1, done.stderr
    return json.loads(done.stdout)


def names(node: dict[str, Any]) -> Iterator[str]:
    yield from (node["source1"], node["source2"])
    for child in node.get("details", []):
        yield from names(child)


def files(package: Path, folder: Path) -> dict[str, bytes]:
    subprocess.run(["dpkg-deb", "-x", package, folder], check=True)
    found = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {f"./{path.relative_to(folder)}": path.read_bytes() for path in found}


def check_package(whydiff: str, package: str, scratch: Path) -> str | None:
    if not (pair := download(package, scratch)):
        return None
    old, new = (files(path, path.with_suffix("")) for path in pair)
    tree = report(whydiff, *pair)
    if missing := {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)} - set(names(tree)):
        return f"no node for {sorted(missing)[:5]}"
    command = ["diffoscope", "--load-existing-diff", "-"]
    shown = subprocess.run(command, input=json.dumps(tree).encode(), capture_output=True)
    return None if b"data.tar" in shown.stdout else f"diffoscope does not render it: {shown.stderr[-300:]!r}"


def archive(folder: Path, command: str, time: int, word: bytes) -> Path:
    tree = folder / "tree"
    tree.mkdir(parents=True)
    (tree / "text").write_bytes(b"the same on both sides\n" * 50)
    (tree / LONG_NAME).write_bytes(b"a long name\n")
    (tree / "link").symlink_to("text")
    os.link(tree / "text", tree / "twin")
    with open(tree / "holes", "wb") as holes:
        for piece in range(30):
            holes.seek(piece << 16)
            holes.write(word if piece == 27 else b"data")
    for path in [*tree.iterdir(), tree]:
        os.utime(path, (time, time), follow_symlinks=False)
    environment = os.environ | {"TAR_OPTIONS": "--sort=name"}
    subprocess.run(command, shell=True, cwd=folder, check=True, env=environment)
    return folder / "out"


def check_archiver(whydiff: str, name: str, scratch: Path) -> str | None:
    old = archive(scratch / name / "a", ARCHIVERS[name], 1_600_000_000, b"left")
    new = archive(scratch / name / "b", ARCHIVERS[name], 1_700_000_000, b"rite")
    found = [(cause["kind"], cause["places"][0][-1]) for cause in report(whydiff, old, new)["causes"]]
    is_right = [kind for kind, _ in found] == ["content", "timestamp"] and found[0][1] == "tree/holes"
    return None if is_right else f"causes {found}"


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        results = {package: check_package(sys.argv[1], package, Path(folder)) for package in PACKAGES}
        results |= {name: check_archiver(sys.argv[1], name, Path(folder)) for name in ARCHIVERS}
    failed = [f"{name}: {problem}" for name, problem in results.items() if problem]
    print(*failed, f"{len(results) - len(failed)} passed, {len(failed)} failed", sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
