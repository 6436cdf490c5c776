#!/usr/bin/env python3
"""Makes the fixtures of formats.rs: for each format a base, a later build of it, and a later build with an edit.
For folds.rs it makes programs, and builds of them in which one function grew.

Needs clang-22, lld-22, llvm-22, MinGW's gcc, rustc, cargo, cpio, rpm, squashfs-tools, genisoimage, e2fsprogs, attr,
gettext, zic, zstd, qpdf, aapt and a JDK.
"""

import base64
import gzip
import hashlib
import io
import json
import os
import py_compile
import sqlite3
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass
class Build:
    when: int
    limit: int

    @property
    def date(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(self.when))

    @property
    def text(self) -> bytes:
        return f"mode = safe\nlimit = {self.limit}\n".encode()

    def run(self, script: str, **files: str) -> bytes:
        """Runs `script` beside `files` and a small tree, and returns the file `out`."""
        for name, text in files.items():
            Path(name.replace("_", ".")).write_text(text)
        Path("tree/etc").mkdir(parents=True)
        Path("tree/etc/app.conf").write_bytes(self.text)
        Path("tree/notes").write_text("".join(f"note {number}\n" for number in range(600)))
        Path("tree/link").symlink_to("etc/app.conf")
        variables = {"SOURCE_DATE_EPOCH": str(self.when), "E2FSPROGS_FAKE_TIME": str(self.when), "TZ": "UTC"}
        script = f"find tree -exec touch -h -d @{self.when} {{}} +; {script}"
        subprocess.run(["bash", "-ec", script], env=os.environ | variables, check=True, capture_output=True)
        return Path("out").read_bytes()

    def tar(self, files: dict[str, bytes], **records: str) -> bytes:
        out = io.BytesIO()
        with tarfile.open(fileobj=out, mode="w") as archive:
            for name, data in files.items():
                entry = tarfile.TarInfo(name)
                entry.size, entry.mtime = len(data), self.when
                entry.pax_headers = {key: hashlib.new(how, data).hexdigest() for key, how in records.items()}
                archive.addfile(entry, io.BytesIO(data))
        return out.getvalue()

    def zip(self, files: dict[str, bytes]) -> bytes:
        out = io.BytesIO()
        with zipfile.ZipFile(out, "w") as archive:
            for name, data in files.items():
                archive.writestr(zipfile.ZipInfo(name, time.gmtime(self.when)[:6]), data)
        return out.getvalue()

    def link(self, target: str, linker: str) -> bytes:
        source = f"""const char *built = "built at {self.date}"; int table[4] = {{1, 2, 3, 4}};
            __attribute__((noinline)) int limit(int x) {{ return x < {self.limit} ? table[x & 3] : 0; }}
            int start(int x) {{ return limit(x) + limit(x + 1) + built[x]; }}"""
        return self.run(f"clang-22 --target={target} -O1 -c a.c -o a.o; {linker} a.o", a_c=source)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def pyc(build: Build) -> bytes:
    build.run("touch out", m_py=f"def f(x, *, y=1.5):\n    return [z < {build.limit} for z in (x, 2**70, b'b')]\n")
    os.utime("m.py", (build.when, build.when))
    py_compile.compile("m.py", "out", invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    return Path("out").read_bytes()


def png(build: Build) -> bytes:
    rows = b"".join(bytes([row, 1, 2, 3, 4, 5, build.limit]) for row in range(5))
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 2, 5, 8, 2, 0, 0, 0),
        b"tIME" + struct.pack(">H5B", *time.gmtime(build.when)[:6]),
        b"zTXtTitle\0\0" + zlib.compress(b"two by five"),
        b"prIv" + bytes(range(40)),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def pdf(build: Build) -> bytes:
    page = zlib.compress(b"BT\n(limit %d) Tj\nET\n" % build.limit)
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Count 1 /Kids [3 0 R] >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 99 99] /Contents 4 0 R >>",
        b"<< /Filter /FlateDecode /Length %d >>\nstream\n%b\nendstream" % (len(page), page),
        time.strftime("<< /CreationDate (D:%Y%m%d%H%M%SZ) >>", time.gmtime(build.when)).encode(),
    ]
    out, index = b"%PDF-1.4\n", b"xref\n0 6\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(out)
        out += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    return out + index + b"trailer\n<< /Size 6 /Root 1 0 R /Info 5 0 R >>\nstartxref\n%d\n%%%%EOF\n" % len(out)


def sqlite(build: Build) -> bytes:
    with sqlite3.connect("out") as database:
        database.executescript("pragma page_size = 512; create table t (a, b); create index i on t (a)")
        rows = [(number * 999, f"row {number}") for number in range(60)]
        rows += [(0.5, bytes(range(256)) * 3), ("built", build.date), ("limit", build.limit)]
        database.executemany("insert into t values (?, ?)", rows)
    return Path("out").read_bytes()


def oci(build: Build) -> bytes:
    blobs: dict[str, bytes] = {}

    def store(data: bytes) -> dict[str, object]:
        blobs[f"blobs/sha256/{sha256(data)}"] = data
        return {"digest": f"sha256:{sha256(data)}", "size": len(data)}

    layers = [build.tar({"bin/run": b"exit 0\n"}), build.tar({"etc/app.conf": build.text})]
    config = {"created": build.date, "rootfs": {"diff_ids": [f"sha256:{sha256(layer)}" for layer in layers]}}
    stored = [store(gzip.compress(layer, mtime=0)) for layer in layers]
    manifest = {"config": store(json.dumps(config).encode()), "layers": stored}
    index = json.dumps({"manifests": [store(json.dumps(manifest).encode())]}).encode()
    return build.tar({**dict(sorted(blobs.items())), "index.json": index, "oci-layout": b"{}"})


def docker(build: Build) -> bytes:
    layer = build.tar({"etc/app.conf": build.text})
    config = json.dumps({"created": build.date, "rootfs": {"diff_ids": [f"sha256:{sha256(layer)}"]}}).encode()
    names = f"{sha256(config)}.json", f"{sha256(layer)}.tar"
    manifest = json.dumps([{"Config": names[0], "Layers": [names[1]]}]).encode()
    return build.tar({names[0]: config, names[1]: layer, "manifest.json": manifest})


def gem(build: Build) -> bytes:
    data = gzip.compress(build.tar({"app.conf": build.text}), mtime=0)
    sums = gzip.compress(f"---\nSHA256:\n  data.tar.gz: {sha256(data)}\n".encode(), mtime=0)
    return build.tar({"data.tar.gz": data, "checksums.yaml.gz": sums})


def conda(build: Build) -> bytes:
    paths = {"paths": [{"_path": "app.conf", "sha256": sha256(build.text), "size_in_bytes": len(build.text)}]}
    parts = {"info": {"info/paths.json": json.dumps(paths, indent=2).encode()}, "pkg": {"app.conf": build.text}}
    packed = {
        f"{name}-app.tar.zst": subprocess.run(["zstd"], input=build.tar(files), capture_output=True, check=True).stdout
        for name, files in parts.items()
    }
    return build.zip({"metadata.json": b"{}", **packed})


def jar(build: Build) -> bytes:
    digest = base64.b64encode(hashlib.sha256(build.text).digest()).decode()
    imports = "Import-Package: " + ",".join(f"org.example.part{number}" for number in range(5))
    lines = ["Manifest-Version: 1.0", imports[:72], " " + imports[72:], "", "Name: app.conf"]
    manifest = "\r\n".join([*lines, f"SHA-256-Digest: {digest}", "", ""]).encode()
    return build.zip({"META-INF/MANIFEST.MF": manifest, "app.conf": build.text})


def ipk(build: Build) -> bytes:
    parts = {"control": {"./control": b"Package: app\n"}, "data": {"./etc/app.conf": build.text}}
    packed = {f"./{name}.tar.gz": gzip.compress(build.tar(files), mtime=0) for name, files in parts.items()}
    return gzip.compress(build.tar({"./debian-binary": b"2.0\n", **packed}), mtime=0)


def packed_pdf(build: Build) -> bytes:
    """With an object stream and a cross-reference stream."""
    Path("plain").write_bytes(pdf(build))
    return build.run("qpdf --object-streams=generate --deterministic-id plain out")


JAVA = """import java.util.function.*;
@Deprecated(since = "1") class A implements Runnable {
    static final String BUILT = "built at %s";
    public void run() { try { IntSupplier s = () -> limit(3L); s.getAsInt(); } catch (Error e) { } }
    int limit(long x) { switch ((int) x) { case 1: case 2: case 3: return 7; default: return x < 1e9 ? %d : 0; } }
}"""
SPEC = """Name: app\nVersion: 1\nRelease: 1\nSummary: A test\nLicense: MIT\nBuildArch: noarch
%description\nA test.\n%install\ncp -a %{tree}/etc %{buildroot}\n%files\n/etc/app.conf\n"""
RPM = """rpmbuild -bb a.spec -D "tree $PWD/tree" -D "_topdir $PWD" -D "_buildhost builder" -D "__gpg_reserved_space 16" \
    -D "use_source_date_epoch_as_buildtime 1" -D "_binary_payload w9.gzdio"; mv RPMS/*/*.rpm out"""
PO = 'msgid ""\nmsgstr "PO-Revision-Date: %s\\n"\nmsgid "limit"\nmsgstr "Grenze %d"\nmsgid "safe"\nmsgstr "sicher"\n'
XML = "<?xml version='1.0'?>\n<a z='1' b=\"2\"><t>%s</t><!-- c --><l>%d</l></a>\n"
UUID = "01234567-89ab-cdef-0123-456789abcdef"
EXT = f"mke2fs -q -b 1024 -N 32 -U {UUID} -E hash_seed={UUID} -d tree"
CPIO = "cd tree; find . | sort | cpio -o --reproducible -H"
PE = "lld-link-22 /dll /noentry /export:start /export:limit /release /out:out"
MACH = "ld64.lld-22 -platform_version macos 11 11 -e _start -o out -arch"

JMOD = """mkdir m; echo 'module m {}' > module-info.java; javac -d m module-info.java
    jmod create --class-path m --config tree/etc --date $(date -d @$SOURCE_DATE_EPOCH +%FT%TZ) m.jmod; mv m.jmod out"""
CRATE = """mkdir src; cp tree/etc/app.conf .; touch src/lib.rs; rm -r tree
    printf '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n' > Cargo.toml
    cargo package --offline --no-verify --target-dir target; mv target/package/*.crate out"""
RLIB = """rustc --crate-type rlib --crate-name app -O -C embed-bitcode=no --remap-path-prefix $PWD=. a.rs -o libapp.rlib
    ar d libapp.rlib lib.rmeta; mv libapp.rlib out"""
RUST = """#![no_std]
#[no_mangle] pub static BUILT: [u8; 28] = *b"built at %s";
#[no_mangle] pub fn limit(x: u32) -> bool { x < %d }"""
ANDROID = """mkdir -p res/xml; mv a.xml res/xml; echo '<manifest package="a.b"/>' > AndroidManifest.xml
    aapt package -M AndroidManifest.xml -S res -F a.zip; unzip -p a.zip res/xml/a.xml > out"""
ATTRIBUTES = "setfattr -n user.built -v \"$(date -d @$SOURCE_DATE_EPOCH +%F)\" tree/notes; setfattr -n user.small -v x tree/etc/app.conf"

def linux(build: Build) -> bytes:
    """A boot image as the x86 boot protocol lays it out. The payload is only stored, so that its length stays."""
    kernel = build.link("x86_64-linux", "ld.lld-22 -e start -o out")
    payload = gzip.compress(kernel, compresslevel=0, mtime=0)
    setup = bytearray(1024)
    setup[0x1F1], setup[0x202:0x208] = 1, b"HdrS\x0f\x02"
    struct.pack_into("<II", setup, 0x248, 16, len(payload))
    return bytes(setup) + b"\x90" * 16 + payload + b"the code that unpacks it"


FORMATS: dict[str, Callable[[Build], bytes]] = {
    "linux": linux,
    "json": lambda b: json.dumps({"z": [1, {"built": b.date, "a": None}, []], "limit": b.limit}, indent=1).encode(),
    "xml": lambda b: (XML % (b.date, b.limit)).encode(),
    "class": lambda b: b.run("javac -g A.java; mv A.class out", A_java=JAVA % (b.date, b.limit)),
    "mo": lambda b: b.run("msgfmt a.po -o out", a_po=PO % (b.date, b.limit)),
    "tzif": lambda b: b.run("zic -d . z", z=f"Z out 1 - AAA {time.gmtime(b.when).tm_year}\n{b.limit % 7} - BBB\n"),
    "cpio": lambda b: b.run(f"{CPIO} crc > ../out"),
    "cpio-old": lambda b: b.run(f"{CPIO} odc > ../out"),
    "cpio-binary": lambda b: b.run(f"{CPIO} bin > ../out"),
    "rpm": lambda b: b.run(RPM, a_spec=SPEC),
    "squashfs": lambda b: b.run("mksquashfs tree out -b 4096"),
    "squashfs-plain": lambda b: b.run("mksquashfs tree out -b 4096 -noI -noD -noF"),
    "squashfs-lzo": lambda b: b.run("mksquashfs tree out -b 4096 -comp lzo"),
    "squashfs-xattr": lambda b: b.run(f"{ATTRIBUTES}; mksquashfs tree out -b 4096 -noI -noD -noF -noX"),
    "ext4-xattr": lambda b: b.run(f"{ATTRIBUTES}; {EXT} -t ext4 -I 128 -O ^has_journal out 200"),
    "ext4-meta": lambda b: b.run(f"{EXT} -t ext4 -g 256 -N 160 -O meta_bg,^resize_inode,^has_journal out 4700"),
    "jmod": lambda b: b.run(JMOD),
    "crate": lambda b: b.run(CRATE, built=b.date),
    "rlib": lambda b: b.run(RLIB, a_rs=RUST % (b.date, b.limit)),
    "android": lambda b: b.run(ANDROID, a_xml=XML % (b.date, b.limit)),
    "pdf-packed": packed_pdf,
    "iso": lambda b: b.run("genisoimage -no-pad -R -J -o out tree"),
    "ext2": lambda b: b.run(f"{EXT} -t ext2 -g 256 -O ^resize_inode out 600"),
    "ext4": lambda b: b.run(f"{EXT} -t ext4 -O ^has_journal out 200"),
    "wasm": lambda b: b.link("wasm32", "wasm-ld-22 --entry start -o out"),
    "pe": lambda b: b.link("x86_64-windows", PE),
    "macho": lambda b: b.link("arm64-macos11", f"{MACH} arm64"),
    "apk": lambda b: gzip.compress(b.tar({"app.conf": b.text}, **{"APK-TOOLS.checksum.SHA1": "sha1"}), mtime=0),
    **{make.__name__: make for make in (pyc, png, pdf, sqlite, oci, docker, gem, conda, jar, ipk)},
}
BUILDS = {"base": Build(1_600_000_000, 50), "later": Build(1_700_000_000, 50), "edited": Build(1_700_000_000, 90)}

C = """extern int puts(const char *); volatile int sink; static int counts[9]; int _fltused;
#define STEP(n) __attribute__((noinline)) static int step##n(int x) { counts[n] += x; return puts("step " #n) * x; }
STEP(1) STEP(2)
__attribute__((noinline)) int limit(int x) { %s return step1(x) + (x > 3 ? puts("over the limit") : 0); }
STEP(3) STEP(4)
__attribute__((noinline)) static int choose(int x) {
    switch (x) { case 0: sink = 5; case 1: sink *= 3; break; case 2: return step2(x) + 1; case 3: sink--; case 4: sink++; }
    return puts("chosen") + counts[x];
}
struct { const char *name; int (*run)(int); } table[] = {{"three", step3}, {"four", step4}, {"limit", limit}};
int start(int x) { return table[x].run(x) + choose(x) + puts(table[x].name); }"""
STUBS = """--- !tapi-tbd\ntbd-version: 4\ntargets: [x86_64-macos, arm64-macos]\ninstall-name: /usr/lib/libSystem.B.dylib
exports:\n  - targets: [x86_64-macos, arm64-macos]\n    symbols: [_puts, dyld_stub_binder]\n...\n"""
PROGRAM_JAVA = """class A {
    static String[] names = {%s};
    int limit(int x) { for (int i = 0; i < x; i++) {
        try { %s x += "kept".length(); } catch (Error e) { return -1; } }
        return x; }
    Runnable later(int x) { while (x > 0) { x -= "late".length(); }
        return () -> names[0] = "last" + this; }
    static int last(int x) { switch (x) { case 1: return 2;
        case 2: return "two".length(); default: return 0; } }
}"""
PROGRAM_PYTHON = """def limit(x):
    for i in range(x):
        try:%s
            x += i
        except OSError:
            return -1
    return x
def last(x):
    while x > 0:
        x -= 1
    return x
"""
PROGRAM_WASM = """volatile int sink;
__attribute__((noinline)) static int first(int x) { return sink * x; }
__attribute__((noinline)) int fresh(int x) { return sink / x; }
__attribute__((noinline)) int limit(int x) { return first(x) + 1 %s; }
__attribute__((noinline)) int second(int x) { return sink + first(x); }
int start(int x) { return second(x) ^ limit(x); }"""
ANY = Build(1_600_000_000, 0)


def native(script: str) -> Callable[[bool], bytes]:
    def make(is_grown: bool) -> bytes:
        source = C % ("for (int k = 0; k < x; k++) { sink += k * x; sink ^= k; }" if is_grown else "sink = x;")
        return ANY.run(script, a_c=source, s_tbd=STUBS, c_def="LIBRARY c.dll\nEXPORTS\nputs\n")

    return make


def windows(arch: str, machine: str) -> Callable[[bool], bytes]:
    return native(
        f"clang-22 --target={arch}-windows -O2 -c a.c -o a.o; llvm-dlltool-22 -m {machine} -d c.def -l c.lib;"
        "lld-link-22 /dll /noentry /export:start /safeseh:no /out:out a.o c.lib"
    )


def macos(arch: str, flags: str) -> Callable[[bool], bytes]:
    return native(f"clang-22 --target={arch}-macos11 -O2 -c a.c -o a.o; {MACH} {arch} {flags} a.o s.tbd")


def java_program(is_grown: bool) -> bytes:
    """The new constants push later ones past index 255, where loading them takes a wider instruction."""
    names = ", ".join(f'"n{number}"' for number in range(8))
    more = "".join(f'\n x += "new {number}".length();' for number in range(130)) + '\n names[1] = "at " + x;'
    return ANY.run("javac -g A.java; mv A.class out", A_java=PROGRAM_JAVA % (names, more * is_grown))


def python_program(is_grown: bool) -> bytes:
    ANY.run("touch out", m_py=PROGRAM_PYTHON % ("\n            x *= 2" * is_grown))
    py_compile.compile("m.py", "out", invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH)
    return Path("out").read_bytes()


def wasm_program(is_grown: bool) -> bytes:
    script = "clang-22 --target=wasm32 -O1 -c a.c -o a.o; wasm-ld-22 -s --entry start -o out a.o"
    return ANY.run(script, a_c=PROGRAM_WASM % ("+ fresh(x)" * is_grown))


PROGRAMS: dict[str, Callable[[bool], bytes]] = {
    "pe-x86-64": windows("x86_64", "i386:x86-64"),
    "pe-i386": windows("i686", "i386"),
    "pe-arm64": windows("aarch64", "arm64"),
    "pe-mingw": native("x86_64-w64-mingw32-gcc -O2 -s -shared -nostdlib -e start a.c -lmsvcrt -o a.dll; mv a.dll out"),
    "macho-x86-64": macos("x86_64", "-no_fixup_chains"),
    "macho-arm64": macos("arm64", "-fixup_chains -x -no_adhoc_codesign"),
    "macho-signed": macos("arm64", ""),
    "java": java_program,
    "python": python_program,
    "wasm-stripped": wasm_program,
}

for name in sys.argv[1:] or [*FORMATS, *PROGRAMS]:
    for label in BUILDS if name in FORMATS else ("base", "grown"):
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            made = FORMATS[name](BUILDS[label]) if name in FORMATS else PROGRAMS[name](label == "grown")
            (HERE / f"{name}.{label}.gz").write_bytes(gzip.compress(made, mtime=0))
