//! Line tables.

use gimli::SectionId;

use super::{Content, Reader, Subject};
use crate::Error;
use crate::elf::{DwarfReader, Section};

impl Reader<'_, '_> {
    pub(super) fn line_table(&mut self) -> Result<(), Error> {
        let Some(program) = self.unit.line_program.clone() else { return Ok(()) };
        let header = program.header();
        let (section, start) = (self.section(SectionId::DebugLine)?, header.offset().0);
        self.out
            .cover(section, start..start + usize::from(header.format().initial_length_size()) + header.unit_length());
        self.out.row(Subject::LineTable, 0, None);
        let steps = header.line_encoding();
        let settings = [
            ("version", header.version().into()),
            ("address size", header.address_size().into()),
            ("instruction size", steps.minimum_instruction_length.into()),
            ("operations", steps.maximum_operations_per_instruction.into()),
            ("statements", steps.default_is_stmt.into()),
            ("line base", steps.line_base as u64),
            ("line range", steps.line_range.into()),
        ];
        settings.into_iter().for_each(|(name, number)| self.out.column(name, Content::Number(number)));
        self.out.column("opcodes", Content::Bytes(header.standard_opcode_lengths().slice()));
        for directory in header.include_directories() {
            let path = self.string(*directory)?.unwrap_or_default();
            self.out.row(Subject::Directory, 1, None);
            self.out.column("path", Content::String(path));
        }
        for file in header.file_names() {
            let path = self.string(file.path_name())?.unwrap_or_default();
            let source = file.source().map(|source| self.string(source)).transpose()?.flatten();
            let digest = u128::from_be_bytes(*file.md5());
            self.out.row(Subject::File, 1, None);
            self.out.column("path", Content::String(path));
            source.into_iter().for_each(|source| self.out.column("source", Content::String(source)));
            let numbers = [("directory", file.directory_index()), ("time", file.timestamp()), ("size", file.size())];
            self.numbers(numbers.into_iter().chain([("md5", (digest >> 64) as u64), ("md5", digest as u64)]));
        }

        self.note_line_encoding(header, section);

        let mut rows = program.rows();
        let mut is_dropped = None;
        while let Some((_, row)) = rows.next_row().map_err(Error::rejected)? {
            let address =
                if *is_dropped.get_or_insert(row.address() == 0) { Content::Number } else { Content::Address };
            let flags =
                [row.is_stmt(), row.basic_block(), row.end_sequence(), row.prologue_end(), row.epilogue_begin()];
            let column = if let gimli::ColumnType::Column(column) = row.column() { column.get() } else { 0 };
            self.out.row(Subject::Line, 1, None);
            self.out.column("at", address(row.address()));
            self.numbers([
                ("file", row.file_index()),
                ("line", row.line().map_or(0, u64::from)),
                ("column", column),
                ("flags", flags.into_iter().rfold(row.isa(), |bits, flag| bits << 1 | u64::from(flag))),
                ("discriminator", row.discriminator()),
            ]);
            is_dropped = is_dropped.filter(|_| !row.end_sequence());
        }
        Ok(())
    }

    /// Notes what the rows do not tell: the layout of the file entries, and steps that another one undoes.
    fn note_line_encoding(&mut self, header: &gimli::LineProgramHeader<DwarfReader<'_>>, section: &Section<'_>) {
        let (format, version) = (header.format(), header.version());
        let before_flag =
            format.initial_length_size() + format.word_size() + [3, 4, 6][usize::from(version.clamp(3, 5) - 3)];
        self.note_encoding(
            section.data.get(header.offset().0 + usize::from(before_flag)).map_or(0, |&flag| flag.into()),
        );
        for field in header.directory_entry_format().iter().chain(header.file_name_entry_format()) {
            self.note_encoding(u64::from(field.content_type.0) << 16 | u64::from(field.form.0));
        }
        let mut instructions = header.instructions();
        while let Ok(Some(instruction)) = instructions.next_instruction(header) {
            match instruction {
                gimli::LineInstruction::AdvanceLine(step) => self.note_encoding(step as u64),
                gimli::LineInstruction::SetColumn(number) | gimli::LineInstruction::SetFile(number) => {
                    self.note_encoding(number)
                }
                _ => {}
            }
        }
    }

    /// Adds the columns that are not zero.
    fn numbers(&mut self, columns: impl IntoIterator<Item = (&'static str, u64)>) {
        columns
            .into_iter()
            .filter(|(_, number)| *number != 0)
            .for_each(|(name, number)| self.out.column(name, Content::Number(number)));
    }
}
