//! Container images in a tar file: the OCI layout, and what `docker save` writes.
//!
//! Their entries are named after digests, and their manifests repeat those, so one changed file would rename and
//! change them all. Entries are named by role here (`layer 2`), and in the manifests each digest and size that was
//! recomputed gives way to that role.

use std::ops::Range;

use bstr::ByteSlice;
use foldhash::HashMap;
use rayon::prelude::*;

use super::manifest;
use crate::checksums::Measure;
use crate::documents::edited;
use crate::documents::json_tree::Item;
use crate::{Artifact, Budget, Container, Content, Field, Input, Member, Shape, Value};

/// An index may list indexes.
const DEEPEST: usize = 4;
const DIGITS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Manifest,
    Configuration,
    Layer,
}

struct Image<'a> {
    members: &'a [Member],
    by_name: HashMap<&'a [u8], usize>,
    /// The members that manifests list, in the order found, each with the name of its role.
    listed: Vec<(usize, Part, String)>,
    counts: HashMap<Part, usize>,
}

/// What was recomputed about a listed member.
struct Known {
    role: String,
    size: usize,
}

/// Renames and rewrites the members of an image, and returns the text of an order view; `None` if it is no image.
pub(super) fn resolve(archive: &mut Container, budget: &Budget) -> Option<String> {
    let is_root = |member: &Member| matches!(plain(&member.name), b"index.json" | b"manifest.json");
    archive.members.iter().find(|member| is_root(member))?;
    let members = &archive.members[..];
    let by_name = members.iter().enumerate().map(|(position, member)| (plain(&member.name), position)).collect();
    let mut image = Image { members, by_name, listed: Vec::new(), counts: HashMap::default() };
    image.by_name.get(&b"index.json"[..]).copied().map(|index| image.follow(index, 0));
    image.follow_docker_manifest();
    let listed = image.listed;
    listed.iter().find(|(_, part, _)| *part == Part::Layer)?;

    let digests: Vec<_> = listed.par_iter().map(|(at, part, _)| digests(&members[*at], *part, budget)).collect();
    let mut known: HashMap<Vec<u8>, Known> = HashMap::default();
    for ((position, _, role), digests) in listed.iter().zip(&digests) {
        let size = members[*position].content.size().unwrap_or(0) as usize;
        for (digest, prefix) in digests.iter().zip(["", "unpacked "]) {
            known.entry(digest.clone().into()).or_insert(Known { role: format!("{prefix}{role}"), size });
        }
    }
    let mut documents: Vec<_> = (0..members.len()).filter(|&position| is_root(&members[position])).collect();
    documents.extend(listed.iter().filter(|(_, part, _)| *part != Part::Layer).map(|(position, ..)| position));
    for position in documents {
        let content = &mut archive.members[position].content;
        if let Some(text) = content.at_hand().and_then(|text| with_roles(text, &known)) {
            *content = Content::Bytes(text.into());
        }
    }
    for ((position, _, role), digests) in listed.into_iter().zip(digests) {
        let member = &mut archive.members[position];
        let name = std::mem::replace(&mut member.name, role.into());
        let (name, is_right) = match digests.first().filter(|digest| name.contains_str(digest)) {
            Some(digest) => {
                let pattern = Value::text(name.replace(digest, "(digest)"));
                member.extra.push(Field::new("place", crate::Kind::Content, pattern));
                (name, true)
            }
            None => (name, false),
        };
        member.extra.push(Field::derived("stored name", is_right, Value::Text(name)));
    }
    // Writers store the entries in the order of their digests, which says nothing.
    let order = archive.members.iter().filter(|member| !member.extra.iter().any(|field| field.name == "stored name"));
    let order: Vec<_> = order.map(|member| format!("{:?}", member.name.as_bstr())).collect();
    archive.shape = Shape::Document;
    Some(format!("entries\t{}\n", order.join("\t")))
}

/// Whether a member of this name may be a part of an image, whose bytes [`resolve`] needs at hand.
pub(crate) fn may_be_part(name: &[u8]) -> bool {
    name.ends_with(b".json") || name.split(|byte| !byte.is_ascii_hexdigit()).any(|digits| digits.len() == DIGITS)
}

fn plain(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"./").unwrap_or(name)
}

impl Image<'_> {
    /// Gives a role to the member at `path`, and returns its position if it had none.
    fn list(&mut self, path: &[u8], part: Part) -> Option<usize> {
        let position = self.by_name.remove(path).filter(|&at| self.members[at].content.at_hand().is_some())?;
        let count = self.counts.entry(part).or_default();
        *count += 1;
        let noun = match part {
            Part::Manifest => "manifest",
            Part::Configuration => "configuration",
            Part::Layer => "layer",
        };
        self.listed.push((position, part, format!("{noun} {count}")));
        Some(position)
    }

    fn follow(&mut self, position: usize, depth: usize) -> Option<()> {
        let tree = manifest(self.members[position].content.at_hand().filter(|_| depth < DEEPEST)?)?;
        let all = |key| tree.root().get(key).into_iter().flat_map(Item::children);
        let descriptors = all("manifests").map(|item| (item, Part::Manifest));
        let descriptors = descriptors.chain(tree.root().get("config").map(|item| (item, Part::Configuration)));
        for (descriptor, part) in descriptors.chain(all("layers").map(|item| (item, Part::Layer))) {
            let path = [&b"blobs/"[..], &descriptor.get("digest")?.string()?.replace(":", "/")].concat();
            if let (Some(position), Part::Manifest) = (self.list(&path, part), part) {
                self.follow(position, depth + 1);
            }
        }
        Some(())
    }

    fn follow_docker_manifest(&mut self) -> Option<()> {
        let tree = manifest(self.members[*self.by_name.get(&b"manifest.json"[..])?].content.at_hand()?)?;
        for image in tree.root().children() {
            self.list(image.get("Config")?.string()?, Part::Configuration);
            for layer in image.get("Layers")?.children() {
                self.list(layer.string()?, Part::Layer);
            }
        }
        Some(())
    }
}

/// The SHA-256 of a member, and that of its payload if it is a compressed layer.
fn digests(member: &Member, part: Part, budget: &Budget) -> Vec<String> {
    let input = Input { bytes: member.content.at_hand().cloned().unwrap_or_default(), ..Input::default() };
    let mut digests = vec![Measure::Sha256.of(&input.bytes)];
    let format = crate::identify(&input);
    if part == Part::Layer
        && [crate::stream::GZIP.name, crate::stream::ZSTD.name].contains(&format.name)
        && let Ok(Artifact::Container(stream)) = format.open(&input, budget)
    {
        digests
            .extend(stream.members.iter().filter_map(|payload| Some(Measure::Sha256.of(payload.content.at_hand()?))));
    }
    digests
}

/// A manifest with roles for its known digests and sizes, unless it already holds something that reads as a role.
fn with_roles(text: &[u8], known: &HashMap<Vec<u8>, Known>) -> Option<Vec<u8>> {
    let tree = manifest(text).filter(|_| !text.contains_str("(digest of ") && !text.contains_str("(size of "))?;
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    let digest_in = |item: Item<'_>| {
        let string = item.string()?;
        let endings = [".json", "/layer.tar", ".tar", ".tar.gz"];
        let string = endings.iter().find_map(|ending| string.strip_suffix(ending.as_bytes())).unwrap_or(string);
        let start = string.len().checked_sub(DIGITS)?;
        Some((item.span().start + 1 + start, known.get(&string[start..])?))
    };
    let mut pending = vec![tree.root()];
    while let Some(item) = pending.pop() {
        if let Some((start, known)) = digest_in(item) {
            edits.push((start..start + DIGITS, format!("(digest of {})", known.role)));
        }
        if let Some(((_, known), size)) = item.get("digest").and_then(digest_in).zip(item.get("size"))
            && size.spelling() == known.size.to_string().as_bytes()
        {
            edits.push((size.span(), format!("\"(size of {})\"", known.role)));
        }
        pending.extend(item.children());
    }
    Some(edited(text, 0..text.len(), edits))
}
