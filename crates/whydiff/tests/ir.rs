//! `whydiff ir`, and IR through the comparison: output and exit statuses.

use std::process::Command;

const KERNEL: &str = "define spir_kernel void @k(ptr addrspace(1) %out, float %by) {
  %id = call i64 @_Z13get_global_idj(i32 0)
  %at = getelementptr float, ptr addrspace(1) %out, i64 %id
  %old = load float, ptr addrspace(1) %at
  %new = fdiv float %old, %by
  store float %new, ptr addrspace(1) %at
  ret void
}
declare i64 @_Z13get_global_idj(i32)
";

/// The status and all output of a command, in a folder with `a.ll` and two edits of it.
fn whydiff(command: &str) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, opcode) in [("a.ll", "fdiv"), ("b.ll", "fmul"), ("bad.ll", "fdivide")] {
        std::fs::write(folder.path().join(name), KERNEL.replace("fdiv", opcode)).unwrap();
    }
    let output = Command::new(env!("CARGO_BIN_EXE_whydiff")).args(command.split(' ')).current_dir(&folder).output();
    let output = output.unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn assert_says(command: &str, status: i32, expected: &str) {
    let (found, output) = whydiff(command);
    assert!(found == status && output.contains(expected), "{command}: status {found}\n{output}");
}

#[test]
fn printing_and_comparing() {
    assert_says("ir print a.ll --function k", 0, "  %new = fdiv float %old, %by\n");
    assert_says("ir print a.ll --function j", 2, "no function named j");
    assert_says("ir print bad.ll", 2, "bad.ll:5:10: expected an instruction\n  %new = fdivide");
    assert_says("a.ll b.ll", 1, "+  %new = fmul float %old, %by");
    assert_says("a.ll bad.ll", 1, "Not compared as LLVM IR: 5:10");
}

#[test]
fn running() {
    let run = |rest: &str| format!("ir run a.ll --kernel k --global 2 --local 1 {rest}");
    assert_says(&run("--arg f32[]=1,3 --arg f32=2"), 0, "f32[]=0.5,1.5\n");
    assert_says(&run("--arg f32[2]=count --arg f32=0 --json"), 0, "{\"buffers\": [[\"NaN\", \"inf\"]]}\n");
    assert_says(&run("--arg f32[2] --arg f32=1 --offset 1"), 1, "work-item 2 (local ID 0 in group 1): out of bounds");
    for wrong in ["--arg f32[2]", "--arg f32[2] --arg i32=1", "--arg f32[2] --arg f32=x"] {
        assert_says(&run(wrong), 2, "@k(ptr addrspace(1) %out, float %by)");
    }
    assert_says(&run("--arg f32[]=0,4 --arg f32=1 --against b.ll"), 0, "The results are the same");
    assert_says(&run("--arg f32[]=0,4 --arg f32=2 --against b.ll"), 1, "element 1: 2.0 against 8.0 (16777216 ulps)");
}
