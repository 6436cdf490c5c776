//! Finding a place among many sorted ones in about one step. Every reference of a file asks this several times.

/// Where each stretch of the address space starts in a sorted list.
#[derive(Default)]
pub(super) struct Index {
    base: u64,
    shift: u32,
    starts: Vec<u32>,
}

impl Index {
    /// The places that lie further than this from the first are few, and are left to a plain search.
    const REACH: u64 = 1 << 36;

    pub(super) fn new<T>(items: &[T], place: impl Fn(&T) -> u64) -> Self {
        let base = items.first().map_or(0, &place);
        let near = &items[..items.partition_point(|item| place(item) - base < Self::REACH)];
        let span = near.last().map_or(0, |last| place(last) - base);
        let shift = (span / (near.len() as u64).max(1)).max(1).ilog2();
        let mut starts = Vec::with_capacity((span >> shift) as usize + 2);
        for (item, position) in near.iter().zip(0..) {
            starts.resize(((place(item) - base) >> shift) as usize + 1, position);
        }
        starts.push(near.len() as u32);
        Self { base, shift, starts }
    }

    /// How many of `items`, which this index was made from, lie before `limit`.
    pub(super) fn count_before<T>(&self, items: &[T], place: impl Fn(&T) -> u64, limit: u64) -> usize {
        let stretch = (limit.saturating_sub(self.base) >> self.shift) as usize;
        let start = self.starts.get(stretch).or(self.starts.last()).map_or(0, |&start| start as usize);
        let end = self.starts.get(stretch.saturating_add(1)).map_or(items.len(), |&end| end as usize);
        start + items[start..end].partition_point(|item| place(item) < limit)
    }
}

#[cfg(test)]
mod tests {
    use super::Index;

    #[test]
    fn agrees_with_a_plain_search() {
        let mut random = fastrand::Rng::with_seed(3);
        for count in 0..60 {
            let mut places: Vec<u64> =
                (0..count).map(|_| 900 + (random.u64(..) >> [3, 54, 54, 60][random.usize(..4)])).collect();
            places.sort_unstable();
            let index = Index::new(&places, |&place| place);
            for limit in places.iter().flat_map(|&place| [place, place + 1]).chain([0, 1 << 20, u64::MAX]) {
                assert_eq!(
                    index.count_before(&places, |&place| place, limit),
                    places.partition_point(|&place| place < limit)
                );
            }
        }
    }
}
