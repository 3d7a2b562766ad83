// Everything that works on real managed memory has to keep working, for root and for an ordinary user.
#include <signal.h>

#include <thread>

#include "managed_trap.h"

__managed__ int total;
__global__ void add_to_total(const int* p) { atomicAdd(&total, p[SPOT]); }
__global__ void add_to_even(int* p) { p[2 * THREAD_INDEX] += 1; }
__global__ void answer(int* box) {
  while (!__hip_atomic_load(&box[0], __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM));
  __hip_atomic_store(&box[1], box[2] + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

void through_stdio(Resident& r) {
  FILE* file = std::tmpfile();
  EXPECT(std::fwrite(r.data, 1, SIZE, file) == SIZE);
  std::vector<int> saved = r.expected;
  r.step();
  std::rewind(file);
  EXPECT(std::fread(r.data, 1, SIZE, file) == SIZE);
  r.expected = saved;
}
void through_system_calls(Resident& r) {
  int file = fileno(std::tmpfile());
  EXPECT(write(file, r.data, SIZE) == SIZE);
  std::vector<int> saved = r.expected;
  r.step();
  EXPECT(pread(file, r.data, SIZE, 0) == SIZE);
  r.expected = saved;
}
void own_fault_handler(Resident& r) {
  signal(SIGSEGV, [](int) { _exit(3); });
  signal(SIGBUS, [](int) { _exit(3); });
  EXPECT(r.matches(r.data));
}
void many_threads(Resident& r) {
  std::vector<std::thread> threads;
  for (int t = 0; t < 8; t++)
    threads.emplace_back([&r, t] { for (int i = t; i < N; i += 8) r.data[i] += t, r.expected[i] += t; });
  for (std::thread& thread : threads) thread.join();
}
// Both sides write the same pages at once, but never the same bytes.
void shared_pages(Resident& r) {
  add_to_even<<<OVER(N / 2)>>>(r.data);
  for (int i = 0; i < N; i += 2) r.expected[i]++, r.expected[i + 1] = r.data[i + 1] = MARK;
}
void conversation(Resident&) {
  int* box = managed_array<int>(3);
  box[0] = box[1] = 0;
  answer<<<1, 1>>>(box);
  box[2] = 41;
  __atomic_store_n(&box[0], 1, __ATOMIC_RELEASE);
  while (!__atomic_load_n(&box[1], __ATOMIC_ACQUIRE)) usleep(100);
  EXPECT(box[1] == 42);
}
// The host writes after the kernel was queued, but before it runs.
void callback_between_kernels(Resident& r) {
  hipStream_t stream = own_stream();
  r.queue_step(stream);
  HIP(hipLaunchHostFunc(stream, [](void* data) { static_cast<int*>(data)[SPOT] *= 2; }, r.data));
  r.expected[SPOT] *= 2;
  r.queue_step(stream);
}
void hip_calls(Resident& r) {
  std::vector<int> copy(N);
  HIP(hipMemcpy(copy.data(), r.data, SIZE, hipMemcpyDefault));
  EXPECT(r.matches(copy.data()));
  r.data[1] = r.expected[1] = MARK;
  int* plain = device_array<int>(N);
  HIP(hipMemcpy(plain, r.data, SIZE, hipMemcpyHostToDevice));
  HIP(hipMemset(r.data, 0, SIZE));
  EXPECT(r.data[1] == 0);
  HIP(hipMemcpy(r.data, plain, SIZE, hipMemcpyDeviceToHost));
  HIP(hipMemPrefetchAsync(r.data, SIZE, 0));
  hipPointerAttribute_t attributes;
  HIP(hipPointerGetAttributes(&attributes, r.data + 5));
  EXPECT(attributes.isManaged);
}
void second_device(Resident& r) {
  HIP(hipSetDevice(1));
  r.step();
  HIP(hipSetDevice(0));
}
void managed_variable(Resident& r) {
  total = 5;
  add_to_total<<<1, 1>>>(r.data);
  HIP(hipDeviceSynchronize());
  EXPECT(total == 5 + r.expected[SPOT]);
}

int main(int argc, char** argv) {
  alarm(30);
  return run_case({
      {"stdio", on_resident(through_stdio)},
      {"system_calls", on_resident(through_system_calls)},
      {"own_fault_handler", on_resident(own_fault_handler)},
      {"many_threads", on_resident(many_threads)},
      {"shared_pages", on_resident(shared_pages)},
      {"conversation", on_resident(conversation)},
      {"callback_between_kernels", on_resident(callback_between_kernels)},
      {"hip_calls", on_resident(hip_calls)},
      {"second_device", on_resident(second_device)},
      {"managed_variable", on_resident(managed_variable)},
  }, argc, argv);
}
