// A loop in which the host reads a whole array after a kernel that might have written any of it.
//
//   looks                                lists the workloads
//   looks WORKLOAD BYTES STEPS [alone]   prints the modelled seconds of the first ten steps and of all
//
// Built with -DBUFFERS, the array is a buffer. Otherwise it is downloaded to pinned memory in every step. With `alone`, the
// process has one core, as an MPI rank often has.
#include "loop.h"

#include <sched.h>

enum { ITEMS = 256 };

static size_t words;
static int *device, *place, **table;
static Step* launch;

#ifdef BUFFERS
#include <hipskip.h>

static hipskip_buffer* buffer;
static hipskip_guard* guard;

static int* open_array(hipskip_access access) {
  void* data;
  HIP(hipskip_buffer_open(buffer, access, 0, words * sizeof(int), &guard, &data));
  return data;
}

static void create_array(void) {
  HIP(hipskip_buffer_create(NULL, words * sizeof(int), &buffer));
  device = hipskip_buffer_device(buffer);
  noise(open_array(HIPSKIP_OVERWRITE), words, 1);
  HIP(hipskip_guard_close(guard));
}

static const int* begin_look(void) { return open_array(HIPSKIP_READ); }
static void end_look(void) { HIP(hipskip_guard_close(guard)); }
#else
static int* host;

static void create_array(void) {
  host = noise(host_array(words, 1), words, 1);
  device = device_array(words);
  HIP(hipMemcpy(device, host, words * sizeof(int), UP));
}

static const int* begin_look(void) {
  HIP(hipMemcpy(host, device, words * sizeof(int), DOWN));
  return host;
}

static void end_look(void) {}
#endif

static void native_fill_through_table(const void* packed) {
  const struct { int **table, n, value; }* arguments = packed;
  int** pointers = modelled_pass(arguments->table, 2 * sizeof(int*));
  int* out = modelled_pass(pointers[1], arguments->n * sizeof(int));
  for (int index = 0; index < arguments->n; index++) out[index] = arguments->value;
}

static void native_scatter(const void* packed) {
  const struct { int *out, *index, value; }* arguments = packed;
  const int* index = modelled_pass(arguments->index, sizeof(int));
  *(int*)modelled_pass(arguments->out + *index, sizeof(int)) = arguments->value;
}

static void fill_through(int* target, int count, int value) {
  int* pointers[2] = {NULL, target};
  HIP(hipMemcpy(table, pointers, sizeof pointers, UP));
  HIP(LAUNCH(fill_through_table, count, 0, &table, &count, &value));
}

static void writes_elsewhere(int step) { fill_through(place, ITEMS, step); }
static void writes_everything(int step) { fill_through(device, words, step); }

static void writes_one_value(int step) {
  HIP(hipMemcpy(place, INT(step * 1000003u % words), sizeof(int), UP));
  HIP(LAUNCH(scatter, 1, 0, &device, &place, &step));
}

static const Workload workloads[] = {
    WORKLOAD(writes_elsewhere),
    WORKLOAD(writes_one_value),
    WORKLOAD(writes_everything),
};

static void keep_to_one_core(void) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  EXPECT(sched_setaffinity(0, sizeof cores, &cores) == 0);
}

// Uploads the array, and has the runtime load both kernels, as a program has by the time that it reaches its loop.
static void start(void) {
  modelled_define(fill_through_table, "844", native_fill_through_table);
  modelled_define(scatter, "884", native_scatter);
  register_kernels();
  create_array();
  place = device_array(ITEMS);
  HIP(hipMalloc(&table, 2 * sizeof(int*)));
  writes_one_value(0);
  writes_elsewhere(0);
  HIP(hipDeviceSynchronize());
}

static void launch_and_look(int step) {
  launch(step);
  const int* values = begin_look();
  modelled_pause();
  EXPECT(memcmp(values, modelled_peek(device), words * sizeof(int)) == 0);
  modelled_resume();
  end_look();
}

int main(int argc, char** argv) {
  launch = choose_workload(workloads, COUNT(workloads), argc, argv);
  words = atol(argv[2]) / sizeof(int);
  if (argc > 4) keep_to_one_core();
  start();
  time_loop(launch_and_look, atoi(argv[3]));
}
