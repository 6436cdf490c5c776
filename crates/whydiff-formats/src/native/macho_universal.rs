//! Universal Mach-O files, which hold one file for each architecture.

use bytes::Bytes;

use super::macho::{architecture, endian_of};
use crate::record::Meaning::{Bits, Number, Own};
use crate::record::{Record, Slot};
use crate::survey::Survey;
use crate::{Artifact, Container, Error, Format, Kind, Value};

pub(crate) const FORMAT: Format = Format {
    name: "universal Mach-O",
    recognises: |input| matches!(input.bytes[..], [0xca, 0xfe, 0xba, 0xbe | 0xbf, 0, 0, 0, 1..45, ..]),
    read: |input, _| read(&input.bytes).map(Artifact::Container),
};

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let (mut survey, mut file) = (Survey::new(bytes), Container::default());
    let header = Record::big(survey.take(0, 8)?);
    let (width, length) = if header.bytes[3] == 0xbf { (8, 32) } else { (4, 20) };
    file.add_field("form", Kind::Content, Value::text(format!("universal, with offsets of {width} bytes")));
    for index in 0..header.size(4, 4) {
        let entry = Record::big(survey.take(8 + index * length, length)?);
        file.add_part(
            architecture(entry.number(0, 4)).1,
            survey.take(entry.size(8, width), entry.size(8 + width, width))?,
        );
        let alignment = Slot(8 + 2 * width, 4, Number("alignment", Kind::Content));
        let slots =
            [Slot(0, 4, Own), alignment, Slot(4, 4, Bits("CPU subtype", Kind::Content)), Slot(8, 2 * width, Own)];
        file.fields.extend(entry.fields(&format!("{}: ", architecture(entry.number(0, 4)).1), &slots));
    }
    survey.finish(0, &mut file);
    Ok(file)
}

/// A thin file as the only member of a universal one, so that the two can be compared.
pub(crate) fn as_universal(bytes: &Bytes) -> Container {
    let header = Record { bytes: bytes.clone(), endian: endian_of(bytes) };
    let mut file = Container::default();
    file.add_field("form", Kind::Content, Value::text("thin"));
    file.add_part(architecture(header.number(4, 4)).1, bytes.clone());
    file
}
