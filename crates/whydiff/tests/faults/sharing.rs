//! Tables whose entries all point at one large thing cost no more than a fixed multiple of their file.

use std::io::Write;

use crate::common::{EARLY, ar};
use crate::{CAPS, pair};

const LARGE: usize = 500_000;

/// A section's type, flags and content. Each links to the one after it, and the last holds a name every 16 bytes.
struct Section<'s>(u32, u64, &'s [u8]);

/// An x86-64 library, with the first section's header `copies` times more and with `segments` empty segments.
fn elf(sections: &[Section<'_>], copies: usize, segments: u16) -> Vec<u8> {
    let (mut body, mut headers) = (vec![0; 56 * usize::from(segments)], vec![vec![0; 64]]);
    for (Section(kind, flags, data), index) in sections.iter().zip(1..) {
        let at = 64 + body.len() as u64;
        let name = 16 * (index - 1) % sections[sections.len() - 1].2.len() as u64;
        let words = [u64::from(*kind) << 32 | name, *flags, at, at, data.len() as u64, index + 1, 1, 24];
        headers.push(words.map(u64::to_le_bytes).concat());
        body.extend_from_slice(data);
    }
    headers.extend(vec![headers[1].clone(); copies]);
    let places = [0, 64, 64 + body.len() as u64].map(u64::to_le_bytes);
    let counts = [0, 0, 64, 56, segments, 64, headers.len() as u16, sections.len() as u16].map(u16::to_le_bytes);
    let start = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0\x01\0\0\0";
    [start, places.as_flattened(), counts.as_flattened(), &body, &headers.concat()].concat()
}

/// A library of one function with `count` symbols, which all have this name.
fn with_symbols(digit: &str, name: &str, count: usize) -> Vec<u8> {
    let symbol = [1 | 0x12 << 32 | 1 << 48, 64, 8].map(u64::to_le_bytes).concat();
    let (code, names) = ([b"\xb8", digit.as_bytes(), &[0x90; 6]].concat(), format!("\0{name}\0"));
    elf(&[Section(1, 6, &code), Section(2, 0, &symbol.repeat(count)), Section(3, 0, names.as_bytes())], 0, 0)
}

fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut stream = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    stream.write_all(bytes).and_then(|()| stream.finish()).unwrap()
}

#[test]
fn elf_sections_and_names() {
    let names = || Section(3, 0, b"\0");
    let huge = |digit: &str| [&[1, 1 << 33, 1].map(u64::to_le_bytes).concat()[..], &zlib(digit.as_bytes())].concat();
    for (scratch, words) in [
        (pair(|digit| elf(&[Section(1, 6, digit.repeat(LARGE).as_bytes()), names()], 20_000, 0)), "parts overlap"),
        (pair(|digit| elf(&[Section(3, 0, (digit.repeat(LARGE) + "\0").as_bytes())], 20_000, 0)), "parts overlap"),
        (pair(|digit| with_symbols(digit, &"f".repeat(LARGE), 20_000)), "parts overlap"),
        (pair(|digit| elf(&[Section(1, 2, digit.as_bytes()), names()], 20_000, 20_000)), "sections and segments"),
        (pair(|digit| elf(&[Section(1, 0x800, &huge(digit)), names()], 0, 0)), "unpacks to the size of"),
    ] {
        scratch.run_capped("a b", CAPS).ends(1, words);
        scratch.run_capped("show a -d", CAPS).ends(2, words);
    }
}

#[test]
fn the_attributes_of_debug_entries() {
    // One abbreviation with many flags that take no room, and entries of one byte that use it.
    let abbreviations = [&b"\x01\x11\0"[..], &b"\x3f\x19".repeat(20_000), b"\0\0\0"].concat();
    let unit = [&100_007_u32.to_le_bytes()[..], b"\x04\0\0\0\0\0\x08", &[1; 100_000]].concat();
    let names = [".data", ".debug_abbrev", ".debug_info", ".shstrtab"].map(|name| format!("{name:\0<16}")).concat();
    let scratch = pair(|digit| {
        let [abbreviations, unit, data] = [&abbreviations[..], &unit, digit.as_bytes()].map(|data| Section(1, 0, data));
        elf(&[data, abbreviations, unit, Section(3, 0, names.as_bytes())], 0, 0)
    });
    scratch.run_capped("a b", CAPS).ends(1, "out of all proportion");
}

#[test]
fn debug_units_that_share_one_line_table() {
    // A header with one file, and then a row for each byte.
    let header = b"\x04\0\x0f\0\0\0\x01\x01\x01\xfb\x0e\x01\0a.c\0\0\0\0\0";
    let table = [&(header.len() as u32 + 50_000).to_le_bytes()[..], header, &[0x20; 50_000]].concat();
    let units = b"\x0c\0\0\0\x04\0\0\0\0\0\x08\x01\0\0\0\0".repeat(20_000);
    let names = [".data", ".debug_abbrev", ".debug_info", ".debug_line", ".shstrtab"];
    let names = names.map(|name| format!("{name:\0<16}")).concat();
    let scratch = pair(|digit| {
        let [data, abbreviations, units, table] =
            [digit.as_bytes(), b"\x01\x11\0\x10\x17\0\0\0", &units, &table].map(|data| Section(1, 0, data));
        elf(&[data, abbreviations, units, table, Section(3, 0, names.as_bytes())], 0, 0)
    });
    scratch.run_capped("a b", CAPS).ends(1, "share line tables out of all proportion");
}

#[test]
fn many_references_to_one_long_name() {
    const COUNT: usize = 20_000;
    let names = format!("\0{}\0", "f".repeat(LARGE));
    let symbols = [0, 0, 0, 1 | 0x12 << 32 | 1 << 48, 64, 8].map(u64::to_le_bytes).concat();
    let library = |code: &[u8], relocations: &[u8]| {
        let tables = [Section(4, 2, relocations), Section(2, 0, &symbols), Section(3, 0, names.as_bytes())];
        elf(&[Section(1, 6, code)].into_iter().chain(tables).collect::<Vec<_>>(), 0, 0)
    };
    let call = |number: usize| [&[0xe8][..], &(-8 - 5 * (number as i32 + 1)).to_le_bytes()].concat();
    let calls = |count| [vec![0xc3; 8], (0..count).flat_map(call).collect()].concat();
    let scratch = crate::Scratch::with(library(&calls(1), b""), library(&calls(COUNT), b""));
    scratch.run_capped("a b", CAPS).ends(1, "… (a name of 500000 bytes)");
    let relocations = [64, 1 << 32 | 1, 0].map(u64::to_le_bytes).concat().repeat(COUNT);
    pair(|digit| library(digit.repeat(8).as_bytes(), &relocations)).run_capped("a b", CAPS).ends(1, "parts overlap");
}

#[test]
fn a_name_that_doubles_with_each_word_stays_mangled() {
    let doublings: String = ('1'..='9').chain('A'..='Z').map(|last| format!("S0_IS{last}_S{last}_E")).collect();
    let name = format!("_Z1f1A1BIS_S_E{doublings}");
    let scratch = pair(|digit| with_symbols(digit, &name, 2));
    scratch.run_capped("a b", CAPS).ends(1, "_Z1f1A1B");
    scratch.run_capped("show a -d -C", CAPS).ends(0, &name);
}

#[test]
fn the_long_names_of_an_ar_file() {
    let table = "x".repeat(LARGE) + "/\n";
    let scratch =
        pair(|digit| ar(&[vec![("//", table.as_bytes())], vec![("/0", digit.as_bytes()); 20_000]].concat(), EARLY));
    scratch.run_capped("a b", CAPS).ends(1, "over 4,096 bytes");
}

#[test]
fn the_locals_of_webassembly() {
    const FUNCTIONS: usize = 20_000;
    let number = |value: usize| vec![value as u8 | 0x80, (value >> 7) as u8 | 0x80, (value >> 14) as u8];
    let section = |id: u8, entry: &[u8], count: usize| {
        [vec![id], number(3 + entry.len() * count), number(count), entry.repeat(count)].concat()
    };
    let body = [&[6, 1], &number(49_000)[..], b"\x7f\x0b"].concat();
    let module = [section(1, b"\x60\0\0", 1), section(3, &[0], FUNCTIONS), section(10, &body, FUNCTIONS)].concat();
    let scratch = pair(|digit| [b"\0asm\x01\0\0\0", &module[..], b"\0\x02\x01", digit.as_bytes()].concat());
    scratch.run_capped("a b", CAPS).ends(1, "out of all proportion");
}

#[test]
fn the_pixels_of_a_png() {
    let chunk = |kind: &[u8], data: &[u8]| [&(data.len() as u32).to_be_bytes(), kind, data, &[0; 4]].concat();
    let header = chunk(b"IHDR", b"\0\0\0\x01\x02\0\0\0\x08\0\0\0\0");
    let pixels = chunk(b"IDAT", &zlib(&vec![0; 64 << 20]));
    let scratch =
        pair(|digit| [b"\x89PNG\r\n\x1a\n", &header[..], &pixels, &chunk(b"IEND", digit.as_bytes())].concat());
    scratch.run_capped("a b", CAPS).ends(1, "unpacks to the size of");
}
