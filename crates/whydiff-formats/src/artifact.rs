//! What a reader makes of a file.

use std::borrow::Cow;

use bytes::Bytes;

use crate::checksums::Claim;
use crate::elf::Elf;
use crate::text::Text;
use crate::{Content, Field, Kind, Time, Value};

/// A file that has been opened.
pub enum Artifact<'input> {
    /// Fields, members, views and slack.
    Container(Container),
    /// An ELF executable, library or object.
    Elf(Box<Elf<'input>>),
    /// LLVM IR, as text or bitcode.
    Ir(&'input [u8]),
    /// Lines of text.
    Text(Text<'input>),
    /// Bytes in no known format.
    Opaque,
}

/// A file or folder as its parts. Together they account for every byte.
#[derive(Default)]
pub struct Container {
    /// How the members relate to the whole.
    pub shape: Shape,
    /// The values of its headers.
    pub fields: Vec<Field>,
    /// What it holds, in stored order. Names may repeat.
    pub members: Vec<Member>,
    /// Its parts that read as text.
    pub views: Vec<View>,
    /// Bytes that its structure leaves over.
    pub slack: Vec<Slack>,
    /// A stream's compressed data, less the headers that its fields account for.
    pub compressed: Vec<Bytes>,
    /// What the reader wants the user to know, such as where the file breaks off.
    pub comments: Vec<String>,
    /// The files that the claims of its views are about, where those are not its own members.
    pub describes: Option<Describes>,
}

/// How a container's members relate to the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// Named members with metadata, in an order that counts.
    #[default]
    Archive,
    /// A folder on disk. It has no bytes or order of its own.
    Folder,
    /// One compressed payload.
    Stream,
    /// Views, and perhaps parts that are compared as members without a file list.
    Document,
}

/// One entry of a container.
#[derive(Clone)]
pub struct Member {
    /// Its name as stored, in any encoding.
    pub name: Bytes,
    /// What it is.
    pub kind: MemberType,
    /// The metadata that most archives share.
    pub stat: Stat,
    /// The metadata that is particular to the format.
    pub extra: Vec<Field>,
    /// Its bytes.
    pub content: Content,
    /// Set where it holds checksums of other members.
    pub describes: Option<Describes>,
}

/// The files whose checksums a member holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Describes {
    /// The other members of its container.
    Siblings,
    /// The members of the archives beside it.
    MembersOfSiblings,
}

/// What a member is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemberType {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link and its target.
    Symlink(Bytes),
    /// A hard link and the member that it names.
    HardLink(Bytes),
    /// A character device.
    CharacterDevice(u64),
    /// A block device.
    BlockDevice(u64),
    /// A named pipe.
    Fifo,
    /// A socket.
    Socket,
}

/// Unix metadata; each part only where the format stores it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stat {
    /// The mode bits.
    pub mode: Option<u32>,
    /// The owner's number.
    pub uid: Option<u64>,
    /// The group's number.
    pub gid: Option<u64>,
    /// The owner's name.
    pub user: Option<Bytes>,
    /// The group's name.
    pub group: Option<Bytes>,
    /// When it was last modified.
    pub modified: Option<Time>,
}

/// A part of a file, as text.
#[derive(Clone, Default)]
pub struct View {
    /// What part it is. The view with no name is the file itself.
    pub name: Cow<'static, str>,
    /// The text.
    pub text: Bytes,
    /// What any change in it is, where the format says so. Otherwise its lines decide.
    pub kind: Option<Kind>,
    /// The checksums and sizes of other files that it states.
    pub claims: Vec<Claim>,
    /// Which of its changes count.
    pub role: ViewRole,
}

/// Which changes of a view count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ViewRole {
    /// All of them. The same lines in another order are an `order` cause.
    #[default]
    Lines,
    /// All of them. A line means something else in another place, so moving it is a real change.
    Structure,
    /// Each line is a key, a tab and a value. Another part lists the keys, so only those on both sides count.
    Values,
    /// Each line is a key and its items, between tabs. Only the order of the items on both sides counts.
    Order,
    /// How the parts whose names start with this are stored. It follows where they changed, and is a cause otherwise.
    EncodingOf(Cow<'static, str>),
    /// All of them, but for addresses and padding that follow from how the file's listings align.
    Listing(std::sync::Arc<crate::listing::Layout>),
    /// Each line is the name of a listing, a tab, and entries between semicolons that start with a line of the source.
    SourceLines,
}

/// Bytes that belong to no member or field.
#[derive(Clone)]
pub struct Slack {
    /// Where they lie, in words that are the same on both sides: `bytes after the end`.
    pub name: String,
    /// The bytes.
    pub bytes: Bytes,
}

impl Container {
    /// An empty container.
    pub fn new(shape: Shape) -> Self {
        Self { shape, ..Self::default() }
    }

    pub(crate) fn add_field(&mut self, name: impl Into<Cow<'static, str>>, kind: Kind, value: Value) {
        self.fields.push(Field::new(name, kind, value));
    }

    pub(crate) fn add_derived(&mut self, name: impl Into<Cow<'static, str>>, right: bool, value: Value) {
        self.fields.push(Field::derived(name, right, value));
    }

    /// Adds a view, unless it is empty.
    pub(crate) fn add_view(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        role: ViewRole,
        kind: Option<Kind>,
        text: impl Into<Bytes>,
    ) {
        let text = text.into();
        if !text.is_empty() {
            self.views.push(View { name: name.into(), text, kind, claims: Vec::new(), role });
        }
    }

    /// Adds the bytes of a table whose `meaning` other views show. They are a cause only where that is the same.
    pub(crate) fn add_encoding(&mut self, table: &str, meaning: impl std::hash::Hash, stored: &[u8]) {
        let meaning = std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), meaning);
        let digest = crate::checksums::Measure::Sha256.of(stored);
        let line = format!("entries {meaning:016x}\t{} bytes, SHA-256 {digest}\n", stored.len());
        self.add_view(format!("encoding of the {table}"), ViewRole::Values, Some(Kind::Content), line);
    }

    /// Adds a part that is compared as a file.
    pub(crate) fn add_part(&mut self, name: impl Into<Bytes>, bytes: Bytes) {
        self.members.push(Member::file(name.into(), Content::Bytes(bytes)));
    }

    /// Records left-over bytes, if there are any.
    pub fn add_slack(&mut self, name: impl std::fmt::Display, bytes: Bytes) {
        if !bytes.is_empty() {
            self.slack.push(Slack { name: name.to_string(), bytes });
        }
    }
}

impl Member {
    /// A regular file with no metadata.
    pub fn file(name: Bytes, content: Content) -> Self {
        Self { name, kind: MemberType::File, stat: Stat::default(), extra: Vec::new(), content, describes: None }
    }

    /// A member whose Unix `mode` tells its type. A link's `content` is its target, and must be at hand.
    pub(crate) fn of_mode(name: Bytes, mode: u32, stat: Stat, device: u64, content: Content) -> Self {
        let kind = match mode & 0o170000 {
            0o010000 => MemberType::Fifo,
            0o020000 => MemberType::CharacterDevice(device),
            0o040000 => MemberType::Folder,
            0o060000 => MemberType::BlockDevice(device),
            0o120000 => MemberType::Symlink(content.at_hand().cloned().unwrap_or_default()),
            0o140000 => MemberType::Socket,
            _ => MemberType::File,
        };
        let content = if kind == MemberType::File { content } else { Content::None };
        let mut member = Self { kind, stat: Stat { mode: Some(mode & 0o7777), ..stat }, ..Self::file(name, content) };
        if member.kind == MemberType::File && mode >> 12 != 0o10 || mode >> 16 != 0 {
            member.extra.push(Field::new("type bits", Kind::Content, Value::Mode(mode & !0o7777)));
        }
        if device != 0 && !matches!(member.kind, MemberType::CharacterDevice(_) | MemberType::BlockDevice(_)) {
            member.extra.push(Field::new("device number", Kind::Content, Value::Bits(device)));
        }
        member
    }

    /// Whether it is, or may contain, a list of checksums.
    pub fn may_hold_checksums(&self) -> bool {
        self.describes.is_some() || crate::checksums::is_usual_name(&self.name)
    }

    /// Its type and all its metadata, as fields.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        let Stat { mode, uid, gid, user, group, modified } = self.stat.clone();
        let detail = match &self.kind {
            MemberType::Symlink(target) | MemberType::HardLink(target) => {
                Some(Field::new("link target", Kind::Content, Value::Text(target.clone())))
            }
            MemberType::CharacterDevice(number) | MemberType::BlockDevice(number) => {
                Some(Field::new("device number", Kind::Content, Value::Bits(*number)))
            }
            _ => None,
        };
        let shared = [
            Some(Field::new("type", Kind::Content, Value::Text(Bytes::from_static(self.kind.name().as_bytes())))),
            detail,
            mode.map(|mode| Field::new("mode", Kind::Permissions, Value::Mode(mode))),
            uid.map(|uid| Field::new("user ID", Kind::Ownership, Value::Number(uid))),
            gid.map(|gid| Field::new("group ID", Kind::Ownership, Value::Number(gid))),
            user.map(|user| Field::new("user", Kind::Ownership, Value::Text(user))),
            group.map(|group| Field::new("group", Kind::Ownership, Value::Text(group))),
            modified.map(|time| Field::new("modification time", Kind::Timestamp, Value::Time(time))),
        ];
        shared.into_iter().flatten().chain(self.extra.iter().cloned())
    }

    /// One line in the manner of `ls -l`, without the format's extra fields.
    pub fn listing(&self) -> String {
        use std::fmt::Write;
        let mut line = String::from(self.kind.letter());
        line.extend((0..9).map(|position| self.stat.mode.map_or('?', |mode| permission_letter(mode, position))));
        for (name, number) in [(&self.stat.user, self.stat.uid), (&self.stat.group, self.stat.gid)] {
            let name = name.as_deref().map(crate::text::printable).unwrap_or_default();
            if let Some(number) = number {
                _ = write!(line, " {name:<8} ({number})");
            }
        }
        _ = write!(line, " {:>9}", self.content.size().map(|size| size.to_string()).unwrap_or_default());
        if let Some(time) = self.stat.modified {
            _ = write!(line, " {time}");
        }
        _ = write!(line, " {}", crate::text::printable(&self.name));
        if let MemberType::Symlink(target) | MemberType::HardLink(target) = &self.kind {
            _ = write!(line, " -> {}", crate::text::printable(target));
        }
        if let MemberType::CharacterDevice(number) | MemberType::BlockDevice(number) = self.kind {
            _ = write!(line, " device {number:#x}");
        }
        line
    }
}

/// The letter at `position` of `rwxrwxrwx`, with the set-ID and sticky bits in the execute columns.
fn permission_letter(mode: u32, position: usize) -> char {
    let granted = mode & (0o400 >> position) != 0;
    let special = position % 3 == 2 && mode & (0o4000 >> (position / 3)) != 0;
    match (special, granted, position) {
        (true, true, 8) => 't',
        (true, false, 8) => 'T',
        (true, true, _) => 's',
        (true, false, _) => 'S',
        (false, true, _) => ['r', 'w', 'x'][position % 3],
        (false, false, _) => '-',
    }
}

impl MemberType {
    /// The type in words.
    pub fn name(&self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Folder => "folder",
            Self::Symlink(_) => "symbolic link",
            Self::HardLink(_) => "hard link",
            Self::CharacterDevice(_) => "character device",
            Self::BlockDevice(_) => "block device",
            Self::Fifo => "FIFO",
            Self::Socket => "socket",
        }
    }

    fn letter(&self) -> char {
        match self {
            Self::File => '-',
            Self::Folder => 'd',
            Self::Symlink(_) => 'l',
            Self::HardLink(_) => 'h',
            Self::CharacterDevice(_) => 'c',
            Self::BlockDevice(_) => 'b',
            Self::Fifo => 'p',
            Self::Socket => 's',
        }
    }
}
