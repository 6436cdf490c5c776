//! The containers that target tables are stored in. `tools/mir/tables.cpp` writes them.
//!
//! An index past the end gives an empty answer: that is how names that a target lacks behave.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

pub trait Cell: Copy {
    fn decode(bytes: &[u8]) -> Vec<Self>;
}

macro_rules! cells {
    ($($type:ty),*) => {$(
        impl Cell for $type {
            fn decode(bytes: &[u8]) -> Vec<Self> {
                bytes.as_chunks().0.iter().map(|chunk| Self::from_le_bytes(*chunk)).collect()
            }
        }
    )*};
}
cells!(u16, u64, i64);

/// Reads one column after another. Past the end, all are empty.
pub struct Columns<'a>(pub &'a [u8]);

impl<'a> Columns<'a> {
    fn bytes(&mut self) -> &'a [u8] {
        let Some((size, rest)) = self.0.split_first_chunk() else { return &[] };
        let (column, rest) = rest.split_at(u32::from_le_bytes(*size) as usize);
        self.0 = rest;
        column
    }

    pub fn column<T: Cell>(&mut self) -> Vec<T> {
        T::decode(self.bytes())
    }

    fn bounds(&mut self) -> Vec<u32> {
        let mut end = 0;
        let ends = self.column::<u16>().into_iter().map(|length| {
            end += u32::from(length);
            end
        });
        std::iter::once(0).chain(ends).collect()
    }

    pub fn rows<T: Cell>(&mut self) -> Rows<T> {
        Rows { distinct: self.column(), bounds: self.bounds(), items: self.column() }
    }

    pub fn sets(&mut self) -> Sets {
        Sets { firsts: self.column(), words: self.rows() }
    }

    pub fn names(&mut self) -> Names {
        let bounds = self.bounds();
        let text = str::from_utf8(self.bytes()).expect("names in the tables are ASCII").to_owned();
        Names { bounds, text, index: OnceLock::new() }
    }
}

pub struct Rows<T> {
    distinct: Vec<u16>,
    bounds: Vec<u32>,
    items: Vec<T>,
}

impl<T> Rows<T> {
    pub fn get(&self, row: impl Into<usize>) -> &[T] {
        let Some(&distinct) = self.distinct.get(row.into()) else { return &[] };
        let distinct = usize::from(distinct);
        &self.items[self.bounds[distinct] as usize..self.bounds[distinct + 1] as usize]
    }
}

pub struct Sets {
    firsts: Vec<u16>,
    words: Rows<u64>,
}

impl Sets {
    pub fn get(&self, row: impl Into<usize>) -> Set<'_> {
        let row = row.into();
        Set { first: self.firsts.get(row).map_or(0, |&first| first.into()), words: self.words.get(row) }
    }
}

#[derive(Clone, Copy)]
pub struct Set<'a> {
    first: usize,
    words: &'a [u64],
}

impl Set<'_> {
    pub fn contains(self, member: impl Into<usize>) -> bool {
        let member = member.into();
        self.words.get((member / 64).wrapping_sub(self.first)).is_some_and(|word| word >> (member % 64) & 1 != 0)
    }

    pub fn iter<T: From<usize>>(self) -> impl Iterator<Item = T> {
        (self.first * 64..(self.first + self.words.len()) * 64).filter(move |&bit| self.contains(bit)).map(T::from)
    }
}

pub struct Names {
    bounds: Vec<u32>,
    text: String,
    index: OnceLock<HashTable<u16>>,
}

impl Names {
    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn get(&self, id: impl Into<usize>) -> Option<&str> {
        let id = id.into();
        Some(&self.text[*self.bounds.get(id)? as usize..*self.bounds.get(id + 1)? as usize])
    }

    pub fn find<T: From<usize>>(&self, name: &str) -> Option<T> {
        let hash = |name: Option<&str>| FixedState::default().hash_one(name);
        let index = self.index.get_or_init(|| {
            let mut index = HashTable::with_capacity(self.count());
            for id in 0..self.count() as u16 {
                index.insert_unique(hash(self.get(id)), id, |&id| hash(self.get(id)));
            }
            index
        });
        index.find(hash(Some(name)), |&id| self.get(id) == Some(name)).map(|&id| T::from(id.into()))
    }
}
