// What works on ordinary managed memory, tried on memory whose newest bytes are on the device.
#include "hip.h"

#include <aio.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 1 << 16, SIZE = N * sizeof(int), LARGE = 1 << 20, SPOT = N / 7 * 4 + 1, MARK = -7, START = 3 };

typedef struct { int type, device; void *on_device, *on_host; int is_managed; unsigned flags; } Attributes;
int hipPointerGetAttributes(Attributes*, const void*);
int hipMemAdvise(const void*, size_t, int, int), hipMemPrefetchAsync(const void*, size_t, int, Stream);
int hipStreamAttachMemAsync(Stream, void*, size_t, unsigned);
int hipStreamWaitValue32(Stream, void*, uint32_t, unsigned, uint32_t);

static int* managed(size_t count) {
  int* array;
  HIP(hipMallocManaged(&array, count * sizeof(int), 1));
  return array;
}

static void add_to(int* array, int count, int amount, Stream stream) {
  HIP(LAUNCH(add, count, stream, &array, &count, &amount));
}

// Element i is i + START.
static int* resident(int count) {
  int* array = managed(count);
  for (int i = 0; i < count; i++) array[i] = i;
  add_to(array, count, START, 0);
  HIP(hipDeviceSynchronize());
  return array;
}

static void expect_from(const int* array, int count, int first) {
  for (int i = 0; i < count; i++) EXPECT(array[i] == first + i);
}

// Both the host and a kernel see that the elements count up from `first`.
static void expect_on_both_sides(int* array, int count, int first) {
  add_to(array, count, 1, 0);
  HIP(hipDeviceSynchronize());
  expect_from(array, count, first + 1);
}

static void expect_success(pid_t child) {
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

// Scenarios whose names start with `stays` must keep their memory paged.

static void stays_through_files(void) {
  int *from = resident(N), *to = resident(N), file = fileno(tmpfile());
  struct iovec halves[] = {{to, SIZE / 2}, {to + N / 2, SIZE / 2}};
  add_to(from, N, 10, 0);
  HIP(hipDeviceSynchronize());
  EXPECT(write(file, from, SIZE) == SIZE && preadv(file, halves, 2, 0) == SIZE);
  expect_on_both_sides(to, N, START + 10);
}

static void* send_array(void* sockets) {
  EXPECT(send(((int*)sockets)[0], resident(N), SIZE, 0) == SIZE);
  return NULL;
}

static void stays_through_sockets(void) {
  int sockets[2], *to = managed(N);
  pthread_t sender;
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
  add_to(to, N, 1, 0);
  HIP(hipDeviceSynchronize());
  pthread_create(&sender, NULL, send_array, sockets);
  EXPECT(recv(sockets[1], to, SIZE, MSG_WAITALL) == SIZE);
  pthread_join(sender, NULL);
  expect_on_both_sides(to, N, START);
}

static sigjmp_buf after_fault;
static void leave_fault(int signal) { siglongjmp(after_fault, 1); }

static void stays_with_handlers_and_masks(void) {
  signal(SIGSEGV, leave_fault);
  int* array = resident(N);
  volatile int* forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (!sigsetjmp(after_fault, 1)) EXPECT(*forbidden && !"the fault reaches the handler");
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGALRM);
  sigprocmask(SIG_BLOCK, &all, NULL);
  expect_from(array, N, START);
}

static void stays_past_system(void) {
  int* array = resident(N);
  EXPECT(system("exit 0") == 0 && pclose(popen("exit 0", "r")) == 0);
  expect_on_both_sides(array, N, START);
}

// The runtime itself reads and writes the structure, which the kernel may write too.
static void arguments_in_managed_memory(void) {
  struct { int *self, count, amount; void* arguments[3]; int* other; Event event; }* state = (void*)managed(N);
  *state = (typeof(*state)){(int*)state, N, 0, {&state->self, &state->count, &state->amount}};
  for (int round = 0; round < 3; round++) {
    HIP(hipLaunchKernel(add, (dim3){N / 256, 1, 1}, (dim3){256, 1, 1}, state->arguments, 0, 0));
    HIP(hipDeviceSynchronize());
  }
  HIP(hipMallocManaged(&state->other, SIZE, 1));
  add_to((int*)state, N, 0, 0);
  HIP(hipDeviceSynchronize());
  HIP(hipEventCreate(&state->event));
  HIP(hipEventRecord(state->event, 0));
  EXPECT(state->count == N && (state->other[N - 1] = MARK));
}

static void stays_through_copies_of_every_kind(void) {
  int *array = resident(N), *other = managed(N), *plain = device_array(N), *host = host_array(N, 0);
  for (int kind = 0; kind <= ANY_KIND; kind++) {
    HIP(hipMemcpy(other, array, SIZE, kind));
    EXPECT(other[SPOT] == array[SPOT]);
    array[SPOT]++;
  }
  array[SPOT] = SPOT + START;
  HIP(hipMemcpyHtoD(plain, array, SIZE));
  HIP(hipMemset(array, 0, SIZE));
  EXPECT(array[SPOT] == 0);
  HIP(hipMemcpyDtoH(array, plain, SIZE));
  HIP(hipMemcpy2D(other, 1024, array, 1024, 1024, SIZE / 1024, UP));
  HIP(hipMemcpyToSymbol(coefficients, other, sizeof coefficients, 0, UP));
  HIP(hipMemcpyFromSymbol(other + 1024, coefficients, sizeof coefficients, 0, DOWN));
  expect_from(other + 1024, 1024, START);
  HIP(hipMemcpy(host, array, SIZE, DOWN));
  expect_from(host, N, START);
  host[0] = MARK;
  HIP(hipMemcpyAsync(array, host, SIZE, UP, 0));
  HIP(hipStreamSynchronize(0));
  EXPECT(array[0] == MARK);
}

static void stays_with_hints(void) {
  enum { READ_MOSTLY = 1, PREFERRED = 3, HOST = -1 };
  int *array = resident(N), *large = resident(LARGE);
  HIP(hipMemAdvise(array, SIZE, READ_MOSTLY, 0));
  HIP(hipMemAdvise(large, SIZE, PREFERRED, 0));
  HIP(hipMemPrefetchAsync(array, SIZE, HOST, 0));
  HIP(hipMemPrefetchAsync(large, SIZE, 0, 0));
  HIP(hipStreamAttachMemAsync(0, array, 0, 1));
  EXPECT(hipMemPrefetchAsync(array, SIZE, 99, 0) != 0);
  hipGetLastError();
  expect_on_both_sides(array, N, START);
}

static void expect_managed(int* array, size_t size) {
  Attributes attributes;
  HIP(hipPointerGetAttributes(&attributes, array + 5));
  EXPECT(attributes.is_managed && attributes.on_host == array + 5 && attributes.on_device == array + 5);
  void* base;
  size_t found;
  HIP(hipMemGetAddressRange(&base, &found, array + 5));
  EXPECT(base == array && found == size);
}

static void stays_managed_to_those_who_ask(void) {
  managed(1);
  expect_managed(resident(N), SIZE);
  expect_managed(resident(LARGE + 1), (LARGE + 1) * sizeof(int));
}

// ROCm's managed memory is fresh pages, and programs come to rely on that.
static void stays_zero_when_new(void) {
  int* keeper = managed(1);
  for (int round = 0; round < 3; round++) {
    int *small = managed(N), *large = managed(LARGE);
    EXPECT(small[SPOT] == 0 && large[SPOT] == 0 && small[0] == 0);
    small[0] = large[0] = MARK;
    add_to(small, N, 1, 0);
    add_to(large, N, 1, 0);
    EXPECT(hipFree(small + 1) != 0);
    hipGetLastError();
    HIP(hipFree(small));
    HIP(hipFree(large));
  }
  HIP(hipFree(keeper));
}

static void stays_in_a_graph(void) {
  int* array = resident(N);
  Stream stream = new_stream(1);
  void *graph, *ready;
  HIP(hipStreamBeginCapture(stream, 0));
  add_to(array, N, 1, stream);
  EXPECT(array[SPOT] == SPOT + START);
  HIP(hipStreamEndCapture(stream, &graph));
  HIP(hipGraphInstantiate(&ready, graph, NULL, NULL, 0));
  for (int round = 0; round < 3; round++) {
    array[0] = 10 * round;
    HIP(hipGraphLaunch(ready, stream));
    HIP(hipStreamSynchronize(stream));
    EXPECT(array[0] == 10 * round + 1 && array[SPOT] == SPOT + START + round + 1);
  }
}

static void forked_child_has_its_own_copy(void) {
  int* array = resident(N);
  pid_t child = fork();
  if (!child) {
    expect_from(array, N, START);
    array[SPOT] = MARK;
    _exit(0);
  }
  expect_success(child);
  expect_on_both_sides(array, N, START);
  expect_managed(array, SIZE);
  HIP(hipFree(array));
  expect_on_both_sides(resident(N), N, START);
}

// As MPI's single-copy transports do. The peer starts first, so that `fork` has nothing to give back.
static void another_process_reads_and_writes(void) {
  int channel[2], *arrays[2];
  EXPECT(pipe(channel) == 0);
  pid_t child = fork();
  if (child) {
    int* copy = host_array(LARGE, 0);
    EXPECT(read(channel[0], arrays, sizeof arrays) == sizeof arrays);
    struct iovec here = {copy, SIZE}, from = {arrays[0], SIZE}, to = {arrays[1], SIZE};
    EXPECT(process_vm_readv(child, &here, 1, &from, 1, 0) == SIZE);
    expect_from(copy, N, START);
    copy[SPOT] = MARK;
    EXPECT(process_vm_writev(child, &here, 1, &to, 1, 0) == SIZE);
    kill(child, SIGUSR1);
    return expect_success(child);
  }
  sigset_t done;
  sigemptyset(&done);
  sigaddset(&done, SIGUSR1);
  sigprocmask(SIG_BLOCK, &done, NULL);
  arrays[0] = resident(LARGE);
  arrays[1] = resident(LARGE);
  EXPECT(write(channel[1], arrays, sizeof arrays) == sizeof arrays);
  sigwaitinfo(&done, NULL);
  add_to(arrays[1], N, 1, 0);
  HIP(hipDeviceSynchronize());
  EXPECT(arrays[1][SPOT] == MARK + 1);
}

static void other_system_calls(void) {
  struct stat* status = (struct stat*)resident(LARGE);
  EXPECT(stat("/", status) == 0 && S_ISDIR(status->st_mode));
  int file = fileno(tmpfile());
  EXPECT(syscall(SYS_write, file, resident(LARGE), SIZE) == SIZE);
  struct aiocb request = {.aio_fildes = file, .aio_buf = resident(LARGE) + 1, .aio_nbytes = SIZE};
  EXPECT(aio_read(&request) == 0 && aio_suspend(&(const struct aiocb*){&request}, 1, NULL) == 0);
  EXPECT(aio_return(&request) == SIZE);
  expect_on_both_sides((int*)request.aio_buf, N, START);
}

// Work is queued behind something that waits for the host, which first uses that work's memory.
static void use_then_release(int* array, Stream stream, int* flag) {
  add_to(array, N, 1, stream);
  int* later = managed(N);
  later[SPOT] = 0;
  add_to(later, N, 1, stream);
  EXPECT(array[SPOT] == SPOT + START && later[SPOT] == 0);
  array[SPOT] = later[SPOT] = MARK;
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  HIP(hipStreamSynchronize(stream));
  EXPECT(array[SPOT] == MARK + 1 && later[SPOT] == MARK + 1);
}

static void behind_a_waiting_kernel(void) {
  int *array = resident(N), *flag = host_array(1, 1);
  Stream stream = new_stream(1);
  HIP(LAUNCH(wait_for, 1, stream, &flag));
  use_then_release(array, stream, flag);
}

static void pass_the_spin_by(int* flag, Stream stream) {
  for (int i = 0; i < 4; i++) HIP(LAUNCH(wait_if, 1, stream, &flag, INT(0)));
  HIP(hipStreamSynchronize(stream));
  EXPECT(flag[1] == 4);
}

static void stays_if_a_spin_is_out_of_reach(void) {
  int* array = resident(N);
  pass_the_spin_by(managed(2), new_stream(1));
  expect_on_both_sides(array, N, START);
}

// The launches before it differ only in the argument that leads to the spin.
static void behind_a_launch_that_reaches_its_spin(void) {
  int *array = resident(N), *flag = host_array(2, 1);
  Stream stream = new_stream(1);
  pass_the_spin_by(flag, stream);
  HIP(LAUNCH(wait_if, 1, stream, &flag, INT(1)));
  use_then_release(array, stream, flag);
}

static void behind_a_kernel_that_waited_before_the_first_allocation(void) {
  int* flag = host_array(1, 1);
  Stream stream = new_stream(1);
  HIP(LAUNCH(wait_by_fence, 1, stream, &flag));
  int* array = managed(N);
  array[SPOT] = SPOT + START;
  use_then_release(array, stream, flag);
}

static void behind_a_wait_for_a_value(void) {
  int *array = resident(N), *flag = managed(1);
  *flag = 0;
  Stream stream = new_stream(1);
  HIP(hipStreamWaitValue32(stream, flag, 1, 0, ~0u));
  use_then_release(array, stream, flag);
}

static void wait_on_host(void* flag) {
  while (!__atomic_load_n((int*)flag, __ATOMIC_ACQUIRE)) usleep(100);
}

static void behind_a_waiting_callback(void) {
  int *array = resident(N), *flag = managed(1);
  *flag = 0;
  Stream stream = new_stream(1);
  HIP(hipLaunchHostFunc(stream, wait_on_host, flag));
  use_then_release(array, stream, flag);
}

// The device has 64 MiB.
static void more_than_the_device_has(void) {
  enum { PIECE = 4 << 20, PIECES = 6 };
  int* arrays[PIECES];
  for (int i = 0; i < PIECES; i++) {
    arrays[i] = managed(PIECE);
    arrays[i][SPOT] = i;
    add_to(arrays[i], N, 1, 0);
  }
  size_t free, total;
  HIP(hipMemGetInfo(&free, &total));
  EXPECT(free > 56 << 20);
  device_array(14 << 20);
  HIP(hipGetLastError());
  for (int i = 0; i < PIECES; i++) add_to(arrays[i], N, 1, 0);
  HIP(hipDeviceSynchronize());
  for (int i = 0; i < PIECES; i++) EXPECT(arrays[i][SPOT] == i + 2);
  for (int i = 0; i < PIECES; i++) HIP(hipFree(arrays[i]));
}

static void stays_past_a_hopeless_allocation(void) {
  int* array = resident(N);
  void* huge;
  EXPECT(hipMalloc(&huge, 1ul << 44) == OUT_OF_MEMORY && hipGetLastError() == OUT_OF_MEMORY);
  expect_on_both_sides(array, N, START);
}

static void reset_device(void) {
  resident(N);
  HIP(hipDeviceReset());
  expect_on_both_sides(resident(N), N, START);
}

// Repeats any call that fails, and checks every result. The array is paged both ways, confirmed, and given back.
static void persistent(void) {
  enum { WORDS = 1 << 14, ROUNDS = 4 };
  int *array, *small;
  RETRY(hipMallocManaged(&array, LARGE * sizeof(int), 1));
  RETRY(hipMallocManaged(&small, sizeof(int), 1));
  for (int i = 0; i < WORDS; i++) array[i] = i;
  *small = 0;
  for (int round = 1; round <= ROUNDS; round++) {
    RETRY(LAUNCH(add, WORDS, 0, &array, INT(WORDS), INT(1)));
    RETRY(LAUNCH(add, 1, 0, &small, INT(1), INT(1)));
    RETRY(hipDeviceSynchronize());
    // A fork sends all paged memory back to the host.
    if (round == ROUNDS - 1) {
      pid_t child = fork();
      if (child == 0) _exit(0);
      expect_success(child);
    }
    expect_from(array, WORDS, round);
    EXPECT(*small == 2 * round - 1);
    ++*small;
    for (int i = 0; i < WORDS; i++) ((volatile int*)array)[i] = i + round;
  }
}

// The measured scenarios.

static void measured_million_allocations(void) {
  enum { MANY = 1000000 };
  static int* arrays[MANY];
  for (int i = 0; i < MANY; i++) *(arrays[i] = managed(4)) = i;
  for (int i = 0; i < MANY; i += MANY / 10) add_to(arrays[i], 4, 1, 0);
  HIP(hipDeviceSynchronize());
  for (int i = 0; i < MANY; i++) EXPECT(*arrays[i] == i + (i % (MANY / 10) == 0));
  for (int i = 0; i < MANY; i++) HIP(hipFree(arrays[i]));
}

static void measured_pass_over_a_gibibyte(void) {
  enum { COUNT = 1 << 28 };
  int* array = managed(COUNT);
  HIP(hipMemset(array, 1, COUNT * sizeof(int)));
  for (int i = COUNT - 1; i >= 0; i -= 1024) EXPECT(array[i] == 0x01010101);
}

int main(int argc, char** argv) {
  alarm(200);
  Scenario scenarios[] = {
      SCENARIO(stays_through_files),
      SCENARIO(stays_through_sockets),
      SCENARIO(stays_with_handlers_and_masks),
      SCENARIO(stays_past_system),
      SCENARIO(arguments_in_managed_memory),
      SCENARIO(stays_through_copies_of_every_kind),
      SCENARIO(stays_with_hints),
      SCENARIO(stays_managed_to_those_who_ask),
      SCENARIO(stays_zero_when_new),
      SCENARIO(stays_in_a_graph),
      SCENARIO(stays_if_a_spin_is_out_of_reach),
      SCENARIO(forked_child_has_its_own_copy),
      SCENARIO(another_process_reads_and_writes),
      SCENARIO(other_system_calls),
      SCENARIO(behind_a_waiting_kernel),
      SCENARIO(behind_a_launch_that_reaches_its_spin),
      SCENARIO(behind_a_kernel_that_waited_before_the_first_allocation),
      SCENARIO(behind_a_wait_for_a_value),
      SCENARIO(behind_a_waiting_callback),
      SCENARIO(more_than_the_device_has),
      SCENARIO(stays_past_a_hopeless_allocation),
      SCENARIO(reset_device),
      SCENARIO(persistent),
      SCENARIO(measured_million_allocations),
      SCENARIO(measured_pass_over_a_gibibyte),
  };
  return run_scenario(scenarios, COUNT(scenarios), argc, argv);
}
