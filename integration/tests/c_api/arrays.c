/* The cases about arrays that the program owns, copies, strided guards and large buffers. cases.c includes them. */

static void a_mirrored_array_stays_in_place_and_ends_up_to_date(void) {
    unsigned words[N];
    hipskip_buffer *mirror, *second;
    hipskip_guard* guard;
    int invalid = HIPSKIP_STATUS_INVALID_ARGUMENT;
    for (int i = 0; i < N; i++) words[i] = i;
    OK(hipskip_buffer_mirror(words, BYTES, &mirror));
    unsigned* on_device = hipskip_buffer_device(mirror);
    OK(run(assign, THROUGH_HIP, NULL, on_device, on_device, 7, 500));
    EXPECT(open_words(mirror, HIPSKIP_WRITE, 9, 1, &guard) == &words[9] && words[9]++ == 16 && has_moved(2000, 4));
    OK(hipskip_guard_close(guard));
    OK(run(assign, THROUGH_HIP, NULL, on_device, on_device, 1, 500));
    FAILS(hipskip_buffer_mirror(words + N - 1, 4, &second), invalid, "already mirrored");
    FAILS(hipskip_buffer_mirror(on_device, 4, &second), invalid, "device memory");
    FAILS(hipskip_buffer_mirror(NULL, 4, &second), invalid, "null");
    FAILS(hipskip_buffer_resize(mirror, 4), invalid, "belongs to the program");
    OK(hipskip_buffer_zero(mirror, BYTES - 4, 4));
    hipskip_buffer_destroy(mirror);
    EXPECT(words[8] == 16 && words[9] == 18 && words[500] == 500 && words[N - 1] == 0 && has_moved(2004, 2004));
    OK(hipskip_buffer_mirror(words, BYTES, &second));
    hipskip_buffer_destroy(second);
}

static void a_copy_and_a_resize_move_nothing(void) {
    hipskip_guard* guard;
    OK(run(assign, THROUGH_HIP, NULL, on_x, on_y, 1, 500));
    OK(hipskip_buffer_copy(x, 400, y, 1600, 800));
    OK(hipskip_buffer_set_name(x, "grown"));
    OK(hipskip_buffer_resize(x, 2 * BYTES));
    EXPECT(hipskip_buffer_size(x) == 2 * BYTES && hipskip_buffer_device(x) != on_x && has_moved(2000, 0));
    EXPECT(word(x, 99) == 99 && word(x, 200) == 5500 && word(x, N) == 0 && has_moved(2000, 0));
    EXPECT(word(x, 100) == 401 && has_moved(2000, 4));
    OK(run(assign, THROUGH_HIP, NULL, hipskip_buffer_device(x), on_y, 0, 200));
    EXPECT(has_moved(2000, 4) && word(y, 199) == 500);
    FAILS(hipskip_buffer_copy(x, 0, x, 4, 8), HIPSKIP_STATUS_INVALID_ARGUMENT, "buffer `grown` overlap");
    FAILS(hipskip_buffer_copy(y, 4, x, 0, BYTES), HIPSKIP_STATUS_INVALID_ARGUMENT, "not within");
    open_words(x, HIPSKIP_READ, 0, 1, &guard);
    FAILS(hipskip_buffer_copy(x, 0, y, 0, 8), HIPSKIP_STATUS_CONFLICT, "read guard");
    FAILS(hipskip_buffer_resize(x, 8), HIPSKIP_STATUS_INVALID_ARGUMENT, "guard");
    OK(hipskip_guard_close(guard));
}

static void a_strided_guard_moves_its_rows_alone(void) {
    hipskip_guard* guard;
    unsigned* column;
    void** data = (void**)&column;
    OK(run(assign, THROUGH_HIP, NULL, on_x, on_y, 1, N));
    OK(hipskip_buffer_open_strided(y, HIPSKIP_WRITE, 12, 4, 40, 100, &guard, data));
    EXPECT(column[990]++ == 994 && has_moved(BYTES, 400));
    set_word(y, 4, 77);
    OK(hipskip_guard_close(guard));
    OK(run(assign, THROUGH_HIP, NULL, on_y, on_x, 0, N));
    EXPECT(word(x, 993) == 995 && word(x, 4) == 77 && word(x, 5) == 6 && has_moved(BYTES + 404, 412));
    int invalid = HIPSKIP_STATUS_INVALID_ARGUMENT;
    FAILS(hipskip_buffer_open_strided(y, HIPSKIP_READ, 0, 8, 4, 2, &guard, data), invalid, "overlap");
    FAILS(hipskip_buffer_open_strided(y, HIPSKIP_READ, 0, 4, 40, 101, &guard, data), invalid, "not within");
    FAILS(hipskip_buffer_open_strided(y, HIPSKIP_READ, 0, 4, SIZE_MAX, 3, &guard, data), invalid, "not within");
}

static void a_disjoint_guard_lets_a_possible_write_run(void) {
    Kernel odd = load("assign_odd");
    hipskip_guard* guard;
    *open_words(y, HIPSKIP_OVERWRITE | HIPSKIP_DISJOINT, 10, 1, &guard) = 42;
    OK(run(odd, THROUGH_HIP, NULL, on_x, on_y, 1, N));
    FAILS(run(assign, THROUGH_HIPSKIP, NULL, on_x, on_y, 1, N), HIPSKIP_STATUS_CONFLICT, "write guard");
    OK(hipskip_guard_close(guard));
    EXPECT(word(y, 9) == 10 && word(y, 10) == 42 && word(y, 12) == 5012);
    OK(run(assign, THROUGH_HIP, NULL, on_y, on_x, 0, N));
    EXPECT(word(x, 10) == 42);
    hipskip_kernel_destroy(odd.own);
}

static void a_guard_left_open_never_gives_old_values(void) {
    hipskip_guard *guard, *table_guard;
    unsigned seen;
    unsigned* words = open_words(x, HIPSKIP_WRITE, 0, N, &guard);
    for (unsigned round = 0; round < 3; round++) {
        words[3] = 100 * round;
        OK(run(assign, THROUGH_HIP, NULL, on_x, on_y, 1, N));
        OK(hipMemcpy(&seen, on_x + 3, 4, DEFAULT_DIRECTION));
        EXPECT(word(y, 3) == 100 * round + 1 && seen == 100 * round);
    }
    /* A named write is refused, and the next look says so. */
    EXPECT(run(assign, THROUGH_HIP, NULL, on_y, on_x, 1, N) == ILLEGAL_STATE);
    FAILS(hipMemcpy(&seen, on_x + 3, 4, DEFAULT_DIRECTION), ILLEGAL_STATE, "old values");
    hipGetLastError();
    /* A write through a table in plain memory is not named, and arrives under both kinds of guard. */
    Kernel through = load("assign_through");
    unsigned *pointers[] = {on_y, on_x, on_y}, **table, add = 5, n = N;
    OK(hipMalloc(&table, sizeof pointers));
    OK(hipMemcpy(table, pointers, sizeof pointers, DEFAULT_DIRECTION));
    unsigned* read = open_words(y, HIPSKIP_READ, 0, N, &table_guard);
    for (int first = 0; first < 2; first++) {
        unsigned** pair = table + first;
        OK(launch(through, THROUGH_HIP, NULL, N, (const void*[]){&pair, &add, &n}, NULL, 3));
    }
    OK(hipDeviceSynchronize());
    EXPECT(words[3] == 206 && read[3] == 211);
    OK(hipskip_guard_close(guard));
    OK(hipskip_guard_close(table_guard));
    EXPECT(word(x, 3) == 206 && word(y, 3) == 211);
    OK(hipFree(table));
    hipskip_kernel_destroy(through.own);
}

static void a_buffer_whose_pointer_was_never_asked_for_is_out_of_reach(void) {
    Kernel through = load("assign_through");
    hipskip_buffer* hidden = counting_from(0);
    unsigned *pointers[] = {on_x, on_y}, **table, add = 5, n = N;
    OK(hipMalloc(&table, sizeof pointers));
    OK(hipMemcpy(table, pointers, sizeof pointers, DEFAULT_DIRECTION));
    OK(launch(through, THROUGH_HIP, NULL, N, (const void*[]){&table, &add, &n}, NULL, 3));
    EXPECT(word(hidden, 1) == 1 && has_moved(2 * BYTES, 0));
    pointers[0] = hipskip_buffer_device(hidden);
    set_word(hidden, 1, 70);
    OK(hipMemcpy(table, pointers, sizeof pointers, DEFAULT_DIRECTION));
    OK(launch(through, THROUGH_HIP, NULL, N, (const void*[]){&table, &add, &n}, NULL, 3));
    EXPECT(word(y, 1) == 75);
    OK(hipFree(table));
    hipskip_buffer_destroy(hidden);
    hipskip_kernel_destroy(through.own);
}

/* For --verify, which has to notice. */
static void write_through_a_closed_guard(void) {
    hipskip_guard* guard;
    OK(hipskip_buffer_set_name(x, "input"));
    unsigned* words = open_words(x, HIPSKIP_WRITE, 0, N, &guard);
    OK(hipskip_guard_close(guard));
    OK(run(assign, THROUGH_HIP, NULL, on_x, on_y, 1, N));
    words[10]++;
    OK(run(assign, THROUGH_HIP, NULL, on_x, on_y, 1, N));
}

/* For the report, which has to name the buffers and the marked lines. */
static void move_named_buffers(void) {
    hipskip_guard* guard;
    void* data;
    OK(hipskip_buffer_set_name(x, "input"));
    OK(hipskip_buffer_set_name(y, "output"));
    OK(hipMemcpyAsync(on_y, on_x, BYTES, DEFAULT_DIRECTION, NULL));   /* uploads input */
    OK(hipskip_buffer_open(y, HIPSKIP_READ, 0, 2000, &guard, &data)); /* downloads output */
    OK(hipskip_guard_close(guard));
}
