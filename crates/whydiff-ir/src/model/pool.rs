//! Arenas and the typed indices into them.
//!
//! A module has one pool and each function body may have another, so that bodies are decoded side by side and dropped
//! after use. An index says which of the two it points into.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Range;

use super::{Attachment, Bundle, Constant, Field, Metadata, Value};

const IN_BODY: u32 = 1 << 31;

/// Declares an index into a plain vector.
macro_rules! index {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl $name {
            #[inline]
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

index! {
    TypeId,
    /// A structure type that is known by its name or number, not by its members.
    StructId,
    GlobalId,
    ComdatId,
    /// An argument or the result of an instruction.
    LocalId,
    BlockId,
    AttributeSetId,
    /// The default is the empty list.
    AttributeListId,
}

/// One item of a pool.
#[derive(Debug)]
pub struct Id<T>(u32, PhantomData<fn() -> T>);

pub type ConstantId = Id<Constant>;
pub type MetadataId = Id<Metadata>;

impl<T> Id<T> {
    pub fn in_module(index: usize) -> Self {
        Self(index as u32, PhantomData)
    }

    #[inline]
    pub fn is_in_body(self) -> bool {
        self.0 & IN_BODY != 0
    }

    #[inline]
    pub fn index(self) -> usize {
        (self.0 & !IN_BODY) as usize
    }
}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Id<T> {}

impl<T> Hash for Id<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

/// A run of items in a pool.
#[derive(Debug)]
pub struct Span<T> {
    start: Id<T>,
    len: u32,
}

/// A string. LLVM's strings are bytes in no particular encoding.
pub type Text = Span<u8>;

impl<T> Span<T> {
    #[inline]
    pub fn len(self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn is_in_body(self) -> bool {
        self.start.is_in_body()
    }

    /// `range` must lie within the span.
    pub fn part(self, range: Range<usize>) -> Self {
        Self { start: Id(self.start.0 + range.start as u32, PhantomData), len: range.len() as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start.index()..self.start.index() + self.len()
    }
}

impl<T> Clone for Span<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Span<T> {}

impl<T> Default for Span<T> {
    #[inline]
    fn default() -> Self {
        Self { start: Id::in_module(0), len: 0 }
    }
}

/// Something that a pool has an arena for.
pub trait Pooled: Sized {
    fn arena(pool: &Pool) -> &Vec<Self>;
    fn arena_mut(pool: &mut Pool) -> &mut Vec<Self>;
}

macro_rules! pool {
    ($($field:ident: $item:ty),*) => {
        #[derive(Clone, Debug, Default)]
        pub struct Pool {
            owner: u32,
            $(pub $field: Vec<$item>,)*
        }

        $(impl Pooled for $item {
            #[inline]
            fn arena(pool: &Pool) -> &Vec<Self> {
                &pool.$field
            }

            #[inline]
            fn arena_mut(pool: &mut Pool) -> &mut Vec<Self> {
                &mut pool.$field
            }
        })*
    };
}

pool!(
    text: u8, numbers: u64, values: Value, constants: Constant, metadata: Metadata, fields: Field,
    attachments: Attachment, bundles: Bundle
);

impl Pool {
    pub fn for_body() -> Self {
        Self { owner: IN_BODY, ..Self::default() }
    }

    /// The index of the item that is, or will be, at `index` in this pool.
    #[inline]
    pub fn id<T>(&self, index: usize) -> Id<T> {
        Id(self.owner | index as u32, PhantomData)
    }

    #[inline]
    pub fn next_id<T: Pooled>(&self) -> Id<T> {
        self.id(T::arena(self).len())
    }

    #[inline]
    pub fn add<T: Pooled>(&mut self, item: T) -> Id<T> {
        let id = self.next_id();
        T::arena_mut(self).push(item);
        id
    }

    /// Everything added since `start` was the next index.
    #[inline]
    pub fn since<T: Pooled>(&self, start: Id<T>) -> Span<T> {
        Span { start, len: (T::arena(self).len() - start.index()) as u32 }
    }

    #[inline]
    pub fn add_all<T: Pooled>(&mut self, items: impl IntoIterator<Item = T>) -> Span<T> {
        let start = self.next_id();
        T::arena_mut(self).extend(items);
        self.since(start)
    }

    #[inline]
    pub fn add_slice<T: Pooled + Clone>(&mut self, items: &[T]) -> Span<T> {
        let start = self.next_id();
        T::arena_mut(self).extend_from_slice(items);
        self.since(start)
    }

    /// The items of a span that this pool made.
    #[inline]
    pub fn slice<T: Pooled>(&self, span: Span<T>) -> &[T] {
        &T::arena(self)[span.range()]
    }
}

/// The two pools that an index may point into.
#[derive(Clone, Copy)]
pub struct Pools<'a> {
    pub module: &'a Pool,
    pub body: &'a Pool,
}

impl<'a> Pools<'a> {
    #[inline]
    fn of<T: Pooled>(self, id: Id<T>) -> &'a [T] {
        T::arena(if id.is_in_body() { self.body } else { self.module })
    }

    #[inline]
    pub fn get<T: Pooled>(self, id: Id<T>) -> &'a T {
        &self.of(id)[id.index()]
    }

    /// For readers, whose indices may point ahead.
    #[inline]
    pub fn try_get<T: Pooled>(self, id: Id<T>) -> Option<&'a T> {
        self.of(id).get(id.index())
    }

    #[inline]
    pub fn slice<T: Pooled>(self, span: Span<T>) -> &'a [T] {
        &self.of(span.start)[span.range()]
    }
}
