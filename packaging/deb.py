#!/usr/bin/env python3
"""Builds a Debian package of whydiff, with its manual pages and completions. Needs dpkg-dev.

The maintainer is whoever builds it: DEBFULLNAME and DEBEMAIL, or else git's user.
"""

import argparse
import email.utils
import gzip
import json
import os
import shutil
import subprocess
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMPLETIONS = {
    "bash": "bash-completion/completions/whydiff",
    "zsh": "zsh/vendor-completions/_whydiff",
    "fish": "fish/vendor_completions.d/whydiff.fish",
}
DESCRIPTION = """\
says why two builds differ
 whydiff compares two files or folders, from the package down to the
 instruction, the LLVM IR and the compiler pass. It names each cause once, and
 checks and counts the addresses and checksums that only follow from it."""


def run(*command: str | Path, folder: Path = ROOT) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode(), mtime=0) if path.suffix == ".gz" else text.encode())


def linked_notices(packages: list[dict]) -> str:
    """The licence texts of all that is linked in, each once. Where the GPL is only a choice, it is not taken."""
    tree = run("cargo", "tree", "--locked", "-p", "whydiff", "-e", "normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    listing, users = [], defaultdict(list)
    for package in packages:
        if package["source"] and (package["name"], f"v{package['version']}") in linked:
            listing.append(f"{package['name']} {package['version']}: {package['license']}")
            for path in sorted(Path(package["manifest_path"]).parent.rglob("*")):
                if path.is_file() and path.name.upper().startswith(("LICENSE", "LICENCE", "COPYING", "NOTICE")):
                    text = path.read_text(errors="replace").strip()
                    if "GENERAL PUBLIC LICENSE" not in text[:200]:
                        users[text].append(package["name"])
    texts = (f"==== {', '.join(sorted(set(names)))}\n\n{text}" for text, names in users.items())
    return "\n\n".join(["\n".join(listing), *texts]) + "\n"


def copyright_file() -> str:
    exception = (ROOT / "crates/whydiff-mir/LICENSE-LLVM-EXCEPTION").read_text()
    terms = """\
        whydiff is under the MIT licence below or the Apache License 2.0, as you choose. The latter
        is in /usr/share/common-licenses/Apache-2.0. Its tables of targets are generated from the
        LLVM Project, and are under the Apache License 2.0 with the exceptions below. The libraries
        that it links statically are in linked-libraries.gz, with their notices.
    """
    return "\n".join([textwrap.dedent(terms).strip() + "\n", (ROOT / "LICENSE-MIT").read_text(), exception])


def shared_libraries(binary: Path, scratch: Path) -> str:
    write(scratch / "debian/control", "")
    (scratch / "tree/DEBIAN").mkdir()
    return run("dpkg-shlibdeps", "-O", binary, folder=scratch).removeprefix("shlibs:Depends=")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="package this, in place of a new release build")
    parser.add_argument("--output", type=Path, default=ROOT / "target", help="the folder for the package")
    arguments = parser.parse_args()
    name = os.environ.get("DEBFULLNAME") or run("git", "config", "user.name")
    maintainer = f"{name} <{os.environ.get('DEBEMAIL') or run('git', 'config', 'user.email')}>"
    date = os.environ.get("SOURCE_DATE_EPOCH") or run("git", "log", "-1", "--format=%ct")
    os.environ["SOURCE_DATE_EPOCH"] = date
    metadata = json.loads(run("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"))
    if not arguments.binary:
        run("cargo", "build", "--locked", "--release", "-p", "whydiff")
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch) / "tree"
        binary, share, docs = tree / "usr/bin/whydiff", tree / "usr/share", tree / "usr/share/doc/whydiff"
        binary.parent.mkdir(parents=True)
        shutil.copyfile(arguments.binary or Path(metadata["target_directory"]) / "release/whydiff", binary)
        binary.chmod(0o755)
        run("strip", "--remove-section=.comment", binary)
        version = run(binary, "--version").split()[-1]

        run(binary, "--man-pages", Path(scratch) / "man")
        for page in (Path(scratch) / "man").iterdir():
            write(share / f"man/man1/{page.name}.gz", page.read_text())
        for shell, path in COMPLETIONS.items():
            write(share / path, run(binary, "--completions", shell) + "\n")
        shutil.copytree(ROOT / "docs", docs / "docs", copy_function=shutil.copyfile)
        write(docs / "README.md", (ROOT / "README.md").read_text())
        write(docs / "NEWS.gz", (ROOT / "CHANGELOG.md").read_text())
        write(docs / "copyright", copyright_file())
        write(docs / "linked-libraries.gz", linked_notices(metadata["packages"]))
        signature = f" -- {maintainer}  {email.utils.formatdate(int(date)).replace('-0000', '+0000')}"
        entry = f"whydiff ({version}) unstable; urgency=medium\n\n  * Build of version {version}.\n\n{signature}\n"
        write(docs / "changelog.gz", entry)

        files = sorted(path.relative_to(tree) for path in tree.rglob("*") if path.is_file())
        control = {
            "Package": "whydiff",
            "Version": version,
            "Architecture": run("dpkg", "--print-architecture"),
            "Maintainer": maintainer,
            "Installed-Size": sum((tree / path).stat().st_size // 1024 + 1 for path in files),
            "Depends": shared_libraries(binary, Path(scratch)),
            "Section": "devel",
            "Priority": "optional",
            "Description": DESCRIPTION,
        }
        write(tree / "DEBIAN/control", "".join(f"{field}: {value}\n" for field, value in control.items()))
        write(tree / "DEBIAN/md5sums", run("md5sum", *files, folder=tree) + "\n")
        package = arguments.output.resolve() / f"whydiff_{version}_{control['Architecture']}.deb"
        package.parent.mkdir(parents=True, exist_ok=True)
        run("dpkg-deb", "--root-owner-group", "--build", tree, package)
    print(package)


if __name__ == "__main__":
    main()
