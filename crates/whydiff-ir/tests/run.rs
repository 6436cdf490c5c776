//! Running kernels. `kernels/make.sh` makes the fixtures.

use whydiff_ir::run::{Abi, Argument, Buffer, Disagreement, Grid, Launch, RunError, run};

const COMPILED: [&[u8]; 4] = [
    include_bytes!("kernels/spir64.bc"),
    include_bytes!("kernels/spir64-O0.bc"),
    include_bytes!("kernels/amdgcn.bc"),
    include_bytes!("kernels/amdgcn-O0.bc"),
];

fn launch(kernel: &str, global: &[u64], local: &[u64], arguments: &[&str]) -> Launch {
    let arguments = arguments.iter().map(|text| text.parse().unwrap()).collect();
    Launch::new(kernel, Grid::new(global, local, &[]).unwrap(), arguments)
}

fn start(module: impl AsRef<[u8]>, launch: &Launch) -> Result<Vec<Buffer>, RunError> {
    run(&whydiff_ir::read(module.as_ref()).unwrap(), launch)
}

fn list<T: std::fmt::Debug>(kind: &str, numbers: &[T]) -> String {
    format!("{kind}[]={}", numbers.iter().map(|number| format!("{number:?}")).collect::<Vec<_>>().join(","))
}

fn text(buffer: &Buffer) -> String {
    let mut out = Vec::new();
    buffer.write_text(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn random_floats(count: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.f32() * 8.0 - 4.0).collect()
}

#[test]
fn a_reduction_with_barriers() {
    let input = random_floats(64 * 9, 1);
    fn pairwise(values: &[f32]) -> f32 {
        let (low, high) = values.split_at(values.len() / 2);
        if low.is_empty() { high[0] } else { pairwise(&low.iter().zip(high).map(|(a, b)| a + b).collect::<Vec<_>>()) }
    }
    let expected: Vec<_> = input.chunks(64).map(pairwise).collect();
    let launch = launch("reduce", &[64 * 9], &[64], &[&list("f32", &input), "f32[9]", "local=256"]);
    COMPILED.iter().for_each(|module| assert_eq!(text(&start(module, &launch).unwrap()[1]), list("f32", &expected)));
}

#[test]
fn a_tiled_matrix_product_fused_and_not() {
    const SIZE: usize = 32;
    let (a, b) = (random_floats(SIZE * SIZE, 2), random_floats(SIZE * SIZE, 3));
    for fuse in [true, false] {
        let add = |sum: f32, (x, y): (f32, f32)| if fuse { x.mul_add(y, sum) } else { x * y + sum };
        let cell = |at: usize| (0..SIZE).map(|k| (a[at / SIZE * SIZE + k], b[k * SIZE + at % SIZE])).fold(0.0, add);
        let expected: Vec<_> = (0..SIZE * SIZE).map(cell).collect();
        let arguments = [&list("f32", &a), &list("f32", &b), "f32[1024]", "i32=32"];
        let launch = Launch { fuse, ..launch("multiply", &[32, 32], &[16, 16], &arguments) };
        COMPILED
            .iter()
            .for_each(|module| assert_eq!(text(&start(module, &launch).unwrap()[2]), list("f32", &expected)));
    }
}

#[test]
fn a_histogram_with_atomics() {
    let mut expected = [0u32; 64];
    (0..50_000u32).for_each(|value| expected[(value.wrapping_mul(2_654_435_761) >> 26) as usize] += 1);
    let launch = launch("histogram", &[4096], &[32], &["u32[50000]=count", "u32[64]", "u32=50000"]);
    COMPILED.iter().for_each(|module| assert_eq!(text(&start(module, &launch).unwrap()[1]), list("u32", &expected)));
}

/// A module whose kernel `k` has a buffer `%out`, and its local ID in `%id`.
fn kernel(body: &str, rest: &str) -> String {
    format!(
        "target datalayout = \"e-p3:32:32-p5:32:32-A5\"
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
        %id = call i32 @llvm.amdgcn.workitem.id.x()\n{body}\nret void\n}}
        declare i32 @llvm.amdgcn.workitem.id.x()
        declare void @llvm.amdgcn.s.barrier()\n{rest}"
    )
}

/// What `body` leaves in `%r`, which is of type `ty`, as elements of `buffer`.
fn result(body: &str, rest: &str, ty: &str, buffer: &str) -> String {
    let module = kernel(&format!("{body}\nstore {ty} %r, ptr addrspace(1) %out"), rest);
    text(&start(module, &launch("k", &[1], &[1], &[buffer])).unwrap()[0])
}

#[test]
fn wide_integers_aggregates_and_casts() {
    let wide = "%a = mul i128 18446744073709551615, 18446744073709551615\n%r = udiv i128 %a, 3";
    let quotient = u128::from(u64::MAX).pow(2) / 3;
    assert_eq!(result(wide, "", "i128", "u64[2]"), list("u64", &[quotient as u64, (quotient >> 64) as u64]));
    let aggregate = "%r = insertvalue {i8, [2 x i16]} {i8 1, [2 x i16] [i16 2, i16 3]}, i16 -1, 1, 0";
    assert_eq!(result(aggregate, "", "{i8, [2 x i16]}", "i16[3]"), "i16[]=1,-1,3");
    let mask = "%m = icmp slt <8 x i8> <i8 -1, i8 0, i8 -3, i8 0, i8 0, i8 0, i8 0, i8 -1>, zeroinitializer
        %r = bitcast <8 x i1> %m to i8";
    assert_eq!(result(mask, "", "i8", "u8[1]"), "u8[]=133");
    // Just above a tie: rounding through float would give the even neighbour.
    assert_eq!(result("%r = fptrunc double 0x3FF0020000000001 to half", "", "half", "u16[1]"), "u16[]=15361");
    let overflow = "%p = call {i8, i1} @llvm.smul.with.overflow.i8(i8 -128, i8 -1)\n%r = freeze {i8, i1} %p";
    let declaration = "declare {i8, i1} @llvm.smul.with.overflow.i8(i8, i8)";
    assert_eq!(result(overflow, declaration, "{i8, i1}", "i8[2]"), "i8[]=-128,1");
}

#[test]
fn phis_swap_and_functions_call_themselves_through_pointers() {
    let swap = "br label %loop
        loop: %a = phi i32 [1, %0], [%r, %loop]
        %r = phi i32 [2, %0], [%a, %loop]
        %n = phi i32 [0, %0], [%next, %loop]
        %next = add i32 %n, 1
        %more = icmp ult i32 %next, 3
        br i1 %more, label %loop, label %end
        end:";
    assert_eq!(result(swap, "", "i32", "i32[1]"), "i32[]=2");
    let fibonacci = "@table = addrspace(4) constant ptr @f
        define i32 @f(i32 %n) {
          %slot = alloca i32, addrspace(5)
          store i32 %n, ptr addrspace(5) %slot
          %small = icmp ult i32 %n, 2
          br i1 %small, label %done, label %more
        done: ret i32 %n
        more: %a = sub i32 %n, 1
          %x = call i32 @f(i32 %a)
          %again = load i32, ptr addrspace(5) %slot
          %b = sub i32 %again, 2
          %y = call i32 @f(i32 %b)
          %sum = add i32 %x, %y
          ret i32 %sum
        }";
    let call = "%f = load ptr, ptr addrspace(4) @table\n%r = call i32 %f(i32 12)";
    assert_eq!(result(call, fibonacci, "i32", "i32[1]"), "i32[]=144");
}

#[test]
fn the_implicit_arguments_follow_the_target() {
    let body = "%p = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %r = load <4 x i32>, ptr addrspace(4) %p
        store <4 x i32> %r, ptr addrspace(1) %out";
    let module = |rest: &str| kernel(body, &format!("declare ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()\n{rest}"));
    let hsa = |version| {
        let flag = format!("!llvm.module.flags = !{{!{{i32 1, !\"amdhsa_code_object_version\", i32 {version}}}}}");
        module(&format!("target triple = \"amdgcn-amd-amdhsa\"\n{flag}"))
    };
    let grid = Grid::new(&[6, 1], &[2, 1], &[7, 9]).unwrap();
    let launch = Launch { grid, ..launch("k", &[1], &[1], &["u32[4]"]) };
    let words = |module: String, launch: &Launch| text(&start(module, launch).unwrap()[0]);
    assert_eq!(words(module("target triple = \"amdgcn-mesa-mesa3d\""), &launch), "u32[]=2,7,9,0");
    assert_eq!(words(hsa(400), &launch), "u32[]=7,0,9,0");
    assert_eq!(words(hsa(500), &launch), "u32[]=3,1,1,65538");
    assert_eq!(words(hsa(500), &Launch { abi: Some(Abi::Mesa), ..launch }), "u32[]=2,7,9,0");
}

#[test]
fn faults_name_the_work_item_and_the_instruction() {
    let store = "store i32 1, ptr addrspace(1) %p";
    let cases = [
        (
            format!("%p = getelementptr i32, ptr addrspace(1) %out, i32 %id\n{store}"),
            "3 (local ID 3 in group 0): out of bounds: a write of 4 bytes at offset 12 of argument 1, \
             which has 12 bytes\n  store i32 1, ptr addrspace(1) %p\n    in @k, line 5",
        ),
        (format!("%p = getelementptr i8, ptr addrspace(1) %out, i32 -1\n{store}"), "at offset -1 of argument 1"),
        (
            format!("%p = getelementptr inbounds i8, ptr addrspace(1) %out, i64 1099511627776\n{store}"),
            "far outside of argument 1",
        ),
        (format!("%p = inttoptr i64 140737488347136 to ptr addrspace(1)\n{store}"), "which is in no buffer"),
        ("store i32 1, ptr addrspace(1) null".into(), "offset 0 from a null pointer"),
        ("store i32 1, ptr addrspace(4) @fixed".into(), "a write to constant memory"),
        (
            "%p = alloca i16, addrspace(5)\nstore i32 1, ptr addrspace(5) %p".into(),
            "of private memory, which has 2 bytes",
        ),
        ("%a = sub i32 %id, 2\n%b = srem i32 1, %a".into(), "2 (local ID 2 in group 0): division by zero"),
        ("%a = sdiv i8 -128, -1".into(), "overflows"),
        ("br label %a\na: br label %a\nb:".into(), "step limit"),
        ("call void @k(ptr addrspace(1) %out)".into(), "the stack is full"),
        (
            "%c = icmp eq i32 %id, 1\nbr i1 %c, label %a, label %b
            a: call void @llvm.amdgcn.s.barrier()\nbr label %b\nb:"
                .into(),
            "1 (local ID 1 in group 0): a barrier that only some work-items reach: work-item 0 has returned",
        ),
    ];
    let launch = Launch { max_steps: 100_000, ..launch("k", &[4000], &[4], &["i32[3]"]) };
    for (body, expected) in cases {
        let error = start(kernel(&body, "@fixed = addrspace(4) constant i32 0"), &launch).unwrap_err();
        assert!(matches!(error, RunError::Fault(_)) && error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_fault_names_its_source_line() {
    let error = start(COMPILED[0], &launch("reduce", &[8], &[4], &["f32[6]", "f32[2]", "local=16"])).unwrap_err();
    let line =
        include_str!("kernels/kernels.cl").lines().position(|line| line.contains("= in[get_global_id(0)]")).unwrap();
    let RunError::Fault(fault) = error else { panic!("{error}") };
    assert_eq!(fault.work_item, "6 (local ID 2 in group 1)");
    assert!(fault.trail[0].source[0].starts_with(&format!("kernels.cl:{}:", line + 1)), "{fault}");
}

#[test]
fn what_cannot_run_is_refused_before_the_start() {
    let refusal = |module: &[u8], launch: Launch| start(module, &launch).unwrap_err().to_string();
    let unknown = kernel("%a = udiv i32 1, 0\ncall void @_Z7mysteryv()", "declare void @_Z7mysteryv()");
    assert!(refusal(unknown.as_bytes(), launch("k", &[1], &[1], &["i32[1]"])).ends_with("@_Z7mysteryv (mystery)"));
    assert!(refusal(COMPILED[0], launch("k", &[1], &[1], &[])).ends_with("has reduce, multiply, histogram"));
    for arguments in [&["f32[1]"][..], &["f32[1]", "f32[1]", "f32[1]"], &["f32=1", "f32[1]", "local=4"]] {
        let message = refusal(COMPILED[0], launch("reduce", &[1], &[1], arguments));
        assert!(
            message.ends_with("@reduce(ptr addrspace(1) %0, ptr addrspace(1) %1, ptr addrspace(3) %2)"),
            "{message}"
        );
    }
    for wrong in ["i8=256", "u8=-1", "f32", "x32=1", "f32[2]=1,2,3", "f32[]", "i32=1.5", "u8[4294967296]", "local=a"] {
        assert!(wrong.parse::<Argument>().is_err(), "{wrong}");
    }
}

#[test]
fn results_are_compared_in_ulps() {
    let buffers = |text: &str| match text.parse().unwrap() {
        Argument::Buffer(buffer) => [buffer],
        _ => unreachable!(),
    };
    let left = buffers("f32[]=NaN,1,0x1,2");
    assert_eq!(Disagreement::between(&left, &buffers("f32[]=0xFFC00001,1,0x1,2")), None);
    let found = Disagreement::between(&left, &buffers("f32[]=NaN,1.0000001,0x80000002,2")).unwrap();
    assert_eq!((found.count, found.first.index, found.first.ulps), (2, 1, Some(1)));
    assert_eq!((found.largest.index, found.largest.ulps), (2, Some(3)));
}

#[test]
fn damaged_kernels_never_panic() {
    let (mut random, mut finished) = (fastrand::Rng::with_seed(5), 0);
    let launch = Launch { max_steps: 20_000, ..launch("histogram", &[8], &[4], &["u32[9]=count", "u32[64]", "u32=9"]) };
    for original in COMPILED {
        for _ in 0..1000 {
            let mut bytes = original.to_vec();
            bytes[random.usize(4..original.len())] ^= 1 << random.u8(..8);
            finished += usize::from(whydiff_ir::read(&bytes).is_ok_and(|modules| run(&modules, &launch).is_ok()));
        }
    }
    assert!(finished > 500);
}
