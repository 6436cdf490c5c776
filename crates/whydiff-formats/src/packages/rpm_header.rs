//! The tagged header that an rpm package has twice: for its signatures and for itself.

use std::borrow::Cow;

use bstr::ByteSlice;
use bytes::Bytes;

use crate::cursor::Cursor;
use crate::record::hex;
use crate::survey::Survey;
use crate::{Error, Kind, Value};

const MAGIC: &[u8] = b"\x8e\xad\xe8\x01\0\0\0\0";
const ENTRY: usize = 16;

/// One item of a tag's value.
#[derive(Clone)]
pub(super) enum Datum {
    Number(u64),
    Text(Bytes),
    Binary(Bytes),
}

pub(super) struct Tag {
    pub(super) number: u32,
    pub(super) data: Vec<Datum>,
}

pub(super) struct Header {
    pub(super) bytes: Bytes,
    pub(super) tags: Vec<Tag>,
    /// The lines of a values view: the type of each tag.
    pub(super) types: String,
    pub(super) slack: Bytes,
}

impl std::fmt::Display for Datum {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{:?}", text.as_bstr()),
            Self::Binary(bytes) => write!(f, "{}", hex(bytes)),
        }
    }
}

impl Datum {
    pub(super) fn bytes(&self) -> &[u8] {
        if let Self::Text(bytes) | Self::Binary(bytes) = self { bytes } else { &[] }
    }

    pub(super) fn number(&self) -> Option<u64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// Whether it is `right`, a number or a digest in hexadecimal.
    pub(super) fn states(&self, right: &str) -> bool {
        if let Self::Text(text) = self { text == right } else { self.to_string() == right }
    }

    pub(super) fn value(&self, kind: Kind) -> Value {
        match self {
            Self::Number(seconds) if kind == Kind::Timestamp => Value::seconds(*seconds as i64),
            Self::Number(mode) if kind == Kind::Permissions => Value::Mode(*mode as u32),
            Self::Number(number) => Value::Number(*number),
            Self::Text(text) => Value::Text(text.clone()),
            Self::Binary(bytes) => Value::Raw(bytes.clone()),
        }
    }
}

impl Header {
    pub(super) fn read(bytes: &Bytes, cursor: &mut Cursor<'_>) -> Result<Self, Error> {
        let start = cursor.position;
        if cursor.take(MAGIC.len())? != MAGIC {
            return Err(Error::malformed("a header is missing", start));
        }
        let (count, size) = (cursor.u32()? as usize, cursor.u32()? as usize);
        let mut index = Cursor::big(cursor.take(count * ENTRY)?, 0, "");
        let store = bytes.slice_ref(cursor.take(size)?);
        let mut survey = Survey::new(&store);
        let (mut tags, mut types) = (Vec::new(), String::new());
        for _ in 0..count {
            let (number, kind, offset, items) = (index.u32()?, index.u32()?, index.u32()? as usize, index.u32()?);
            let mut stored = Cursor::big(&store, offset, "a tag's value is cut short");
            let data: Vec<_> = match kind {
                7 => vec![Datum::Binary(store.slice_ref(stored.take(items as usize)?))],
                1..=5 => {
                    let width = 1 << kind.saturating_sub(2);
                    (0..items).map(|_| stored.unsigned(width).map(Datum::Number)).collect::<Result<_, _>>()?
                }
                6 | 8 | 9 => (0..items)
                    .map(|_| stored.c_string().map(|text| Datum::Text(store.slice_ref(text))))
                    .collect::<Result<_, _>>()?,
                _ => return Err(Error::malformed("a tag is of no known type", start)),
            };
            survey.take(offset, stored.position - offset)?;
            types += &format!("{}\ttype {kind}\n", name(number));
            // A region's value repeats its entry, with the size of the index for an offset.
            let region = [number, 7, ((count * ENTRY) as u32).wrapping_neg(), 16].map(u32::to_be_bytes);
            if !matches!((number, &data[..]), (62 | 63, [value]) if value.bytes() == region.as_flattened()) {
                tags.push(Tag { number, data });
            }
        }
        let slack = survey.left_over().into();
        Ok(Self { bytes: bytes.slice(start..cursor.position), tags, types, slack })
    }

    pub(super) fn get(&self, number: u32) -> &[Datum] {
        self.tags.iter().find(|tag| tag.number == number).map_or(&[], |tag| &tag.data)
    }
}

/// The names that `rpm --querytags` gives, for runs of tags from the number before them.
const NAMES: &[(u32, &str)] = &[
    (100, "HEADERI18NTABLE"),
    (267, "DSAHEADER RSAHEADER SHA1HEADER LONGSIGSIZE LONGARCHIVESIZE"),
    (273, "SHA256HEADER"),
    (1000, "NAME VERSION RELEASE EPOCH SUMMARY DESCRIPTION BUILDTIME BUILDHOST INSTALLTIME SIZE DISTRIBUTION VENDOR"),
    (1014, "LICENSE PACKAGER GROUP"),
    (1018, "SOURCE PATCH URL OS ARCH PREIN POSTIN PREUN POSTUN OLDFILENAMES FILESIZES FILESTATES FILEMODES"),
    (1033, "FILERDEVS FILEMTIMES FILEDIGESTS FILELINKTOS FILEFLAGS"),
    (1039, "FILEUSERNAME FILEGROUPNAME"),
    (1044, "SOURCERPM FILEVERIFYFLAGS ARCHIVESIZE PROVIDENAME REQUIREFLAGS REQUIRENAME REQUIREVERSION"),
    (1053, "CONFLICTFLAGS CONFLICTNAME CONFLICTVERSION"),
    (1064, "RPMVERSION TRIGGERSCRIPTS TRIGGERNAME TRIGGERVERSION TRIGGERFLAGS TRIGGERINDEX"),
    (1080, "CHANGELOGTIME CHANGELOGNAME CHANGELOGTEXT"),
    (1085, "PREINPROG POSTINPROG PREUNPROG POSTUNPROG BUILDARCHS OBSOLETENAME"),
    (1094, "COOKIE FILEDEVICES FILEINODES FILELANGS PREFIXES"),
    (1112, "PROVIDEFLAGS PROVIDEVERSION OBSOLETEFLAGS OBSOLETEVERSION DIRINDEXES BASENAMES DIRNAMES"),
    (1122, "OPTFLAGS DISTURL PAYLOADFORMAT PAYLOADCOMPRESSOR PAYLOADFLAGS"),
    (1132, "PLATFORM"),
    (1140, "FILECOLORS FILECLASS CLASSDICT FILEDEPENDSX FILEDEPENDSN DEPENDSDICT SOURCEPKGID"),
    (1151, "PRETRANS POSTTRANS PRETRANSPROG POSTTRANSPROG"),
    (5008, "LONGFILESIZES LONGSIZE FILECAPS FILEDIGESTALGO BUGURL"),
    (5062, "ENCODING"),
    (5092, "PAYLOADDIGEST PAYLOADDIGESTALGO"),
    (5097, "PAYLOADDIGESTALT"),
];

pub(super) fn name(number: u32) -> Cow<'static, str> {
    let run = NAMES.iter().rfind(|(first, _)| *first <= number);
    let known = run.and_then(|(first, names)| names.split(' ').nth((number - first) as usize));
    known.map_or_else(|| format!("tag {number}").into(), Cow::from)
}
