//! Compiled time zones (RFC 9636).

use std::fmt::Write;

use bstr::ByteSlice;
use bytes::Bytes;

use crate::cursor::{Cursor, until_nul};
use crate::record::hex;
use crate::{Artifact, Container, Error, Format, Kind, Shape, Time, ViewRole};

pub(crate) const FORMAT: Format = Format {
    name: "time zone",
    recognises: |input| input.bytes.starts_with(MAGIC),
    read: |input, _| read(&input.bytes).map(Artifact::Container),
};

const MAGIC: &[u8] = b"TZif";

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let mut cursor = Cursor::big(bytes, 0, "the zone's data is cut short");
    let mut zone = Container::new(Shape::Document);
    // The dates are the zone's rules and not the time of the build, so the kind is stated.
    let mut text = format!("32-bit data\n{}", block(&mut cursor, 4)?);
    if cursor.rest().starts_with(MAGIC) {
        _ = write!(text, "64-bit data\n{}", block(&mut cursor, 8)?);
    }
    if let Some((rule, _)) = cursor.rest().strip_prefix(b"\n").and_then(|rest| rest.split_once_str("\n")) {
        _ = writeln!(text, "later times: {:?}", rule.as_bstr());
        cursor.position += rule.len() + 2;
    } else if bytes[MAGIC.len()] != 0 {
        zone.comments.push("The zone breaks off before its rule for later times".into());
    }
    zone.add_view("rules", ViewRole::Structure, Some(Kind::Content), text);
    zone.add_slack("bytes after the end", bytes.slice(cursor.position..));
    Ok(zone)
}

fn block(cursor: &mut Cursor<'_>, width: usize) -> Result<String, Error> {
    let header = cursor.take(20)?;
    let mut text = format!("  version {:?}, reserved {}\n", header[4..5].as_bstr(), hex(&header[5..]));
    let mut count = || cursor.u32().map(|count| count as usize);
    let (universal, standard, leaps) = (count()?, count()?, count()?);
    let (transitions, types, letters) = (count()?, count()?, count()?);
    let mut times = Cursor::big(cursor.take(transitions * width)?, 0, "");
    let (chosen, types, names) = (cursor.take(transitions)?, cursor.take(types * 6)?, cursor.take(letters)?);
    let describe = |&[a, b, c, d, daylight, name]: &[u8; 6]| {
        let rest = names.get(name.into()..).unwrap_or_default();
        let shown = until_nul(&rest[..rest.len().min(16)]).as_bstr();
        format!("{shown:?}, {:+} s, daylight saving {daylight}", i32::from_be_bytes([a, b, c, d]))
    };
    let types = types.as_chunks().0;
    let labels = crate::bytecode::distinct(types.iter().map(describe));
    for (label, stored) in labels.iter().zip(types) {
        _ = writeln!(text, "  type {label}, name at {}", stored[5]);
    }
    _ = writeln!(text, "  names {:?}", names.as_bstr());
    for &index in chosen {
        let label = labels.get(usize::from(index)).ok_or(Error::malformed("a type is not defined", cursor.position))?;
        _ = writeln!(text, "  from {} UTC: {label}", Time::from_seconds(times.signed(width)?));
    }
    for _ in 0..leaps {
        _ = writeln!(text, "  leap at {}: {} s", Time::from_seconds(cursor.signed(width)?), cursor.signed(4)?);
    }
    let (standard, universal) = (hex(cursor.take(standard)?), hex(cursor.take(universal)?));
    _ = writeln!(text, "  in standard time [{standard}], in universal time [{universal}]");
    Ok(text)
}
