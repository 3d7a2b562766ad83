// Loops that copy one array around a short kernel, so that nearly all their time is the copies'.
//
//   copies                              lists the workloads
//   copies WORKLOAD BYTES STEPS [edited]  prints the modelled seconds of the first ten steps and of all
//
// The edited version moves only what its author knows to have changed. Changing the array takes no time in either.
#include "loop.h"

#include <stdbool.h>

enum { PAGE = 4096, ITEMS = 256, CALL_NS = 8000 };

static size_t size, words;
static bool is_edited;
static int *host, *device, *result;
static int results[ITEMS];

static void native_blend(const void* packed) {
  const struct { int *weights, *in, *out, n; }* arguments = packed;
  size_t bytes = arguments->n * sizeof(int);
  const unsigned* weights = modelled_pass(arguments->weights, bytes);
  const unsigned* in = modelled_pass(arguments->in, bytes);
  unsigned* out = modelled_pass(arguments->out, bytes);
  for (int index = 0; index < arguments->n; index++) out[index] = weights[index] * in[index] + 1;
}

static void upload(size_t offset, size_t bytes) { HIP(hipMemcpy((char*)device + offset, (char*)host + offset, bytes, UP)); }
static void launch(void) { HIP(LAUNCH(blend, ITEMS, 0, &device, &device, &result, INT(ITEMS))); }

// Adds 1 to every `stride`th of the words from `first` up to `end`.
static void change(size_t first, size_t end, size_t stride) {
  if (getenv("MODELLED_DRY")) return;
  for (size_t index = first; index < end; index += stride) host[index]++;
}

static void change_unclocked(size_t first, size_t end, size_t stride) {
  modelled_pause();
  change(first, end, stride);
  modelled_resume();
}

static void unchanged(int step) {
  if (!is_edited || step == 0) upload(0, size);
  launch();
}

static void round_trip(int step) {
  unchanged(step);
  if (!is_edited) HIP(hipMemcpy(host, device, size, DOWN));
}

static void allocating_wrapper(int step) {
  if (!is_edited) {
    HIP(hipFree(device));
    device = device_array(words);
  }
  unchanged(step);
  HIP(hipMemcpy(results, result, sizeof results, DOWN));
}

static void all_changing(int step) {
  change_unclocked(0, words, 1);
  upload(0, size);
  launch();
}

static void one_percent_in_one_block(int step) {
  size_t count = words / 100;
  size_t first = step * 37 % 100 * count;
  change_unclocked(first, first + count, 1);
  if (is_edited && step > 0) {
    upload(first * sizeof(int), count * sizeof(int));
  } else {
    upload(0, size);
  }
  launch();
}

static void one_percent_of_pages(int step) {
  size_t pages = size / PAGE;
  size_t first_page = step * 37 % (pages < 100 ? pages : 100);
  modelled_pause();
  for (size_t page = first_page; page < pages; page += 100) change(page * PAGE / sizeof(int), (page + 1) * PAGE / sizeof(int), 1);
  bool pieces_pay = is_edited && CALL_NS * atof(getenv("MODELLED_LINK")) < 99 * PAGE;
  modelled_resume();
  if (step > 0 && (pieces_pay || (is_edited && pages < 100))) {
    for (size_t page = first_page; page < pages; page += 100) upload(page * PAGE, PAGE);
  } else {
    upload(0, size);
  }
  launch();
}

static void one_percent_of_words(int step) {
  change_unclocked(step * 37 % 100, words, 100);
  upload(0, size);
  launch();
}

static const Workload workloads[] = {
    WORKLOAD(unchanged),
    WORKLOAD(round_trip),
    WORKLOAD(allocating_wrapper),
    WORKLOAD(all_changing),
    WORKLOAD(one_percent_in_one_block),
    WORKLOAD(one_percent_of_pages),
    WORKLOAD(one_percent_of_words),
};

// Starts the runtime, and has it load the kernel, as a program has by the time that it reaches its loop.
static void start(void) {
  modelled_define(blend, "8884", native_blend);
  register_kernels();
  host = host_array(words, 0);
  if (!getenv("MODELLED_DRY")) noise(host, words, 1);
  device = device_array(words);
  result = device_array(ITEMS);
  HIP(hipMemcpy(result, results, sizeof results, UP));
  launch();
  HIP(hipMemcpy(results, result, sizeof results, DOWN));
}

int main(int argc, char** argv) {
  Step* step = choose_workload(workloads, COUNT(workloads), argc, argv);
  size = atol(argv[2]);
  words = size / sizeof(int);
  is_edited = argc > 4;
  start();
  time_loop(step, atoi(argv[3]));
  EXPECT(getenv("MODELLED_DRY") || memcmp(modelled_peek(device), host, size) == 0);
}
