//! Ways in which frame lowering goes wrong. None may be proved.

use crate::{Case, blocks, file, refuted, with_attributes};

const CALL: &str = "PseudoCALL @g, csr_ilp32d_lp64d, implicit-def $x1";
const DYNAMIC: &str = "  - { id: 1, type: variable-sized, offset: 0, alignment: 1 }\n";
const LINK: &str = "$x2 = ADDI $x2, -32; SD $x1, $x2, 24; SD $x8, $x2, 16; $x8 = ADDI $x2, 32";
const UNLINK: &str = "$x2 = ADDI $x8, -32; $x1 = LD $x2, 24; $x8 = LD $x2, 16; $x2 = ADDI $x2, 32; PseudoRET";

/// `call` with room for that many bytes of arguments.
fn framed(bytes: u32, call: &str) -> String {
    let marker = format!("{bytes}, 0, implicit-def $x2, implicit $x2");
    format!("ADJCALLSTACKDOWN {marker}; {call}; ADJCALLSTACKUP {marker}")
}

/// A function whose first object, of 8 bytes, gets `offset` in a frame of `size` bytes.
fn lowered(attributes: &str, [size, offset]: [i32; 2], objects: &str, before: &str, after: &str) -> Case {
    let text = |size: i32, offset: i32, code: &str| {
        let frame = format!("frameInfo:\n  adjustsStack: true\n  stackSize: {size}\n");
        let stack = format!("stack:\n  - {{ id: 0, offset: {offset}, size: 8, alignment: 8 }}\n{objects}");
        let code = blocks(code).replace("LIVE", "liveins: $x1, $x8, $x9, $x10, $x11, $f8_d");
        with_attributes(attributes, &file("-mtriple=riscv64 -mattr=+d", &(frame + &stack), &code))
    };
    Case::new(text(0, 0, before), text(size, offset, after))
}

#[test]
fn callee_saved_registers_come_back_whole() {
    lowered(
        "",
        [32, -24],
        "",
        "LIVE; $x9 = LD %stack.0, 0; $f8_d = FLD $x9, 0; PseudoRET",
        "LIVE; $x2 = ADDI $x2, -32; SD $x9, $x2, 24; FSD $f8_d, $x2, 16; $x9 = LD $x2, 8; $f8_d = FLD $x9, 0
        $x9 = frame-destroy LD $x2, 24; $f8_d = frame-destroy FLD $x2, 16; $x2 = ADDI $x2, 32; PseudoRET",
    )
    .refutes(&["SD $x9, $x2", "SW $x9, $x2"], "PseudoRET")
    .refutes(&["FSD $f8_d", "FSW $f8_f"], "PseudoRET")
    .refutes(&["$x2, 16", "$x2, 24"], "PseudoRET")
    .refutes(&["$x2, 16", "$x2, 8"], "FSD")
    .refutes(
        &["; $x2 = ADDI $x2, 32", "", "$f8_d = frame-destroy FLD $x2, 16", "$x2 = ADDI $x2, 32; $f8_d = FLD $x2, -16"],
        "PseudoRET",
    )
    .refutes(&["offset: -24", "offset: -16"], "FSD")
    .refutes(&["offset: -24, size: 8", "offset: -24, size: 4"], "id: 0")
    .refutes(&["PseudoRET", "$x3 = ADDI $x0, 1; PseudoRET"], "$x3")
    .doubts(&["PseudoRET", "$x5 = frame-destroy LD $x0, 0; PseudoRET"], "nothing saved")
    .doubts(&["PseudoRET", "$x5 = SH1ADD $x0, $x0; PseudoRET"], "lacks")
    .doubts(&["PseudoRET", "$x5 = ADDI %stack.0, 0; PseudoRET"], "left a stack object")
    .doubts(&["FLD $x9", "FLD undef $x9"], "misled");
}

#[test]
fn a_call_shows_the_abi_of_a_file_that_names_none() {
    let case = lowered(
        "",
        [32, -24],
        "",
        &format!("LIVE; $f8_d = FLD $x10, 0; {CALL}; PseudoRET"),
        &format!(
            "LIVE; $x2 = ADDI $x2, -32; SD $x1, $x2, 24; FSD $f8_d, $x2, 16; $f8_d = FLD $x10, 0; {CALL}
            $x1 = LD $x2, 24; $f8_d = FLD $x2, 16; $x2 = ADDI $x2, 32; PseudoRET"
        ),
    );
    let [before, after] = [&case.before, &case.after].map(|text| text.replace("+d", "+m"));
    assert_eq!(refuted(&before, &after.replace("$f8_d = FLD $x2, 16", "")).0, "PseudoRET");
}

#[test]
fn scavenged_registers_are_put_back() {
    lowered(
        "",
        [8192, -8],
        "",
        "LIVE; SD $x9, %stack.0, 0; SD $x10, $x11, 0; PseudoRET",
        "LIVE; $x5 = LUI 2; $x2 = SUB $x2, $x5; frame-setup SD $x10, $x2, 0; $f0_d = FMV_D_X $x11; $x11 = LUI 2
        $x10 = ADD $x2, $x11; SD $x9, $x10, -8; $x11 = FMV_X_D $f0_d; $x10 = LD $x2, 0; SD $x10, $x11, 0
        $x5 = LUI 2; $x2 = ADD $x2, $x5; PseudoRET",
    )
    .refutes(&["$f0_d = FMV", "frame-setup SD $x11, $x2, 0; $f0_d = FMV"], "SD $x10, $x11")
    .refutes(&["$f0_d = FMV_D_X", "$f0_f = FMV_W_X"], "SD $x10, $x11")
    .refutes(&["f0_d", "f8_d"], "PseudoRET")
    .refutes(&["$x5", "$x9"], "SD $x9")
    .refutes(&["$x11 = LUI 2", "$x11 = LUI 524290"], "SD $x9")
    .refutes(&["$x2, 0", "$x2, -8"], "$x2, -8")
    .doubts(&["$x10, -8", "$x10, 4088", "$x11 = LUI 2", "$x11 = LUI 1"], "well formed");
}

#[test]
fn what_is_in_use_stays_above_sp() {
    let code = format!(
        "LIVE; SD $x10, %stack.0, 0; $x11 = LD %stack.0, 0; {}; PseudoRET",
        framed(16, &format!("SD $x11, $x2, 0; {CALL}"))
    );
    let after = format!(
        "LIVE; $x2 = ADDI $x2, -32; SD $x1, $x2, 24; SD $x10, $x2, 16; $x11 = LD $x2, 16; SD $x11, $x2, 0; {CALL}
        $x1 = LD $x2, 24; $x2 = ADDI $x2, 32; PseudoRET"
    );
    let bounce = "$x2 = ADDI $x2, 24; $x2 = ADDI $x2, -24";
    lowered("", [32, -16], "", &code, &after)
        .refutes(&["$x11 = LD", &format!("{bounce}; $x11 = LD")], "$x11 = LD")
        .refutes(&[CALL, &format!("$x2 = ADDI $x2, 16; $x2 = ADDI $x2, -16; {CALL}")], "ADDI $x2, 16")
        .refutes(&["offset: -16", "offset: -24", "$x2, 16", "$x2, 8"], "SD $x11")
        .refutes(&["$x2, 24", "$x2, 8"], "PseudoRET");
}

#[test]
fn an_alloca_lasts_until_the_return() {
    let alloca = "$x10 = SUB $x2, $x10; $x2 = COPY $x10";
    let call = format!("SD $x10, $x2, 0; {CALL}");
    lowered(
        "",
        [32, -24],
        DYNAMIC,
        &format!("LIVE; {alloca}; SD $x11, %stack.0, 0; {}; $x10 = COPY $x2; PseudoRET", framed(16, &call)),
        &format!("LIVE; {LINK}; {alloca}; SD $x11, $x8, -24; $x2 = ADDI $x2, -16; {call}; $x2 = ADDI $x2, 16; $x10 = COPY $x2; {UNLINK}"),
    )
    .refutes(&["$x8, -24", "$x2, 8"], "SD $x11")
    .refutes(&["$x2 = ADDI $x2, -16; ", "", "$x2 = ADDI $x2, 16; ", ""], "SD $x10")
    .refutes(&["$x2 = ADDI $x2, -16", "$x2 = ADDI $x8, -48", "$x2 = ADDI $x2, 16", "$x2 = ADDI $x8, -32"], "SD $x10")
    .refutes(&["$x2 = ADDI $x2, 16; ", ""], "$x10 = COPY $x2")
    .refutes(&["$x2 = ADDI $x8, -32; ", ""], "ADDI $x2, 32")
    .doubts(&["$x2, 24", "$x2, 0"], "frame pointer");
}

#[test]
fn a_realigned_object_is_reached_from_the_realigned_base() {
    let objects = "  - { id: 1, offset: -64, size: 8, alignment: 64 }\n";
    let link = "$x2 = ADDI $x2, -64; SD $x1, $x2, 56; SD $x8, $x2, 48; $x8 = ADDI $x2, 64; $x2 = ANDI $x2, -64";
    let unlink = "$x2 = ADDI $x8, -64; $x1 = LD $x2, 56; $x8 = LD $x2, 48; $x2 = ADDI $x2, 64; PseudoRET";
    lowered(
        "",
        [64, -24],
        objects,
        "LIVE; SD $x10, %stack.1, 0; PseudoRET",
        &format!("LIVE; {link}; SD $x10, $x2, 0; {unlink}"),
    )
    .refutes(&["SD $x10, $x2, 0", "SD $x10, $x8, -64"], "SD $x10")
    .refutes(&["ANDI $x2, -64", "ANDI $x2, -32"], "ANDI")
    .refutes(&["; $x2 = ANDI $x2, -64", ""], "SD $x10")
    .refutes(&["alignment: 64", "alignment: 16", "; $x2 = ANDI $x2, -64", ""], "id: 1");
}

#[test]
fn a_shrink_wrapped_frame_is_there_on_each_path_that_needs_it() {
    let tail = "bb.2:; LIVE; PseudoTAILIndirect $x11, implicit $x2";
    lowered(
        "",
        [16, -16],
        "",
        &format!("LIVE; BEQ $x10, $x0, %bb.2; bb.1:; LIVE; $x9 = LD %stack.0, 0; {tail}"),
        &format!(
            "LIVE; BEQ $x10, $x0, %bb.2; bb.1:; LIVE; $x2 = ADDI $x2, -16; SD $x9, $x2, 8; $x9 = LD $x2, 0
            $x9 = frame-destroy LD $x2, 8; $x2 = ADDI $x2, 16; {tail}"
        ),
    )
    .refutes(&["; $x2 = ADDI $x2, 16", "", "PseudoTAIL", "$x2 = ADDI $x2, 16; PseudoTAIL"], "ADDI $x2, 16")
    .refutes(&["$x2 = ADDI $x2, 16", "$x11 = ADDI $x0, 16; $x2 = ADD $x2, $x11"], "PseudoTAIL")
    .doubts(&["$x10, $x11", "$x10"], "no longer live");
}

#[test]
fn variadic_arguments_lie_next_to_the_callers() {
    let area = "fixedStack:\n  - { id: 0, offset: -8, size: 8 }\n";
    lowered(
        "",
        [32, -24],
        area,
        "LIVE; SD $x11, %fixed-stack.0, 0; $x9 = ADDI %fixed-stack.0, 0; PseudoRET",
        "LIVE; $x2 = ADDI $x2, -32; frame-setup SD $x9, $x2, 16; SD $x11, $x2, 24; $x9 = LD $x2, 16; $x2 = ADDI $x2, 32; PseudoRET",
    )
    .refutes(&["$x2, 16", "$x2, 24"], "SD $x9")
    .refutes(&["offset: -24", "offset: -8"], "id: 0")
    .doubts(&["offset: -8,", "offset: -32,", "$x2, 24", "$x2, 0"], "%fixed-stack.0");
}

#[test]
fn an_exception_finds_the_frame_and_the_pad() {
    let (save, link) = ("CFI_INSTRUCTION offset $x1, -8", "CFI_INSTRUCTION offset $x8, -16");
    let invoke = format!("EH_LABEL <mcsymbol a>; {CALL}; EH_LABEL <mcsymbol b>");
    let pad = "PseudoBR %bb.2; bb.1 (landing-pad):; EH_LABEL <mcsymbol c>; bb.2:";
    let entry = "successors: %bb.1, %bb.2; LIVE";
    lowered(
        "\"frame-pointer\"=\"all\"",
        [32, -24],
        "",
        &format!("{entry}; {}; {pad}; $x5 = LD %stack.0, 0; PseudoRET", framed(16, &invoke)),
        &format!(
            "{entry}; {LINK}; {save}; {link}; CFI_INSTRUCTION def_cfa $x8, 0; $x2 = ADDI $x2, -16; {invoke}
            $x2 = ADDI $x2, 16; {pad}; $x5 = LD $x8, -24; {UNLINK}"
        ),
    )
    // The unwinder leaves sp where the call had it.
    .refutes(&["LD $x8, -24", "LD $x2, 8"], "$x5 = LD")
    .refutes(&["$x2 = ADDI $x8, -32; ", ""], "ADDI $x2, 32")
    .doubts(&[save, ""], "lose $x1")
    .doubts(&["$x8, -16", "$x8, -8"], "lose $x8")
    .doubts(&["def_cfa $x8, 0", "def_cfa_offset 32"], "lose $x2")
    .doubts(&[" (landing-pad)", ""], "well formed");
}

#[test]
fn a_jump_out_of_assembly_skips_what_follows_it() {
    let jump = "INLINEASM_BR &\"j $0\", 1, 13, %bb.2";
    let rest = "bb.1:; LIVE; PseudoRET; bb.2 (inlineasm-br-indirect-target):; LIVE; SD $x10, $x11, 0; PseudoRET";
    let before = format!("successors: %bb.1, %bb.2; LIVE; {jump}; PseudoBR %bb.1; {rest}");
    let [link, unlink] = ["$x2 = ADDI $x2, -16", "$x2 = ADDI $x2, 16"];
    let after = before.replace(jump, &format!("{link}; {jump}")).replace("PseudoRET", &format!("{unlink}; PseudoRET"));
    lowered("", [16, -8], "", &before, &after)
        .refutes(&[jump, &format!("$x5 = ADDI $x10, 0; $x10 = LUI 1; {jump}; $x10 = ADDI $x5, 0")], "SD $x10");
}

#[test]
fn no_page_goes_without_a_probe() {
    let rest =
        "LIVE, $x6, $x7; $x2 = frame-setup SUB $x2, $x7; frame-setup SD $x0, $x2, 0; frame-setup BNE $x2, $x6, %bb.1";
    let case = lowered(
        "\"probe-stack\"=\"inline-asm\"",
        [40960, -40960],
        "",
        "LIVE; SD $x10, %stack.0, 0; PseudoRET",
        &format!(
            "LIVE; $x6 = LUI 10; $x6 = SUB $x2, $x6; $x7 = LUI 1; bb.1:; {rest}; bb.2:; LIVE; SD $x10, $x2, 0; $x5 = LUI 10; $x2 = ADD $x2, $x5; PseudoRET"
        ),
    );
    case.refutes(&["$x7 = LUI 1", "$x7 = LUI 2"], "SUB $x2, $x7")
        .refutes(&["$x7 = LUI 1", "$x7 = LUI 3"], "BNE")
        .refutes(&["$x7", "$x10"], "SD $x10")
        .doubts(&["SD $x0, $x2", "SD $x0, $x6"], "loop");
}
