//! Ways in which register allocation goes wrong. None may be proved.

use whydiff_mir::Verdict;

use crate::{Case, blocks, file, refuted, riscv, verdict, with_attributes};

const SLOTS: &str = "stack:
  - { id: 0, type: spill-slot, size: 8, alignment: 8 }
  - { id: 1, type: spill-slot, size: 8, alignment: 8 }
  - { id: 2, type: spill-slot, size: 8, alignment: 8, stack-id: scalable-vector }
";
const CALL: &str = "PseudoCALL &g, csr_ilp32d_lp64d, implicit-def $x1";

fn scalar(fields: &str, before: &str, after: &str) -> Case {
    let text = |fields: &str, code| file("-mtriple=riscv64 -mattr=+d,+a,+v", fields, &blocks(code));
    Case::new(text(fields, before), text(&format!("{fields}{SLOTS}"), after))
}

fn gpu(before: &str, after: &str) -> Case {
    let info = "machineFunctionInfo:\n  stackPtrOffsetReg: '$sgpr32'\n";
    let text = |fields: &str, code: &str| {
        let code = blocks(code).replace("LIVE", "liveins: $vgpr0, $vgpr1, $vgpr2, $sgpr0_sgpr1, $sgpr2_sgpr3, $sgpr4");
        file("-mtriple=amdgcn -mcpu=gfx900", fields, &code)
    };
    Case::new(text(info, before), text(&format!("{SLOTS}{info}  wwmReservedRegs: [ '$vgpr40' ]\n"), after))
}

#[test]
fn a_clobbered_value_is_traced_to_where_it_was_lost() {
    let before =
        riscv("", "bb.0:\n%0:gpr = LD $x0, 0\nBEQ $x0, $x0, %bb.2\nbb.1:\n%1:gpr = LD $x0, 8\nbb.2:\nSD %0, $x0, 0");
    let after = |second| {
        let body = format!("bb.0:\n$x5 = LD $x0, 0\nBEQ $x0, $x0, %bb.2\nbb.1:\nliveins: $x5\n{second} = LD $x0, 8");
        riscv("", &format!("{body}\nbb.2:\nliveins: $x5\nSD $x5, $x0, 0"))
    };
    assert_eq!(verdict(&before, &after("$x6")), Verdict::Proved);
    assert_eq!(refuted(&before, &after("$x5")), ("SD $x5, $x0, 0".into(), Some("$x5 = LD $x0, 8".into())));
    assert_eq!(refuted(&before, &after("$x3")).0, "$x3 = LD $x0, 8");
    assert!(matches!(verdict(&before, &after("$x6").replace("$x0, 8", "$x0, 16")), Verdict::Undecided { .. }));
}

#[test]
fn spill_slots_hold_one_whole_value_at_a_time() {
    scalar(
        "",
        "%0:gpr = LD $x0, 0; %1:fpr32 = FLW $x0, 8; bb.1:; SD %0, $x0, 16; FSW %1, $x0, 24",
        "$x5 = LD $x0, 0; SD $x5, %stack.0, 0; $f0_f = FLW $x0, 8; FSW $f0_f, %stack.1, 0; bb.1:
        $x6 = LD %stack.0, 0; SD $x6, $x0, 16; $f1_f = FLW %stack.1, 0; FSW $f1_f, $x0, 24",
    )
    .refutes(&["%stack.1", "%stack.0"], "SD $x6")
    .refutes(&["SD $x5", "SW $x5"], "SD $x6")
    .refutes(&["$x6 = LD", "$x6 = LWU"], "SD $x6")
    // A float that is reloaded as a double is no longer boxed.
    .refutes(&["$f1_f = FLW", "$f1_d = FLD"], "FSW $f1_f")
    .doubts(&["id: 0, type: spill-slot, size: 8", "id: 0, type: spill-slot, size: 4"], "no counterpart")
    .doubts(&["alignment: 8", "alignment: 2"], "no counterpart")
    .doubts(&["$x5, %stack.0, 0", "$x5, %stack.0, 0 :: (store (s64) into %stack.1)"], "no counterpart");
}

#[test]
fn slots_that_were_there_before_may_be_coloured() {
    let code = "$x5 = LD $x0, 0; SD $x5, %stack.0, 0; bb.1:; $x5 = LD %stack.0, 0; SD $x5, %stack.1, 0; bb.2:
        $x6 = LD $x0, 8; SD $x6, %stack.0, 0; $x5 = LD %stack.1, 0; $x6 = LD %stack.0, 0; SD $x5, $x6, 0";
    let text = riscv(SLOTS, &blocks(code));
    let case = Case::new(text.clone(), text);
    case.refutes(&["%stack.1", "%stack.0"], "SD $x5, $x6");
    let swapped = ["%stack.1", "%stack.2", "%stack.0", "%stack.1", "%stack.2", "%stack.0"];
    assert_eq!(case.edited(&swapped), Verdict::Proved);
}

#[test]
fn flags_and_live_ins_must_be_true() {
    scalar(
        "",
        "%0:gpr = LD $x0, 0; %1:gpr = LD $x0, 8 :: (volatile load (s64)); bb.1:; bb.2:; %2:gpr = SLLI %0, 3; SD %2, %1, 0",
        "$x5 = LD $x0, 0; $x6 = COPY $x5; $x7 = LD $x0, 8 :: (volatile load (s64)); bb.1:; liveins: $x7, $x6
        bb.2:; liveins: $x6, $x7; $x6 = SLLI $x6, 3; SD $x6, $x7, 0",
    )
    .refutes(&["COPY $x5", "COPY undef $x5"], "SLLI")
    .refutes(&["$x6 = COPY", "dead $x6 = COPY"], "SLLI")
    .doubts(&["$x7 = LD", "dead $x7 = LD"], "misled")
    .doubts(&["COPY $x5", "COPY $x5; $x5 = COPY killed $x6"], "misled")
    .doubts(&["COPY $x5", "COPY $x5; $x5 = ADDI $x0, 1, implicit-def $x6"], "misled")
    .doubts(&["liveins: $x7, $x6", "liveins: $x7"], "misled")
    .doubts(&["SLLI $x6", "SLLI undef $x6"], "misled")
    .doubts(&["SD $x6", "SD undef $x6"], "misled")
    .doubts(&["volatile ", ""], "memory operands");
}

#[test]
fn a_call_keeps_only_what_its_mask_says() {
    let case = scalar(
        "",
        &format!("%0:fpr64 = FLD $x0, 0; %1:gpr = COPY $x3; {CALL}; FSD %0, %1, 0"),
        &format!("$f8_d = FLD $x0, 0; $x9 = COPY $x3; {CALL}; FSD $f8_d, $x9, 0"),
    );
    case.refutes(&["f8_d", "f7_d"], "FSD").refutes(&["x9", "x1"], "FSD").refutes(&["$x9, 0", "$x3, 0"], "FSD");
    let [before, after] = [&case.before, &case.after].map(|text| text.replace("ilp32d_lp64d", "ilp32f_lp64f"));
    assert!(refuted(&before, &after).0.starts_with("FSD"));
    case.doubts(&["ilp32d_lp64d", "ilp32_lp64"], "no counterpart");
}

#[test]
fn a_formula_is_repeated_only_from_the_same_inputs() {
    let splat =
        |result| format!("{result} = PseudoVMV_V_I_M1 undef {result}, 1, $noreg, 5, 0, implicit $vl, implicit $vtype");
    let (first, again) = (splat("$v8"), splat("$v9"));
    scalar(
        "",
        "%0:gpr = LD $x0, 0; %1:gpr = ADDI %0, 5; %0:gpr = LD $x0, 8; SD %1, %0, 0",
        "$x5 = LD $x0, 0; $x6 = LD $x0, 8; $x7 = ADDI $x5, 5; SD $x7, $x6, 0",
    )
    .refutes(&["ADDI $x5", "ADDI $x6"], "SD");
    scalar(
        "",
        &format!("{}; {CALL}; VS1R_V %0, $x0", splat("%0:vr")),
        &format!("{first}; VS1R_V $v8, %stack.2; {CALL}; $v9 = VL1RE8_V %stack.2; VS1R_V $v9, $x0"),
    )
    .refutes(&["$v9 = VL1RE8_V %stack.2", &again], "VS1R_V $v9");
}

#[test]
fn a_load_is_repeated_only_if_its_memory_stays() {
    let argument =
        "fixedStack:\n  - { id: 0, offset: 0, size: 8, isImmutable: true }\n  - { id: 1, offset: 4, size: 4 }\n";
    let twice = |fields: &str, load: &str, between: &str| {
        let before = format!("liveins: $x10; %0:gpr = LD {load}; {between}; SD %0, $x0, 0");
        let after = format!("liveins: $x10; $x5 = LD {load}; {between}; $x6 = LD {load}; SD $x6, $x0, 0");
        verdict(&riscv(fields, &blocks(&before)), &riscv(fields, &blocks(&after))) == Verdict::Proved
    };
    assert!(twice(&argument.replace("offset: 4", "offset: 8"), "%fixed-stack.0, 0", "SW $x0, %fixed-stack.1, 0"));
    assert!(!twice(argument, "%fixed-stack.0, 0", "SW $x0, %fixed-stack.1, 0"));
    assert!(!twice(&argument.replace("offset: 4", "offset: 8"), "%fixed-stack.0, 8", "SW $x0, %fixed-stack.1, 0"));
    assert!(twice("", "$x10, 0 :: (dereferenceable invariant load (s64))", "SD $x0, $x0, 8"));
    assert!(!twice("", "$x10, 0 :: (invariant load (s64))", "SD $x0, $x0, 8"));
    assert!(!twice("", "$x10, 0 :: (dereferenceable load (s64))", "SD $x0, $x0, 8"));

    let load = "LD $x10, 0 :: (dereferenceable invariant load (s64))";
    scalar("", &format!("liveins: $x10, $x11; %0:gpr = {load}"), &format!("liveins: $x10, $x11; $x5 = {load}"))
        .refutes(&["LD $x10", "LD $x11"], "LD $x11");
}

#[test]
fn a_result_that_is_written_early_needs_a_register_of_its_own() {
    scalar(
        "",
        "liveins: $x10, $x11; early-clobber %0:gpr, dead early-clobber %1:gpr = PseudoCmpXchg64 $x10, $x11, $x11, 7",
        "liveins: $x10, $x11; early-clobber $x5, dead early-clobber $x6 = PseudoCmpXchg64 $x10, $x11, $x11, 7",
    )
    .refutes(&["early-clobber $x6", "$x11"], "PseudoCmpXchg64")
    .refutes(&["$x6", "$x5"], "PseudoCmpXchg64")
    .refutes(&["$x6", "$x0"], "PseudoCmpXchg64");
    let load = "= S_LOAD_DWORDX2_IMM_ec $sgpr0_sgpr1, 0, 0 :: (invariant load (s64)); S_ENDPGM 0, implicit";
    gpu(
        &format!("LIVE; early-clobber %0:sreg_64_xexec {load} %0"),
        &format!("LIVE; early-clobber $sgpr6_sgpr7 {load} $sgpr6_sgpr7"),
    )
    .refutes(&["sgpr6_sgpr7", "sgpr0_sgpr1"], "S_LOAD");
}

#[test]
fn a_landing_pad_starts_at_its_label_with_what_the_call_left() {
    let invoke = format!("EH_LABEL <mcsymbol a>; {CALL}; EH_LABEL <mcsymbol b>");
    let pad = "PseudoBR %bb.2; bb.1 (landing-pad):; EH_LABEL <mcsymbol c>";
    scalar(
        "",
        &format!("successors: %bb.1, %bb.2; %0:gpr = LD $x0, 0; {invoke}; {pad}; SD %0, $x0, 0; bb.2:"),
        &format!(
            "successors: %bb.1, %bb.2; $x9 = LD $x0, 0; SD $x9, %stack.0, 0; {invoke}; {pad}
            $x5 = LD %stack.0, 0; SD $x5, $x0, 0; bb.2:"
        ),
    )
    .refutes(&["SD $x9, %stack.0, 0; ", "", "PseudoBR", "SD $x9, %stack.0, 0; PseudoBR"], "SD $x5")
    .refutes(&["EH_LABEL <mcsymbol c>; $x5 = LD %stack.0, 0", "$x5 = LD %stack.0, 0; EH_LABEL <mcsymbol c>"], "SD $x5");
}

#[test]
fn the_tables_and_the_reserved_registers_are_those_of_the_old_function() {
    let fields =
        "fixedStack:\n  - { id: 0, offset: 0, size: 8 }\nconstants:\n  - { id: 0, value: i64 7, alignment: 8 }\n";
    let case =
        scalar(fields, "%0:gpr = LD %fixed-stack.0, 0; SD %0, $x0, 0", "$x8 = LD %fixed-stack.0, 0; SD $x8, $x0, 0");
    case.doubts(&["offset: 0", "offset: 8"], "%fixed-stack.0")
        .doubts(&["offset: 0", "offset: 0, isImmutable: true"], "%fixed-stack.0")
        .doubts(&["i64 7", "i64 8"], "constant pool")
        .doubts(&["7, alignment: 8", "7, alignment: 1"], "constant pool")
        // A slot that makes the frame realign takes the frame pointer away.
        .doubts(&["size: 8, alignment: 8", "size: 8, alignment: 64"], "$x8")
        .doubts(&["name: f", "name: h"], "missing");
    let [before, after] = [&case.before, &case.after].map(|text| with_attributes("\"frame-pointer\"=\"all\"", text));
    assert!(refuted(&before, &after).0.starts_with("$x8 = LD"));
}

#[test]
fn inline_assembly_gets_registers_of_its_classes() {
    let code =
        |register| format!("{register} = LD $x0, 0; INLINEASM &\"c.addi $0, 1\", 1, 9 /* reguse:GPRC */, {register}");
    scalar("", &code("%0:gprc"), &code("$x8")).doubts(&["$x8", "$x5"], "another kind");
}

const WIDEN: &str = "$exec = S_OR_B64 $exec, $sgpr0_sgpr1, implicit-def $scc";
const SPILL: &str = "SI_SPILL_V32_SAVE $vgpr0, %stack.0, $sgpr32, 0, implicit $exec";
const RELOAD: &str = "$vgpr3 = SI_SPILL_V32_RESTORE %stack.0, $sgpr32, 0, implicit $exec";

#[test]
fn lanes_of_a_tuple_are_told_apart() {
    gpu(
        "LIVE; undef %0.sub1:vreg_64 = COPY $vgpr0; %0.sub0:vreg_64 = COPY $vgpr1; S_ENDPGM 0, implicit %0",
        "LIVE; $vgpr5 = COPY $vgpr0; $vgpr4 = COPY $vgpr1; SI_SPILL_V64_SAVE $vgpr4_vgpr5, %stack.0, $sgpr32, 0, implicit $exec
        $vgpr6_vgpr7 = SI_SPILL_V64_RESTORE %stack.0, $sgpr32, 0, implicit $exec; S_ENDPGM 0, implicit $vgpr6_vgpr7",
    )
    .refutes(&["$vgpr5 = COPY $vgpr0; $vgpr4 = COPY $vgpr1", "$vgpr4_vgpr5 = COPY $vgpr0_vgpr1"], "S_ENDPGM")
    .refutes(&["$vgpr5 = COPY $vgpr0; ", ""], "S_ENDPGM")
    .refutes(&["V64_SAVE $vgpr4_vgpr5", "V32_SAVE $vgpr4"], "S_ENDPGM")
    .doubts(&["sgpr32", "sgpr33"], "stackPtrOffsetReg");
}

#[test]
fn a_move_must_run_in_every_thread_that_needs_it() {
    let case = |between: &str| {
        gpu(
            &format!("LIVE; %0:vgpr_32 = COPY $vgpr0; {between}; S_ENDPGM 0, implicit %0"),
            &format!("LIVE; {SPILL}; {between}; {RELOAD}; S_ENDPGM 0, implicit $vgpr3"),
        )
    };
    let early = |case: Case, before: &str| {
        case.doubts(
            &[&format!("{RELOAD}; "), "", before, &format!("{RELOAD}; {before}"), "$sgpr4\n", "$sgpr4, $vgpr3\n"],
            "exec mask",
        );
    };
    early(case(&format!("bb.1:; LIVE; {WIDEN}")), WIDEN);
    early(case(&format!("bb.1:; LIVE; {}; bb.2:; LIVE", WIDEN.replace("B64", "B64_term"))), "$exec = S_OR");
    // No thread runs between the end of a loop and the block that takes them all back.
    let repeat = "bb.1:; LIVE; $exec = S_ANDN2_B64_term $exec, $sgpr2_sgpr3, implicit-def $scc; S_CBRANCH_EXECNZ %bb.1, implicit $exec";
    early(case(&format!("{repeat}; bb.2:; LIVE; S_NOP 7; bb.3:; LIVE; {WIDEN}")), "S_NOP 7");
    let narrow =
        "$sgpr2_sgpr3 = S_AND_SAVEEXEC_B64 $sgpr0_sgpr1, implicit-def $exec, implicit-def $scc, implicit $exec";
    let waterfall = format!(
        "{narrow}; bb.1:; LIVE; S_NOP 7; $exec = S_XOR_B64_term $exec, $sgpr2_sgpr3, implicit-def $scc; bb.2:; LIVE"
    );
    early(case(&waterfall), "S_NOP 7");
}

#[test]
fn a_thread_that_left_a_loop_cannot_read_its_scalars_again() {
    let code = |[scalar, vector]: [&str; 2]| {
        format!(
            "LIVE; bb.1:; LIVE; {scalar} = S_GETREG_B32 1, implicit $mode; {vector} = V_MOV_B32_e32 {scalar}, implicit $exec
            $exec = S_ANDN2_B64_term $exec, $sgpr2_sgpr3, implicit-def $scc; S_CBRANCH_EXECNZ %bb.1, implicit $exec
            bb.2:; LIVE; {WIDEN}; S_ENDPGM 0, implicit {vector}, implicit {scalar}"
        )
    };
    gpu(&code(["%0:sreg_32", "%1:vgpr_32"]), &code(["$sgpr4", "$vgpr1"]))
        .doubts(&["S_ENDPGM", "$vgpr1 = V_MOV_B32_e32 $sgpr4, implicit $exec; S_ENDPGM"], "exec mask");
    let add = "V_ADD_CO_U32_e32 X, $vgpr0, implicit-def $vcc, implicit $exec";
    gpu(
        &format!("LIVE; %0:vgpr_32 = COPY $sgpr4; %1:vgpr_32 = {}", add.replace('X', "%0")),
        &format!("LIVE; $vgpr1 = COPY $sgpr4; $vgpr2 = {}", add.replace('X', "$vgpr1")),
    )
    .doubts(&["e32 $vgpr1", "e32 $sgpr4"], "another kind");
}

#[test]
fn scalars_in_lanes_need_a_register_of_their_own() {
    gpu(
        "LIVE; %0:sreg_32 = COPY $sgpr4; %1:sreg_32 = COPY $sgpr0; S_ENDPGM 0, implicit %0, implicit %1",
        "LIVE; $vgpr40 = IMPLICIT_DEF; $vgpr40 = SI_SPILL_S32_TO_VGPR $sgpr4, 0, $vgpr40
        $vgpr40 = SI_SPILL_S32_TO_VGPR $sgpr0, 1, $vgpr40; $sgpr6 = SI_RESTORE_S32_FROM_VGPR $vgpr40, 0
        S_ENDPGM 0, implicit $sgpr6, implicit $sgpr0",
    )
    .refutes(&["$sgpr0, 1", "$sgpr0, 0"], "S_ENDPGM")
    .refutes(&["$sgpr6 = SI", "$vgpr40 = COPY $vgpr0; $sgpr6 = SI"], "S_ENDPGM")
    .doubts(&["$vgpr40 = IMPLICIT_DEF", "$vgpr40 = COPY $vgpr0"], "not there")
    .doubts(&["[ '$vgpr40' ]", "[]"], "wwmReservedRegs")
    .doubts(&["$sgpr6", "$sgpr104"], "not there");
}

#[test]
fn what_depends_on_its_place_is_no_formula() {
    let code = |result| format!("{result} = S_GETPC_B64_pseudo; S_NOP 0; S_ENDPGM 0, implicit {result}");
    gpu(&code("%0:sreg_64"), &code("$sgpr6_sgpr7"))
        .doubts(&["S_NOP 0", "S_NOP 0; $sgpr6_sgpr7 = S_GETPC_B64_pseudo"], "no counterpart");
}
