//! Steps into containers.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bytes::Bytes;
use whydiff_formats::elf::{Elf, abi};
use whydiff_formats::text::printable;
use whydiff_formats::{Artifact, Budget, Container, Content, Input, Member, MemberType, Shape, folder, open};

use super::Error;

/// How many wrappers a search goes through unasked. A package has two: its compression and its archive.
pub(super) const MOST_WRAPPERS: usize = 8;

/// Something that can be shown.
pub(super) enum Item {
    File(Input),
    Folder { name: Bytes, container: Container },
}

/// Archives spell one path as `usr/bin`, `./usr/bin/` or `/usr/bin`.
fn plain(name: &[u8]) -> &[u8] {
    let name = name.strip_prefix(b"./").or(name.strip_prefix(b"/")).unwrap_or(name);
    name.strip_suffix(b"/").unwrap_or(name)
}

/// Whether a member is only the wrapping of what its container holds, as `data.tar.xz` is in a package.
fn is_wrapper(container: &Container, member: &Member) -> bool {
    let is_archive = member.name.split(|&byte| byte == b'.').any(|part| part == b"tar" || part == b"cpio");
    container.shape == Shape::Stream || (is_archive && container.shape != Shape::Folder && !member.name.contains(&b'/'))
}

/// The bitcode modules in the sections of an ELF file: where each is, which is also its name, and its bytes.
pub(super) fn embedded<'e>(elf: &'e Elf<'_>) -> impl Iterator<Item = (String, &'e [u8])> {
    elf.sections.iter().filter(|section| !section.is_code()).flat_map(|section| {
        let modules = whydiff_ir::bitcode::find_modules(&section.data).into_iter();
        modules.map(|range| (format!("{}+{:#x}", section.label(), range.start), &section.data[range]))
    })
}

impl Item {
    pub fn of_operand(path: &Path, budget: &Budget) -> Result<Self, Error> {
        let name = Bytes::copy_from_slice(path.as_os_str().as_bytes());
        let mut item = Self::load(name, &Content::of_operand(path).map_err(Error::Disk)?, budget)?;
        if let Self::File(input) = &mut item {
            input.folder = path.parent().map(Path::to_owned);
        }
        Ok(item)
    }

    fn load(name: Bytes, content: &Content, budget: &Budget) -> Result<Self, Error> {
        match content {
            Content::Folder(path) => Ok(Self::Folder { name, container: folder::read(path).map_err(Error::Disk)? }),
            _ => {
                let bytes = content.load(budget).map_err(Error::reading(&name))?;
                Ok(Self::File(Input { bytes, name, folder: None }))
            }
        }
    }

    pub fn name(&self) -> &[u8] {
        match self {
            Self::File(Input { name, .. }) | Self::Folder { name, .. } => name,
        }
    }

    pub fn member(&self, name: &[u8], budget: &Budget) -> Result<Self, Error> {
        self.search(plain(name), budget, MOST_WRAPPERS)?.ok_or_else(|| Error::NotFound {
            place: printable(self.name()).into(),
            what: "member",
            name: printable(name).into(),
            advice: "leave that name out to list what it holds",
        })
    }

    fn search(&self, name: &[u8], budget: &Budget, wrappers: usize) -> Result<Option<Self>, Error> {
        match self {
            Self::Folder { container, .. } => Self::search_in(container, name, budget, wrappers),
            Self::File(input) => match open(input, budget).map_err(Error::reading(&input.name))? {
                Artifact::Container(container) => Self::search_in(&container, name, budget, wrappers),
                Artifact::Elf(elf) => {
                    let section =
                        elf.sections.iter().find(|section| section.name == name).map(|section| &*section.data);
                    let module = || embedded(&elf).find(|(place, _)| place.as_bytes() == name).map(|(_, bytes)| bytes);
                    Ok(section.or_else(module).map(|bytes| {
                        let (bytes, name) = (Bytes::copy_from_slice(bytes), Bytes::copy_from_slice(name));
                        Self::File(Input { bytes, name, folder: None })
                    }))
                }
                Artifact::Ir(_) | Artifact::Text(_) | Artifact::Opaque => Ok(None),
            },
        }
    }

    fn search_in(container: &Container, name: &[u8], budget: &Budget, wrappers: usize) -> Result<Option<Self>, Error> {
        let load = |member: &Member| Self::load(member.name.clone(), &member.content, budget);
        // Of several with one name, unpacking would leave the last.
        let named = |name: &[u8]| container.members.iter().rfind(|member| plain(&member.name) == name);
        if let Some(member) = named(name) {
            return match &member.kind {
                MemberType::Symlink(target) => {
                    Err(Error::Link { name: printable(&member.name).into(), target: printable(target).into() })
                }
                MemberType::HardLink(target) => named(plain(target)).map(load).transpose(),
                _ => load(member).map(Some),
            };
        }
        if container.shape == Shape::Folder
            && let Some(slash) = name.iter().position(|&byte| byte == b'/')
            && let Some(inner) = named(&name[..slash]).filter(|inner| inner.kind == MemberType::Folder)
        {
            return load(inner)?.search(&name[slash + 1..], budget, wrappers);
        }
        for wrapper in container.members.iter().filter(|member| wrappers > 0 && is_wrapper(container, member)) {
            if let Some(found) = load(wrapper)?.search(name, budget, wrappers - 1)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Visits this file if it is ELF, and otherwise its ELF members, saying which of the two it is.
    pub fn for_each_elf(&self, budget: &Budget, visit: &mut Visitor<'_>) -> Result<(), Error> {
        self.visit_elf(budget, 0, visit)
    }

    fn visit_elf(&self, budget: &Budget, depth: usize, visit: &mut Visitor<'_>) -> Result<(), Error> {
        let mut visit_members = |container: &Container| {
            for member in container.members.iter().filter(|member| member.kind == MemberType::File) {
                let item = Self::load(member.name.clone(), &member.content, budget)?;
                if item.elf().is_some() || (depth < MOST_WRAPPERS && is_wrapper(container, member)) {
                    item.visit_elf(budget, depth + 1, visit)?;
                }
            }
            Ok(())
        };
        match self {
            _ if let Some(input) = self.elf() => visit(input, depth > 0),
            Self::Folder { container, .. } => visit_members(container),
            Self::File(input) => match open(input, budget).map_err(Error::reading(&input.name))? {
                Artifact::Container(container) => visit_members(&container),
                _ => Ok(()),
            },
        }
    }

    /// What the wrappers among a container's members hold, each without its compression.
    pub fn unwrapped<'c>(
        container: &'c Container,
        budget: &'c Budget,
    ) -> impl Iterator<Item = Result<Self, Error>> + 'c {
        container.members.iter().filter(|member| is_wrapper(container, member)).map(|member| {
            let item = Self::load(member.name.clone(), &member.content, budget)?;
            if let Self::File(input) = &item
                && container.shape != Shape::Stream
                && let Artifact::Container(stream) = open(input, budget).map_err(Error::reading(&input.name))?
                && let (Shape::Stream, [payload]) = (stream.shape, &stream.members[..])
            {
                return Self::load(member.name.clone(), &payload.content, budget);
            }
            Ok(item)
        })
    }

    fn elf(&self) -> Option<&Input> {
        match self {
            Self::File(input) if input.bytes.starts_with(&abi::ELFMAG) => Some(input),
            _ => None,
        }
    }
}

pub(super) type Visitor<'v> = dyn FnMut(&Input, bool) -> Result<(), Error> + 'v;
