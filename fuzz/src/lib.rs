//! What the fuzz targets share.
//!
//! An input is the name of a file in `seeds/` on one line, and then a damaged relative of that file. The comparers go
//! deep only into two files that are alike, which a fuzzer would never make from nothing.

pub mod checks;
mod damage;
mod faults;

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use bstr::ByteSlice;
use bytes::Bytes;
pub use faults::Thrifty;

static SEEDS: LazyLock<HashMap<Vec<u8>, Bytes>> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").read_dir().expect("run fuzz/seed.py first");
    let read = |entry: std::fs::DirEntry| {
        Some((entry.file_name().into_encoded_bytes(), std::fs::read(entry.path()).ok()?.into()))
    };
    folder.flatten().filter_map(read).collect()
});

/// A damaged file, and a sound one that is like it.
#[derive(Clone, Copy)]
pub struct Case<'c> {
    seed: &'c Bytes,
    damaged: &'c [u8],
}

impl Case<'_> {
    /// The source of a check's choices. The same input always gives the same ones.
    fn choices(self) -> fastrand::Rng {
        let mut hasher = std::hash::DefaultHasher::new();
        std::hash::Hasher::write(&mut hasher, self.damaged);
        fastrand::Rng::with_seed(std::hash::Hasher::finish(&hasher))
    }
}

/// Runs `check` on one input of the fuzzer's.
pub fn run(input: &[u8], check: fn(Case<'_>)) {
    if let Some((name, damaged)) = input.split_once_str("\n")
        && let Some(seed) = SEEDS.get(name)
    {
        faults::watch(input, || check(Case { seed, damaged }));
    }
}

/// libFuzzer's own mutator: it takes a buffer, the length in use and the most to use, and gives the new length.
pub type Mutator = fn(&mut [u8], usize, usize) -> usize;

/// Changes the first `length` bytes of `buffer`, but not their first line, and returns their new length.
pub fn mutate(buffer: &mut [u8], length: usize, most: usize, seed: u32, usual: Mutator) -> usize {
    let start = buffer[..length].find_byte(b'\n').map_or(0, |end| end + 1);
    if start >= length.min(most) {
        return usual(buffer, length, most);
    }
    let (file, length, most) = (&mut buffer[start..], length - start, most - start);
    let mut random = fastrand::Rng::with_seed(seed.into());
    let length = if length > most || random.u8(..4) == 0 {
        usual(file, length, most)
    } else {
        let mut damaged = file[..length].to_vec();
        damage::damage(&mut damaged, &mut random);
        damaged.truncate(most);
        file[..damaged.len()].copy_from_slice(&damaged);
        damaged.len()
    };
    damage::mend_tar_checksums(&mut file[..length]);
    start + length
}

/// Defines a fuzz target that runs one of the [`checks`].
#[macro_export]
macro_rules! target {
    ($check:path) => {
        #[global_allocator]
        static ALLOCATOR: $crate::Thrifty = $crate::Thrifty;

        libfuzzer_sys::fuzz_target!(|input: &[u8]| $crate::run(input, $check));
        libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], length: usize, most: usize, seed: u32| {
            $crate::mutate(buffer, length, most, seed, libfuzzer_sys::fuzzer_mutate)
        });
    };
}
