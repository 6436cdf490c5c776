#!/usr/bin/env python3
"""Times each report format, and reading a stored report, beside diffoscope on two versions of a Debian package."""

import tempfile
from pathlib import Path

import harness
import packages

FORMATS = ["--text", "--json", "--html", "--html-dir", "--markdown", "--restructured-text"]


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("package", nargs="?", default="libxml2")
    options = parser.parse_args()
    pair = packages.download(options.package, options.inputs)
    with tempfile.TemporaryDirectory() as scratch:
        # diffoscope writes last, so the stored report is its own.
        jobs: dict[str, list[str | Path]] = {flag: [flag, Path(scratch) / flag.strip("-"), *pair] for flag in FORMATS}
        jobs["--load-existing-diff"] = ["--load-existing-diff", Path(scratch) / "json"]
        rows = []
        for flag, words in jobs.items():
            peer = ["diffoscope", *(["--jquery=disable"] if flag == "--html-dir" else [])]
            ours, theirs = (harness.measure([*tool, *words], [1]).seconds for tool in ([options.whydiff], peer))
            rows.append([f"`{flag}`", f"{ours:.3f} s", f"{theirs:.2f} s", f"{theirs / ours:.{int(theirs < 10 * ours)}f}"])
    harness.print_table(["Report", "whydiff", "diffoscope", "Times as fast"], rows)


if __name__ == "__main__":
    main()
