// random SEED THREADS: makes random HIP calls and prints a digest of every status, last error and byte that it sees.
//
// The calls have no races, so the digest does not depend on when the device runs. They come in short loops, so that
// copies repeat, with stray calls in between.
#include "hip.h"

#include <pthread.h>

enum { N = 1 << 13, BUFFERS = 3, STREAMS = 6, LOOPS = 25, IDLE = -1 };
enum { UPLOAD, DOWNLOAD, KERNEL, FILL, BETWEEN, SCRIBBLE, CALLBACK, WAIT, RENEW, MISTAKE, GRAPH, KINDS };

// `busy` is the stream of the last work that used it, which ran after all the work before.
typedef struct { int *memory, busy; } Buffer;
typedef struct { int kind, device, other, host, stream, first, count, way, rows, width; } Action;
typedef struct {
  uint64_t random, digest;
  int alone;
  Stream streams[STREAMS];  // null, per-thread, two blocking, two non-blocking
  Event event;
  Buffer device[BUFFERS], host[2 * BUFFERS];  // the host's odd ones are pinned
} Thread;

static int below(Thread* t, int limit) {
  t->random = t->random * 6364136223846793005u + 1442695040888963407u;
  return (t->random >> 33) % limit;
}
static void note(Thread* t, uint64_t value) { t->digest = (t->digest ^ value) * 0x100000001b3u + (t->digest >> 29); }

static void finished(Thread* t, int stream) {
  for (int i = 0; i < 3 * BUFFERS; i++) {
    Buffer* buffer = i < BUFFERS ? &t->device[i] : &t->host[i - BUFFERS];
    if (buffer->busy == stream || stream == IDLE) buffer->busy = IDLE;
  }
}

static void wait_for_stream(Thread* t, int stream) {
  int way = below(t, 8);
  if (way == 0) note(t, hipDeviceSynchronize());
  else if (way == 1) while (hipStreamQuery(t->streams[stream]) == NOT_READY) {}
  else if (way < 4) note(t, hipEventRecord(t->event, t->streams[stream])), note(t, hipEventSynchronize(t->event));
  else note(t, hipStreamSynchronize(t->streams[stream]));
  finished(t, way == 0 ? IDLE : stream);
}

// Orders work that is about to be queued on `stream` after the buffer's last use.
static int* use(Thread* t, Buffer* buffer, int stream) {
  int last = buffer->busy, implicit = (last == 0 && stream < 4) || (stream == 0 && last < 4);
  if (last != IDLE && last != stream && !(implicit && below(t, 8))) {
    if (below(t, 2)) wait_for_stream(t, last);
    else note(t, hipEventRecord(t->event, t->streams[last])), note(t, hipStreamWaitEvent(t->streams[stream], t->event, 0));
  }
  return buffer->memory;
}

static int* look(Thread* t, Buffer* buffer) {
  if (buffer->busy != IDLE) wait_for_stream(t, buffer->busy);
  for (int i = 0; i < N; i++) note(t, buffer->memory[i]);
  return buffer->memory;
}

static Action choose(Thread* t) {
  static const int kinds[] = {UPLOAD, UPLOAD, UPLOAD, UPLOAD, DOWNLOAD, DOWNLOAD, DOWNLOAD, KERNEL, KERNEL, WAIT};
  static const int shapes[][2] = {{0, N}, {0, N}, {0, N}, {0, N / 2}, {N / 2, N / 2}, {N / 4, N / 2}, {N - 1, 1}};
  Action a = {.kind = below(t, 4) ? kinds[below(t, COUNT(kinds))] : below(t, KINDS)};
  a.device = below(t, BUFFERS), a.other = below(t, BUFFERS), a.stream = below(t, STREAMS), a.way = below(t, 60);
  a.host = below(t, 4) ? 2 * a.device + below(t, 2) : below(t, 2 * BUFFERS);
  int shape = below(t, COUNT(shapes) + 2);
  a.first = shape < COUNT(shapes) ? shapes[shape][0] : below(t, N);
  a.count = shape < COUNT(shapes) ? shapes[shape][1] : 1 + below(t, N - a.first);
  if (below(t, 4) == 0 && a.count >= 8) a.rows = 2 + below(t, 7), a.width = 1 + below(t, a.count / a.rows);
  return a;
}

static void copy(Thread* t, Action a) {
  int queued = a.way % 3 == 0, kind = a.way % 5 ? (a.kind == UPLOAD ? UP : DOWN) : ANY_KIND;
  Buffer *device = &t->device[a.device], *host = &t->host[a.host];
  Stream stream = t->streams[a.stream];
  int *there = use(t, device, a.stream) + a.first, *here = use(t, host, a.stream) + a.first;
  void *to = a.kind == UPLOAD ? there : here, *from = a.kind == UPLOAD ? here : there;
  size_t size = a.count * sizeof(int);
  if (a.rows) {
    size_t width = a.width * sizeof(int), pitch = a.count / a.rows * sizeof(int), host_pitch = a.way % 2 ? pitch : width;
    size_t to_pitch = a.kind == UPLOAD ? pitch : host_pitch, from_pitch = a.kind == UPLOAD ? host_pitch : pitch;
    queued |= a.stream != 0;
    note(t, queued ? hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, a.rows, kind, stream)
                   : hipMemcpy2D(to, to_pitch, from, from_pitch, width, a.rows, kind));
  } else note(t, queued ? hipMemcpyAsync(to, from, size, kind, stream) : a.stream == 0 ? hipMemcpy(to, from, size, kind)
          : a.stream == 1 ? hipMemcpy_spt(to, from, size, kind) : hipMemcpyWithStream(to, from, size, kind, stream));
  device->busy = a.stream;
  host->busy = queued && a.host % 2 ? a.stream : IDLE;
  if (!queued) finished(t, a.stream);
  if (host->busy == IDLE) look(t, host);
}

static void launch(Thread* t, Action a) {
  Buffer *target = a.way % 7 ? &t->device[a.device] : &t->host[a.host | 1], *source = &t->device[a.other];
  Stream stream = t->streams[a.stream];
  int *out = use(t, target, a.stream) + a.first, *in = use(t, source, a.stream) + a.first, value = below(t, 3);
  note(t, a.way % 3 == 0 ? LAUNCH(add, a.count, stream, &out, &a.count, &value)
          : a.way % 3 == 1 ? LAUNCH(fill, a.count, stream, &out, &a.count, &value)
                           : LAUNCH(blend, a.count, stream, &in, &in, &out, &a.count));
  target->busy = source->busy = a.stream;
}

static void bump(void* value) { ++*(unsigned*)value; }

static void renew(Thread* t, Action a) {
  Buffer* device = &t->device[a.device];
  note(t, hipFree(device->memory));
  finished(t, IDLE);
  if (t->alone && a.way % 6 == 0) note(t, hipMemset(device->memory, 0, 4));
  device->memory = device_array(N);
  a.kind = UPLOAD, a.first = 0, a.count = N, a.rows = 0;
  copy(t, a);
}

static void graph(Thread* t, Action a) {
  void *graph, *exec;
  int* out = use(t, &t->device[a.device], a.stream) + a.first;
  Stream capturing = new_stream(1);
  HIP(hipStreamBeginCapture(capturing, 0) || LAUNCH(add, a.count, capturing, &out, &a.count, INT(1)));
  HIP(hipStreamEndCapture(capturing, &graph) || hipGraphInstantiate(&exec, graph, 0, 0, 0));
  HIP(hipGraphLaunch(exec, t->streams[a.stream]) || hipStreamDestroy(capturing));
  t->device[a.device].busy = a.stream;
}

static void perform(Thread* t, Action a) {
  Buffer *device = &t->device[a.device], *other = &t->device[a.other], *pinned = &t->host[a.host | 1];
  Stream stream = t->streams[a.stream];
  switch (a.kind) {
    case UPLOAD: case DOWNLOAD: copy(t, a); break;
    case KERNEL: launch(t, a); break;
    case FILL:
      note(t, hipMemsetAsync(use(t, device, a.stream) + a.first, a.way, a.count * sizeof(int), stream));
      device->busy = a.stream;
      break;
    case BETWEEN: {
      if (device == other) break;
      int *to = use(t, device, a.stream) + a.first, *from = use(t, other, a.stream);
      note(t, hipMemcpyAsync(to, from, a.count * sizeof(int), ACROSS, stream));
      device->busy = other->busy = a.stream;
      break;
    }
    case SCRIBBLE: look(t, &t->host[a.host])[below(t, N)] ^= 1; break;
    case CALLBACK:
      note(t, hipLaunchHostFunc(stream, bump, use(t, pinned, a.stream) + a.first));
      pinned->busy = a.stream;
      break;
    case WAIT: wait_for_stream(t, a.stream); break;
    case RENEW: renew(t, a); break;
    case MISTAKE:
      note(t, a.way % 3 == 0 ? hipMemcpyAsync(device->memory + 1, pinned->memory, N * sizeof(int), UP, stream)
              : a.way % 3 == 1 ? hipMemcpy(pinned->memory, device->memory, N * sizeof(int), 77)
              : a.way % 2 ? hipMemcpy2D(device->memory, 508, pinned->memory, 512, 512, 8, UP) : hipSetDevice(99));
      break;
    // A capture makes the blocking copies of other threads fail.
    case GRAPH: if (t->alone) graph(t, a); break;
  }
  note(t, below(t, 4) ? hipPeekAtLastError() : hipGetLastError());
}

static void* run(void* thread) {
  Thread* t = thread;
  t->streams[1] = PER_THREAD;
  for (int i = 2; i < STREAMS; i++) t->streams[i] = new_stream(i >= 4);
  HIP(hipEventCreate(&t->event));
  for (int i = 0; i < 2 * BUFFERS; i++) t->host[i] = (Buffer){noise(host_array(N, i % 2), N, i / 2), IDLE};
  for (int i = 0; i < BUFFERS; i++) {
    t->device[i] = (Buffer){device_array(N), IDLE};
    HIP(hipMemcpy(t->device[i].memory, t->host[2 * i].memory, N * sizeof(int), UP));
  }
  for (int loop = 0; loop < LOOPS; loop++) {
    Action body[6];
    int length = 1 + below(t, COUNT(body));
    for (int i = 0; i < length; i++) body[i] = choose(t);
    for (int i = 0, times = 2 + below(t, 10); i < times * length; i++) {
      perform(t, body[i % length]);
      if (below(t, 8) == 0) perform(t, choose(t));
    }
  }
  for (int i = 0; i < 2 * BUFFERS; i++) look(t, &t->host[i]);
  for (int i = 0; i < BUFFERS; i++) copy(t, (Action){.kind = DOWNLOAD, .device = i, .count = N, .way = 1});
  return NULL;
}

int main(int argc, char** argv) {
  static Thread threads[16];
  pthread_t handles[COUNT(threads)];
  int count = atoi(argv[2]);
  register_kernels();
  for (int i = 0; i < count; i++) {
    threads[i] = (Thread){.random = atoll(argv[1]) * COUNT(threads) + i, .alone = count == 1};
    pthread_create(&handles[i], 0, run, &threads[i]);
  }
  for (int i = 0; i < count; i++) pthread_join(handles[i], 0), printf("%016lx\n", threads[i].digest);
}
