//! Shows one file, or a member nested in it, through the readers that comparisons use.

mod code;
mod dump;
mod labels;
mod lister;
mod members;
mod parallel;
mod sink;
mod tables;

use std::io::{self, Write};
use std::path::Path;

use serde_json::json;
use whydiff_disasm::Arch;
use whydiff_formats::elf::Elf;
use whydiff_formats::text::printable;
use whydiff_formats::{Artifact, Budget, Container, Input, identify};

use self::members::{Item, MOST_WRAPPERS};
use self::sink::Sink;

/// What to show. With nothing selected, that is a summary.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The ELF header, the segments, the sections, the dynamic section and the notes.
    pub headers: bool,
    /// The symbol tables.
    pub symbols: bool,
    /// The relocation tables.
    pub relocations: bool,
    /// The unwind tables.
    pub unwind: bool,
    /// The runs of printable characters.
    pub strings: bool,
    /// The machine code.
    pub disassemble: bool,
    /// Only these sections. Alone, it selects their bytes.
    pub sections: Vec<String>,
    /// Only these functions, each by name or by an address in it.
    pub functions: Vec<String>,
    /// The source file and line before the instructions.
    pub lines: bool,
    /// Each instruction's bytes.
    pub bytes: bool,
    /// Names in code as their source spells them.
    pub demangle: bool,
    /// One line of JSON for each file, in place of text.
    pub json: bool,
    /// Reads the bytes as bare code.
    pub raw: Option<Raw>,
}

/// How to read bare code.
#[derive(Clone, Copy, Debug)]
pub struct Raw {
    /// Its instruction set.
    pub arch: Arch,
    /// The address of its first byte.
    pub address: u64,
}

/// Why something cannot be shown.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused a file.
    #[error(transparent)]
    Disk(whydiff_formats::Error),
    /// A file or member breaks its format.
    #[error("cannot read {name}: {cause}")]
    Unreadable {
        /// The file or member.
        name: String,
        /// What is wrong with it.
        cause: whydiff_formats::Error,
    },
    /// A member, section or function is not there.
    #[error("{place} has no {what} '{name}'; {advice}")]
    NotFound {
        /// The file or member that was searched.
        place: String,
        /// What sort of thing was asked for.
        what: &'static str,
        /// The name that was asked for.
        name: String,
        /// How to find the right name.
        advice: &'static str,
    },
    /// The member is a symbolic link.
    #[error("{name} is a symbolic link to {target}; name that member instead")]
    Link {
        /// The member.
        name: String,
        /// Where it points.
        target: String,
    },
    /// Parts of an executable were asked for.
    #[error("{0} is not ELF and has no ELF member; for bare code, add --raw --arch NAME")]
    NotExecutable(String),
    /// Offsets in code have 32 bits.
    #[error("{0} holds more than 2 GiB of code in one piece; split it first")]
    TooLarge(String),
    /// The output failed.
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl Error {
    fn reading(input_name: &[u8]) -> impl FnOnce(whydiff_formats::Error) -> Self {
        move |cause| match cause.is_trouble() {
            true => Self::Disk(cause),
            false => Self::Unreadable { name: printable(input_name).into(), cause },
        }
    }
}

impl Options {
    fn wants_code(&self) -> bool {
        self.disassemble || self.lines || self.bytes || !self.functions.is_empty()
    }

    fn wants_tables(&self) -> bool {
        self.headers || self.symbols || self.relocations || self.unwind
    }

    fn needs_elf(&self) -> bool {
        self.raw.is_none() && (self.wants_code() || self.wants_tables() || !self.sections.is_empty())
    }

    fn selects_section(&self, name: &[u8]) -> bool {
        self.sections.is_empty() || self.sections.iter().any(|wanted| wanted.as_bytes() == name)
    }
}

/// Shows the file at `path`, or what `members` name within it, each inside the one before.
pub fn show(
    path: &Path,
    members: &[&[u8]],
    options: &Options,
    budget: &Budget,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let mut item = Item::of_operand(path, budget)?;
    for name in members {
        item = item.member(name, budget)?;
    }
    let mut run = Run { options, budget, sink: Sink::new(out, options.json), found: Found::new(options) };
    if !options.needs_elf() {
        return run.any(&item, 0);
    }
    let mut count = 0;
    item.for_each_elf(budget, &mut |input, is_member| {
        count += 1;
        let elf = Elf::read(&input.bytes, budget).map_err(Error::reading(&input.name))?;
        run.sink.begin_file(&input.name, "ELF", Some(input.bytes.len()), is_member);
        run.elf(&elf, input)?;
        Ok(run.sink.end_file()?)
    })?;
    let place = printable(item.name()).into_owned();
    if count == 0 { Err(Error::NotExecutable(place)) } else { run.found.check(options, place) }
}

/// Which of the sections and functions that were asked for have turned up, in any file.
struct Found {
    sections: Vec<bool>,
    functions: Vec<bool>,
}

impl Found {
    fn new(options: &Options) -> Self {
        Self { sections: vec![false; options.sections.len()], functions: vec![false; options.functions.len()] }
    }

    fn check(&self, options: &Options, place: String) -> Result<(), Error> {
        let missing = |found: &[bool], names: &[String]| Some(names[found.iter().position(|found| !found)?].clone());
        if let Some(name) = missing(&self.sections, &options.sections) {
            Err(Error::NotFound { place, what: "section", name, advice: "--headers lists them" })
        } else if let Some(name) = missing(&self.functions, &options.functions) {
            Err(Error::NotFound { place, what: "function", name, advice: "give a name from --symbols, or 0xADDRESS" })
        } else {
            Ok(())
        }
    }
}

struct Run<'r> {
    options: &'r Options,
    budget: &'r Budget,
    sink: Sink<'r>,
    found: Found,
}

impl Run<'_> {
    /// Shows what needs no particular format. `depth` counts the wrappers around it.
    fn any(&mut self, item: &Item, depth: usize) -> Result<(), Error> {
        let container = match item {
            Item::Folder { name, container } => {
                self.sink.begin_file(name, "folder", None, true);
                self.container(container)?;
                None
            }
            Item::File(input) => self.file(input)?,
        };
        self.sink.end_file()?;
        match container.filter(|_| depth < MOST_WRAPPERS) {
            Some(container) => {
                Item::unwrapped(&container, self.budget).try_for_each(|inner| self.any(&inner?, depth + 1))
            }
            None => Ok(()),
        }
    }

    /// Returns the file's container, if it has been listed as one.
    fn file(&mut self, input: &Input) -> Result<Option<Container>, Error> {
        let (format, size) = (identify(input), Some(input.bytes.len()));
        if let Some(raw) = self.options.raw {
            self.sink.begin_file(&input.name, &raw.arch.to_string(), size, false);
            code::write_raw(&mut self.sink, input, raw, self.options)?;
            return Ok(None);
        }
        self.sink.begin_file(&input.name, format.name, size, !self.options.strings);
        if self.options.strings {
            dump::write_strings(&mut self.sink, [(None, 0, &input.bytes[..])])?;
            return Ok(None);
        }
        match format.open(input, self.budget).map_err(Error::reading(&input.name))? {
            Artifact::Container(container) => {
                self.container(&container)?;
                return Ok(Some(container));
            }
            Artifact::Elf(elf) => tables::write_summary(&mut self.sink, &elf)?,
            Artifact::Ir(bytes) => dump::write_ir(&mut self.sink, bytes)?,
            Artifact::Text(text) => {
                dump::write_text(&mut self.sink, &format!("Text in {}", text.encoding.name()), &text.utf8)?
            }
            Artifact::Opaque => dump::write_bytes(&mut self.sink, [(None, 0, &input.bytes[..])])?,
        }
        Ok(None)
    }

    fn container(&mut self, container: &Container) -> io::Result<()> {
        let sink = &mut self.sink;
        sink.lines("comments", "Comments", container.comments.iter().map(|line| printable(line.as_bytes()).into()))?;
        sink.fields(container.fields.iter().map(|field| (&*field.name, field.value.to_string())))?;
        sink.rows(
            "members",
            "Members",
            &container.members,
            |member| member.listing(),
            |member| {
                let fields = member.fields().map(|field| (field.name.into_owned(), json!(field.value.to_string())));
                let fields: serde_json::Map<_, _> = fields.collect();
                json!({"name": printable(&member.name), "size": member.content.size(), "fields": fields})
            },
        )?;
        sink.rows(
            "slack",
            "Left over",
            &container.slack,
            |slack| format!("{}: {} bytes", printable(slack.name.as_bytes()), slack.bytes.len()),
            |slack| json!({"name": slack.name, "size": slack.bytes.len()}),
        )?;
        dump::write_views(sink, &container.views)
    }

    fn elf(&mut self, elf: &Elf<'_>, input: &Input) -> Result<(), Error> {
        let (options, sink) = (self.options, &mut self.sink);
        for (found, name) in self.found.sections.iter_mut().zip(&options.sections) {
            *found |= elf.section_named(name).is_some();
        }
        tables::write_selected(sink, elf, options)?;
        let selected = elf.sections.iter().filter(|section| options.selects_section(section.name));
        let contents = selected.map(|section| (Some(section.label()), section.address, &*section.data));
        if options.strings {
            dump::write_strings(sink, contents)?;
        } else if !options.wants_code() && !options.wants_tables() {
            dump::write_bytes(sink, contents)?;
        }
        if options.wants_code() {
            code::write_elf(sink, elf, input, options, &mut self.found.functions)?;
        }
        Ok(())
    }
}
