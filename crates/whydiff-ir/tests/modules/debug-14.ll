; ModuleID = 'debug-14.bc'
source_filename = "steps.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

%struct.point = type { i32, i32 }

@.str = private unnamed_addr constant [6 x i8] c"first\00", align 1
@.str.1 = private unnamed_addr constant [6 x i8] c"added\00", align 1
@.str.2 = private unnamed_addr constant [6 x i8] c"third\00", align 1

; Function Attrs: nounwind uwtable
define dso_local i32 @first(%struct.point* nocapture noundef readonly %0) local_unnamed_addr #0 !dbg !9 {
  call void @llvm.dbg.value(metadata %struct.point* %0, metadata !19, metadata !DIExpression()), !dbg !20
  %2 = getelementptr inbounds %struct.point, %struct.point* %0, i64 0, i32 0, !dbg !21
  %3 = load i32, i32* %2, align 4, !dbg !21, !tbaa !22
  %4 = add nsw i32 %3, 1, !dbg !27
  %5 = call i32 @report(i8* noundef getelementptr inbounds ([6 x i8], [6 x i8]* @.str, i64 0, i64 0), i32 noundef %4) #4, !dbg !28
  ret i32 %5, !dbg !29
}

declare !dbg !30 i32 @report(i8* noundef, i32 noundef) local_unnamed_addr #1

; Function Attrs: nounwind uwtable
define dso_local i32 @second(%struct.point* nocapture noundef readonly %0, i32 noundef %1) local_unnamed_addr #0 !dbg !37 {
  call void @llvm.dbg.value(metadata %struct.point* %0, metadata !41, metadata !DIExpression()), !dbg !45
  call void @llvm.dbg.value(metadata i32 %1, metadata !42, metadata !DIExpression()), !dbg !45
  call void @llvm.dbg.value(metadata i32 0, metadata !43, metadata !DIExpression()), !dbg !46
  %3 = icmp sgt i32 %1, 0, !dbg !47
  br i1 %3, label %9, label %4, !dbg !49

4:                                                ; preds = %9, %2
  %5 = getelementptr inbounds %struct.point, %struct.point* %0, i64 0, i32 1, !dbg !50
  %6 = load i32, i32* %5, align 4, !dbg !50, !tbaa !51
  %7 = mul nsw i32 %6, %1, !dbg !52
  %8 = add nsw i32 %7, 1, !dbg !53
  ret i32 %8, !dbg !54

9:                                                ; preds = %2, %9
  %10 = phi i32 [ %11, %9 ], [ 0, %2 ]
  call void @llvm.dbg.value(metadata i32 %10, metadata !43, metadata !DIExpression()), !dbg !46
  call void @trace(i8* noundef getelementptr inbounds ([6 x i8], [6 x i8]* @.str.1, i64 0, i64 0)) #5, !dbg !55
  %11 = add nuw nsw i32 %10, 1, !dbg !56
  call void @llvm.dbg.value(metadata i32 %11, metadata !43, metadata !DIExpression()), !dbg !46
  %12 = icmp eq i32 %11, %1, !dbg !47
  br i1 %12, label %4, label %9, !dbg !49, !llvm.loop !57
}

; Function Attrs: cold
declare !dbg !61 void @trace(i8* noundef) local_unnamed_addr #2

; Function Attrs: nounwind uwtable
define dso_local i32 @third(i32 noundef %0) local_unnamed_addr #0 !dbg !64 {
  call void @llvm.dbg.value(metadata i32 %0, metadata !68, metadata !DIExpression()), !dbg !69
  %2 = add nsw i32 %0, 1, !dbg !70
  %3 = call i32 @report(i8* noundef getelementptr inbounds ([6 x i8], [6 x i8]* @.str.2, i64 0, i64 0), i32 noundef %2) #4, !dbg !71
  ret i32 %3, !dbg !72
}

; Function Attrs: nofree nosync nounwind readnone speculatable willreturn
declare void @llvm.dbg.value(metadata, metadata, metadata) #3

attributes #0 = { nounwind uwtable "frame-pointer"="none" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { "frame-pointer"="none" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #2 = { cold "frame-pointer"="none" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #3 = { nofree nosync nounwind readnone speculatable willreturn }
attributes #4 = { nounwind }
attributes #5 = { cold nounwind }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3, !4, !5, !6, !7}
!llvm.ident = !{!8}

!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, producer: "Debian clang version 14.0.6", isOptimized: true, runtimeVersion: 0, emissionKind: FullDebug, splitDebugInlining: false, nameTableKind: None)
!1 = !DIFile(filename: "steps.c", directory: "/build", checksumkind: CSK_MD5, checksum: "6b38e9c315fa28f9d1c1d718c6dc8280")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !{i32 1, !"wchar_size", i32 4}
!5 = !{i32 7, !"PIC Level", i32 2}
!6 = !{i32 7, !"PIE Level", i32 2}
!7 = !{i32 7, !"uwtable", i32 1}
!8 = !{!"Debian clang version 14.0.6"}
!9 = distinct !DISubprogram(name: "first", scope: !1, file: !1, line: 4, type: !10, scopeLine: 4, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !18)
!10 = !DISubroutineType(types: !11)
!11 = !{!12, !13}
!12 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!13 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !14, size: 64)
!14 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "point", file: !1, line: 1, size: 64, elements: !15)
!15 = !{!16, !17}
!16 = !DIDerivedType(tag: DW_TAG_member, name: "x", scope: !14, file: !1, line: 1, baseType: !12, size: 32)
!17 = !DIDerivedType(tag: DW_TAG_member, name: "y", scope: !14, file: !1, line: 1, baseType: !12, size: 32, offset: 32)
!18 = !{!19}
!19 = !DILocalVariable(name: "point", arg: 1, scope: !9, file: !1, line: 4, type: !13)
!20 = !DILocation(line: 0, scope: !9)
!21 = !DILocation(line: 4, column: 64, scope: !9)
!22 = !{!23, !24, i64 0}
!23 = !{!"point", !24, i64 0, !24, i64 4}
!24 = !{!"int", !25, i64 0}
!25 = !{!"omnipotent char", !26, i64 0}
!26 = !{!"Simple C/C++ TBAA"}
!27 = !DILocation(line: 4, column: 66, scope: !9)
!28 = !DILocation(line: 4, column: 41, scope: !9)
!29 = !DILocation(line: 4, column: 34, scope: !9)
!30 = !DISubprogram(name: "report", scope: !1, file: !1, line: 2, type: !31, flags: DIFlagPrototyped, spFlags: DISPFlagOptimized, retainedNodes: !36)
!31 = !DISubroutineType(types: !32)
!32 = !{!12, !33, !12}
!33 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !34, size: 64)
!34 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !35)
!35 = !DIBasicType(name: "char", size: 8, encoding: DW_ATE_signed_char)
!36 = !{}
!37 = distinct !DISubprogram(name: "second", scope: !1, file: !1, line: 6, type: !38, scopeLine: 6, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !40)
!38 = !DISubroutineType(types: !39)
!39 = !{!12, !13, !12}
!40 = !{!41, !42, !43}
!41 = !DILocalVariable(name: "point", arg: 1, scope: !37, file: !1, line: 6, type: !13)
!42 = !DILocalVariable(name: "count", arg: 2, scope: !37, file: !1, line: 6, type: !12)
!43 = !DILocalVariable(name: "i", scope: !44, file: !1, line: 9, type: !12)
!44 = distinct !DILexicalBlock(scope: !37, file: !1, line: 9, column: 3)
!45 = !DILocation(line: 0, scope: !37)
!46 = !DILocation(line: 0, scope: !44)
!47 = !DILocation(line: 9, column: 21, scope: !48)
!48 = distinct !DILexicalBlock(scope: !44, file: !1, line: 9, column: 3)
!49 = !DILocation(line: 9, column: 3, scope: !44)
!50 = !DILocation(line: 11, column: 17, scope: !37)
!51 = !{!23, !24, i64 4}
!52 = !DILocation(line: 11, column: 19, scope: !37)
!53 = !DILocation(line: 11, column: 27, scope: !37)
!54 = !DILocation(line: 11, column: 3, scope: !37)
!55 = !DILocation(line: 9, column: 35, scope: !48)
!56 = !DILocation(line: 9, column: 31, scope: !48)
!57 = distinct !{!57, !49, !58, !59, !60}
!58 = !DILocation(line: 9, column: 48, scope: !44)
!59 = !{!"llvm.loop.mustprogress"}
!60 = !{!"llvm.loop.unroll.disable"}
!61 = !DISubprogram(name: "trace", scope: !1, file: !1, line: 8, type: !62, flags: DIFlagPrototyped, spFlags: DISPFlagOptimized, retainedNodes: !36)
!62 = !DISubroutineType(types: !63)
!63 = !{null, !33}
!64 = distinct !DISubprogram(name: "third", scope: !1, file: !1, line: 14, type: !65, scopeLine: 14, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !67)
!65 = !DISubroutineType(types: !66)
!66 = !{!12, !12}
!67 = !{!68}
!68 = !DILocalVariable(name: "value", arg: 1, scope: !64, file: !1, line: 14, type: !12)
!69 = !DILocation(line: 0, scope: !64)
!70 = !DILocation(line: 14, column: 53, scope: !64)
!71 = !DILocation(line: 14, column: 31, scope: !64)
!72 = !DILocation(line: 14, column: 24, scope: !64)
