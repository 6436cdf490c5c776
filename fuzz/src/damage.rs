//! Changes that leave most of a file's structure standing, so that a reader gets far before it meets them.

use std::ops::Range;

use bstr::ByteSlice;
use fastrand::Rng;

/// Makes one change to a file that is not empty.
pub fn damage(file: &mut Vec<u8>, random: &mut Rng) {
    let is_text = !file.iter().take(1024).any(|&byte| byte < b'\t');
    match random.u8(..3) {
        _ if !is_text => overwrite_field(file, random),
        0 => move_line(file, random),
        _ => replace_word(file, random),
    }
}

fn extreme(bits: u32, random: &mut Rng) -> u64 {
    let power = match random.u8(..4) {
        0 => 0,
        1 => 1 << random.u32(..bits),
        2 => 1 << (bits - 1),
        _ => 1_u64.unbounded_shl(bits),
    };
    power.wrapping_add_signed(random.i64(-2..=1))
}

/// Images of file systems are mostly zeros that nothing reads.
fn near_data(file: &[u8], random: &mut Rng) -> usize {
    let start = random.usize(..file.len());
    let is_near = |at: &usize| file[at.saturating_sub(8)..file.len().min(at + 8)].iter().any(|&byte| byte != 0);
    (0..500).map(|_| random.usize(..file.len())).find(is_near).unwrap_or(start)
}

fn overwrite_field(file: &mut [u8], random: &mut Rng) {
    let width = [1, 1, 2, 4, 4, 8][random.usize(..6)];
    let alignment = if random.u8(..4) == 0 { 1 } else { width };
    let [at, other] = [(); 2].map(|()| near_data(file, random) / alignment * alignment);
    if at.max(other) + width > file.len() {
        return;
    }
    let is_big_endian = random.u8(..4) == 0;
    let read = |at: usize| {
        let push = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        let field = file[at..at + width].iter();
        if is_big_endian { field.fold(0, push) } else { field.rev().fold(0, push) }
    };
    let value = match random.u8(..8) {
        0 => read(other),
        1 => read(at).wrapping_add_signed(random.i64(-16..=16)),
        2 => read(at) ^ 1 << random.usize(..8 * width),
        3 => random.u64(..if width == 1 { 256 } else { file.len() as u64 + 2 }),
        _ => extreme(8 * width as u32, random),
    };
    let field = &mut file[at..at + width];
    field.copy_from_slice(&value.to_le_bytes()[..width]);
    if is_big_endian {
        field.reverse();
    }
}

/// The run of bytes that `belongs`, at or after a random place.
fn run_of(file: &[u8], belongs: fn(&u8) -> bool, random: &mut Rng) -> Range<usize> {
    let at = random.usize(..file.len());
    let at = at + file[at..].iter().position(belongs).unwrap_or(0);
    let length = |bytes: &mut dyn Iterator<Item = &u8>| bytes.take_while(|byte| belongs(byte)).count();
    at - length(&mut file[..at].iter().rev())..at + length(&mut file[at..].iter())
}

fn replace_word(file: &mut Vec<u8>, random: &mut Rng) {
    let belongs: fn(&u8) -> bool = match random.u8(..4) {
        0 | 1 => u8::is_ascii_digit,
        2 => |byte| byte.is_ascii_alphanumeric() || b"_.".contains(byte),
        _ => |byte| !b" ,()\n".contains(byte),
    };
    let word = run_of(file, belongs, random);
    let other = match random.u8(..8) {
        0 => "é".into(),
        1..4 if file[word.clone()].iter().all(u8::is_ascii_digit) => {
            let number = extreme([32, 64][random.usize(..2)], random);
            if random.bool() { number.to_string() } else { number.cast_signed().to_string() }.into_bytes()
        }
        _ => file[run_of(file, belongs, random)].to_vec(),
    };
    file.splice(word, other);
}

fn move_line(file: &mut Vec<u8>, random: &mut Rng) {
    let mut lines: Vec<_> = file.lines_with_terminator().collect();
    let [from, far] = [(); 2].map(|()| random.usize(..lines.len()));
    let to = if random.bool() { far } else { from.saturating_sub(random.usize(..5)) };
    match random.u8(..3) {
        0 => _ = lines.remove(from),
        1 => lines.insert(to, lines[from]),
        _ => lines.swap(from, to),
    }
    *file = lines.concat();
}

/// A tar header with a wrong checksum is not read at all.
pub fn mend_tar_checksums(file: &mut [u8]) {
    for header in file.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[257..].starts_with(b"ustar")) {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().copied().map(u32::from).sum();
        header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
}
