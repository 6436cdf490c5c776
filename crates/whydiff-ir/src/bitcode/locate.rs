//! The outer shape of a bitcode file: its wrapper, magic number and top-level blocks.

use std::ops::Range;

pub(super) const MAGIC: &[u8; 4] = b"BC\xC0\xDE";
const WRAPPER_MAGIC: u32 = 0x0B17_C0DE;
const WRAPPER_SIZE: usize = 20;

/// The blocks that stand at the top level of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TopKind {
    Identification,
    Module,
    StringTable,
    SymbolTable,
}

/// A top-level block, header included.
#[derive(Clone, Debug)]
pub(super) struct TopBlock {
    pub kind: TopKind,
    pub bytes: Range<usize>,
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// A top-level header is two words: the block's kind and abbreviation width, then its length in words.
fn top_block(bytes: &[u8], start: usize) -> Option<TopBlock> {
    let header = word(bytes, start)?;
    let (enters_block, id, width) = (header & 3 == 1, header >> 2 & 0xFF, header >> 10);
    let kind = match id {
        8 => TopKind::Module,
        13 => TopKind::Identification,
        23 => TopKind::StringTable,
        25 => TopKind::SymbolTable,
        _ => return None,
    };
    let length = usize::try_from(word(bytes, start + 4)?).ok()?.checked_mul(4)?;
    let end = length.checked_add(start + 8)?;
    (enters_block && (2..8).contains(&width) && length > 0 && end <= bytes.len())
        .then_some(TopBlock { kind, bytes: start..end })
}

/// The well-formed blocks that follow the magic number at `magic`.
pub(super) fn top_blocks(bytes: &[u8], magic: usize) -> impl Iterator<Item = TopBlock> {
    std::iter::successors(top_block(bytes, magic + MAGIC.len()), |block| top_block(bytes, block.bytes.end))
}

/// Where the magic number stands if a wrapper header is at `start`.
fn wrapped_magic(bytes: &[u8], start: usize) -> Option<usize> {
    (word(bytes, start)? == WRAPPER_MAGIC).then_some(start.checked_add(usize::try_from(word(bytes, start + 8)?).ok()?)?)
}

/// Where the magic number of a bitcode file stands, if `bytes` start as one.
pub(super) fn magic_position(bytes: &[u8]) -> Option<usize> {
    let magic = wrapped_magic(bytes, 0).unwrap_or(0);
    bytes.get(magic..)?.starts_with(MAGIC).then_some(magic)
}

/// Whether `bytes` start as a bitcode file does, with or without a wrapper header.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    magic_position(bytes).is_some()
}

/// Every bitcode file embedded in `bytes`, in order.
///
/// A range runs from the magic number, or the wrapper header before it, to the end of the last top-level block.
pub fn find_modules(bytes: &[u8]) -> Vec<Range<usize>> {
    let finder = memchr::memmem::Finder::new(MAGIC);
    let mut found = Vec::new();
    let (mut from, mut previous_end) = (0, 0);
    while let Some(offset) = finder.find(&bytes[from..]) {
        let magic = from + offset;
        from = magic + MAGIC.len();
        let (has_module, end) = top_blocks(bytes, magic).fold((false, from), |(has_module, _), block| {
            (has_module || block.kind == TopKind::Module, block.bytes.end)
        });
        if has_module {
            let wrapper = magic.checked_sub(WRAPPER_SIZE);
            let wrapper = wrapper.filter(|&start| start >= previous_end && wrapped_magic(bytes, start) == Some(magic));
            found.push(wrapper.unwrap_or(magic)..end);
            (from, previous_end) = (end, end);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(blocks: &[u32]) -> Vec<u8> {
        let words = blocks.iter().flat_map(|id| [1 | id << 2 | 3 << 10, 1, 0]);
        MAGIC.iter().copied().chain(words.flat_map(u32::to_le_bytes)).collect()
    }

    #[test]
    fn finds_unaligned_files_without_their_padding() {
        let module = file(&[13, 8, 23, 25]);
        let bytes = [b"abc".as_slice(), &module, &[0; 9], &module].concat();
        assert_eq!(find_modules(&bytes), [3..55, 64..116]);
    }

    #[test]
    fn a_range_starts_at_its_wrapper() {
        let wrapper = [WRAPPER_MAGIC, 0, 20, 16, 7].map(u32::to_le_bytes).concat();
        assert_eq!(find_modules(&[b"x".as_slice(), &wrapper, &file(&[8]), &file(&[8])].concat()), [1..37, 37..53]);
    }

    #[test]
    fn a_magic_number_needs_a_whole_module_after_it() {
        assert!(find_modules(&file(&[13, 23])).is_empty());
        assert!(find_modules(&file(&[13, 8])[..27]).is_empty());
    }
}
