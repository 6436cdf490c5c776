//! Small inputs that ask for endless work meet a stated limit, under caps on memory and time.

use whydiff_formats::Codec;

use crate::common::{EARLY, tar, zip};
use crate::{CAPS, CODECS, compress, pair};

const MIB: usize = 1 << 20;

/// Streams that together unpack to `mebibytes` of `fill`, and then `end`.
fn bomb(codec: Codec, fill: &[u8], mebibytes: usize, end: &str) -> Vec<u8> {
    [compress(codec, &fill.repeat(MIB / fill.len())).repeat(mebibytes), compress(codec, end.as_bytes())].concat()
}

#[test]
fn every_codec_stops_at_the_limit_alone_or_nested() {
    for codec in CODECS {
        let alone = pair(|digit| bomb(codec, b"\0", 2048, digit));
        let nested = pair(|digit| compress(Codec::Zstd, &tar(&[("x", &bomb(codec, b"\0", 2048, digit))], EARLY)));
        for scratch in [alone, nested] {
            let limit = "more than 30000000 bytes would be unpacked";
            scratch.run_capped("--max-unpacked-size 30000000 a b", CAPS).ends(1, limit);
            scratch.run_capped("show --max-unpacked-size 30000000 a x x", CAPS).ends(2, "");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn memory_that_the_system_refuses_is_trouble() {
    let line = "ir run a --kernel k --global 1 --arg u8[2000000000]";
    pair(str::to_owned).run_capped(line, &[crate::Cap::Memory(1 << 30)]).ends(2, "memory allocation of");
}

#[test]
fn no_room_for_a_large_member_is_trouble_and_leaves_no_file() {
    let scratch = pair(|digit| bomb(Codec::Zstd, b"\0", 300, digit));
    scratch.run_capped("a b", &[crate::Cap::FileSize(1 << 20)]).ends(2, "point TMPDIR at a folder with more room");
    assert!(scratch.path("tmp").read_dir().unwrap().next().is_none());
}

#[test]
fn once_the_limit_is_met_nothing_more_is_unpacked() {
    let scratch = pair(|digit| {
        let member = compress(Codec::Bzip2, &digit.as_bytes().repeat(4 * MIB));
        zip(&vec![("x", &member[..]); 5000], 1)
    });
    scratch.run_capped("--max-unpacked-size 1000000 a b", CAPS).ends(1, "bytes would be unpacked");
}

/// A tar member with these pax records, and one byte of data.
fn with_records(records: &[(&str, &str)], data: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_pax_extensions(records.iter().map(|(key, value)| (*key, value.as_bytes()))).unwrap();
    [archive.get_ref(), &tar(&[("x", data.as_bytes())], EARLY)[..]].concat()
}

#[test]
fn a_sparse_file_of_a_petabyte_is_refused_for_its_stated_size() {
    let records = [("GNU.sparse.size", "1125899906842624"), ("GNU.sparse.map", "0,1")];
    let scratch = pair(|digit| with_records(&records, digit));
    scratch.run_capped("--max-unpacked-size 1000000000000000 a b", CAPS).ends(1, "bytes would be unpacked");
    scratch.run_capped("a b", CAPS).ends(1, "bytes would be unpacked");
    scratch.run_capped("show a x", CAPS).ends(2, "bytes would be unpacked");
}

#[test]
fn a_tar_member_has_only_so_many_extensions() {
    pair(|digit| with_records(&vec![("key", digit); 100_000], "x"))
        .run_capped("a b", CAPS)
        .ends(1, "4,096 pax records");
    let headers = |digit: &str| {
        let member = with_records(&[("key", digit)], "x");
        [member[..1024].repeat(5000), member].concat()
    };
    pair(headers).run_capped("a b", CAPS).ends(1, "8 extension headers");
}

#[test]
fn a_billion_nested_members_are_too_many() {
    let wrap = |inner: Vec<u8>, _| compress(Codec::Zstd, &zip(&vec![("x", &inner[..]); 1000], 1));
    let scratch = pair(|digit| (0..3).fold(digit.into(), wrap));
    scratch.run_capped("--max-report-size 100000 a b", CAPS).ends(1, "members were found in all");
}

#[test]
fn zip_members_may_not_share_their_data() {
    let share = |inner: Vec<u8>, _| {
        let archive = zip(&[("x", &inner)], 1);
        let (stored, rest) = archive.split_at(31 + inner.len());
        let (entry, mut end) = (&rest[..47], rest[47..].to_vec());
        end[8..16].copy_from_slice(&[[100, 0, 100, 0], 4700_u32.to_le_bytes()].concat());
        [stored, &entry.repeat(100), &end].concat()
    };
    pair(|digit| (0..6).fold(digit.into(), share)).run_capped("a b", CAPS).ends(1, "its members overlap");
}

#[test]
fn a_text_out_of_all_proportion_is_not_opened() {
    for (start, fill, end) in [("", "\n", ""), ("[", "0,", "]"), ("<a>", "<b>", "")] {
        let text = |digit: &str| bomb(Codec::Zstd, fill.as_bytes(), 64, &format!("{digit}{end}"));
        let scratch = pair(|digit| [compress(Codec::Zstd, start.as_bytes()), text(digit)].concat());
        scratch.run_capped("a b", CAPS).ends(1, "it unpacks to the size of more than");
    }
}

/// A zstd file that unpacks to itself, made of blocks that print what follows them and blocks that repeat.
fn zstd_quine(digit: &str) -> Vec<u8> {
    /// Both kinds are padded to this length.
    const UNIT: usize = 12;
    let header = |size: usize, kind: usize| (size << 3 | kind << 1).to_le_bytes()[..3].to_vec();
    let print = |size: usize| [&[0; UNIT - 3], &header(size, 0)[..]].concat();
    // No literals, and one match of the last `size` bytes (RFC 8878, 3.1.1.3).
    let repeat = |size: u8| {
        let (code, bits) = if size == 48 { (37, 51 << 2 | 1) } else { (size - 3, size + 3) };
        [&header(UNIT - 3, 2)[..], &[0x0c, 0, 0, 1, 0x54, 0, (size + 3).ilog2() as u8, code, bits]].concat()
    };
    let (start, end) = (b"\x28\xb5\x2f\xfd\0\0".to_vec(), [b"\x01\0\0", digit.as_bytes()].concat());
    let [p0, p1, p4, first, last] = [0, UNIT, 4 * UNIT, UNIT + 6, UNIT + 4].map(print);
    let [r4, again, close] = [48, 18, 16].map(repeat);
    let blocks: [&[&Vec<u8>]; 7] = [
        &[&start, &first, &start, &first, &again],
        &[&p1, &again, &p1, &p1],
        &[&p4, &again, &p1, &p1, &p4, &r4],
        &[&p4, &r4, &p4, &r4, &p4, &r4],
        &[&p4, &r4, &p0, &p0, &last, &r4],
        &[&p0, &p0, &last, &close, &end],
        &[&close, &end],
    ];
    blocks.concat().into_iter().flatten().copied().collect()
}

#[test]
fn an_archive_may_not_contain_itself() {
    assert_eq!(zstd::decode_all(&zstd_quine("\0")[..zstd_quine("\0").len() - 1]).unwrap(), zstd_quine("\0"));
    let twice_itself = |digit: &str| {
        let header = [0xcafe_babe, 2, 7, 3, 0, 49, 0, 12, 3, 0, 49, 0].map(u32::to_be_bytes);
        [header.as_flattened(), digit.as_bytes()].concat()
    };
    for scratch in [pair(zstd_quine), pair(twice_itself)] {
        scratch.run_capped("a b", CAPS).ends(1, "it contains itself");
        scratch.run_capped("show a", CAPS).ends(2, "it contains itself");
    }
}

#[test]
fn a_bomb_meets_the_usual_limit_long_before_it_is_unpacked() {
    // Unpacking up to the limit would take a larger temporary file than this, however many holes it has.
    const CAPS: &[crate::Cap] = &[crate::Cap::FileSize(1 << 30), crate::Cap::ProcessorSeconds(60)];
    for codec in [Codec::Bzip2, Codec::Xz, Codec::Zstd] {
        let stream = compress(codec, &vec![0; 16 * MIB]);
        let scratch = pair(|digit| [stream.repeat(4096), compress(codec, digit.as_bytes())].concat());
        scratch.run_capped("a b", CAPS).ends(1, "bytes would be unpacked");
    }
}

#[test]
fn large_archives_are_compared_without_room_for_what_they_share() {
    let mut noise = vec![0; 10 * MIB];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let zeros = vec![0; 10 * MIB];
    let member = |name: String, content: &[u8]| {
        let archive = tar(&[(&name, content)], EARLY);
        compress(Codec::Zstd, &archive[..archive.len() - 1024])
    };
    let shared = (0..30).map(|number| member(number.to_string(), if number < 4 { &noise } else { &zeros }));
    let shared = shared.collect::<Vec<_>>().concat();
    let last = |digit: &str| compress(Codec::Zstd, &tar(&[("last", format!("side {digit}\n").as_bytes())], EARLY));
    let scratch = pair(|digit| [&shared[..], &last(digit)].concat());
    scratch.run_capped("a b", &[crate::Cap::FileSize(1 << 20)]).ends(1, "+side 2");
}
