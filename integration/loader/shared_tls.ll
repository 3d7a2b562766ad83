; Keeps thread-local storage fit for a shared library under fat LTO. See executable.rs.
; run: llvm-as-19 $source -o shared_tls.bc
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; Behaviour 4 is Override: this value wins when modules are merged.
!llvm.module.flags = !{!0}
!0 = !{i32 4, !"PIE Level", i32 0}
