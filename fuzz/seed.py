#!/usr/bin/env python3
"""usage: seed.py WHYDIFF

Fills seeds/ and corpus/ from the project's own fixtures. Needs the reference tools that .ci/run installs.
"""

import gzip
import hashlib
import io
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
sys.path.insert(0, str(ROOT / "tools/mir"))
from corpus import MACHINES

ELF = ROOT / "crates/whydiff/tests/fixtures/elf"
IR = ROOT / "crates/whydiff-ir/tests"
PROGRAM = ROOT / "tests/programs/first.c"
GO = "/usr/lib/go-1.19/bin/go"
# In the order of `Arch::ALL`.
ARCHES = ("i386", "x86-64", "aarch64", "arm", "thumb", "riscv32", "riscv64", "ppc64", "ppc64le", "s390x", "ia64")
COMPRESSORS = ("gzip", "xz", "lzma", "zstd", "bzip2", "lz4")

# A name, the file that stays as it is, and the one that the fuzzer starts from.
Pair = tuple[str, bytes, bytes]


def run(*command: str | Path, given: bytes = b"") -> bytes:
    """What a command prints. Status 1 is whydiff's and diffoscope's "different"."""
    result = subprocess.run(command, input=given, capture_output=True)
    if result.returncode > 1 or not result.stdout:
        sys.exit(f"{command} failed: {result.stderr.decode()}")
    return result.stdout


def tar(members: dict[str, bytes], dialect: int) -> bytes:
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w", format=dialect) as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size, header.mtime = len(content), len(content) + 0.5
            archive.addfile(header, io.BytesIO(content))
    return out.getvalue().rstrip(b"\0") + bytes(1536)


def archives(text: bytes, scratch: Path) -> dict[str, bytes]:
    """The formats whose tests make their own files."""
    digest = hashlib.md5(text).hexdigest()
    members = {"folder/" * 16 + "notes": text, "notes": text, "md5sums": f"{digest}  notes\n".encode()}
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        for (name, content), method in zip(members.items(), (zipfile.ZIP_DEFLATED, 0, 0)):
            archive.writestr(name, content, method)
    with open(scratch / "sparse", "wb") as sparse:
        for offset in range(6):
            sparse.seek(offset * 20_000)
            sparse.write(text)
    (scratch / "a-long-name-for-an-object.o").write_bytes(text)
    (scratch / "ar").unlink(missing_ok=True)
    subprocess.run(["cc", "-Os", "-c", PROGRAM, "-o", scratch / "first.o"], check=True)
    subprocess.run(["ar", "rc", "ar", "first.o", "a-long-name-for-an-object.o"], cwd=scratch, check=True)
    sparse_flags = {version: ["-Hpax", f"--sparse-version={version}"] for version in ("0.1", "1.0")}
    sparse_flags["gnu"] = ["-Hgnu"]
    return {
        "text": text,
        "utf-16": text.decode().encode("utf-16"),
        "changes": f"Format: 1.8\nSource: demo\nFiles:\n {digest} {len(text)} misc optional notes\n".encode(),
        "tar-gnu": tar(members, tarfile.GNU_FORMAT),
        "tar-pax": tar(members, tarfile.PAX_FORMAT),
        "zip": zipped.getvalue(),
        "zip64": run("zip", "-q", "-fz", "-", "-", given=text),
        "ar": (scratch / "ar").read_bytes(),
        **{name: run(name, "-1", "-c", given=text) for name in COMPRESSORS},
        **{
            f"sparse-{name}": run("tar", "-b1", "--hole-detection=raw", "-C", scratch, *flags, "-Sc", "sparse")
            for name, flags in sparse_flags.items()
        },
    }


def formats(scratch: Path) -> Iterator[Pair]:
    for base in sorted(ROOT.glob("crates/whydiff-compare/tests/formats/*.base.gz")):
        name = base.name.split(".")[0]
        changed = next(path for build in ("edited", "grown") for path in base.parent.glob(f"{name}.{build}.gz"))
        yield name, gzip.decompress(base.read_bytes()), gzip.decompress(changed.read_bytes())
    old = archives(b"built on 2025-05-01 10:00:00 in /build/one/src\nlimit = 3\n", scratch)
    new = archives(b"built on Wed Sep 30 17:00:00 UTC 2026 in /build/other/src\nlimit = 300\n", scratch)
    yield from ((name, old[name], new[name]) for name in old)


def executables(scratch: Path) -> Iterator[Pair]:
    for path in sorted([*ELF.glob("*.new"), *ELF.glob("*.grown*")]):
        old = path.name.replace(".new", ".old").replace(".grown", ".old")
        yield path.name, (ELF / old).read_bytes(), path.read_bytes()
    builds = {
        "object": ["-c", "-g"],
        "riscv-object": ["-c", "-g", "--target=riscv64-linux-gnu"],
        "arm-object": ["-c", "-gdwarf-4", "--target=thumbv7-linux-gnueabihf"],
        "dwarf-4": ["-shared", "-fPIC", "-gdwarf-4", "-gdwarf-aranges", "-gpubnames"],
        "macros": ["-shared", "-fPIC", "-g", "-fdebug-macro", "-undef", "-ffunction-sections"],
        "compressed": ["-shared", "-fPIC", "-g", "-gz"],
        "packed": ["-shared", "-fPIC", "--target=aarch64-linux-gnu", "-Wl,--pack-dyn-relocs=android+relr"],
    }
    for name, flags in builds.items():
        files = []
        for edit in [], ["-DGROW"]:
            common = ["-O2", "-nostdlib", "-fuse-ld=lld", "-w", "-Qunused-arguments", "-o", scratch / "out"]
            sources = [PROGRAM] if "-c" in flags else [PROGRAM, PROGRAM.with_name("second.c")]
            subprocess.run(["clang-22", *common, *flags, *edit, *sources], check=True)
            files.append((scratch / "out").read_bytes())
        yield name, *files


def go_programs(scratch: Path) -> Iterator[Pair]:
    files = []
    for text in "old", "a longer text":
        (scratch / "main.go").write_text(f'package main\nfunc main() {{ println("{text}") }}\n')
        subprocess.run([GO, "build", "-ldflags=-s", "-o", "out", "main.go"], cwd=scratch, check=True)
        files.append((scratch / "out").read_bytes())
    yield "go", *files


def code() -> Iterator[Pair]:
    for number, arch in enumerate(ARCHES):
        library = ROOT / f"crates/whydiff-disasm/tests/fixtures/{arch}.so"
        text = run("llvm-objcopy-22", "--only-section=.text", "-Obinary", library, "-")
        for at in range(0, len(text), 192):
            yield f"{arch}-{at}", b"", bytes([number, 0x39]) + text[at : at + 192]


def modules() -> Iterator[Pair]:
    for path in sorted([*IR.glob("*/*.bc"), *IR.glob("*/*.ll")]):
        yield path.name, path.with_name(path.name.replace("-1.", "-0.")).read_bytes(), path.read_bytes()
    for kernels in "spir64", "amdgcn":
        text = run("opt-22", "-strip-debug", "-S", IR / f"kernels/{kernels}.bc")
        yield f"{kernels}.ll", text, text
    for source in sorted([*ROOT.glob("tests/reference/ir/*.c*"), ROOT / "tests/reference/kernels/builtins.cl"]):
        for compiler, form in ("clang-14", "-S"), ("clang-22", "-c"), ("clang-22", "-S"):
            target = ["--target=spir64"] if source.suffix == ".cl" else []
            built = subprocess.run([compiler, *target, "-O1", "-emit-llvm", form, source, "-o-"], capture_output=True)
            if built.returncode == 0:
                yield f"{source.name}-{compiler}{form}", built.stdout, built.stdout


def stages(machine: str, function: bytes) -> dict[str, bytes]:
    """One function's Machine IR on its way through llc."""
    stops = {
        "generic": ["-global-isel", "-global-isel-abort=0", "-stop-after=legalizer"],
        "selected": ["-stop-after=finalize-isel"],
        "ready": ["-stop-before=prologepilog"],
        "lowered": ["-stop-after=prologepilog"],
    }
    if machine == "riscv64":
        stops |= {"virtual": ["-stop-before=greedy,1"], "allocated": ["-stop-after=virtregrewriter,1"]}
    elif machine == "gfx950":
        stops |= {"virtual": ["-stop-before=greedy"], "allocated": ["-stop-after=virtregrewriter,2"]}
    llc = ["llc-22", *MACHINES[machine].llc, "-simplify-mir", "-o=-"]
    return {stage: run(*llc, *flags, given=function) for stage, flags in stops.items()}


def machine_functions() -> Iterator[Pair]:
    """Where `validate` takes two stages, each is the other's seed."""
    partners = {"allocated": "virtual", "virtual": "allocated", "lowered": "ready", "ready": "lowered"}
    steps, kernels = IR / "modules/steps.c", IR / "kernels/kernels.cl"
    sources = [("riscv64", PROGRAM), ("riscv64", steps), ("x86-64", PROGRAM), ("aarch64", steps), ("gfx950", kernels)]
    for machine, source in sources:
        flags = ["-nogpulib", *MACHINES[machine].llc] if source == kernels else []
        flags.append(f"--target={MACHINES[machine].triple}")
        module = run("clang-22", *flags, "-Os", "-emit-llvm", "-c", "-o-", source)
        symbols = run("llvm-nm-22", "--defined-only", "-", given=module).decode().splitlines()
        for name in [line.split()[-1] for line in symbols if " T " in line][-2:]:
            texts = stages(machine, run("llvm-extract-22", f"--func={name}", given=module))
            for stage, text in texts.items():
                yield f"{machine}-{name}-{stage}", texts[partners.get(stage, stage)], text
    llc = ["llc-22", "-print-after=greedy,prologepilog", "-o=-", IR / "modules/plain-1.bc"]
    yield "log", *(subprocess.run([*llc, level], capture_output=True).stderr for level in ("-O1", "-O3"))


def reports(whydiff: str, pairs: list[Pair], scratch: Path) -> Iterator[Pair]:
    for name, old, new in pairs:
        if name in ("tar-pax", "zip", "text", "x86-64.grown", "aarch64.new", "i386.new", "object"):
            (scratch / "old").write_bytes(old)
            (scratch / "new").write_bytes(new)
            for tool in whydiff, "diffoscope":
                yield f"{name}-{Path(tool).name}", b"", run(tool, "--json", "-", scratch / "old", scratch / "new")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        files, elf = list(formats(scratch)), [*executables(scratch), *go_programs(scratch)]
        targets = {"formats": files, "elf": elf, "show": files + elf, "decoders": list(code())}
        targets |= {"ir": list(modules()), "mir": list(machine_functions())}
        targets["reports"] = list(reports(sys.argv[1], files + elf, scratch))
    (HERE / "seeds").mkdir(exist_ok=True)
    for target, pairs in targets.items():
        (HERE / "corpus" / target).mkdir(parents=True, exist_ok=True)
        for name, seed, start in pairs:
            (HERE / "seeds" / name).write_bytes(seed)
            (HERE / "corpus" / target / name).write_bytes(name.encode() + b"\n" + start)
        print(f"{target}: {len(pairs)} files")


if __name__ == "__main__":
    main()
