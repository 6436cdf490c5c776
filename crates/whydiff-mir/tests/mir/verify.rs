use whydiff_mir::{Rule, TargetOptions, verify};

use crate::{file, riscv};

/// The rule of each fault, with the text of its line.
fn faults(text: &str) -> Vec<(Rule, String)> {
    let faults = verify(text, &TargetOptions::default()).unwrap();
    faults.into_iter().map(|fault| (fault.rule, fault.text.trim().to_owned())).collect()
}

#[track_caller]
fn assert_one(text: &str, rule: Rule, line: &str) {
    assert_eq!(faults(text), [(rule, line.to_owned())]);
}

#[test]
fn each_instruction_rule_is_checked() {
    for (line, rule) in [
        ("$x5 = ADD $x10", Rule::Operands),
        ("$x5 = ADD $x10, $x10, $x10", Rule::Operands),
        ("$x5 = ADD $x10, 1", Rule::Operands),
        ("$x5 = ADDI $x10, 2048", Rule::Operands),
        ("$x5 = ADDI $x10, $x10", Rule::Operands),
        ("ADD $x10, $x10, $x10", Rule::Operands),
        ("$f1_d = ADD $x10, $x10", Rule::RegisterClass),
        ("%0:fpr64 = ADD $x10, $x10", Rule::RegisterClass),
        ("undef %0.sub_vrm1_0:gpr = ADD $x10, $x10", Rule::SubRegister),
        ("$x5 = C_ADD $x10, $x10", Rule::Tie),
        ("$x5 = ADD $x10, $x11", Rule::Liveness),
        ("$x5 = LD $x10, 0 :: (store (s64))", Rule::Memory),
        ("$x5 = LD %stack.3, 0", Rule::Frame),
        ("$x5 = ADDITION $x10, $x10", Rule::Name),
        ("%0:_(s32) = G_CONSTANT i64 1", Rule::Type),
    ] {
        assert_one(&riscv("", &format!("bb.0:\nliveins: $x10\n{line}\nPseudoRET")), rule, line);
    }
}

#[test]
fn operand_classes_follow_the_processor() {
    let body = "bb.0:\n%0:vreg_64 = GLOBAL_LOAD_DWORDX2 undef %1:vreg_64_align2, 0, 0, implicit $exec";
    assert_eq!(faults(&file("-mtriple=amdgcn -mcpu=gfx900", "", body)), []);
    assert_eq!(faults(&file("-mtriple=amdgcn -mcpu=gfx950", "", body))[0].0, Rule::RegisterClass);
    let options = TargetOptions { cpu: Some("gfx900".into()), ..TargetOptions::default() };
    assert_eq!(verify(&file("-mtriple=amdgcn -mcpu=gfx950", "", body), &options).unwrap(), []);
}

#[test]
fn the_constant_bus_is_wider_on_newer_gpus() {
    let line = "$vgpr0 = V_AND_B32_e64 $sgpr0, $sgpr1, implicit $exec";
    let body = format!("bb.0:\nliveins: $sgpr0, $sgpr1\n{line}");
    assert_one(&file("-mtriple=amdgcn -mcpu=gfx900", "", &body), Rule::Hardware, line);
    assert_eq!(faults(&file("-mtriple=amdgcn -mcpu=gfx1100", "", &body)), []);
}

#[test]
fn values_are_followed_across_blocks_and_calls() {
    let diamond = "bb.0:\nBEQ $x0, $x0, %bb.2\nbb.1:\n%0:gpr = ADDI $x0, 1\nbb.2:\n$x10 = COPY %0\nPseudoRET";
    assert_one(&riscv("", diamond), Rule::Liveness, "$x10 = COPY %0");
    let looping = "bb.0:\n%0:gpr = ADDI $x0, 1\nbb.1:\n$x10 = COPY killed %0\nPseudoBR %bb.1";
    assert_one(&riscv("", looping), Rule::Liveness, "$x10 = COPY killed %0");
    let call = "bb.0:\nliveins: $x9, $x10\nPseudoCALL &g, csr_ilp32_lp64\n$x5 = COPY $x9\n$x5 = COPY $x10";
    assert_one(&riscv("", call), Rule::Liveness, "$x5 = COPY $x10");
}

#[test]
fn the_module_is_read_and_must_hold_what_is_named() {
    let rich = crate::read::RICH;
    assert_one(&rich.replace("alloca i32", "alloca 32"), Rule::Syntax, "%a.b = alloca 32");
    assert_one(&rich.replace("void @f", "void @g"), Rule::Name, "name:            f");
    assert_eq!(faults(&rich.replace("@\"odd name\" =", "@other ="))[0].0, Rule::Name);
}

#[test]
fn structure_is_checked() {
    let twice = "bb.0:\n%0:gpr = ADDI $x0, 1\n%0:gpr = ADDI $x0, 2";
    assert_one(&riscv("isSSA: true\n", twice), Rule::Ssa, "%0:gpr = ADDI $x0, 2");
    assert_one(&riscv("", "bb.0:\nPseudoRET\n$x5 = ADDI $x0, 1"), Rule::ControlFlow, "$x5 = ADDI $x0, 1");
    let stray = "bb.0:\nsuccessors: %bb.1, %bb.2\nPseudoBR %bb.2\nbb.1:\nPseudoRET\nbb.2:\nPseudoRET";
    assert_one(&riscv("", stray), Rule::ControlFlow, "bb.0:");
    let phi = "bb.0:\n%0:gpr = ADDI $x0, 1\nbb.1:\n%1:gpr = PHI %0, %bb.0\nPseudoBR %bb.1";
    assert_one(&riscv("", phi), Rule::Ssa, "%1:gpr = PHI %0, %bb.0");
    let open = "bb.0:\nADJCALLSTACKDOWN 16, 0, implicit-def $x2, implicit $x2\nPseudoRET";
    assert_one(&riscv("", open), Rule::Frame, "PseudoRET");
    let flags = file("-mtriple=x86_64", "", "bb.0:\nNOOP\nbb.1:\nliveins: $eflags\nRET64");
    assert_one(&flags, Rule::LiveIn, "bb.1:");
}

#[test]
fn each_use_that_lacks_a_value_is_reported_and_no_other() {
    let body = "bb.0:\nBEQ $x0, $x0, %bb.3\nbb.1:\n%0:gpr = ADDI $x0, 1\nbb.2:\nBEQ $x0, $x0, %bb.7
        bb.3:\nBEQ $x0, $x0, %bb.5\nbb.4:\n$x5 = COPY %0\nPseudoRET\nbb.5:\nbb.6:\n$x6 = COPY %0\nPseudoRET
        bb.7:\n$x7 = COPY %0\nPseudoRET";
    assert_eq!(faults(&riscv("", body)), ["$x5 = COPY %0", "$x6 = COPY %0"].map(|line| (Rule::Liveness, line.into())));
}

#[test]
fn names_are_looked_up_in_the_files_own_tables() {
    let tables = "constants:\n  - { id: 4, value: i64 1 }\njumpTable:\n  entries:\n    - { id: 2, blocks: [] }\n";
    let text = |name| riscv(tables, &format!("bb.0:\n$x5 = PseudoLLA {name}")) + "---\nname: g\n...\n";
    for name in ["@f", "@g", "%const.4", "%jump-table.2"] {
        assert_eq!(faults(&text(name)), []);
    }
    for name in ["@h", "%const.0", "%jump-table.0"] {
        assert_one(&text(name), Rule::Name, &format!("$x5 = PseudoLLA {name}"));
    }
}
