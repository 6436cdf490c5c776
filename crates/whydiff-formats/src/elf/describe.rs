//! The headers and tables as lines of text, for `show` and for comparisons alike.

use super::{DynamicEntry, Elf, Header, Note, Relocation, Section, Segment, Symbol, abi, demangle};
use crate::text::printable;

/// A constant's name without its family's prefix, or its number.
fn constant(name: Option<&str>, number: impl std::fmt::LowerHex) -> String {
    name.and_then(|name| name.split_once('_')).map_or_else(|| format!("{number:#x}"), |(_, name)| name.into())
}

/// A letter for each of the low bits that is set, and the rest in hexadecimal.
fn flag_letters(flags: u64, letters: &str) -> String {
    let known = letters.chars().enumerate().filter(|&(bit, letter)| flags >> bit & 1 == 1 && letter != ' ');
    let (mut text, mut rest) = (String::new(), flags);
    for (bit, letter) in known {
        text.push(letter);
        rest &= !(1 << bit);
    }
    if rest != 0 { format!("{text}+{rest:#x}") } else { text }
}

impl Elf<'_> {
    fn constants(&self) -> &'static abi::Names {
        abi::machine_names(self.header.machine)
    }

    /// The fields of a file header, each with its name.
    pub fn describe_header(&self, header: &Header) -> Vec<(&'static str, String)> {
        vec![
            ("Class", if header.is_64 { "ELF64" } else { "ELF32" }.into()),
            ("Byte order", format!("{:?}", header.endian).to_lowercase()),
            ("OS and ABI", constant(abi::OsAbi(header.ident[7]).name(), header.ident[7])),
            ("Identification", data_encoding::HEXLOWER.encode(&header.ident)),
            ("Type", constant(self.constants().et.name(header.file_type), header.file_type)),
            ("Machine", constant(header.machine.name(), header.machine)),
            ("Version", header.version.to_string()),
            ("Flags", format!("{:#x}", header.flags)),
            ("Entry point", format!("{:#x}", header.entry)),
            ("Header size", header.size.to_string()),
            ("Program headers at", format!("{:#x}", header.segment_table.offset)),
            ("Program header size", header.segment_table.entry_size.to_string()),
            ("Program header count", header.segment_table.stated_count.to_string()),
            ("Section headers at", format!("{:#x}", header.section_table.offset)),
            ("Section header size", header.section_table.entry_size.to_string()),
            ("Section header count", header.section_table.stated_count.to_string()),
            ("Section names in", header.section_names.0.to_string()),
        ]
    }

    /// The type of a segment, such as `LOAD`.
    pub fn segment_kind(&self, segment: &Segment) -> String {
        constant(self.constants().pt.name(segment.kind), segment.kind)
    }

    /// One program header.
    pub fn describe_segment(&self, segment: &Segment) -> String {
        let Segment { offset, address, physical_address, file_size, memory_size, align, .. } = segment;
        let (kind, flags) = (self.segment_kind(segment), flag_letters(segment.flags.0.into(), "XWR"));
        let physical =
            if physical_address == address { String::new() } else { format!(" physical {physical_address:#x}") };
        format!(
            "{kind:<14} {flags:<3} offset {offset:#x} address {address:#x}{physical} file size {file_size:#x} \
             memory size {memory_size:#x} align {align:#x}"
        )
    }

    /// One section header.
    pub fn describe_section(&self, section: &Section<'_>) -> String {
        let Section { address, offset, stated_size, link, info, align, entry_size, .. } = section;
        let kind = constant(self.constants().sht.name(section.kind), section.kind);
        format!(
            "{:<20} {kind:<12} {:<3} address {address:#x} offset {offset:#x} size {stated_size:#x} link {link} \
             info {info} align {align} entry size {entry_size}",
            section.label(),
            flag_letters(section.flags.0, "WAX MSILOGTC"),
        )
    }

    /// A symbol's name with its version.
    pub fn symbol_label(&self, symbol: &Symbol<'_>) -> String {
        match (symbol.section.filter(|_| symbol.name.is_empty()), symbol.version) {
            (Some(section), _) => self[section].label().into(),
            (None, []) => demangle(symbol.name).into(),
            (None, version) => {
                let is_default = symbol.section.is_some() && symbol.version_index & 0x8000 == 0;
                format!("{}{}{}", demangle(symbol.name), if is_default { "@@" } else { "@" }, printable(version))
            }
        }
    }

    /// One symbol.
    pub fn describe_symbol(&self, symbol: &Symbol<'_>) -> String {
        let names = self.constants();
        let stated = abi::SymbolSection(symbol.stated_section);
        let home = symbol.section.map_or_else(|| constant(names.shn.name(stated), stated), |s| self[s].label().into());
        let visibility = ["DEFAULT", "INTERNAL", "HIDDEN", "PROTECTED"].get(usize::from(symbol.other));
        format!(
            "{:08x} {:>6} {:<7} {:<6} {:<7} {home:<8} {}",
            symbol.value,
            symbol.size,
            constant(names.stt.name(symbol.kind), symbol.kind),
            constant(names.stb.name(symbol.binding), symbol.binding),
            visibility.map_or_else(|| format!("{:#x}", symbol.other), |name| (*name).into()),
            self.symbol_label(symbol),
        )
    }

    /// The name of a relocation type, such as `R_X86_64_PC32`.
    pub fn relocation_name(&self, kind: abi::RelocationType) -> String {
        self.constants().r.name(kind).map_or_else(|| format!("relocation {}", kind.0), String::from)
    }

    /// One relocation.
    pub fn describe_relocation(&self, entry: &Relocation, symbol: Option<&Symbol<'_>>) -> String {
        let patched = self.section_at(entry.place);
        let offset = patched.map_or(entry.place, |section| section.address + (entry.place - section.place));
        let symbol = symbol.map(|symbol| self.symbol_label(symbol)).unwrap_or_default();
        let addend = match entry.addend {
            Some(addend @ ..=-1) => format!("-{:#x}", addend.unsigned_abs()),
            Some(addend @ 1..) => format!("+{addend:#x}"),
            _ => String::new(),
        };
        format!("{offset:08x} {:<24} {symbol}{addend}", self.relocation_name(entry.kind))
    }

    /// One entry of the dynamic section.
    pub fn describe_dynamic(&self, entry: &DynamicEntry) -> String {
        let tag = constant(self.constants().dt.name(entry.tag), entry.tag);
        match self.dynamic_string(entry) {
            Some(string) => format!("{tag:<14} {}", printable(string)),
            None => format!("{tag:<14} {:#x}", entry.value),
        }
    }

    /// One note.
    pub fn describe_note(&self, note: &Note<'_>) -> String {
        let kind = if note.is_build_id() { "build ID".into() } else { format!("type {:#x}", note.kind) };
        format!("{} {kind}: {}", printable(note.owner), data_encoding::HEXLOWER.encode_display(note.content))
    }
}
