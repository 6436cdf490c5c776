use whydiff_mir::{File, Pass, PassError, TargetOptions, Verdict, verify};

use crate::{file, refuted, riscv, verdict, with_attributes};

fn opt(text: &str, passes: &str) -> Result<String, PassError> {
    let mut file = File::read_valid(text, &TargetOptions::default()).unwrap();
    file.run(&passes.split(',').map(str::parse).collect::<Result<Vec<Pass>, _>>()?)?;
    let result = file.to_string();
    assert_eq!(verify(&result, &TargetOptions::default()).unwrap(), [], "{result}");
    Ok(result)
}

/// Runs one pass, and insists that the result is proved.
fn proved(text: &str, pass: &str) -> String {
    let result = opt(text, pass).unwrap();
    assert_eq!(verdict(text, &result), Verdict::Proved, "{result}");
    result
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[test]
fn many_values_survive_a_loop_with_a_call() {
    let body = format!(
        "bb.0:\nliveins: $x10\n%99:gpr = COPY $x10\n%98:gpr = ADDI $x0, 7\n{}bb.1:
        ADJCALLSTACKDOWN 0, 0, implicit-def $x2, implicit $x2\nPseudoCALL &g, csr_ilp32_lp64, implicit-def $x1
        ADJCALLSTACKUP 0, 0, implicit-def $x2, implicit $x2\n{}BNE %0, %98, %bb.1\nbb.2:\n{}PseudoRET",
        lines(40, |n| format!("%{n}:gpr = LD %99, {n}")),
        lines(40, |n| format!("%{n}:gpr = XOR %{n}, %{}", (n + 7) % 40)),
        lines(40, |n| format!("SD %{n}, %99, {n}")),
    );
    let allocated = proved(&riscv("frameInfo:\n  adjustsStack: true\n", &body), "regalloc");
    assert!(allocated.contains("spill-slot") && !allocated.contains(":gpr"));
    assert!(proved(&allocated, "prologepilog").contains("callee-saved-register: '$x27'"));
}

/// A far store while every register is live, above `arguments` bytes for a call.
fn crowded(features: &str, arguments: u32) -> String {
    let registers = [1, 5, 6, 7].into_iter().chain(10..18).chain(28..32).map(|number| format!("$x{number}"));
    let registers: Vec<String> = registers.collect();
    let body = format!(
        "bb.0:\nliveins: {}\nSD $x5, %stack.0, 0\nADJCALLSTACKDOWN {arguments}, 0, implicit-def $x2, implicit $x2
        PseudoCALL &g, csr_ilp32d_lp64d, implicit-def $x1, implicit {}
        ADJCALLSTACKUP {arguments}, 0, implicit-def $x2, implicit $x2\nPseudoRET",
        registers.join(", "),
        registers.join(", implicit "),
    );
    let stack = "stack:\n  - { id: 0, size: 8, alignment: 8 }\n  - { id: 1, size: 5000, alignment: 8 }\n";
    file(&format!("-mtriple=riscv64 -mattr={features}"), stack, &body)
}

#[test]
fn a_scratch_register_is_always_found() {
    let near = proved(&crowded("+d", 0), "prologepilog");
    assert!(near.contains("SD killed $x10, $x2, 0 ::") && !near.contains("FMV"), "{near}");
    assert!(proved(&crowded("+d", 4000), "prologepilog").contains("$f15_d = FMV_D_X $x11"));
    assert!(proved(&crowded("-d", 4000), "prologepilog").contains("$x2 = ADDI $x2, -16"));
}

#[test]
fn faults_in_a_frame_are_refuted() {
    let before = crowded("+d", 0);
    let after = opt(&before, "prologepilog").unwrap();
    let without = |text: &str| {
        after.lines().filter(|line| !line.contains(text)).flat_map(|line| [line, "\n"]).collect::<String>()
    };
    assert!(refuted(&before, &without("$x10 = LD $x2")).0.starts_with("PseudoCALL"));
    assert_eq!(refuted(&before, &without("$x1 = frame-destroy LD")).0, "PseudoRET");
    assert_eq!(refuted(&before, &without("$x2 = frame-destroy ADDI")).0, "PseudoRET");
    assert!(refuted(&before, &after.replace("$x10 = LUI 1", "$x10 = LUI 2")).0.starts_with("SD $x5"));
    assert!(refuted(&before, &after.replace("SD killed $x10, $x2, 0", "SD killed $x10, $x2, -8")).0.contains("-8"));
    assert!(refuted(&before, &after.replace("id: 0, offset: -16", "id: 0, offset: -24")).0.contains("id: 0"));
}

fn mfma(last_use: &str) -> String {
    let body = format!(
        "bb.0:\nliveins: $agpr0_agpr1_agpr2_agpr3, $vgpr0, $vgpr1\n%0:vreg_128_align2 = COPY $agpr0_agpr1_agpr2_agpr3
        %1:vreg_128_align2 = V_MFMA_F32_4X4X1F32_vgprcd_e64 $vgpr0, $vgpr1, %0, 0, 0, 0, implicit $mode, implicit $exec
        %2:vreg_128_align2 = V_MFMA_F32_4X4X1F32_vgprcd_e64 $vgpr0, $vgpr1, %1, 0, 0, 0, implicit $mode, implicit $exec
        {last_use}\n$agpr0_agpr1_agpr2_agpr3 = COPY %2\nS_ENDPGM 0, implicit $agpr0_agpr1_agpr2_agpr3"
    );
    opt(&file("-mtriple=amdgcn -mcpu=gfx950", "", &body), "greedy,amdgpu-rewrite-agpr-copy-mfma").unwrap()
}

#[test]
fn a_chain_of_mfmas_moves_to_agprs_and_its_copies_go() {
    let result = mfma("");
    assert_eq!(result.matches("$agpr0_agpr1_agpr2_agpr3 = V_MFMA_F32_4X4X1F32_e64").count(), 2, "{result}");
    assert!(!result.contains("COPY"));
}

#[test]
fn a_scale_operand_keeps_the_chain_in_vgprs() {
    let scaled = |first, scale| {
        mfma(&format!(
            "dead %3:vreg_128_align2 = V_MFMA_SCALE_F32_16X16X128_F8F6F4_f4_f4_vgprcd_e64 {first}, \
            undef %4:av_128_align2, undef %5:vreg_128_align2, 4, 4, {scale}, $vgpr0, 0, 0, \
            implicit $mode, implicit $exec"
        ))
    };
    assert_eq!(scaled("undef %4", "%2.sub0").matches("COPY").count(), 2);
    assert_eq!(scaled("%2", "$vgpr1").matches("COPY").count(), 0);
}

#[test]
fn a_gpu_function_stays_within_its_budget() {
    let body = format!(
        "bb.0:\n{}{}S_ENDPGM 0",
        lines(50, |n| format!("%{n}:vreg_64 = GLOBAL_LOAD_DWORDX2 undef $vgpr0_vgpr1, {n}, 0, implicit $exec")),
        lines(50, |n| format!("GLOBAL_STORE_DWORDX2 undef $vgpr0_vgpr1, %{n}, {n}, 0, implicit $exec")),
    );
    let info = "machineFunctionInfo:\n  stackPtrOffsetReg: '$sgpr32'\n";
    let result = proved(&file("-mtriple=amdgcn -mcpu=gfx900", info, &body), "regalloc");
    assert!(result.contains("SI_SPILL_V64_SAVE") && result.contains("vgpr63") && !result.contains("vgpr64"));
}

#[test]
fn a_register_that_holds_nothing_is_never_chosen() {
    let body = format!(
        "bb.0:\nliveins: $sgpr0_sgpr1\n{}{}S_ENDPGM 0",
        lines(130, |n| format!("%{n}:sreg_32 = S_MUL_I32 $sgpr0, {n}")),
        lines(130, |n| format!("S_NOP 0, implicit %{n}")),
    );
    assert!(!proved(&file("-mtriple=amdgcn -mcpu=gfx1100", "", &body), "regalloc").contains("null"));
    let body = lines(20, |n| format!("%{n}:gpr = LW $x0, {n}")) + &lines(20, |n| format!("SW %{n}, $x0, {n}"));
    assert!(!proved(&file("-mtriple=riscv32 -mattr=+e", "", &format!("bb.0:\n{body}")), "regalloc").contains("$x16"));
}

#[test]
fn a_large_frame_is_probed_page_by_page() {
    let lowered = |size: u32, alignment: u32| {
        let stack = format!("stack:\n  - {{ id: 0, size: {size}, alignment: {alignment} }}\n");
        let body = "bb.0:\nliveins: $x6\nSD $x6, %stack.0, 0\nBEQ $x6, $x0, %bb.2\nbb.1:\nbb.2:\nPseudoRET";
        proved(&with_attributes("\"probe-stack\"=\"inline-asm\"", &riscv(&stack, body)), "prologepilog")
    };
    let probes = |text: &str| text.matches("SD $x0, $x2, 0").count();
    assert_eq!([4000, 9000].map(|size| probes(&lowered(size, 8))), [0, 3]);
    let large = lowered(1 << 20, 8);
    assert!(large.contains("BNE $x2, $x7, %bb.3") && large.contains("BEQ $x6, $x0, %bb.2"), "{large}");
    assert_eq!(lowered(8, 1 << 16).matches("BNE $x2").count(), 2);
}

#[test]
fn scalable_vectors_are_reached_whatever_their_length() {
    let before = crowded("+v", 32)
        .replace("size: 8, alignment: 8", "size: 24, alignment: 8, stack-id: scalable-vector")
        .replace("SD $x5, %stack.0, 0", "$v8_v9_v10 = PseudoVRELOAD3_M1 %stack.0\n    VS1R_V $v9, %stack.0");
    for attributes in ["", "\"frame-pointer\"=\"all\"", "\"stackrealign\"", "\"probe-stack\"=\"inline-asm\""] {
        proved(&with_attributes(attributes, &before), "prologepilog");
    }
    let after = proved(&before, "prologepilog");
    let fixed_length = |bytes| after.replace("frame-setup PseudoReadVLENB", &format!("frame-setup ADDI $x0, {bytes}"));
    assert!(
        matches!(verdict(&before, &fixed_length(16)), Verdict::Refuted(why) if why.found.ends_with("has 32 bytes"))
    );
}

#[test]
fn what_a_pass_does_not_handle_is_named() {
    let phi = riscv("", "bb.0:\n%0:gpr = ADDI $x0, 1\nbb.1:\n%1:gpr = PHI %0, %bb.0");
    assert_eq!(opt(&phi, "regalloc").unwrap_err().to_string(), "regalloc cannot handle PHI, in f");
    assert!(opt(&crowded("+d", 1 << 30), "prologepilog").unwrap_err().to_string().contains("bytes of arguments"));
    assert!(matches!(opt(&phi, "amdgpu-rewrite-agpr-copy-mfma"), Err(PassError::Order)));
}

#[test]
fn an_asm_goto_is_proved_only_if_its_label_is_a_successor() {
    let body = "bb.0:\nsuccessors: %bb.1\nINLINEASM_BR &\"\", 1, 13, %bb.2\nbb.1:\nPseudoRET
        bb.2 (inlineasm-br-indirect-target):\nPseudoRET";
    proved(&riscv("", &body.replace("%bb.1", "%bb.1, %bb.2")), "prologepilog");
    let before = riscv("", body);
    let verdict = verdict(&before, &opt(&before, "prologepilog").unwrap());
    assert!(matches!(&verdict, Verdict::Undecided { reason } if reason.contains("not a successor")), "{verdict:?}");
}

#[test]
fn a_debug_value_keeps_its_register_only_while_that_is_live() {
    let round = "%0:gpr = LD $x2, 0\nDBG_VALUE %0, $noreg, 0, 0\nSD %0, $x2, 0\nDBG_VALUE %0, $noreg, 0, 0\n";
    let result = proved(&riscv("", &format!("bb.0:\n{}PseudoRET", round.repeat(2))), "regalloc");
    let places: Vec<_> =
        result.lines().filter_map(|line| line.trim().strip_prefix("DBG_VALUE ")?.split(',').next()).collect();
    assert_eq!(places, ["$x10", "$noreg", "$x10", "$noreg"]);
}
