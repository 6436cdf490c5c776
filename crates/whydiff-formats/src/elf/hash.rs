//! Checking the symbol hash tables against the symbols that they index.

use super::{Elf, Section, SectionIndex, Symbol, abi};
use crate::Error;

impl Elf<'_> {
    /// The sizes that the linker chose for a hash table, if the rest of it is exactly what its symbols dictate.
    pub fn checked_hash_table(&self, section: &Section<'_>) -> Option<[u64; 3]> {
        let symbols = &self.symbol_table(SectionIndex(section.link))?.symbols;
        let check = if section.kind == abi::SHT_GNU_HASH { Self::check_gnu_hash } else { Self::check_sysv_hash };
        check(self, section, symbols).ok().flatten()
    }

    fn numbers(&self, bytes: &[u8], width: usize) -> Result<Vec<u64>, Error> {
        bytes.chunks(width).map(|number| self.cursor(number, 0, "").unsigned(width)).collect()
    }

    fn check_gnu_hash(&self, section: &Section<'_>, symbols: &[Symbol<'_>]) -> Result<Option<[u64; 3]>, Error> {
        let mut cursor = self.cursor(&section.data, 0, "");
        let (bucket_count, first, bloom_count, shift) = (cursor.u32()?, cursor.u32()?, cursor.u32()?, cursor.u32()?);
        let word = self.word_size();
        let bloom = self.numbers(cursor.take(bloom_count as usize * word)?, word)?;
        let buckets = self.numbers(cursor.take(bucket_count as usize * 4)?, 4)?;
        let chain = self.numbers(cursor.rest(), 4)?;
        // With nothing to export, GNU ld writes no chain whatever `first` says.
        let exports = symbols.iter().any(|symbol| symbol.binding != abi::STB_LOCAL && symbol.stated_section != 0);
        let hashed = if chain.is_empty() && !exports { Some(&[][..]) } else { symbols.get(first as usize..) };
        let Some(hashed) = hashed.filter(|_| bucket_count > 0 && bloom_count > 0 && shift < 32) else {
            return Ok(None);
        };

        let hashes: Vec<u32> = hashed.iter().map(|symbol| abi::gnu_hash(symbol.name)).collect();
        let bits = 8 * word as u32;
        let (mut right_bloom, mut right_buckets) = (vec![0; bloom.len()], vec![0; buckets.len()]);
        let mut right_chain = Vec::with_capacity(hashes.len());
        for (position, &hash) in hashes.iter().enumerate() {
            right_bloom[(hash / bits % bloom_count) as usize] |= 1 << (hash % bits) | 1 << ((hash >> shift) % bits);
            let bucket = &mut right_buckets[(hash % bucket_count) as usize];
            if *bucket == 0 {
                *bucket = u64::from(first) + position as u64;
            }
            let is_last = hashes.get(position + 1).is_none_or(|next| next % bucket_count != hash % bucket_count);
            right_chain.push(u64::from(hash & !1 | u32::from(is_last)));
        }
        let is_right = hashes.is_sorted_by_key(|hash| hash % bucket_count)
            && (bloom, buckets, chain) == (right_bloom, right_buckets, right_chain)
            && symbols.iter().take(first as usize).all(|s| s.binding == abi::STB_LOCAL || s.stated_section == 0);
        Ok(is_right.then_some([bucket_count.into(), bloom_count.into(), shift.into()]))
    }

    /// The order within a chain is the linker's choice, so this walks the table and does not rebuild it.
    fn check_sysv_hash(&self, section: &Section<'_>, symbols: &[Symbol<'_>]) -> Result<Option<[u64; 3]>, Error> {
        let numbers = self.numbers(&section.data, if section.entry_size == 8 { 8 } else { 4 })?;
        let [bucket_count, chain_count, rest @ ..] = &numbers[..] else { return Ok(None) };
        let Some((buckets, chain)) = rest.split_at_checked(*bucket_count as usize) else { return Ok(None) };
        if chain.len() != symbols.len() || *chain_count != symbols.len() as u64 {
            return Ok(None);
        }
        let mut found = vec![false; symbols.len()];
        for (bucket, &first) in buckets.iter().enumerate() {
            let mut position = first as usize;
            while position != 0 {
                let belongs =
                    symbols.get(position).is_some_and(|s| abi::hash(s.name) as usize % buckets.len() == bucket);
                if !belongs || std::mem::replace(&mut found[position], true) {
                    return Ok(None);
                }
                position = chain[position] as usize;
            }
        }
        let is_complete =
            (0..symbols.len()).all(|i| found[i] || (symbols[i].binding == abi::STB_LOCAL && chain[i] == 0));
        Ok(is_complete.then_some([*bucket_count, 0, 0]))
    }
}
