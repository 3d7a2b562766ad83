; Attributes and metadata that current clang does not write, or not on their own.
;
; run: llvm-as-22 $source -o attributes.bc

target triple = "amdgcn-amd-amdhsa"

declare void @elsewhere(ptr addrspace(1), ptr addrspace(1), ptr addrspace(1), ptr addrspace(1))

; Only the attributes can say what the callee does.
define amdgpu_kernel void @proved(ptr addrspace(1) noalias readonly captures(none) %in, ptr addrspace(1) writeonly %out, ptr addrspace(1) readnone captures(none) %unused, ptr addrspace(1) %any) {
  call void @elsewhere(ptr addrspace(1) %in, ptr addrspace(1) %out, ptr addrspace(1) %unused, ptr addrspace(1) %any)
  ret void
}

define amdgpu_kernel void @only_arguments(ptr addrspace(1) %any) memory(argmem: readwrite) {
  call void @elsewhere(ptr addrspace(1) %any, ptr addrspace(1) %any, ptr addrspace(1) %any, ptr addrspace(1) %any)
  ret void
}

; The source's word is not a proof.
define amdgpu_kernel void @declared(ptr addrspace(1) %in) !kernel_arg_access_qual !{!"read_only"} !kernel_arg_type_qual !{!"const"} {
  call void @elsewhere(ptr addrspace(1) %in, ptr addrspace(1) %in, ptr addrspace(1) %in, ptr addrspace(1) %in)
  ret void
}

; Nor does an attribute overrule what the code shows.
define amdgpu_kernel void @contradicted(ptr addrspace(1) readonly %in) {
  store i32 0, ptr addrspace(1) %in
  ret void
}

define amdgpu_kernel void @on_function(ptr addrspace(4) %sampler) !kernel_arg_type !{!"sampler_t"} {
  ret void
}

define void @on_module(i32 %sampler, ptr addrspace(1) %image, ptr addrspace(1) %flag) {
  ret void
}

define amdgpu_kernel void @on_both(i32 %number, ptr addrspace(1) %image) !kernel_arg_type !{!"int", !"image2d_t"} !kernel_arg_access_qual !{!"none", !"write_only"} {
  ret void
}

!opencl.kernels = !{!0, !1}
!0 = !{ptr @on_module, !{!"kernel_arg_type", !"sampler_t", !"image2d_t", !"int*"}, !{!"kernel_arg_access_qual", !"none", !"read_only", !"none"}, !{!"kernel_arg_type_qual", !"", !"", !"volatile"}}
!1 = !{ptr @on_both, !{!"kernel_arg_type", !"sampler_t", !"image2d_t"}, !{!"kernel_arg_base_type", !"sampler_t", !"image2d_t"}, !{!"kernel_arg_access_qual", !"none", !"read_only"}, !{!"kernel_arg_name", !"first", !"second"}}

define amdgpu_kernel void @atomics(ptr addrspace(1) %table) {
  %p = load ptr, ptr addrspace(1) %table
  %a = atomicrmw add ptr %p, i64 1 monotonic
  store i64 %a, ptr addrspace(1) %table
  %b = atomicrmw xor ptr %p, i64 1 monotonic, !noalias.addrspace !{i32 5, i32 6}
  %c = cmpxchg ptr %p, i64 %a, i64 %b monotonic monotonic, !noalias.addrspace !{i32 3, i32 4, i32 5, i32 6}
  %d = atomicrmw or ptr %p, i64 1 monotonic, !noalias.addrspace !{i32 4, i32 2}
  ret void
}

define amdgpu_kernel void @no_flat_scratch(ptr addrspace(1) %table) "amdgpu-no-flat-scratch-init" {
  %p = load ptr, ptr addrspace(1) %table
  %a = atomicrmw add ptr %p, i64 1 monotonic
  ret void
}
