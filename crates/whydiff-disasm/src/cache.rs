//! Remembers instruction texts. Most instructions of a file repeat, and a look-up is many times faster than a format.

/// A table starts small, since many decoders write only a few lines, and grows by this factor as it fills.
const GROWTH: usize = 16;
const FEWEST_ENTRIES: usize = 1 << 8;
const MOST_ENTRIES: usize = 1 << 16;

/// One line of the processor's cache. No text is empty, so that marks a free entry.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Entry {
    key: u128,
    /// Its first `length` bytes are a whole string.
    text: [u8; LONGEST],
    length: u8,
}

const LONGEST: usize = 47;
const FREE: Entry = Entry { key: 0, text: [0; LONGEST], length: 0 };

/// Each key has one entry that it can be in, and takes it over.
#[derive(Default)]
pub(crate) struct TextCache {
    entries: Vec<Entry>,
    misses: usize,
}

impl TextCache {
    #[inline]
    fn position(&self, key: u128) -> usize {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = (key as u64 ^ ((key >> 64) as u64).wrapping_mul(GOLDEN_RATIO)).wrapping_mul(GOLDEN_RATIO);
        (mixed >> (64 - MOST_ENTRIES.ilog2())) as usize & self.entries.len().wrapping_sub(1)
    }

    /// Appends the text for `key`. If it is not known, `format` does.
    #[inline]
    pub fn append(&mut self, key: u128, out: &mut String, format: impl FnOnce(&mut String)) {
        let start = out.len();
        if let Some(entry) = self.entries.get(self.position(key)).filter(|entry| entry.key == key && entry.length > 0) {
            // SAFETY: what stays appended is a whole string. A copy of fixed size is much faster than an exact one.
            let bytes = unsafe { out.as_mut_vec() };
            bytes.extend_from_slice(&entry.text);
            return bytes.truncate(start + usize::from(entry.length));
        }
        format(out);
        self.remember(key, &out[start..]);
    }

    /// Starts to load the entry for `key`. Loads that are started together overlap.
    #[inline]
    pub fn touch(&self, key: u128) {
        std::hint::black_box(self.entries.get(self.position(key)).map(|entry| entry.key as u64));
    }

    fn remember(&mut self, key: u128, text: &str) {
        self.misses += 1;
        if 2 * self.misses > self.entries.len() && self.entries.len() < MOST_ENTRIES {
            let larger = vec![FREE; FEWEST_ENTRIES.max(GROWTH * self.entries.len())];
            let known = std::mem::replace(&mut self.entries, larger).into_iter();
            known.filter(|entry| entry.length > 0).for_each(|entry| self.store(entry));
        }
        let mut entry = Entry { key, length: text.len() as u8, ..FREE };
        if let Some(room) = entry.text.get_mut(..text.len()) {
            room.copy_from_slice(text.as_bytes());
            self.store(entry);
        }
    }

    fn store(&mut self, entry: Entry) {
        let position = self.position(entry.key);
        self.entries[position] = entry;
    }
}
