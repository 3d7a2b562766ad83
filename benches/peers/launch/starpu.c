// Task submission alone: the workers are paused, so scheduling and running the tasks are left out.
#include <starpu.h>

#include "measure.h"

static starpu_data_handle_t handles[8];
static struct starpu_codelet codelet;

static void nothing(void* buffers[], void* argument) {}

static void launch(int buffers) {
    struct starpu_task* task = starpu_task_create();
    task->cl = &codelet;
    for (int i = 0; i < buffers; i++) task->handles[i] = handles[i];
    if (starpu_task_submit(task)) abort();
}

static void drain(void) {
    starpu_resume();
    starpu_task_wait_for_all();
    starpu_pause();
}

int main(int argc, char** argv) {
    int buffers = atoi(argv[1]);
    static float arrays[8][ELEMENTS];
    if (starpu_init(NULL)) abort();
    codelet = (struct starpu_codelet){.cpu_funcs = {nothing}, .nbuffers = buffers};
    for (int i = 0; i < buffers; i++) {
        codelet.modes[i] = i == 0 ? STARPU_W : STARPU_R;
        starpu_vector_data_register(&handles[i], STARPU_MAIN_RAM, (uintptr_t)arrays[i], ELEMENTS, sizeof(float));
    }
    starpu_pause();
    measure(buffers, atoi(argv[2]));
    starpu_resume();
    for (int i = 0; i < buffers; i++) starpu_data_unregister(handles[i]);
    starpu_shutdown();
}
