//! Notes.

use super::{Elf, Section, abi};
use crate::Error;
use crate::cursor::{Cursor, until_nul};

/// One note.
#[derive(Clone, Copy, Debug)]
pub struct Note<'a> {
    /// Who defines its type.
    pub owner: &'a [u8],
    /// Its type.
    pub kind: u32,
    /// Its content.
    pub content: &'a [u8],
    /// The place of its content.
    pub place: u64,
}

impl Note<'_> {
    /// Whether it is a hash of the linked file, by GNU's or Go's linker.
    pub fn is_build_id(&self) -> bool {
        matches!((self.owner, self.kind), (b"GNU", 3) | (b"Go", 4))
    }
}

impl<'a> Elf<'a> {
    /// The notes of every note section, each as far as it can be read.
    pub fn notes(&self) -> Vec<Note<'a>> {
        let mut notes = Vec::new();
        for section in self.sections.iter().filter(|section| section.kind == abi::SHT_NOTE) {
            let mut cursor = self.cursor(self.stored(section), 0, "");
            notes.extend(std::iter::from_fn(|| read_note(&mut cursor, section).ok()));
        }
        notes
    }

    /// The GNU build ID of the file in `bytes`, with nothing else of it read.
    pub fn build_id_of(bytes: &'a [u8]) -> Option<&'a [u8]> {
        super::headers::read_without_unpacking(bytes).ok()?.build_id()
    }

    /// The GNU build ID.
    pub fn build_id(&self) -> Option<&'a [u8]> {
        self.notes().iter().find(|note| note.is_build_id() && note.owner == b"GNU").map(|note| note.content)
    }
}

fn read_note<'a>(cursor: &mut Cursor<'a>, section: &Section<'_>) -> Result<Note<'a>, Error> {
    let align = if section.align == 8 { 8 } else { 4 };
    let (owner_size, size, kind) = (cursor.u32()?, cursor.u32()?, cursor.u32()?);
    let owner = until_nul(cursor.take(owner_size as usize)?);
    cursor.position = cursor.position.next_multiple_of(align);
    let place = section.place + cursor.position as u64;
    let content = cursor.take(size as usize)?;
    cursor.position = cursor.position.next_multiple_of(align);
    Ok(Note { owner, kind, content, place })
}
