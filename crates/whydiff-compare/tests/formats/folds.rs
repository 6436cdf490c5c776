//! Where one function grows, all that moves is folded into one cause, and no second change hides among it.

use whydiff_compare::Kind::{Code, Content};

use super::{account, comparison, fixture, kinds};

const MOST_MUTATIONS: usize = 500;

/// What cannot be recomputed, and so follows from a changed function. See docs/formats.md.
const UNCHECKABLE: [&str; 7] = [
    "UUID",
    "encoding of the ",
    "hash of the source",
    "marshal encoding",
    "order of the constant pool",
    "line numbers",
    "code positions in the source",
];

fn check_one_cause(program: &str, summary: &str, follows: &str) {
    let grown = comparison(fixture(program, "base"), fixture(program, "grown"));
    let summaries: Vec<_> = grown.causes.iter().map(|cause| (cause.kind, &cause.summary[..])).collect();
    assert_eq!(summaries, [(Code, summary)], "{}", account(&grown));
    assert!(grown.causes[0].follows.iter().any(|found| found.what == follows), "{:?}", grown.causes[0].follows);
}

fn check_tampering(program: &str) {
    let (base, grown) = (fixture(program, "base"), fixture(program, "grown"));
    let before = account(&comparison(&base, &grown));
    let mut random = fastrand::Rng::with_seed(6);
    let is_near_data = |&at: &usize| grown[at.saturating_sub(4)..grown.len().min(at + 4)].iter().any(|&byte| byte != 0);
    let mut places: Vec<_> = (0..grown.len()).filter(is_near_data).collect();
    random.shuffle(&mut places);
    places.truncate(MOST_MUTATIONS);
    places.sort_unstable();
    let mut hidden = Vec::new();
    for at in places {
        let mut changed = grown.clone();
        changed[at] ^= 1 << random.u8(..8);
        let after = account(&comparison(&base, &changed));
        assert!(!after.contains("reader failed"), "the reader fails on a change at {at:#x}");
        if after == before {
            let alone = comparison(&grown, &changed);
            let is_uncheckable = |place: &Vec<String>| UNCHECKABLE.iter().any(|name| place.concat().starts_with(name));
            if !alone.causes.iter().flat_map(|cause| &cause.places).all(is_uncheckable) {
                hidden.push(format!("{at:#x}: {}", account(&alone)));
            }
        }
    }
    assert!(hidden.is_empty(), "these go unnoticed:\n{}", hidden.join("\n"));
}

macro_rules! programs {
    ($($test:ident $program:literal: $summary:literal, $follows:literal;)*) => {$(
        mod $test {
            #[test]
            fn has_one_cause() {
                super::check_one_cause($program, $summary, $follows);
            }

            #[test]
            fn folds_no_second_change() {
                super::check_tampering($program);
            }
        }
    )*};
}

programs! {
    pe_x86_64 "pe-x86-64": "1 function changed.", "references to what moved";
    pe_i386 "pe-i386": "1 function changed.", "references to what moved";
    pe_arm64 "pe-arm64": "1 function changed.", "references to what moved";
    pe_mingw "pe-mingw": "1 function changed.", "alignment padding";
    macho_x86_64 "macho-x86-64": "1 function changed.", "section place";
    macho_arm64 "macho-arm64": "1 function changed.", "references to what moved";
    macho_signed "macho-signed": "1 function changed.", "section size";
    java "java": "1 method changed; 1 class declaration changed.", "line tables of functions that moved";
    python "python": "1 function changed.", "line tables of functions that moved";
    wasm "wasm-stripped": "1 function added; 1 function changed; 2 sections changed.", "references to what moved";
}

/// The position of `pattern` in `bytes`, where it is once.
fn find(bytes: &[u8], pattern: &[u8]) -> usize {
    let found: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(pattern)).collect();
    assert_eq!(found.len(), 1);
    found[0]
}

#[test]
fn a_pointer_that_stays_put_while_its_function_moves_is_a_cause() {
    let (base, mut grown) = (fixture("pe-x86-64", "base"), fixture("pe-x86-64", "grown"));
    let data = |file: &[u8]| u32::from_le_bytes(*file[find(file, b".data\0") + 20..].first_chunk().unwrap()) as usize;
    let (old, new) = (data(&base) + 8, data(&grown) + 8);
    assert_ne!(base[old..old + 8], grown[new..new + 8]);
    grown[new..new + 8].copy_from_slice(&base[old..old + 8]);
    let causes = comparison(&base, &grown).causes;
    assert!(causes.iter().any(|cause| cause.places.contains(&vec!["section .data".into()])), "{causes:?}");
}

#[test]
fn a_line_number_that_does_not_move_with_its_neighbours_is_a_cause() {
    let (base, mut grown) = (fixture("python", "base"), fixture("python", "grown"));
    // The function's first line comes after its name and the reference to that name.
    let first_line = find(&grown, b"\x04last") + 5 + 5;
    assert_eq!(grown[first_line], 9);
    grown[first_line] = 40;
    assert_eq!(kinds(&comparison(base, grown)), [Code, Content]);
}

#[test]
fn one_edit_in_many_classes_is_one_cause() {
    let jar = |build: &str| {
        let class = fixture("class", build);
        let header = |name| format!("{name:16}{:12}{:6}{:6}{:8}{:<10}`\n", "0", "0", "0", "644", class.len());
        let member = |name| [header(name).as_bytes(), &class, &b"\n"[..class.len() % 2]].concat();
        [b"!<arch>\n".to_vec(), member("A.class/"), member("B.class/")].concat()
    };
    let causes = comparison(jar("later"), jar("edited")).causes;
    assert_eq!(causes.iter().map(|cause| &cause.summary[..]).collect::<Vec<_>>(), ["2 methods changed."]);
}
