; ModuleID = 'debug-22.bc'
source_filename = "steps.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@.str = private unnamed_addr constant [6 x i8] c"first\00", align 1, !dbg !0
@.str.1 = private unnamed_addr constant [6 x i8] c"added\00", align 1, !dbg !7
@.str.2 = private unnamed_addr constant [6 x i8] c"third\00", align 1, !dbg !9

; Function Attrs: nounwind uwtable
define dso_local i32 @first(ptr noundef readonly captures(none) %0) local_unnamed_addr #0 !dbg !25 {
    #dbg_value(ptr %0, !35, !DIExpression(), !36)
  %2 = load i32, ptr %0, align 4, !dbg !37, !tbaa !38
  %3 = add nsw i32 %2, 1, !dbg !40
  %4 = tail call i32 @report(ptr noundef nonnull @.str, i32 noundef %3) #3, !dbg !41
  ret i32 %4, !dbg !42
}

declare !dbg !43 i32 @report(ptr noundef, i32 noundef) local_unnamed_addr #1

; Function Attrs: nounwind uwtable
define dso_local range(i32 -2147483647, -2147483648) i32 @second(ptr noundef readonly captures(none) %0, i32 noundef %1) local_unnamed_addr #0 !dbg !48 {
    #dbg_value(ptr %0, !52, !DIExpression(), !56)
    #dbg_value(i32 %1, !53, !DIExpression(), !56)
    #dbg_value(i32 0, !54, !DIExpression(), !57)
  %3 = icmp sgt i32 %1, 0, !dbg !58
  br i1 %3, label %9, label %4, !dbg !60

4:                                                ; preds = %9, %2
  %5 = getelementptr inbounds nuw i8, ptr %0, i64 4, !dbg !61
  %6 = load i32, ptr %5, align 4, !dbg !61, !tbaa !62
  %7 = mul nsw i32 %6, %1, !dbg !63
  %8 = add nsw i32 %7, 1, !dbg !64
  ret i32 %8, !dbg !65

9:                                                ; preds = %2, %9
  %10 = phi i32 [ %11, %9 ], [ 0, %2 ]
    #dbg_value(i32 %10, !54, !DIExpression(), !57)
  tail call void @trace(ptr noundef nonnull @.str.1) #4, !dbg !66
  %11 = add nuw nsw i32 %10, 1, !dbg !67
    #dbg_value(i32 %11, !54, !DIExpression(), !57)
  %12 = icmp eq i32 %11, %1, !dbg !68
  br i1 %12, label %4, label %9, !dbg !69, !llvm.loop !70
}

; Function Attrs: cold
declare !dbg !75 void @trace(ptr noundef) local_unnamed_addr #2

; Function Attrs: nounwind uwtable
define dso_local i32 @third(i32 noundef %0) local_unnamed_addr #0 !dbg !78 {
    #dbg_value(i32 %0, !82, !DIExpression(), !83)
  %2 = add nsw i32 %0, 1, !dbg !84
  %3 = tail call i32 @report(ptr noundef nonnull @.str.2, i32 noundef %2) #3, !dbg !85
  ret i32 %3, !dbg !86
}

attributes #0 = { nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #2 = { cold "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #3 = { nounwind }
attributes #4 = { cold nounwind }

!llvm.dbg.cu = !{!11}
!llvm.module.flags = !{!13, !14, !15, !16, !17, !18, !19}
!llvm.ident = !{!20}
!llvm.errno.tbaa = !{!21}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
!1 = distinct !DIGlobalVariable(scope: null, file: !2, line: 4, type: !3, isLocal: true, isDefinition: true)
!2 = !DIFile(filename: "steps.c", directory: "/build", checksumkind: CSK_MD5, checksum: "6b38e9c315fa28f9d1c1d718c6dc8280")
!3 = !DICompositeType(tag: DW_TAG_array_type, baseType: !4, size: 48, elements: !5)
!4 = !DIBasicType(name: "char", size: 8, encoding: DW_ATE_signed_char)
!5 = !{!6}
!6 = !DISubrange(count: 6)
!7 = !DIGlobalVariableExpression(var: !8, expr: !DIExpression())
!8 = distinct !DIGlobalVariable(scope: null, file: !2, line: 9, type: !3, isLocal: true, isDefinition: true)
!9 = !DIGlobalVariableExpression(var: !10, expr: !DIExpression())
!10 = distinct !DIGlobalVariable(scope: null, file: !2, line: 14, type: !3, isLocal: true, isDefinition: true)
!11 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, producer: "Debian clang version 22.1.8 (1~deb12u1)", isOptimized: true, runtimeVersion: 0, emissionKind: FullDebug, globals: !12, splitDebugInlining: false, nameTableKind: None)
!12 = !{!0, !7, !9}
!13 = !{i32 7, !"Dwarf Version", i32 5}
!14 = !{i32 2, !"Debug Info Version", i32 3}
!15 = !{i32 1, !"wchar_size", i32 4}
!16 = !{i32 8, !"PIC Level", i32 2}
!17 = !{i32 7, !"PIE Level", i32 2}
!18 = !{i32 7, !"uwtable", i32 2}
!19 = !{i32 7, !"debug-info-assignment-tracking", i1 true}
!20 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!21 = !{!22, !22, i64 0}
!22 = !{!"int", !23, i64 0}
!23 = !{!"omnipotent char", !24, i64 0}
!24 = !{!"Simple C/C++ TBAA"}
!25 = distinct !DISubprogram(name: "first", scope: !2, file: !2, line: 4, type: !26, scopeLine: 4, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !11, retainedNodes: !34, keyInstructions: true)
!26 = !DISubroutineType(types: !27)
!27 = !{!28, !29}
!28 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!29 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !30, size: 64)
!30 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "point", file: !2, line: 1, size: 64, elements: !31)
!31 = !{!32, !33}
!32 = !DIDerivedType(tag: DW_TAG_member, name: "x", scope: !30, file: !2, line: 1, baseType: !28, size: 32)
!33 = !DIDerivedType(tag: DW_TAG_member, name: "y", scope: !30, file: !2, line: 1, baseType: !28, size: 32, offset: 32)
!34 = !{!35}
!35 = !DILocalVariable(name: "point", arg: 1, scope: !25, file: !2, line: 4, type: !29)
!36 = !DILocation(line: 0, scope: !25)
!37 = !DILocation(line: 4, column: 64, scope: !25)
!38 = !{!39, !22, i64 0}
!39 = !{!"point", !22, i64 0, !22, i64 4}
!40 = !DILocation(line: 4, column: 66, scope: !25)
!41 = !DILocation(line: 4, column: 41, scope: !25, atomGroup: 1, atomRank: 2)
!42 = !DILocation(line: 4, column: 34, scope: !25, atomGroup: 1, atomRank: 1)
!43 = !DISubprogram(name: "report", scope: !2, file: !2, line: 2, type: !44, flags: DIFlagPrototyped, spFlags: DISPFlagOptimized)
!44 = !DISubroutineType(types: !45)
!45 = !{!28, !46, !28}
!46 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !47, size: 64)
!47 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !4)
!48 = distinct !DISubprogram(name: "second", scope: !2, file: !2, line: 6, type: !49, scopeLine: 6, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !11, retainedNodes: !51, keyInstructions: true)
!49 = !DISubroutineType(types: !50)
!50 = !{!28, !29, !28}
!51 = !{!52, !53, !54}
!52 = !DILocalVariable(name: "point", arg: 1, scope: !48, file: !2, line: 6, type: !29)
!53 = !DILocalVariable(name: "count", arg: 2, scope: !48, file: !2, line: 6, type: !28)
!54 = !DILocalVariable(name: "i", scope: !55, file: !2, line: 9, type: !28)
!55 = distinct !DILexicalBlock(scope: !48, file: !2, line: 9, column: 3)
!56 = !DILocation(line: 0, scope: !48)
!57 = !DILocation(line: 0, scope: !55)
!58 = !DILocation(line: 9, column: 21, scope: !59, atomGroup: 7, atomRank: 1)
!59 = distinct !DILexicalBlock(scope: !55, file: !2, line: 9, column: 3)
!60 = !DILocation(line: 9, column: 3, scope: !55, atomGroup: 8, atomRank: 1)
!61 = !DILocation(line: 11, column: 17, scope: !48)
!62 = !{!39, !22, i64 4}
!63 = !DILocation(line: 11, column: 19, scope: !48)
!64 = !DILocation(line: 11, column: 27, scope: !48, atomGroup: 6, atomRank: 2)
!65 = !DILocation(line: 11, column: 3, scope: !48, atomGroup: 6, atomRank: 1)
!66 = !DILocation(line: 9, column: 35, scope: !59)
!67 = !DILocation(line: 9, column: 31, scope: !59, atomGroup: 4, atomRank: 2)
!68 = !DILocation(line: 9, column: 21, scope: !59, atomGroup: 2, atomRank: 1)
!69 = !DILocation(line: 9, column: 3, scope: !55, atomGroup: 3, atomRank: 1)
!70 = distinct !{!70, !71, !72, !73, !74}
!71 = !DILocation(line: 9, column: 3, scope: !55)
!72 = !DILocation(line: 9, column: 48, scope: !55)
!73 = !{!"llvm.loop.mustprogress"}
!74 = !{!"llvm.loop.unroll.disable"}
!75 = !DISubprogram(name: "trace", scope: !2, file: !2, line: 8, type: !76, flags: DIFlagPrototyped, spFlags: DISPFlagOptimized)
!76 = !DISubroutineType(types: !77)
!77 = !{null, !46}
!78 = distinct !DISubprogram(name: "third", scope: !2, file: !2, line: 14, type: !79, scopeLine: 14, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !11, retainedNodes: !81, keyInstructions: true)
!79 = !DISubroutineType(types: !80)
!80 = !{!28, !28}
!81 = !{!82}
!82 = !DILocalVariable(name: "value", arg: 1, scope: !78, file: !2, line: 14, type: !28)
!83 = !DILocation(line: 0, scope: !78)
!84 = !DILocation(line: 14, column: 53, scope: !78)
!85 = !DILocation(line: 14, column: 31, scope: !78, atomGroup: 1, atomRank: 2)
!86 = !DILocation(line: 14, column: 24, scope: !78, atomGroup: 1, atomRank: 1)
