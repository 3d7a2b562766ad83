// A kernel compiled at run time, by a program that takes hiprtc's functions from libamdhip64.
#include <hip/hiprtc.h>

#include "check.h"

void compiled() {
  hiprtcProgram program;
  OK(hiprtcCreateProgram(&program, R"(extern "C" __global__ void triple(int* p) { *p *= 3; })", "k.hip", 0, 0, 0));
  OK(hiprtcCompileProgram(program, 0, nullptr));
  size_t size = 0;
  OK(hiprtcGetCodeSize(program, &size));
  std::vector<char> code(size);
  OK(hiprtcGetCode(program, code.data()));

  hipModule_t module;
  hipFunction_t function;
  int* value = device_int(14);
  void* parameters[] = {&value};
  HIP(hipModuleLoadData(&module, code.data()));
  OK(hipModuleGetFunction(&function, module, "triple"));
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
  SAME(fetch(value), 42);
}

int main(int argc, char** argv) { return run_checks({CASE(compiled)}, argc, argv); }
