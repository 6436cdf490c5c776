//! One thing on each side of a comparison.

use std::ops::{Index, IndexMut};

/// One side of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The first input.
    Old,
    /// The second input.
    New,
}

impl Side {
    /// Both, in order.
    pub const BOTH: [Self; 2] = [Self::Old, Self::New];

    /// What a report calls the input: `first` or `second`.
    pub fn ordinal(self) -> &'static str {
        if self == Self::Old { "first" } else { "second" }
    }

    /// The opposite side.
    pub fn other(self) -> Self {
        if self == Self::Old { Self::New } else { Self::Old }
    }
}

/// One value for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pair<T> {
    /// The first input's.
    pub old: T,
    /// The second input's.
    pub new: T,
}

impl<T> Pair<T> {
    /// The two values.
    pub fn new(old: T, new: T) -> Self {
        Self { old, new }
    }

    /// The same value on both sides.
    pub fn both(value: T) -> Self
    where
        T: Clone,
    {
        Self { old: value.clone(), new: value }
    }

    /// What `make` gives for each side.
    pub fn from_fn(mut make: impl FnMut(Side) -> T) -> Self {
        Self { old: make(Side::Old), new: make(Side::New) }
    }

    /// References to the values.
    pub fn as_ref(&self) -> Pair<&T> {
        Pair { old: &self.old, new: &self.new }
    }

    /// Applies `change` to each.
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Pair<U> {
        Pair { old: change(self.old), new: change(self.new) }
    }

    /// Applies `change` to both at once.
    pub fn par_map<U: Send>(self, change: impl Fn(T) -> U + Sync) -> Pair<U>
    where
        T: Send,
    {
        let (old, new) = rayon::join(|| change(self.old), || change(self.new));
        Pair { old, new }
    }

    /// Each value with the same side's of `other`.
    pub fn zip<U>(self, other: Pair<U>) -> Pair<(T, U)> {
        Pair { old: (self.old, other.old), new: (self.new, other.new) }
    }

    /// Whether `test` holds for both.
    pub fn all(&self, mut test: impl FnMut(&T) -> bool) -> bool {
        test(&self.old) && test(&self.new)
    }

    /// Whether `test` holds for either.
    pub fn any(&self, mut test: impl FnMut(&T) -> bool) -> bool {
        test(&self.old) || test(&self.new)
    }

    /// Whether the two are equal.
    pub fn is_same(&self) -> bool
    where
        T: PartialEq,
    {
        self.old == self.new
    }
}

impl<T> Pair<Option<T>> {
    /// Both values, if both are there.
    pub fn transpose(self) -> Option<Pair<T>> {
        Some(Pair { old: self.old?, new: self.new? })
    }
}

impl<T> Index<Side> for Pair<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        if side == Side::Old { &self.old } else { &self.new }
    }
}

impl<T> IndexMut<Side> for Pair<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        if side == Side::Old { &mut self.old } else { &mut self.new }
    }
}
