//! Opening two inputs and handing them to the comparer for their format.

use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use bytes::Bytes;
use whydiff_formats::text::printable;
use whydiff_formats::{Artifact, Budget, Container, Content, Error, Input, Shape, identify, open_pair};

use crate::container::{self, DebugFiles, Ledger};
use crate::disk::Watch;
use crate::{
    Attachment, Comparison, DebugPackages, Evidence, Finding, Group, Kind, Node, Options, Pair, Side, disk, elf, ir,
    opaque, text,
};

const READER_FAILED: &str = "whydiff's reader failed on this file; please report that";

/// Compares two files or folders, to any depth.
///
/// # Errors
///
/// Only if this machine cannot read an input or write a temporary file, or if an input changes meanwhile. A damaged
/// input is a difference.
pub fn compare(old: &Path, new: &Path, options: &Options) -> Result<Comparison, Error> {
    let paths = Pair::new(old, new);
    let watch = Watch::default();
    paths.map(|path| watch.add_file(path));
    let is_absent = paths.map(|path| options.absent_is_empty && matches!(path.try_exists(), Ok(false)));
    let open = |side: Side| match is_absent[side] && !is_absent[side.other()] {
        true => Ok(Content::Missing),
        false => Content::of_operand(paths[side]),
    };
    let contents = Pair::new(open(Side::Old)?, open(Side::New)?);
    if paths.any(|path| options.exclusions.has_path(path)) {
        return Ok(conclude(Node::default(), paths, options));
    }
    let budget = options.max_unpacked.map(Budget::fixed).unwrap_or_default();
    // What came through a pipe is never loaded from disk.
    contents.as_ref().map(|content| budget.grant_for_input(content.at_hand().map_or(0, Bytes::len) as u64));
    let beside = (options.debug_packages == DebugPackages::Beside).then(|| paths.map(disk::beside));
    let debug_files = beside.and_then(|folders| DebugFiles::among(folders.as_ref().map(|folder| &folder.members[..])));
    let context = Context { debug_files: debug_files.as_ref(), ..Context::new(options, &budget, &watch) };
    let names = paths.map(|path| Bytes::copy_from_slice(path.as_os_str().as_bytes()));
    let mut root = match Side::BOTH.into_iter().find(|&side| is_absent[side.other()]) {
        Some(side) => context.compare_lone(side, &contents[side], &names[side])?,
        None => context.compare_contents(contents.as_ref(), names.as_ref(), paths.map(Path::parent))?,
    };
    if options.input_metadata && !is_absent.any(|&is_absent| is_absent) {
        container::compare_fields(context, paths.map(disk::metadata).as_ref().map(Vec::as_slice), &mut root);
    }
    let comparison = conclude(root, paths, options);
    watch.check_files()?;
    if comparison.is_acceptable(&options.accepted) {
        watch.check_folders(&options.exclusions)?;
    }
    Ok(comparison)
}

/// Compares two files that are in memory. The files that they list, if any, are not looked for.
///
/// # Errors
///
/// Only if this machine cannot write a temporary file.
pub fn compare_bytes(old: Bytes, new: Bytes, options: &Options) -> Result<Comparison, Error> {
    let budget = options.max_unpacked.map(Budget::fixed).unwrap_or_default();
    budget.grant_for_input((old.len() + new.len()) as u64);
    let inputs = Pair::new(old, new).map(|bytes| Input { bytes, ..Input::default() });
    let root = Context::new(options, &budget, &Watch::default()).compare_inputs(inputs.as_ref())?;
    Ok(conclude(root, Pair::new("a", "b").map(Path::new), options))
}

pub(crate) fn conclude(root: Node, paths: Pair<&Path>, options: &Options) -> Comparison {
    let names = paths.map(|path| printable(path.as_os_str().as_bytes()).into());
    let mut root = Node { names, is_file: true, ..root };
    options.exclusions.apply(&mut root);
    Comparison::explain(root)
}

/// What a comparer needs to know beyond its two inputs.
#[derive(Clone, Copy)]
pub(crate) struct Context<'c> {
    pub(crate) options: &'c Options,
    pub(crate) budget: &'c Budget,
    pub(crate) watch: &'c Watch,
    pub(crate) depth: usize,
    /// The members that lead here; kept only under a deadline.
    pub(crate) path: &'c [String],
    /// Where the next archive down records its changed members.
    pub(crate) records: Option<&'c Ledger>,
    /// The changed files that these inputs may hold checksums of.
    pub(crate) described: Option<&'c Ledger>,
    pub(crate) debug_files: Option<&'c DebugFiles>,
}

impl<'c> Context<'c> {
    fn new(options: &'c Options, budget: &'c Budget, watch: &'c Watch) -> Self {
        Self { options, budget, watch, depth: 0, path: &[], records: None, described: None, debug_files: None }
    }

    /// The context of what is inside the current inputs.
    pub(crate) fn nested(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    /// Compares two members. `folders` are where to find the files that they list, if they may list any.
    pub(crate) fn compare_contents(
        self,
        contents: Pair<&Content>,
        names: Pair<&Bytes>,
        folders: Pair<Option<&Path>>,
    ) -> Result<Node, Error> {
        match (contents.old, contents.new) {
            (Content::None, Content::None) => return Ok(Node::default()),
            (old, new) if old.has_same_source(new) && !self.may_be_stale() => return Ok(Node::default()),
            (Content::Folder(old), Content::Folder(new)) => {
                let (old, new) = (disk::read_folder(old, self)?, disk::read_folder(new, self)?);
                return container::compare(self, Pair::new(&old, &new));
            }
            (Content::Folder(_), _) | (_, Content::Folder(_)) => {
                let kinds =
                    contents.map(|content| if matches!(content, Content::Folder(_)) { "folder" } else { "file" });
                let mut node = Node::default();
                node.comments.push(format!("One is a {} and the other a {}", kinds.old, kinds.new));
                node.blame(Evidence::changed(Kind::Content, "type", kinds.map(String::from)));
                return Ok(node);
            }
            _ => {}
        }
        if let Some(archives) = contents.map(Content::opened).transpose()
            && self.depth <= self.options.max_depth
            && archives.old.shape == archives.new.shape
            && let node = container::compare(self, archives)?
            && node.is_explained()
        {
            return Ok(node);
        }
        let is_quick = contents.all(|content| matches!(content, Content::Bytes(_)) || content.size() < Some(1 << 16));
        let load = |content: &Content| {
            contained(|| content.load(self.budget)).unwrap_or_else(|| Err(Error::Rejected(READER_FAILED.into())))
        };
        let bytes = match if is_quick { contents.map(load) } else { contents.par_map(load) } {
            Pair { old: Ok(old), new: Ok(new) } => Pair::new(old, new),
            loaded => return self.compare_unloadable(contents, loaded.map(Result::err)),
        };
        let inputs = Pair::from_fn(|side| Input {
            bytes: bytes[side].clone(),
            name: names[side].clone(),
            folder: folders[side].map(Path::to_owned),
        });
        let mut node = self.compare_inputs(inputs.as_ref())?;
        if let (Content::Packed(old), Content::Packed(new)) = (contents.old, contents.new)
            && old != new
        {
            container::note_recompression(&mut node, Pair::new(old.stored.len(), new.stored.len()), bytes.is_same());
        }
        Ok(node)
    }

    /// Reports a file that only `side` has, with its content if absent files count as empty.
    pub(crate) fn compare_lone(self, side: Side, content: &Content, name: &Bytes) -> Result<Node, Error> {
        let kind = if side == Side::Old { Kind::Removed } else { Kind::Added };
        let context = Self { records: None, described: None, ..self };
        let mut node = match content {
            _ if !self.options.absent_is_empty => Node::default(),
            Content::None | Content::Missing => Node::default(),
            Content::Folder(path) => {
                let (folder, empty) = (disk::read_folder(path, self)?, Container::new(Shape::Folder));
                container::compare(context, Pair::from_fn(|of| if of == side { &folder } else { &empty }))?
            }
            _ => {
                let empty = Content::Bytes(Bytes::new());
                let contents = Pair::from_fn(|of| if of == side { content } else { &empty });
                context.compare_contents(contents, Pair::both(name), Pair::both(None))?
            }
        };
        forget_causes(&mut node);
        node.comments.insert(0, format!("Only in the {}", side.ordinal()));
        node.blame(Evidence::counted(kind, 1, "member", kind.name()));
        Ok(node)
    }

    /// Whether equal bytes may still be wrong, because they describe files that changed.
    pub(crate) fn may_be_stale(self) -> bool {
        self.described.is_some_and(Ledger::has_changes)
    }

    fn compare_unloadable(self, contents: Pair<&Content>, errors: Pair<Option<Error>>) -> Result<Node, Error> {
        let mut node = note_errors(errors, Pair::both("its archive says"))?;
        if let (Content::Packed(old), Content::Packed(new)) = (contents.old, contents.new) {
            node.absorb(opaque::compare(self, Pair::new(&old.stored, &new.stored)));
        }
        node.blame(Evidence::plain(Kind::Content, "the content cannot be unpacked"));
        Ok(node)
    }

    /// Compares two files by their content. The node has no names yet, and is empty if they are the same.
    pub(crate) fn compare_inputs(self, inputs: Pair<&Input>) -> Result<Node, Error> {
        let bytes = inputs.map(|input| &input.bytes);
        let is_same = bytes.is_same();
        let reaches_further =
            || self.may_be_stale() || (inputs.old.folder.is_some() && identify(inputs.old).lists_files());
        if is_same && (self.depth > self.options.max_depth || !reaches_further()) {
            return Ok(Node::default());
        }
        let mut node = if self.depth > self.options.max_depth {
            let mut node = stopped(format!("it differs, and is nested {} levels deep", self.options.max_depth + 1));
            if self.options.full {
                node.absorb(opaque::compare(self, bytes.map(|bytes| &bytes[..])));
            }
            node
        } else {
            contained(|| self.compare_formats(inputs)).unwrap_or_else(|| Ok(remark(READER_FAILED)))?
        };
        if !is_same && !node.is_explained() {
            node = Node { comments: node.comments, ..Node::default() };
            node.absorb(opaque::compare_with_embedded(self, bytes)?);
        }
        if node.comments.is_empty() {
            node.comments.extend(text::note_cut(bytes.map(|bytes| &bytes[..])));
        }
        node.attachment = node.attachment.or_else(|| Attachment::of_images(bytes).filter(|_| !is_same));
        Ok(node)
    }

    /// A node that explains nothing asks the caller to compare the bytes.
    fn compare_formats(self, inputs: Pair<&Input>) -> Result<Node, Error> {
        let formats = inputs.map(identify);
        let names = formats.map(|format| format.name);
        let [old, new] = open_pair(Side::BOTH.map(|side| (formats[side], inputs[side])), self.budget);
        let artifacts = match Pair::new(old, new) {
            Pair { old: Ok(old), new: Ok(new) } => Pair::new(old, new),
            opened => return note_errors(opened.map(Result::err), names),
        };
        artifacts.as_ref().zip(inputs).map(|(artifact, input)| self.watch.add_listed(artifact, input));
        let bytes = inputs.map(|input| &input.bytes);
        match (&artifacts.old, &artifacts.new) {
            (Artifact::Container(old), Artifact::Container(new)) if old.shape == new.shape => {
                container::compare(self, Pair::new(old, new))
            }
            _ if bytes.is_same() => Ok(Node::default()),
            (Artifact::Container(only), _) | (_, Artifact::Container(only))
                if self.options.absent_is_empty && bytes.any(|bytes| bytes.is_empty()) =>
            {
                let empty = Container::new(only.shape);
                container::compare(self, bytes.map(|bytes| if bytes.is_empty() { &empty } else { only }))
            }
            (Artifact::Elf(old), Artifact::Elf(new)) => elf::compare(self, Pair::new(old, new), bytes),
            (Artifact::Ir(old), Artifact::Ir(new)) => Ok(ir::compare(self.options, Pair::new(old, new))),
            (Artifact::Text(old), Artifact::Text(new)) => {
                let as_text = || text::compare_files(self.options, Pair::new(old, new));
                Ok(crate::machine_ir::compare(names, bytes.map(|bytes| &bytes[..]), as_text))
            }
            (Artifact::Opaque, Artifact::Opaque) => Ok(Node::default()),
            _ => Ok(self.compare_unlike(artifacts.as_ref(), names, bytes)),
        }
    }

    /// Two files that no one comparer takes. Often one is a damaged copy of the other.
    fn compare_unlike(self, artifacts: Pair<&Artifact<'_>>, formats: Pair<&str>, bytes: Pair<&Bytes>) -> Node {
        let texts = bytes.map(|bytes| whydiff_formats::text::Text::new(bytes)).transpose();
        let mut node = match &texts {
            Some(texts) => text::compare_files(self.options, texts.as_ref()),
            None if formats.is_same() => remark("They hold different kinds of thing, so the bytes are compared"),
            None => {
                remark(format!("The formats differ ({} and {}), so the bytes are compared", formats.old, formats.new))
            }
        };
        for side in Side::BOTH {
            match artifacts[side] {
                Artifact::Container(container) => container::pass_on_comments(side, container, &mut node),
                Artifact::Text(_) if texts.is_some() && !bytes[side].is_empty() && !node.is_empty() => {
                    let (which, format) = (side.ordinal(), formats[side.other()]);
                    node.comments.push(format!("The {which} cannot be read as {format}, so the text is compared"));
                }
                _ => {}
            }
        }
        node
    }
}

/// A panic in a reader, ours or a library's, costs only the view of the member that it was reading.
fn contained<T>(read: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(read)).ok()
}

fn forget_causes(node: &mut Node) {
    node.findings.retain(|finding| matches!(finding, Finding::Incomplete));
    node.children.iter_mut().for_each(forget_causes);
}

fn remark(comment: impl Into<String>) -> Node {
    Node { comments: vec![comment.into()], ..Node::default() }
}

fn stopped(reason: String) -> Node {
    let mut node = remark(format!("Not opened: {reason}"));
    node.blame(Evidence::plain(Kind::Content, format!("not opened: {reason}")).in_group(Group::of(&reason)));
    node.findings.push(Finding::Incomplete);
    node
}

/// Says why either side could not be read as `what` says.
fn note_errors(errors: Pair<Option<Error>>, what: Pair<&str>) -> Result<Node, Error> {
    let mut node = Node::default();
    for (side, error) in [(Side::Old, errors.old), (Side::New, errors.new)] {
        let which = side.ordinal();
        match error {
            Some(error) if error.is_trouble() => return Err(error),
            Some(error) if error.is_limit() => return Ok(stopped(error.to_string())),
            Some(error) => {
                let reason = error.to_string();
                node.comments.push(format!(
                    "The {which} cannot be read as {}: {}",
                    what[side],
                    printable(reason.as_bytes())
                ));
            }
            None => {}
        }
    }
    Ok(node)
}

#[cfg(test)]
mod tests {
    use whydiff_formats::Member;

    use super::*;

    #[test]
    fn a_panic_in_a_reader_costs_one_member() {
        let archive = |text: &'static str| Container {
            members: vec![
                Member::file("faulty".into(), Content::lazy(1, |_| panic!("a library's fault"))),
                Member::file("sound".into(), Content::Bytes(text.into())),
            ],
            ..Container::default()
        };
        let (options, budget, archives) =
            (Options::default(), Budget::default(), Pair::new("one\n", "two\n").map(archive));
        let node = container::compare(Context::new(&options, &budget, &Watch::default()), archives.as_ref()).unwrap();
        let [faulty, sound] = &node.children[..] else { panic!("{node:?}") };
        assert!(faulty.is_explained() && faulty.comments[0].contains(READER_FAILED));
        assert!(sound.diff.ends_with("-one\n+two\n"));
    }
}
