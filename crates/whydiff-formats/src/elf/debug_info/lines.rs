//! Line tables.

use gimli::SectionId;

use super::{Content, Reader, Subject};
use crate::Error;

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

    /// Adds the columns that are not zero.
    fn numbers(&mut self, columns: impl IntoIterator<Item = (&'static str, u64)>) {
        columns
            .into_iter()
            .filter(|(_, number)| *number != 0)
            .for_each(|(name, number)| self.out.column(name, Content::Number(number)));
    }
}
