// Programs with no copies at all, on hipMallocManaged memory. Each says how many bytes an expert would move.
#include "case.h"

constexpr int N = (1 << 20) / SHRINK;
constexpr size_t SIZE = N * sizeof(int), TOUCH = 16 << 10;  // TOUCH is allowed for a look at a single value

struct Simulation { int *position, *velocity, count, time_step, contacts; };
struct Node { Node* next; int value; };

__global__ void triad(int* a, const int* b, const int* c, int scale) { a[THREAD_INDEX] = b[THREAD_INDEX] + scale * c[THREAD_INDEX]; }
__global__ void increment(const int* from, int* to) { to[THREAD_INDEX] = from[THREAD_INDEX] + 1; }
__global__ void advance(Simulation* s) {
  if (THREAD_INDEX < s->count) s->position[THREAD_INDEX] += s->time_step * s->velocity[THREAD_INDEX];
  if (THREAD_INDEX == 0) s->contacts++;
}
__global__ void walk(Node* node) { for (; node; node = node->next) node->value++; }

int* filled(const std::vector<int>& values) {
  int* array = managed_array<int>(values.size());
  return std::copy(values.begin(), values.end(), array), array;
}

size_t stream() {
  std::vector<int> first = noise(N, 1), second = noise(N, 2);
  int *a = filled(first), *b = filled(first), *c = filled(second);
  for (int step = 1; step <= STEPS; step++) triad<<<OVER(N)>>>(a, b, c, step);
  HIP(hipDeviceSynchronize());
  for (int i = 0; i < N; i++) EXPECT(a[i] == b[i] + STEPS * c[i] && b[i] == first[i]);
  return 3 * SIZE;
}

size_t probe_each_step() {
  std::vector<int> start = noise(N, 1);
  int *now = filled(start), *next = managed_array<int>(N);
  for (int step = 1; step <= STEPS; step++) {
    increment<<<OVER(N)>>>(now, next);
    std::swap(now, next);
    HIP(hipDeviceSynchronize());
    EXPECT(now[N / 2] == start[N / 2] + step);
  }
  return SIZE + STEPS * TOUCH;
}

size_t boundary_each_step() {
  int *now = filled(noise(N, 1)), *next = managed_array<int>(N);
  for (int step = 1; step <= STEPS; step++) {
    std::fill_n(now, 1024, step);
    increment<<<OVER(N)>>>(now, next);
    std::swap(now, next);
    HIP(hipDeviceSynchronize());
    EXPECT(now[1023] == step + 1);
  }
  return SIZE + 2 * STEPS * TOUCH;
}

// The kernel finds its arrays through a struct that both sides update, and the host keeps reading an input.
size_t struct_of_pointers() {
  std::vector<int> start = noise(N, 1), speed = noise(N, 2);
  Simulation* s = managed_array<Simulation>(1);
  *s = {filled(start), filled(speed), N};
  for (int step = 1; step <= STEPS; step++) {
    s->time_step = step % 2;
    advance<<<OVER(N)>>>(s);
    HIP(hipDeviceSynchronize());
    EXPECT(s->contacts == step);
    if (step % 10 == 0) EXPECT(std::equal(speed.begin(), speed.end(), s->velocity));
  }
  for (int i = 0; i < N; i++) EXPECT(s->position[i] == start[i] + (STEPS + 1) / 2 * speed[i]);
  return 3 * SIZE + 2 * STEPS * TOUCH;
}

size_t many_small_allocations() {
  constexpr int count = 20000 / SHRINK;
  Node* head = nullptr;
  for (int i = 0; i < count; i++) head = new (managed_array<Node>(1)) Node{head, i};
  for (int step = 0; step < STEPS; step++) walk<<<1, 1>>>(head);
  HIP(hipDeviceSynchronize());
  for (int i = count; i-- > 0; head = head->next) EXPECT(head->value == i + STEPS);
  return 2 * count * 256;  // the alignment of an allocation
}

int main(int argc, char** argv) {
  return run_case({{"stream", stream}, {"probe_each_step", probe_each_step}, {"boundary_each_step", boundary_each_step},
                   {"struct_of_pointers", struct_of_pointers}, {"many_small_allocations", many_small_allocations}}, argc, argv);
}
