//! Differences that the user does not want counted.
//!
//! What is excluded leaves [`Finding::Accounted`] behind, so that the checksums, sizes and compressed bytes around it
//! still follow from something. [`Exclusions::apply`] then drops every file that has no cause left.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use globset::{GlobBuilder, GlobSet};
use regex::bytes::{Regex, RegexBuilder};
use whydiff_formats::{Content, Member, Shape};

use crate::{Finding, Kind, Node, Pair};

/// What does not count as a difference.
#[derive(Clone, Debug, Default)]
pub struct Exclusions {
    names: GlobSet,
    views: Vec<Regex>,
    masks: Vec<Regex>,
    metadata: Metadata,
}

/// Whose modes, owners and times count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Metadata {
    /// Those of files in folders and of members of archives.
    #[default]
    Everywhere,
    /// Only those of members of archives.
    InArchives,
    /// None.
    Nowhere,
}

/// A pattern that cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    /// One for names.
    #[error(transparent)]
    Glob(#[from] globset::Error),
    /// One for views, or a mask.
    #[error(transparent)]
    Regex(#[from] regex::Error),
}

impl Exclusions {
    /// Excludes members by shell patterns, and views and parts of lines by regular expressions.
    ///
    /// # Errors
    ///
    /// If a pattern is not valid.
    pub fn new(names: &[String], views: &[String], masks: &[String], metadata: Metadata) -> Result<Self, PatternError> {
        let mut globs = GlobSet::builder();
        for name in names {
            // As in fnmatch, braces and backslashes are ordinary characters.
            let name = name.replace('{', "[{]").replace('}', "[}]");
            globs.add(GlobBuilder::new(&name).backslash_escape(false).allow_unclosed_class(true).build()?);
        }
        let compile = |patterns: &[String]| -> Result<Vec<_>, regex::Error> {
            // diffoscope's commands hold `{}`, which Python reads as two ordinary characters.
            let build = |pattern: &String| RegexBuilder::new(&pattern.replace("{}", r"\{\}")).unicode(false).build();
            patterns.iter().map(build).collect()
        };
        Ok(Self { names: globs.build()?, views: compile(views)?, masks: compile(masks)?, metadata })
    }

    pub(crate) fn has_path(&self, path: &Path) -> bool {
        self.names.is_match(path)
    }

    pub(crate) fn has_member(&self, member: &Member) -> bool {
        let is_on_disk = |path| self.has_path(path);
        !self.names.is_empty()
            && (self.has_path(Path::new(OsStr::from_bytes(&member.name)))
                || matches!(&member.content, Content::File { path, .. } | Content::Folder(path) if is_on_disk(path)))
    }

    pub(crate) fn has_metadata(&self, shape: Shape, kind: Kind) -> bool {
        matches!(kind, Kind::Timestamp | Kind::Ownership | Kind::Permissions)
            && (self.metadata == Metadata::Nowhere || self.metadata == Metadata::InArchives && shape == Shape::Folder)
    }

    pub(crate) fn has_masks(&self) -> bool {
        !self.masks.is_empty()
    }

    /// `text` with a mark in place of all that a mask matches within a line.
    pub(crate) fn masked<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        if !self.has_masks() {
            return text.into();
        }
        let mut masked = Vec::with_capacity(text.len());
        for line in text.lines_with_terminator() {
            let (content, end) = line.split_at(line.trim_end_with(|c| c == '\n').len());
            let hide = |line: Vec<u8>, mask: &Regex| mask.replace_all(&line, &b"[masked]"[..]).into_owned();
            masked.extend(self.masks.iter().fold(content.to_vec(), hide));
            masked.extend(end);
        }
        masked.into()
    }

    /// Takes the excluded views and masked lines out of a finished tree, and then all that only followed from them.
    pub(crate) fn apply(&self, root: &mut Node) {
        let is_idle = self.names.is_empty() && self.views.is_empty() && self.metadata == Metadata::Everywhere;
        if (!is_idle || self.has_masks()) && !self.keeps(root) {
            *root = Node { names: std::mem::take(&mut root.names), ..Node::default() };
        }
    }

    /// Prunes below `node`, and tells whether a cause or a gap is left in it.
    fn keeps(&self, node: &mut Node) -> bool {
        if self.is_masked_away(node) {
            node.diff.clear();
            node.findings.retain(|finding| matches!(finding, Finding::Incomplete));
        }
        let mut matters = node.findings.iter().any(|found| matches!(found, Finding::Cause(_) | Finding::Incomplete));
        node.children.retain_mut(|child| {
            let is_incomplete = || child.has_finding(&|finding| matches!(finding, Finding::Incomplete));
            if !child.is_file && self.has_view(child) && !is_incomplete() {
                return false;
            }
            let is_kept = self.keeps(child);
            matters |= is_kept;
            child.findings.retain(|finding| !matches!(finding, Finding::Accounted));
            is_kept || !(child.is_file || child.is_empty())
        });
        matters
    }

    /// Whether the node says nothing but its diff, and the masks make both sides of that the same.
    fn is_masked_away(&self, node: &Node) -> bool {
        if !self.has_masks() || !node.comments.is_empty() {
            return false;
        }
        let lines: Vec<_> = node.diff.lines().collect();
        let mut runs = lines.split(|line| !line.starts_with(['-', '+'])).filter(|run| !run.is_empty()).peekable();
        let is_masked = |run: &[&str]| {
            let side =
                |mark| run.iter().filter_map(|line| line.strip_prefix(mark)).flat_map(|line| [line, "\n"]).collect();
            let sides: Pair<String> = Pair::new('-', '+').map(side);
            !sides.is_same() && sides.as_ref().map(|lines| self.masked(lines.as_bytes())).is_same()
        };
        runs.peek().is_some() && runs.all(is_masked)
    }

    fn has_view(&self, view: &Node) -> bool {
        !self.views.is_empty() && {
            let names = [vec![view.names.old.clone()], commands(view)].concat();
            names.iter().any(|name| self.views.iter().any(|pattern| pattern.is_match(name.as_bytes())))
        }
    }
}

/// The starts of our names for the views of documents and bytecode, and diffoscope's command for them.
const OTHER_COMMANDS: [(&[&str], &str); 5] = [
    (&["method ", "field ", "class", "line numbers"], "javap -verbose -constants -s -l -private {}"),
    (&["messages", "about the catalogue"], "msgunfmt {}"),
    (&["rows of "], "sqlite3 {} .dump"),
    (&["pixels"], "sng"),
    (&["stream of object "], "pdftotext {} -"),
];

/// The commands by which diffoscope shows what `view` shows.
fn commands(view: &Node) -> Vec<String> {
    let name = view.names.old.as_str();
    let readelf = |option: &str| vec![format!("readelf --wide --{option} {{}}")];
    let is_code = view.has_finding(&|finding| matches!(finding, Finding::Cause(found) if found.kind == Kind::Code));
    let holds_files = view.children.iter().any(|child| child.is_file);
    match name {
        "file header" => readelf("file-header"),
        "program headers" => readelf("program-header"),
        "section headers" => readelf("sections"),
        ".symtab" | ".dynsym" => readelf("symbols"),
        ".dynamic" => readelf("dynamic"),
        "build ID" => readelf("notes"),
        ".eh_frame" => readelf("debug-dump=frames"),
        ".debug_line" => readelf("debug-dump=rawline"),
        "debug information" => readelf("debug-dump"),
        _ if name.starts_with(".debug_") => readelf(&format!("debug-dump={}", &name[".debug_".len()..])),
        _ if name.starts_with(".note") => readelf("notes"),
        _ if name.starts_with(".rel") => readelf("relocs"),
        _ if name.starts_with(".gnu.version") => readelf("version-info"),
        _ if name.starts_with('.') && is_code && !holds_files => {
            let options = "--line-numbers --disassemble --demangle --reloc --no-show-raw-insn";
            vec![format!("objdump {options} --section={name} {{}}")]
        }
        _ if name.starts_with('.') => {
            [readelf(&format!("decompress --hex-dump={name}")), readelf(&format!("decompress --string-dump={name}"))]
                .concat()
        }
        _ => OTHER_COMMANDS
            .iter()
            .filter(|known| known.0.iter().any(|start| name.starts_with(start)))
            .map(|known| known.1.into())
            .collect(),
    }
}
