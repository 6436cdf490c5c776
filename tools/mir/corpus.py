"""Real code as Machine IR, for the reference checks and the benchmark: zstd, xz and libclc through LLVM 22."""

import json
import random
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBCLC = Path("/usr/lib/clc/amdgcn-amd-amdhsa.bc")


@dataclass(frozen=True)
class Machine:
    triple: str
    llc: tuple[str, ...] = ()

    def clang(self) -> list[str]:
        own = [*self.llc, "-nogpulib"] if self.triple.startswith("amdgcn") else [f"-isystem/usr/{self.triple}/include"]
        return ["clang-22", f"--target={self.triple}", *own]


# llc 22's combiner crashes on some probed allocas.
RISCV = "-mattr=+m,+a,+d,+c", "-relocation-model=pic", "-riscv-enable-machine-combiner=false"
MACHINES = {
    "riscv64": Machine("riscv64-linux-gnu", RISCV),
    "riscv32": Machine("riscv32-linux-gnu", RISCV),
    "x86-64": Machine("x86_64-linux-gnu"),
    "aarch64": Machine("aarch64-linux-gnu"),
    "gfx900": Machine("amdgcn-amd-amdhsa", ("-mcpu=gfx900",)),
    "gfx950": Machine("amdgcn-amd-amdhsa", ("-mcpu=gfx950",)),
    "gfx1100": Machine("amdgcn-amd-amdhsa", ("-mcpu=gfx1100",)),
}

SMALL = ("zstd/common/entropy_common.c", "zstd/compress/hist.c", "xz/common/index_hash.c", "xz/lzma/lzma2_decoder.c")
MEDIUM = SMALL + (
    "zstd/compress/fse_compress.c",
    "zstd/compress/zstd_ldm.c",
    "zstd/decompress/zstd_decompress.c",
    "zstd/dictBuilder/cover.c",
    "xz/check/sha256.c",
    "xz/common/string_conversion.c",
    "xz/lzma/lzma_encoder_optimum_normal.c",
    "xz/lz/lz_encoder_mf.c",
)


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@cache
def source_roots() -> dict[str, Path]:
    """Where the C sources are: in the crates that whydiff itself links."""
    packages = json.loads(run("cargo", "metadata", "--format-version=1", "--manifest-path", ROOT / "Cargo.toml"))
    crates = {package["name"]: Path(package["manifest_path"]).parent for package in packages["packages"]}
    return {"zstd": crates["zstd-sys"] / "zstd/lib", "xz": crates["liblzma-sys"] / "xz/src/liblzma"}


def c_flags() -> list[str]:
    zstd, xz = source_roots()["zstd"], source_roots()["xz"]
    folders = [zstd, xz.parents[2], xz.parent / "common", *sorted(path for path in xz.iterdir() if path.is_dir())]
    return ["-w", "-DNDEBUG", "-DHAVE_CONFIG_H", "-DZSTD_DISABLE_ASM", *(f"-I{folder}" for folder in folders)]


def c_module(output: Path, machine: str, sources: Sequence[str | Path], flags: Sequence[str] = ("-O2",)) -> Path:
    """Compiles `sources` (paths, or names under `zstd/` and `xz/`) into one bitcode file, unless it exists."""
    if not output.exists():
        parts = [output.with_suffix(f".{index}.bc") for index in range(len(sources))]
        for source, part in zip(sources, parts):
            if isinstance(source, str):
                project, name = source.split("/", 1)
                source = source_roots()[project] / name
            run(*MACHINES[machine].clang(), *flags, *c_flags(), "-emit-llvm", "-c", source, "-o", part)
        run("llvm-link-22", *parts, "-o", output)
        for part in parts:
            part.unlink()
    return output


def round_trip_module(output: Path, project: str) -> Path:
    """A whole RISC-V program that compresses and restores some text with `zstd` or `xz`."""
    root = source_roots()[project]
    if project == "zstd":
        sources = [path for folder in ("common", "compress", "decompress") for path in (root / folder).glob("*.c")]
    else:
        unwanted = ("tablegen", "_small", "_gen", "_mt", "hardware", "outqueue")
        sources = [path for path in root.glob("*/*.c") if not any(word in path.name for word in unwanted)]
    flags = ["-O2", f"-DWITH_{project.upper()}"]
    return c_module(output, "riscv64", [Path(__file__).with_name("round_trip.c"), *sorted(sources)], flags)


def libclc_module(output: Path, count: int, seed: int = 1) -> Path:
    """Copies `count` functions of libclc, chosen by `seed`, into one bitcode file, unless it exists."""
    if not output.exists():
        names = [line.split()[-1] for line in run("llvm-nm-22", "--defined-only", LIBCLC).splitlines() if " T " in line]
        # Most of libclc is conversions of a few instructions, and 16-element forms that take llc long.
        names = [name for name in names if "convert_" not in name and "Dv16" not in name and "Dv8" not in name]
        chosen = random.Random(seed).sample(names, count)
        run("llvm-extract-22", "--recursive", *(f"--func={name}" for name in chosen), LIBCLC, "-o", output)
    return output


UNBUILT = b"llc refuses it"


def output(mir: Path, machine: str, *flags: str, is_hosted: bool = False) -> bytes | None:
    """What a RISC-V program prints, or `None` if it fails. Unless it has a `main`, `harness.c` calls its `run`."""
    code, program, harness = (
        mir.with_name(f"{mir.name}.o"),
        mir.with_name(f"{mir.name}.elf"),
        mir.with_name(f"{machine}.o"),
    )
    llc = ["llc-22", *MACHINES[machine].llc, "-x=mir", "-filetype=obj", "-disable-symbolication", *flags]
    if subprocess.run([*llc, mir, "-o", code], capture_output=True).returncode != 0:
        return UNBUILT
    if not is_hosted and not harness.exists():
        run(
            *MACHINES[machine].clang(),
            "-O1",
            "-ffreestanding",
            "-c",
            Path(__file__).with_name("harness.c"),
            "-o",
            harness,
        )
    run(*(["riscv64-linux-gnu-gcc", "-static"] if is_hosted else ["ld.lld-22", harness]), code, "-o", program)
    qemu = ["timeout", "60" if is_hosted else "2", f"qemu-{machine}", "-cpu", f"rv{machine[-2:]},v=true", program]
    result = subprocess.run(["prlimit", "--core=0", *qemu], capture_output=True, cwd=mir.parent)
    return result.stdout if result.returncode == 0 else None


def stopped(output: Path, module: Path, machine: str, *flags: str) -> Path:
    """Runs llc on `module` with `flags`, which say where to stop, unless `output` exists."""
    if not output.exists():
        run("llc-22", *MACHINES[machine].llc, *flags, module, "-o", output)
    return output
