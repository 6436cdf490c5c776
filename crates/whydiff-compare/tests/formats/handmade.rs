//! Files that no tool writes: many entries that share one large thing, and bytes in places that a reader may forget.

use whydiff_formats::{Artifact, Budget, Container, Error, Input, MemberType};

use super::{account, comparison};

fn open(bytes: Vec<u8>) -> Result<Container, Error> {
    match whydiff_formats::open(&Input { bytes: bytes.into(), ..Input::default() }, &Budget::default())? {
        Artifact::Container(container) => Ok(container),
        _ => panic!("it is not recognised"),
    }
}

fn check_refused(bytes: Vec<u8>) {
    assert_eq!(open(bytes).err().expect("it is read").to_string(), "its parts overlap or form a loop");
}

fn view(container: &Container, name: &str) -> String {
    String::from_utf8(container.views.iter().find(|view| view.name == name).expect(name).text.to_vec()).unwrap()
}

fn count_members(container: &Container, name: &str) -> usize {
    container.members.iter().filter(|member| member.name == name).count()
}

/// A second change, from `new(0)` to `new(1)`, shows in a pair that differs already.
fn check_noticed(old: Vec<u8>, new: impl Fn(u8) -> Vec<u8>) {
    assert_ne!(account(&comparison(&old, new(0))), account(&comparison(&old, new(1))));
}

fn little(words: &[usize]) -> Vec<u8> {
    words.iter().flat_map(|&word| (word as u32).to_le_bytes()).collect()
}

fn big(words: &[usize]) -> Vec<u8> {
    words.iter().flat_map(|&word| (word as u32).to_be_bytes()).collect()
}

fn put(file: &mut Vec<u8>, at: usize, bytes: &[u8]) {
    file.resize(file.len().max(at + bytes.len()), 0);
    file[at..at + bytes.len()].copy_from_slice(bytes);
}

/// Where the `data` of [`macho`] starts.
const DATA: usize = 1 << 19;

/// A 64-bit file with one section, of the first `section_size` bytes of `data`, and `count` more commands.
fn macho(section_size: usize, count: usize, commands: &[u8], data: &[u8]) -> Vec<u8> {
    let mut file = little(&[0xfeed_facf, 0x100_0007, 3, 2, 1 + count, 152 + commands.len(), 0, 0]);
    file.extend(little(&[0x19, 152, 0, 0, 0, 0, DATA, 0, section_size, 0, DATA, 0, section_size, 0, 3, 3, 1, 0]));
    file.extend(little(&[0, 0, 0, 0, 0, 0, 0, 0, DATA, 0, section_size, 0, DATA, 0, 0, 0, 0, 0, 0, 0]));
    file.extend(commands);
    put(&mut file, DATA, data);
    file
}

#[test]
fn macho_commands_that_repeat_one_table_of_fixups() {
    let (size, count) = (1 << 16, 10_000);
    // From the start of the first segment, 8,192 pointers slide.
    let data = [&vec![1; size][..], b"\x20\x00\x60\x80\x40\x00"].concat();
    let command = little(&[0x22, 48, DATA + size, 6, 0, 0, 0, 0, 0, 0, 0, 0]);
    let file = open(macho(size, count, &command.repeat(count), &data)).unwrap();
    assert!((count - 200..count).contains(&count_members(&file, "rebasing")));
}

#[test]
fn macho_bindings_that_end_with_many_zeros() {
    let size = 4 << 20;
    let command = little(&[0x22, 48, 0, 0, DATA, size, 0, 0, 0, 0, 0, 0]);
    let file = open(macho(0, 1, &command, &vec![0; size])).unwrap();
    assert!(view(&file, "encoding of the bindings").contains("4194304 bytes"));
}

#[test]
fn macho_signature_with_many_directories() {
    let count = 100_000;
    let directory = big(&[0xfade_0c02, 44, 0, 0, 44, 0, 0, 0, 0, 0x2002_000c, 0]);
    let index = big(&[0, 12 + 8 * count]).repeat(count);
    let signature = [big(&[0xfade_0cc0, 12 + 8 * count + 44, count]), index, directory].concat();
    let file = open(macho(0, 1, &little(&[0x1d, 16, DATA, signature.len()]), &signature)).unwrap();
    assert_eq!(count_members(&file, "code signature, slot 0x0"), count);
}

#[test]
fn macho_indirect_symbols_that_share_a_long_name() {
    let (count, length) = (100_000, 200_000);
    let data = [little(&[0, 1, 0, 0]), vec![0; 4 * count], vec![b'x'; length], vec![0]].concat();
    let mut commands = little(&[2, 24, DATA, 1, DATA + 16 + 4 * count, length + 1, 0xb, 80]);
    put(&mut commands, 24 + 56, &little(&[DATA + 16, count, 0, 0, 0, 0]));
    check_refused(macho(0, 2, &commands, &data));
}

#[test]
fn macho_string_table_of_a_wrong_size() {
    let file = |name: &str, size: u8| {
        let data = [&little(&[0, 1, 0, 0]), name.as_bytes(), &[0; 5]].concat();
        macho(0, 1, &little(&[2, 24, DATA, 1, DATA + 16, size.into()]), &data)
    };
    check_noticed(file("old", 8), |change| file("new", 8 - change));
}

#[test]
fn macho_dynamic_symbols_without_a_table() {
    let file = |content: u8, first: u8| {
        let command = [little(&[0xb, 80, first.into()]), vec![0; 68]].concat();
        macho(1, 1, &command, &[content])
    };
    check_noticed(file(1, 0), |change| file(2, change));
}

/// The address and the offset of the first section of [`pe`].
const SECTION: usize = 0x1000;
const DIRECTORIES: usize = 0x58 + 112;

/// An x86-64 file with one section. It has `directory` at its start, and its name in the string table at the end.
fn pe(name: &str, flags: usize, directory: Option<[usize; 2]>, section: &[u8]) -> Vec<u8> {
    let mut file = b"MZ".to_vec();
    put(&mut file, 0x3c, &little(&[0x40, 0x4550, 0x1_8664, 0, SECTION + section.len(), 0, 240, 0x20b]));
    if let Some([index, size]) = directory {
        put(&mut file, DIRECTORIES + 8 * index, &little(&[SECTION, size]));
    }
    put(&mut file, 0x58 + 240, b"/4");
    put(&mut file, 0x58 + 248, &little(&[section.len(), SECTION, section.len(), SECTION, 0, 0, 0, flags]));
    put(&mut file, SECTION, &[section, &little(&[name.len() + 5]), name.as_bytes(), b"\0"].concat());
    file
}

#[test]
fn pe_string_table_of_a_wrong_size() {
    let signed = |content: &[u8], change: u8| {
        let mut file = pe(".data", 0x40, None, content);
        file[SECTION + content.len()] -= change;
        let certificates = file.len().next_multiple_of(8);
        put(&mut file, DIRECTORIES + 8 * 4, &little(&[certificates, 4]));
        put(&mut file, certificates, b"cert");
        file
    };
    check_noticed(signed(b"old!", 0), |change| signed(b"new!", change));
}

#[test]
fn pe_section_whose_long_name_is_in_every_address() {
    let count = 20_000;
    let rules = SECTION + 12 * count;
    let section = [little(&[SECTION, SECTION + 2, rules]).repeat(count), little(&[1])].concat();
    let file = open(pe(&"x".repeat(200_000), 0x40, Some([3, 12 * count]), &section)).unwrap();
    assert!(file.views.iter().map(|view| view.text.len()).sum::<usize>() < 400 * count);
}

#[test]
fn pe_functions_that_share_the_data_of_a_handler() {
    let count = 20_000;
    let entries = little(&[SECTION, SECTION + 2, SECTION + 12 * count]).repeat(count);
    let section = [entries, little(&[9, SECTION]), vec![0xff; 200_000]].concat();
    let file = open(pe(".data", 0x40, Some([3, 12 * count]), &section)).unwrap();
    assert_eq!(view(&file, "section .data").matches(", handler ").count(), count);
}

#[test]
fn pe_function_with_many_tables_of_bytes() {
    let count = 50_000;
    // `lea` reaches a jump table of one entry, and then each of the bytes after it.
    let lea = |index: usize| {
        let target = 7 * count + if index == 0 { 0 } else { 3 + index };
        [&b"\x48\x8d\x05"[..], &little(&[target - 7 * (index + 1)])].concat()
    };
    let code = [(0..count).flat_map(lea).collect(), little(&[SECTION]), vec![1; 10 * count]].concat();
    let file = open(pe(".text", 0x20, None, &code)).unwrap();
    assert_eq!(view(&file, "function at 0x1000").lines().filter(|line| line.contains(":  01 ")).count(), count - 2);
}

/// Each tag is its number, type, offset and count.
fn rpm(signatures: &[[usize; 4]], tags: &[[usize; 4]], store: &[u8], payload: &[u8]) -> Vec<u8> {
    let header = |tags: &[[usize; 4]], store: &[u8]| {
        [&big(&[0x8ead_e801, 0, tags.len(), store.len()]), &big(tags.as_flattened()), store].concat()
    };
    let lead = [&b"\xed\xab\xee\xdb"[..], &[0; 92]].concat();
    [&lead, &header(signatures, &vec![0; 8 * signatures.len()]), &header(tags, store), payload].concat()
}

#[test]
fn rpm_digests_that_repeat() {
    let count = 20_000;
    let (signatures, tags) = (vec![[1004, 7, 0, 1]; count], vec![[5092, 7, 0, 1]; count]);
    let package = open(rpm(&signatures, &tags, &vec![0; count], &vec![1; 1 << 20])).unwrap();
    assert_eq!(package.fields.iter().filter(|field| field.name == "PAYLOADDIGEST").count(), count);
}

#[test]
fn rpm_files_that_share_a_long_folder() {
    let count = 30_000;
    let mut tags = vec![[1118, 8, count, 1], [1117, 8, 0, count]];
    tags.extend([1116, 1028, 1035].into_iter().chain([1030; 50]).map(|tag| [tag, 2, 0, count]));
    let store = [vec![0; count], vec![b'x'; 4096], vec![0]].concat();
    let package = open(rpm(&[], &tags, &store, b"payload")).unwrap();
    assert!(view(&package, "tags").contains("DIRNAMES: \"xxx"));
}

#[test]
fn ext_inodes_that_share_attributes_which_overlap() {
    const BLOCK: usize = 1 << 16;
    let mut image = vec![0; 6 * BLOCK];
    put(&mut image, 1024, &little(&[64, 6, 0, 0, 0, 0, 6, 6, 8, 8, 64, 0, 0, 0, 0xef53, 0, 0, 0, 0, 1, 0, 64, 128]));
    put(&mut image, BLOCK, &little(&[2, 3, 4]));
    (0..64).for_each(|inode| put(&mut image, 4 * BLOCK + 128 * inode + 0x68, &[5]));
    put(&mut image, 5 * BLOCK + 32, &little(&[0x100, 0, BLOCK, 0]).repeat(4000));
    check_refused(image);
}

/// An uncompressed image whose root lists these of its pipes, as `0`, `1` and so on. All have the same attributes.
fn squashfs(listed: &[usize], attributes: usize) -> Vec<u8> {
    let halves = |low: usize, high: usize| low | high << 16;
    let table = |bytes: Vec<u8>| -> Vec<u8> {
        bytes.chunks(0x7fff).flat_map(|block| [&little(&[0x8000 | block.len()])[..2], block].concat()).collect()
    };
    let mut listing = little(&[listed.len() - 1, 0, 0]);
    for (position, pipe) in listed.iter().enumerate() {
        let name = position.to_string();
        listing.extend([little(&[32 + 24 * pipe, halves(6, name.len() - 1)]), name.into()].concat());
    }
    let root = little(&[1, 0, 0, 0, 0, 2, listing.len() + 3, 0]);
    let inodes = [root, little(&[13, 0, 0, 0, 1, 0]).repeat(listed.len())].concat();
    let mut image = vec![0; 96];
    let mut add = |bytes: Vec<u8>| {
        image.extend(&bytes);
        image.len() - bytes.len()
    };
    let [inodes, folders, ids] = [inodes, listing, vec![0; 4]].map(|bytes| add(table(bytes)));
    let id_index = add(little(&[ids, 0]));
    let [values, sets] = [vec![0; 8 * attributes], little(&[0, 0, attributes, 0])].map(|bytes| add(table(bytes)));
    let set_index = add(little(&[values, 0, 1, 0, sets, 0]));
    let start = little(&[0x7371_7368, 0, 0, 4096, 0, halves(1, 12), halves(0, 1), 4]);
    let places = [0, image.len(), id_index, set_index, inodes, folders, usize::MAX, usize::MAX];
    put(&mut image, 0, &[start, places.map(|place| (place as u64).to_le_bytes()).concat()].concat());
    image
}

#[test]
fn squashfs_inodes_that_share_many_attributes() {
    check_refused(squashfs(&Vec::from_iter(0..1000), 100_000));
}

#[test]
fn squashfs_hard_links_all_name_the_first_path() {
    let image = open(squashfs(&[0, 0, 0], 1)).unwrap();
    assert_eq!(image.members[3].kind, MemberType::HardLink("./0".into()));
}

#[test]
fn iso_folders_that_share_empty_sectors() {
    const SECTOR: usize = 2048;
    let (count, listing, empty) = (400, 18, 28);
    let folder = |extent: usize, sectors: usize| {
        let both = |number: usize| [little(&[number]), big(&[number])].concat();
        [&[34, 0][..], &both(extent), &both(sectors * SECTOR), &[0; 7], &[2, 0, 0, 1, 0, 0, 1, 1, b'a']].concat()
    };
    let mut image = vec![0; (empty + 2 * count) * SECTOR];
    put(&mut image, 16 * SECTOR, b"\x01CD001");
    put(&mut image, 16 * SECTOR + 156, &folder(listing, empty - listing));
    put(&mut image, 17 * SECTOR, b"\xffCD001");
    (0..count).for_each(|index| put(&mut image, listing * SECTOR + 34 * index, &folder(empty + index, count)));
    check_refused(image);
}

#[test]
fn pdf_streams_of_objects_or_of_the_index_that_are_too_long() {
    for sort in ["ObjStm", "XRef"] {
        // In ASCII85, `z` is four zeros.
        let zeros = "z".repeat(9 << 20);
        let file = format!("%PDF-1.5\n1 0 obj\n<< /Type /{sort} /Filter /ASCII85Decode >>\nstream\n{zeros}~>");
        assert!(matches!(open(file.into()), Err(Error::TooLong(_))), "{sort}");
    }
}

fn ar(members: &[(&str, &str)]) -> Vec<u8> {
    let member = |(name, text): &(&str, &str)| format!("{name:16}{:32}{:<10}`\n{text}", "", text.len());
    format!("!<arch>\n{}", members.iter().map(member).collect::<String>()).into()
}

#[test]
fn ar_table_of_long_names_that_another_replaces() {
    let archive = |content, unused: u8| ar(&[("//", &format!("{unused:02}")), ("//", "ab/\n"), ("/0", content)]);
    check_noticed(archive("12", 0), |change| archive("34", change));
}

#[test]
fn ar_long_name_that_is_refused() {
    let archive = |content, last: u8| ar(&[("a/", content), ("//", &format!("{last:05000}/\n")), ("/0", "")]);
    check_noticed(archive("12", 0), |change| archive("34", change));
}

#[test]
fn ar_zeros_after_a_bsd_name() {
    let archive = |content: &str, zeros: usize| {
        ar(&[(&format!("#1/{}", 2 + zeros), &format!("ab{}{content}", "\0".repeat(zeros)))])
    };
    check_noticed(archive("12", 2), |change| archive("34", 2 + 16 * usize::from(change)));
}

#[test]
fn cpio_letters_in_an_archive_that_breaks_off() {
    let archive = |content: &str, inode: &str| {
        format!("070701{inode:0>8}{:08x}{:032}{:08}{:032}{:08}{:08}a\0{content}", 0o100644 & !0xf0, 0, 4, 0, 2, 0)
            .into()
    };
    check_noticed(archive("old\n", "a"), |change| archive("new\n", ["a", "A"][usize::from(change)]));
}
