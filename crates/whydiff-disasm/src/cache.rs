//! Remembers instruction texts. Most instructions of a file repeat, and a look-up is many times faster than a format.

use arrayvec::ArrayString;

/// A table starts small, since many decoders write only a few lines, and grows by this factor as it fills.
const GROWTH: usize = 16;
const FEWEST_ENTRIES: usize = 1 << 8;
const MOST_ENTRIES: usize = 1 << 16;

/// One line of the processor's cache. No text is empty, so that marks a free entry.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Entry {
    key: u128,
    text: ArrayString<44>,
}

/// Each key has one entry that it can be in, and takes it over.
#[derive(Default)]
pub(crate) struct TextCache {
    entries: Vec<Entry>,
    misses: usize,
    latest: String,
}

impl TextCache {
    #[inline]
    fn position(&self, key: u128) -> usize {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = (key as u64 ^ ((key >> 64) as u64).wrapping_mul(GOLDEN_RATIO)).wrapping_mul(GOLDEN_RATIO);
        (mixed >> (64 - MOST_ENTRIES.ilog2())) as usize & self.entries.len().wrapping_sub(1)
    }

    /// The text for `key`, which `format` appends if it is not known.
    #[inline]
    pub fn text(&mut self, key: u128, format: impl FnOnce(&mut String)) -> &str {
        let position = self.position(key);
        if self.entries.get(position).is_some_and(|entry| entry.key == key && !entry.text.is_empty()) {
            return &self.entries[position].text;
        }
        self.latest.clear();
        format(&mut self.latest);
        self.remember(key);
        &self.latest
    }

    /// Starts to load the entry for `key`. Loads that are started together overlap.
    #[inline]
    pub fn touch(&self, key: u128) {
        std::hint::black_box(self.entries.get(self.position(key)).map(|entry| entry.key as u64));
    }

    fn remember(&mut self, key: u128) {
        self.misses += 1;
        if 2 * self.misses > self.entries.len() && self.entries.len() < MOST_ENTRIES {
            let larger = vec![Entry::default(); FEWEST_ENTRIES.max(GROWTH * self.entries.len())];
            let known = std::mem::replace(&mut self.entries, larger).into_iter();
            known.filter(|entry| !entry.text.is_empty()).for_each(|entry| self.store(entry));
        }
        if let Ok(text) = ArrayString::from(&self.latest) {
            self.store(Entry { key, text });
        }
    }

    fn store(&mut self, entry: Entry) {
        let position = self.position(entry.key);
        self.entries[position] = entry;
    }
}
