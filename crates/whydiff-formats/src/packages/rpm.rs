//! rpm packages: the lead, the signatures, the header and the payload.

use std::cell::LazyCell;
use std::fmt::Write;

use bstr::ByteSlice;
use bytes::Bytes;

use super::rpm_header::{Datum, Header, Tag, name};
use crate::checksums::{self, Measure};
use crate::cursor::Cursor;
use crate::record::{Meaning, Record, Slot, is_zero};
use crate::survey::Allowance;
use crate::{Artifact, Budget, Container, Describes, Error, Format, Input, Kind, Shape, Value, ViewRole};

pub(crate) const FORMAT: Format = Format {
    name: "rpm",
    recognises: |input| input.bytes.starts_with(b"\xed\xab\xee\xdb"),
    read: |input, budget| read(&input.bytes, budget).map(Artifact::Container),
};

const LEAD: &[Slot] = &[
    Slot(0, 4, Meaning::Own),
    Slot(4, 2, Meaning::Bits("format version", Kind::Content)),
    Slot(6, 2, Meaning::Number("package type", Kind::Content)),
    Slot(8, 2, Meaning::Number("architecture number", Kind::Content)),
    Slot(10, 66, Meaning::Text("name in the lead", Kind::Content)),
];
const PAYLOAD: &str = "payload.cpio";
const FILE_SIZES: u32 = 1028;
const FILE_DIGESTS: u32 = 1035;
const DIRECTORY_INDEXES: u32 = 1116;
const BASE_NAMES: u32 = 1117;
const DIRECTORY_NAMES: u32 = 1118;

/// What a change means in the tags that have an item for each file.
fn kind_for_files(tag: u32) -> Option<Kind> {
    match tag {
        1034 => Some(Kind::Timestamp),
        1030 | 5010 => Some(Kind::Permissions),
        1039 | 1040 => Some(Kind::Ownership),
        1095 | 1096 => Some(Kind::Environment),
        1033 | 1036 | 1037 | 1045 | 1097 | 1140..=1141 | 1143..=1144 => Some(Kind::Content),
        _ => None,
    }
}

fn read(bytes: &Bytes, budget: &Budget) -> Result<Container, Error> {
    let mut cursor = Cursor::big(bytes, 0, "the package is cut short");
    let mut package = Container { describes: Some(Describes::MembersOfSiblings), ..Container::new(Shape::Document) };
    package.fields = Record::big(bytes.slice_ref(cursor.take(96)?)).fields("", LEAD);
    let signatures = Header::read(bytes, &mut cursor)?;
    let padding = cursor.take(cursor.position.next_multiple_of(8) - cursor.position)?;
    let signed = cursor.rest();
    let header = Header::read(bytes, &mut cursor)?;
    let payload = bytes.slice(cursor.position..);
    let stream = Input { bytes: payload.clone(), ..Input::default() };
    let unpacked = match crate::open(&stream, budget) {
        Ok(Artifact::Container(Container { shape: Shape::Stream, members, fields, slack, compressed, .. })) => {
            package.fields.extend(fields);
            package.slack.extend(slack);
            let digests: String =
                compressed.iter().map(|data| format!("SHA-256 {}\n", Measure::Sha256.of(data))).collect();
            package.add_view(
                "compressed payload",
                ViewRole::EncodingOf(PAYLOAD.into()),
                Some(Kind::Compression),
                digests,
            );
            members.first().map_or(Ok(Bytes::new()), |member| member.content.load(budget))?
        }
        Err(error) if error.is_trouble() || error.is_limit() => return Err(error),
        _ => payload.clone(),
    };

    // Tags may repeat, so no digest is worked out twice.
    let header_sha1 = LazyCell::new(|| Measure::Sha1.of(&header.bytes));
    let header_sha256 = LazyCell::new(|| Measure::Sha256.of(&header.bytes));
    let signed_md5 = LazyCell::new(|| Measure::Md5.of(signed));
    for Tag { number, data } in &signatures.tags {
        let (label, right) = match number {
            269 => ("SHA-1 of the header", header_sha1.clone()),
            273 => ("SHA-256 of the header", header_sha256.clone()),
            1000 | 270 => ("size of the header and payload", signed.len().to_string()),
            1004 => ("MD5 of the header and payload", signed_md5.clone()),
            1007 | 271 => ("size of the payload", unpacked.len().to_string()),
            _ => {
                for datum in data {
                    let name = format!("signature tag {number}");
                    match datum.bytes() {
                        reserved @ [_, ..] if is_zero(reserved) => {
                            package.add_field(name, Kind::Content, Value::text(format!("{} zeros", reserved.len())));
                        }
                        _ => package.add_field(name, Kind::Content, datum.value(Kind::Content)),
                    }
                }
                continue;
            }
        };
        data.iter().for_each(|datum| package.add_derived(label, datum.states(&right), datum.value(Kind::Content)));
    }
    read_tags(&header, &payload, &unpacked, &mut package);
    for (part, which) in [(&signatures, "signatures"), (&header, "header")] {
        let names: Vec<_> = part.types.lines().filter_map(|line| line.split('\t').next()).collect();
        let order = format!("tags\t{}\n", names.join("\t"));
        package.add_view(format!("order in the {which}"), ViewRole::Order, None, order);
        package.add_view(format!("types in the {which}"), ViewRole::Values, Some(Kind::Content), part.types.clone());
        package.add_slack(format_args!("unused bytes in the {which}"), part.slack.clone());
    }
    if !is_zero(padding) {
        package.add_slack("padding after the signatures", bytes.slice_ref(padding));
    }
    package.add_part(PAYLOAD, unpacked);
    Ok(package)
}

fn read_tags(header: &Header, payload: &[u8], unpacked: &[u8], package: &mut Container) {
    let paths = paths(header).unwrap_or_default();
    let has_file_list =
        !paths.is_empty() && [FILE_SIZES, FILE_DIGESTS].iter().all(|&t| header.get(t).len() == paths.len());
    let sizes = header.get(FILE_SIZES).iter().filter_map(Datum::number);
    let total_size = sizes.fold(0, u64::saturating_add);
    let payload_sha256 = LazyCell::new(|| Measure::Sha256.of(payload));
    let unpacked_sha256 = LazyCell::new(|| Measure::Sha256.of(unpacked));
    let (mut text, mut seen) = (String::new(), foldhash::HashSet::default());
    for Tag { number, data } in &header.tags {
        let (label, is_first) = (name(*number), seen.insert(number));
        match (number, &data[..]) {
            (1006, [time]) => package.add_field(label, Kind::Timestamp, time.value(Kind::Timestamp)),
            (1007 | 1064 | 1094, [host]) => package.add_field(label, Kind::Environment, host.value(Kind::Environment)),
            (1125 | 1126, [how]) => package.add_field(label, Kind::Compression, how.value(Kind::Compression)),
            (1009 | 1046 | 5092 | 5097, [stated]) => {
                let right = match number {
                    1009 => total_size.to_string(),
                    1046 => unpacked.len().to_string(),
                    5092 => payload_sha256.clone(),
                    _ => unpacked_sha256.clone(),
                };
                package.add_derived(label, stated.states(&right), stated.value(Kind::Content));
            }
            (&FILE_SIZES | &FILE_DIGESTS | &DIRECTORY_INDEXES | &BASE_NAMES, _) if has_file_list && is_first => {}
            _ if let Some(kind) =
                kind_for_files(*number).filter(|_| has_file_list && is_first && data.len() == paths.len()) =>
            {
                let line = |(path, datum): (&String, &Datum)| match datum {
                    Datum::Number(_) => format!("{path}\t{}\n", datum.value(kind)),
                    _ => format!("{path}\t{datum}\n"),
                };
                package.add_view(
                    label,
                    ViewRole::Values,
                    Some(kind),
                    paths.iter().zip(data).map(line).collect::<String>(),
                );
            }
            (_, []) => _ = writeln!(text, "{label}:"),
            (_, [Datum::Text(lines)]) if lines.contains(&b'\n') => {
                lines.lines_with_terminator().for_each(|line| _ = writeln!(text, "{label} | {:?}", line.as_bstr()));
            }
            _ => data.iter().for_each(|datum| _ = writeln!(text, "{label}: {datum}")),
        }
    }
    package.add_view("tags", ViewRole::Structure, None, text);
    if has_file_list {
        let files = paths.iter().zip(header.get(FILE_SIZES)).zip(header.get(FILE_DIGESTS));
        let text: String = files.map(|((path, size), digest)| format!("{size} {digest} {path}\n")).collect();
        package.add_view("files", ViewRole::Lines, None, text);
        if let Some(view) = package.views.last_mut() {
            view.claims = checksums::claims(&view.text, |line| {
                let (size, rest) = line.split_once_str(" \"")?;
                let (digest, path) = rest.split_once_str("\" \"")?;
                let path = path.strip_suffix(b"\"")?;
                let claims = vec![(Measure::Size, size), (Measure::of_hex(digest)?, digest)];
                Some((path.strip_prefix(b"/").unwrap_or(path), claims))
            });
        }
    }
}

/// The quoted path of each file.
fn paths(header: &Header) -> Option<Vec<String>> {
    let (indexes, names) = (header.get(DIRECTORY_INDEXES), header.get(BASE_NAMES));
    let (folders, mut allowance) = (header.get(DIRECTORY_NAMES), Allowance::for_file(header.bytes.len()));
    let path = |(index, name): (&Datum, &Datum)| {
        let folder = folders.get(index.number()? as usize)?;
        allowance.charge(folder.bytes().len()).ok()?;
        let is_plain = matches!(name, Datum::Text(name) if !name.contains(&b'/')) && folder.bytes().len() <= 4096;
        is_plain.then(|| format!("{:?}", [folder.bytes(), name.bytes()].concat().as_bstr()))
    };
    indexes.iter().zip(names).map(path).collect::<Option<_>>().filter(|_| indexes.len() == names.len())
}
