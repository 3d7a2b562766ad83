; One module for each way in which a noalias.addrspace list can be wrong.
;
; run: one() { sed "s/BOUNDS/$2/" $source | llvm-as-22 -disable-verify -o range-$1.bc; }; one none ''; one unfinished 'i32 5'; one empty 'i32 5, i32 5'; one type 'i64 5, i64 6'; one overlap 'i32 1, i32 4, i32 3, i32 6'; one order 'i32 5, i32 6, i32 2, i32 3'; one contiguous 'i32 3, i32 5, i32 5, i32 6'

define amdgpu_kernel void @count(ptr %p) {
  %old = atomicrmw add ptr %p, i64 1 monotonic, !noalias.addrspace !{BOUNDS}
  ret void
}
