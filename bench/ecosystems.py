#!/usr/bin/env python3
"""Times whydiff on real wheels, npm tarballs, jars and container-sized tar files, against diffoscope and unpacking."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import Command, add_limit, arguments, measure, print_table, times_diffoscope

IMAGE_PACKAGES = ["libc6", "perl-base", "libperl5.36", "perl-modules-5.36", "coreutils", "bash", "dpkg", "tzdata"]


def run(folder: Path, *command: str | Path) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def unpack_package(folder: Path, package: str) -> Path:
    run(folder, "apt-get", "download", package)
    for archive in folder.glob("*.deb"):
        run(folder, "dpkg-deb", "--extract", archive, "root")
        archive.unlink()
    return folder / "root"


def wheel(folder: Path, side: int) -> Path:
    run(folder, sys.executable, "-m", "pip", "download", "--no-deps", f"Django=={['4.2.10', '4.2.11'][side]}")
    return next(folder.glob("*.whl"))


def windows_wheel(folder: Path, side: int) -> Path:
    options = ["--no-deps", "--only-binary=:all:", "--platform=win_amd64", "--python-version=3.12"]
    run(folder, sys.executable, "-m", "pip", "download", *options, f"numpy=={['2.1.2', '2.1.3'][side]}")
    return next(folder.glob("*.whl"))


def npm_tarball(folder: Path, side: int) -> Path:
    run(folder, "npm", "pack", f"eslint@{['8.56.0', '8.57.0'][side]}")
    return next(folder.glob("*.tgz"))


def release(package: str, side: int) -> str:
    """The oldest or the newest version that apt offers."""
    versions = [line.split("|")[1].strip() for line in run(Path(), "apt-cache", "madison", package).splitlines()]
    if versions[0] == versions[-1]:
        raise SystemExit(f"apt offers only one version of {package}; add the security and updates suites")
    return f"{package}={versions[side - 1]}"


def jar(folder: Path, side: int) -> Path:
    root = unpack_package(folder, release("libtomcat10-java", side))
    return (root / "usr/share/java/tomcat10-catalina.jar").resolve()


def image(folder: Path, side: int) -> Path:
    """A root file system, built at two times and with two versions of its time zones."""
    for package in IMAGE_PACKAGES:
        root = unpack_package(folder, release(package, side) if package == "tzdata" else package)
    run(root, "tar", "cf", "../layer.tar", "--sort=name", f"--mtime=@{1_700_000_000 + side * 86_400}", ".")
    return folder / "layer.tar"


def fetch(inputs: Path, name: str, make: Callable[[Path, int], Path], side: int) -> Path:
    path = inputs / "ecosystems" / str(side) / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            shutil.move(make(Path(scratch), side), path)
    return path


def unpacking(pair: list[Path], scratch: str) -> Command:
    """Unpacks both sides into an empty folder, one after the other."""
    tool = 'unzip -q "$file" -d' if pair[0].suffix in (".whl", ".jar") else 'tar xf "$file" -C'
    return ["sh", "-ec", f'for file; do {tool} "$(mktemp -d -p {scratch})"; done', "sh", *pair]


def main() -> None:
    parser = arguments(__doc__)
    add_limit(parser)
    options = parser.parse_args()
    rows = []
    wheels = {"django.whl": wheel, "numpy-windows.whl": windows_wheel}
    for name, make in {**wheels, "eslint.tgz": npm_tarball, "catalina.jar": jar, "layer.tar": image}.items():
        pair = [fetch(options.inputs, name, make, side) for side in (0, 1)]
        ours = measure([options.whydiff, *pair], statuses=[1])
        with tempfile.TemporaryDirectory() as scratch:
            unpack = measure(unpacking(pair, scratch), most=3).seconds
        size = f"{pair[0].stat().st_size / 1e6:.1f} MB"
        ratio = times_diffoscope(pair, ours, options.limit)
        rows.append([name, size, f"{ours.seconds:.3f} s", ratio, f"{ours.seconds / unpack:.2f}"])
    print_table(["Pair", "Size", "whydiff", "Times diffoscope's speed", "Share of the time to unpack"], rows)


if __name__ == "__main__":
    main()
