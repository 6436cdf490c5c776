; What a C compiler seldom or never writes, in the dialect that LLVM 19 to 22 share.
source_filename = "rare"
target triple = "x86_64-unknown-linux-gnu"

module asm ".globl marker"
module asm "marker: .byte 1"

%0 = type { i8, %1 }
%1 = type <{}>
%"odd name" = type opaque

$shared = comdat largest
$"in group" = comdat nodeduplicate

@0 = private unnamed_addr constant %0 { i8 -128, %1 zeroinitializer }
@"in group" = weak_odr protected thread_local(initialexec) addrspace(3) externally_initialized global i1 true, section "s", partition "p", comdat, align 2, !note !0 #1
@wide = dllexport global [3 x i200] [i200 -1, i200 340282366920938463463374607431768211456, i200 -18446744073709551617]
@floats = global { half, bfloat, float, double, x86_fp80, fp128, ppc_fp128 } { half 0xH3C01, bfloat 0xR3F81, float 0x7FF4000020000000, double 0xFFF0000000000000, x86_fp80 0xK4000C90FDAA22168C235, fp128 0xL00000000000000014000900000000000, ppc_fp128 0xM3FF00000000000003C90000000000000 }
@offset = global i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @unknown to i64), i64 ptrtoint (ptr @offset to i64)) to i32)
@places = appending global [3 x ptr] [ptr blockaddress(@jumps, %2), ptr no_cfi @jumps, ptr addrspacecast (ptr addrspace(3) @"in group" to ptr)]
@mixed = global <4 x i1> <i1 true, i1 poison, i1 false, i1 undef>, comdat($shared)
@outside = extern_weak global %"odd name"

@inner = hidden alias i8, getelementptr inbounds (i8, ptr @wide, i64 32)
@1 = internal alias %0, ptr @0

@chosen = ifunc void (), ptr @choose

declare !note !0 cc200 void @unknown(...) #1

declare i32 @personality(...)

define internal ptr @choose() gc "shadow-stack" prefix i32 7 prologue i8 -112 {
  ret ptr @unknown
}

define void @jumps(ptr %0) {
  indirectbr ptr %0, [label %2, label %"3 b"]

2:
  call void asm sideeffect alignstack inteldialect "nop", "~{memory}"()
  br label %"3 b"

"3 b":
  unreachable
}

define fastcc <vscale x 2 x i64> @vectors(<vscale x 2 x i64> %v, <2 x ptr> %p, <2 x float> %f) #0 {
  %a = shufflevector <vscale x 2 x i64> %v, <vscale x 2 x i64> undef, <vscale x 2 x i32> zeroinitializer
  %b = getelementptr %0, <2 x ptr> %p, i64 1, i32 1
  %c = fneg nnan nsz <2 x float> %f
  %d = fcmp fast une <2 x float> %c, <float 1.000000e+00, float 2.500000e-01>
  %e = select reassoc <2 x i1> %d, <2 x float> %c, <2 x float> %f
  %g = frem arcp contract afn ninf <2 x float> %e, %e
  %h = freeze <2 x float> %g
  ret <vscale x 2 x i64> %a
}

define void @memory(ptr swifterror %error, ptr sret(%0) align 8 dereferenceable_or_null(16) %out, i64 %count, ...) {
entry:
  br label %later

earlier:
  %sum = add nuw nsw i32 %next, %old
  %quotient = sdiv exact i32 %sum, 2
  %pair = insertvalue { i32, [2 x i32] } poison, i32 %quotient, 1, 0
  ret void

later:
  %slot = alloca swifterror ptr, align 8
  %list = alloca inalloca i8, i64 %count, align 4294967296
  %next = va_arg ptr %list, i32
  %old = atomicrmw volatile umax ptr %out, i32 1 syncscope("agent") acq_rel, align 8
  %swap = cmpxchg weak volatile ptr %out, i32 %old, i32 0 syncscope("singlethread") release monotonic, align 4
  store atomic volatile i32 %old, ptr %out unordered, align 4, !nontemporal !{i32 1}
  fence seq_cst
  notail call cc200 void (...) @unknown(i8 signext 1, ptr byval(%0) %out) #0 [ "deopt"(i32 %old, ptr null), "other"() ]
  br label %earlier
}

define void @forward(i32 %first, ...) {
  musttail call void (i32, ...) @forward(i32 %first, ...)
  ret void
}

define void @filtered() personality ptr @personality {
  invoke void @filtered() to label %fine unwind label %pad

fine:
  ret void

pad:
  %caught = landingpad { ptr, i32 } cleanup catch ptr null filter [1 x ptr] [ptr @wide] filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %caught
}

attributes #0 = { nounwind alignstack=16 vscale_range(1,16) }
attributes #1 = { "bare" "key"="value \0A" }

!list\20name = !{!0, !1, !2}
!empty = !{}

!0 = !{!"text", null, ptr @wide, !0, !{}}
!1 = distinct !{}
!2 = !GenericDINode(tag: DW_TAG_entry_point, header: "header", operands: {!0, null})
