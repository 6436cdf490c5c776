//! The references of compiled code, and the invariant that tamper detection rests on.

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use whydiff_disasm::{Arch, Decoder, Form, Image, Instruction, Reference, Role};

struct Function {
    name: String,
    address: u64,
    code: Vec<u8>,
}

/// `fixtures/sample.c`, built for one architecture.
struct Sample {
    image: Image,
    functions: Vec<Function>,
    counter: u64,
}

impl Sample {
    fn of(arch: Arch) -> Self {
        let bytes = std::fs::read(format!("{}/tests/fixtures/{arch}.so", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let section = |name| file.section_by_name(name).unwrap();
        let global_pointer = match arch {
            Arch::I386 | Arch::Arm | Arch::Thumb => Some(section(".got.plt").address()),
            Arch::PowerPc64Be | Arch::PowerPc64Le => Some(section(".got").address() + 0x8000),
            Arch::Ia64 => {
                let (entries, _) = section(".dynamic").data().unwrap().as_chunks::<16>();
                let mut entries = entries.iter().map(|entry| u128::from_le_bytes(*entry));
                entries.find(|&entry| entry as u64 == 3).map(|plt_got| (plt_got >> 64) as u64)
            }
            _ => None,
        };
        let function = |symbol: object::Symbol<'_, '_>| {
            let address = symbol.address() & !1;
            let code = section(".text").data_range(address, symbol.size()).unwrap().unwrap().to_vec();
            Function { name: symbol.name().unwrap().into(), address, code }
        };
        Self {
            image: Image { global_pointer, mapped: 0..0x10_0000, position_dependent: false },
            functions: file.symbols().filter(|s| s.kind() == SymbolKind::Text && s.size() > 0).map(function).collect(),
            counter: file.symbol_by_name("counter").unwrap().address(),
        }
    }

    fn function(&self, name: &str) -> &Function {
        self.functions.iter().find(|function| function.name == name).unwrap()
    }
}

fn scan(decoder: &mut Decoder, code: &[u8], address: u64) -> (Vec<u8>, Vec<Reference>) {
    let (mut blanked, mut references) = (code.to_vec(), Vec::new());
    decoder.scan(code, address, &mut blanked, &mut references);
    assert!(references.is_sorted_by_key(|reference| reference.offset));
    (blanked, references)
}

fn split(decoder: &mut Decoder, code: &[u8], address: u64) -> Vec<Instruction> {
    let mut instructions = Vec::new();
    decoder.split(code, address, &mut instructions);
    instructions
}

/// Flips each bit in turn. What is left once the targets of high parts are ignored must change.
fn assert_flips_show(arch: Arch, decoder: &mut Decoder, code: &[u8], address: u64) {
    let mut evidence = |code: &[u8]| {
        let (blanked, mut references) = scan(decoder, code, address);
        references.iter_mut().filter(|reference| reference.role == Role::HighPart).for_each(|high| high.target = 0);
        let instructions = split(decoder, code, address).into_iter();
        (instructions.map(|instruction| decoder.bits(&blanked, instruction)).collect::<Vec<_>>(), references)
    };
    let original = evidence(code);
    for bit in 0..8 * code.len() {
        let mut flipped = code.to_vec();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert_ne!(evidence(&flipped), original, "{arch}: bit {bit} of {code:02x?}");
    }
}

fn random_code(random: &mut fastrand::Rng, most: usize) -> Vec<u8> {
    (0..random.usize(..=most)).map(|_| random.u8(..)).collect()
}

/// Nearly every number is an address in it.
fn wide_image() -> Image {
    Image { global_pointer: Some(0x4_0000), mapped: 0x1000..0xf000_0000, position_dependent: true }
}

#[test]
fn compiled_pairs_resolve_to_their_symbols() {
    for arch in Arch::ALL {
        let sample = Sample::of(arch);
        let mut decoder = Decoder::new(arch, &sample.image);
        let hoisted = sample.function("hoisted");
        let (_, references) = scan(&mut decoder, &hoisted.code, hoisted.address);
        let has = |role, targets: &[u64]| references.iter().any(|r| r.role == role && targets.contains(&r.target));
        let leaf = sample.function("leaf").address;
        assert!(has(Role::Address, &[sample.counter]), "{arch}: {references:x?}");
        // A PowerPC function's local entry point is two instructions in.
        assert!(has(Role::Call, &[leaf, leaf + 8]), "{arch}: {references:x?}");
        assert!(references.iter().all(|reference| reference.role != Role::Possible), "{arch}: {references:x?}");
        for function in &sample.functions {
            let (_, references) = scan(&mut decoder, &function.code, function.address);
            assert!(references.iter().all(|r| r.role != Role::LoneHighPart), "{arch}: {}", function.name);
        }
    }
}

#[test]
fn every_flipped_bit_of_compiled_code_shows() {
    for arch in Arch::ALL {
        let sample = Sample::of(arch);
        let mut decoder = Decoder::new(arch, &sample.image);
        for function in &sample.functions {
            assert_flips_show(arch, &mut decoder, &function.code, function.address);
        }
    }
}

#[test]
fn every_flipped_bit_of_random_code_shows() {
    let mut random = fastrand::Rng::with_seed(3);
    for arch in Arch::ALL {
        for image in [Image::default(), wide_image()] {
            let mut decoder = Decoder::new(arch, &image);
            for _ in 0..150 {
                assert_flips_show(arch, &mut decoder, &random_code(&mut random, 48), 0x1_0000);
            }
        }
    }
}

#[test]
fn any_bytes_are_tiled_and_written() {
    let mut random = fastrand::Rng::with_seed(5);
    for arch in Arch::ALL {
        let mut decoder = Decoder::new(arch, &wide_image());
        for _ in 0..300 {
            let (code, address) = (random_code(&mut random, 200), [0, 0x1002, u64::MAX - 15][random.usize(..3)]);
            let instructions = split(&mut decoder, &code, address);
            let (_, references) = scan(&mut decoder, &code, address);
            let mut end = 0;
            for &instruction in &instructions {
                assert_eq!(instruction.range().start, end, "{arch}: {code:02x?}");
                end = instruction.range().end;
                for name in [None, Some("name")] {
                    let mut text = String::new();
                    decoder.write(&code, address, instruction, name, &mut text);
                    assert!(!text.is_empty() && !text.contains(char::is_control), "{arch}: {text:?}");
                }
            }
            assert_eq!(end, code.len());
            let starts = |reference: &Reference| instructions.iter().any(|tile| tile.offset == reference.offset);
            assert!(references.iter().all(starts), "{arch}: {code:02x?}");
        }
    }
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn aarch64_data_references(code: &[u32]) -> Vec<(u32, Role, u64)> {
    let (_, references) = scan(&mut Decoder::new(Arch::Aarch64, &Image::default()), &words(code), 0);
    let data = references.iter().filter(|reference| !matches!(reference.role, Role::Call | Role::Jump));
    data.map(|reference| (reference.offset / 4, reference.role, reference.target)).collect()
}

const ADRP_X19: u32 = 0xb000_0013;
const LOAD_FROM_X19: u32 = 0xf940_0660;
const CALL: u32 = 0x9400_1000;
const RETURN: u32 = 0xd65f_03c0;

#[test]
fn a_high_part_is_followed_through_a_spill_and_a_copy() {
    // adrp x19; str x19, [sp, #8]; mov x19, #0; ldr x0, [x19, #8]; ldr x1, [sp, #8]; mov x19, x1; ldr x0, [x19, #8]
    let code = [ADRP_X19, 0xf900_07f3, 0xd280_0013, LOAD_FROM_X19, 0xf940_07e1, 0xaa01_03f3, LOAD_FROM_X19];
    assert_eq!(aarch64_data_references(&code), [(0, Role::HighPart, 0x1000), (6, Role::Address, 0x1008)]);
}

#[test]
fn a_call_that_may_not_return_proves_no_pair() {
    // cbz x0, 1f; adrp x19; bl; 1: ldr x0, [x19, #8]
    let code = [0xb400_0060, ADRP_X19, CALL, LOAD_FROM_X19, RETURN];
    assert_eq!(aarch64_data_references(&code), [(1, Role::Possible, 0x1008), (3, Role::Possible, 0x1008)]);
}

#[test]
fn a_high_part_without_a_partner_is_lone() {
    assert_eq!(aarch64_data_references(&[ADRP_X19, RETURN]), [(0, Role::LoneHighPart, 0x1000)]);
}

#[test]
fn names_stand_for_addresses() {
    let expected: [(Arch, &[&str]); 9] = [
        (Arch::I386, &["call name", "add $name,%e", "name@GOTOFF(%e"]),
        (Arch::X86_64, &["call name", "name(%rip),%e"]),
        (Arch::Aarch64, &["bl name", ", name\n", ", :lo12:name]"]),
        (Arch::Arm, &["bl name", ".word name"]),
        (Arch::Thumb, &["bl name", ".word name"]),
        (Arch::Riscv64, &["jal name", ",%pcrel_hi(name)", ",%lo(name)"]),
        (Arch::PowerPc64Le, &["bl name", "r12, name@ha", "name@l", "name@toc(r2)"]),
        (Arch::S390x, &["brasl %r14, name"]),
        (Arch::Ia64, &["br.call.sptk.many b0=name;;", "addl r35=@gprel(name),r1"]),
    ];
    for (arch, parts) in expected {
        let sample = Sample::of(arch);
        let (mut decoder, Function { code, address, .. }) =
            (Decoder::new(arch, &sample.image), sample.function("hoisted"));
        let (_, references) = scan(&mut decoder, code, *address);
        let mut listing = String::new();
        for instruction in split(&mut decoder, code, *address) {
            let (mut line, is_named) = (String::new(), references.iter().any(|r| r.offset == instruction.offset));
            decoder.write(code, *address, instruction, is_named.then_some("name"), &mut line);
            assert_eq!(line.contains("name"), is_named, "{arch}: {line}");
            listing += &(line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n");
        }
        assert!(parts.iter().all(|part| listing.contains(part)), "{arch}:\n{listing}");
    }
}

#[test]
fn a_branch_keeps_its_number_at_any_reach() {
    let form = |arch, code: &[u8]| split(&mut Decoder::new(arch, &Image::default()), code, 0)[0].form;
    let cases: [(Arch, [&[u8]; 3]); 4] = [
        (Arch::X86_64, [b"\x74\x10", b"\x0f\x84\0\x01\0\0", b"\x3e\x74\x10"]),
        (Arch::Riscv64, [b"\x01\xc5", b"\x63\x04\x05\x20", b"\x01\xe5"]),
        (Arch::Thumb, [b"\x10\xd0", b"\0\xf0\0\x81", b"\x10\xd1"]),
        (Arch::S390x, [b"\xa7\x84\0\x10", b"\xc0\x84\0\x01\0\0", b"\xa7\x74\0\x10"]),
    ];
    for (arch, [near, far, other]) in cases {
        assert!(matches!(form(arch, near), Form::Branch(_)), "{arch}");
        assert_eq!(form(arch, near), form(arch, far), "{arch}");
        assert_ne!(form(arch, near), form(arch, other), "{arch}");
    }
}

#[test]
fn only_canonical_filler_is_padding() {
    assert_eq!(Arch::X86_64.padding_len(b"\x66\x66\x2e\x0f\x1f\x84\0\0\0\0\0\x90\xcc\x55"), 13);
    assert_eq!(Arch::X86_64.padding_len(b"\x0f\x1f\x40\x01"), 0);
    assert_eq!(Arch::X86_64.padding_len(b"\x8d\x76\0"), 0);
    assert_eq!(Arch::I386.padding_len(b"\xeb\x04\x8d\x76\0\x90\x55"), 6);
    assert_eq!(Arch::I386.padding_len(b"\xeb\x03\x8d\x76\0\x90\x55"), 0);
    assert_eq!(Arch::Aarch64.padding_len(&words(&[0xd503_201f, 0, RETURN])), 8);
    assert_eq!(Arch::Aarch64.padding_len(&words(&[0, 0x1400_0400])), 4);
}
