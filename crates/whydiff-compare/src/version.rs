//! Telling that lines differ in nothing but one version number, so that a release is one cause in all its files.

use bstr::ByteSlice;
use whydiff_formats::text::printable;

use crate::{Evidence, Group, Kind, Pair};

/// Evidence for `lines`, side by side, if every difference between them is the same change of a version.
pub(crate) fn sole_change(lines: Pair<&[&[u8]]>, noun: &'static str) -> Option<Evidence> {
    if lines.old.len() != lines.new.len() {
        return None;
    }
    let mut sole = None;
    for (old, new) in lines.old.iter().zip(lines.new) {
        let words = Pair::new(*old, *new).map(words);
        if words.old.len() != words.new.len() {
            return None;
        }
        for (old, new) in words.old.into_iter().zip(words.new).filter(|(old, new)| old != new) {
            let versions = without_shared_revision(Pair::new(old, new));
            if !versions.all(|word| is_version(word)) || *sole.get_or_insert(versions) != versions {
                return None;
            }
        }
    }
    let versions = sole?.map(printable);
    let predicate = format!("changed only from {} to {}", versions.old, versions.new);
    Some(Evidence::counted(Kind::Content, lines.old.len(), noun, predicate).in_group(Group::of(versions)))
}

/// `line` in pieces, of which each version is one.
fn words(mut line: &[u8]) -> Vec<&[u8]> {
    let mut words = Vec::new();
    while let Some(first) = line.first() {
        let length = match first.is_ascii_digit() {
            true => {
                let run = line.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b".+~-".contains(byte)).count();
                line[..run].iter().rposition(u8::is_ascii_digit).unwrap_or(0) + 1
            }
            false => line.iter().take_while(|byte| !byte.is_ascii_digit()).count(),
        };
        words.extend(line.split_off(..length));
    }
    words
}

/// `1.2-3` against `1.4-3` is the same change as `1.2` against `1.4`.
fn without_shared_revision(words: Pair<&[u8]>) -> Pair<&[u8]> {
    let parts = words.map(|word| word.split_at(word.find_byteset("-+~").unwrap_or(word.len())));
    if parts.old.1 == parts.new.1 { parts.map(|(upstream, _)| upstream) } else { words }
}

fn is_version(word: &[u8]) -> bool {
    word.first().is_some_and(u8::is_ascii_digit) && word.contains(&b'.')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(old: &str, new: &str) -> Option<Group> {
        let lines = Pair::new(old, new).map(|text| text.lines().map(str::as_bytes).collect::<Vec<_>>());
        sole_change(lines.as_ref().map(Vec::as_slice), "line").map(|evidence| evidence.group)
    }

    #[test]
    fn one_change_of_version_is_one_group_wherever_it_stands() {
        let release =
            group("tool 15.18 (Debian 15.18-0+deb12u1)\nv15.18.", "tool 15.20 (Debian 15.20-0+deb12u1)\nv15.20.");
        assert!(release.is_some());
        assert_eq!(group("Version: 15.18", "Version: 15.20"), release);
        assert_ne!(group("Version: 15.18", "Version: 15.21"), release);
    }

    #[test]
    fn any_further_change_keeps_the_lines_apart() {
        for new in ["1.3 safe=no 7", "1.3 safe=yes 8", "1.3 safe=yes 7.1", "1.3 safe=yes 7\nmore"] {
            assert_eq!(group("1.2 safe=yes 7", new), None, "{new}");
        }
    }
}
