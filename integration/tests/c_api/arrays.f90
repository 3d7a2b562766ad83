! Uses every procedure of the module. With an argument, it makes a mistake that it does not check for.
program arrays
    use, intrinsic :: iso_c_binding
    use hipskip
    implicit none

    interface
        subroutine launch_assign(x, y, add, n) bind(c)
            import
            type(c_ptr), value :: x, y
            integer(c_int), value :: add, n
        end subroutine
    end interface

    type(hipskip_statistics) :: before = hipskip_statistics(0, 0, 0, 0, 0, 0, 0)

    if (command_argument_count() > 0) call unchecked_mistake()
    call blocks_of_a_mirrored_array()
    call memory_of_its_own()
    call other_types()
    call mistakes()
    print '(a)', 'passed'

contains

    subroutine expect(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (.not. holds) error stop what
    end subroutine

    ! Checks the bytes that have moved since the last call.
    subroutine expect_moved(up, down, what)
        integer, intent(in) :: up, down
        character(*), intent(in) :: what
        type(hipskip_statistics) :: now
        call hipskip_get_statistics(now)
        call expect(now%uploaded_bytes - before%uploaded_bytes == up, 'bytes up: '//what)
        call expect(now%downloaded_bytes - before%downloaded_bytes == down, 'bytes down: '//what)
        before = now
    end subroutine

    subroutine add_to(buffer, add, n)
        type(hipskip_buffer), intent(in) :: buffer
        integer, intent(in) :: add, n
        call launch_assign(hipskip_device(buffer), hipskip_device(buffer), add, n)
    end subroutine

    subroutine blocks_of_a_mirrored_array()
        integer(c_int32_t), allocatable, target :: u(:, :, :)
        integer(c_int32_t), allocatable :: expected(:, :, :)
        type(hipskip_buffer) :: buffer
        type(hipskip_guard) :: guard
        integer :: i
        allocate (u(0:9, -1:6, 6))
        u(:, :, :) = reshape([(i, i = 1, size(u))], shape(u))
        expected = u
        call hipskip_mirror(buffer, u)

        call add_to(buffer, 1, size(u))
        call hipskip_open(guard, buffer, HIPSKIP_READ, lower=[9, -1, 1])
        call expect(all(u(9, :, :) == expected(9, :, :) + 1), 'a face across the rows')
        call hipskip_close(guard)
        call expect_moved(4 * size(u), 4 * 8 * 6, 'a face across the rows')

        call add_to(buffer, 1, size(u))
        call hipskip_open(guard, buffer, HIPSKIP_READ, upper=[9, -1, 6])
        call expect(all(u(:, -1, :) == expected(:, -1, :) + 2), 'a face along the rows')
        call hipskip_close(guard)
        call expect_moved(0, 4 * 10 * 6, 'a face along the rows')

        call add_to(buffer, 1, size(u))
        call hipskip_open(guard, buffer, HIPSKIP_WRITE + HIPSKIP_DISJOINT, [1, 0, 2], [8, 5, 5])
        u(1:8, 0:5, 2:5) = u(1:8, 0:5, 2:5) + 100
        call hipskip_close(guard)
        expected(1:8, 0:5, 2:5) = expected(1:8, 0:5, 2:5) + 100
        call add_to(buffer, 1, size(u))
        call expect_moved(4 * 8 * 6 * 4, 4 * 8 * 6 * 4, 'the interior')

        call hipskip_destroy(buffer)
        call expect(all(u == expected + 4), 'the array after its buffer')
        call expect_moved(0, 4 * size(u), 'the end of the buffer')
    end subroutine

    subroutine memory_of_its_own()
        type(hipskip_buffer) :: first, second
        type(hipskip_guard) :: guard
        integer(c_int32_t), pointer :: values(:, :)
        call hipskip_create(first, 4, [10, 3])
        call hipskip_create(second, 4, [10, 3])
        call add_to(first, 7, 30)
        call hipskip_copy(second, first)
        call hipskip_resize(second, 4)
        call hipskip_open(guard, second, HIPSKIP_READ, lower=[1, 3])
        call c_f_pointer(hipskip_data(guard), values, [10, 2])
        call expect(all(values(:, 1) == 7) .and. all(values(:, 2) == 0), 'a resized copy')
        call hipskip_close(guard)
        call hipskip_zero(first)
        call hipskip_discard(second)
        call hipskip_open(guard, second, HIPSKIP_READ)
        call hipskip_close(guard)
        call hipskip_open(guard, first, HIPSKIP_READ)
        call c_f_pointer(hipskip_data(guard), values, [10, 3])
        call expect(all(values == 0), 'zeros')
        call hipskip_close(guard)
        call expect_moved(0, 40, 'copies, zeros and discards')
        call expect(index(hipskip_reasons(), 'no upload') > 0, 'the reasons')
        call hipskip_destroy(first)
        call hipskip_destroy(second)
    end subroutine

    subroutine other_types()
        type, bind(c) :: pair
            integer(c_int32_t) :: a, b
        end type
        real(c_double), target :: reals(4)
        complex(c_float_complex), target :: number
        type(pair), target :: pairs(4)
        type(hipskip_buffer) :: from, to
        reals = 0
        pairs = pair(0, 0)
        call hipskip_mirror(from, reals)
        call hipskip_mirror_pointer(to, c_loc(pairs), 8, lbound(pairs), ubound(pairs))
        call launch_assign(hipskip_device(from), hipskip_device(to), 3, 8)
        call hipskip_destroy(to)
        call expect(all(pairs%a == 3) .and. all(pairs%b == 3), 'a derived type')
        number = (1, 2)
        call hipskip_mirror(to, number)
        call hipskip_zero(to)
        call hipskip_destroy(to)
        call hipskip_destroy(from)
        call expect(abs(number) < tiny(1.0), 'a scalar')
    end subroutine

    subroutine expect_failure(stat, status, text)
        integer, intent(in) :: stat, status
        character(*), intent(in) :: text
        character(:), allocatable :: message
        message = hipskip_error_message()
        call expect(stat == status .and. index(message, text) > 0, 'a failure about: '//text)
    end subroutine

    subroutine mistakes()
        real(c_float), target :: u(4, 4)
        type(hipskip_buffer) :: buffer, unmade
        type(hipskip_guard) :: guard, second
        integer :: stat
        call hipskip_mirror(buffer, u(1, :), stat)
        call expect_failure(stat, HIPSKIP_STATUS_INVALID_ARGUMENT, 'contiguous')
        call hipskip_mirror(buffer, u)
        call hipskip_set_name(buffer, 'u')
        call hipskip_open(guard, buffer, HIPSKIP_READ, upper=[5, 1], stat=stat)
        call expect_failure(stat, HIPSKIP_STATUS_INVALID_ARGUMENT, 'bounds')
        call hipskip_open(guard, buffer, HIPSKIP_READ, lower=[1], stat=stat)
        call expect_failure(stat, HIPSKIP_STATUS_INVALID_ARGUMENT, 'rank')
        call hipskip_open(guard, unmade, HIPSKIP_READ, stat=stat)
        call expect_failure(stat, HIPSKIP_STATUS_INVALID_ARGUMENT, 'not been made')
        call hipskip_open(guard, buffer, HIPSKIP_WRITE)
        call hipskip_open(second, buffer, HIPSKIP_READ, stat=stat)
        call expect_failure(stat, HIPSKIP_STATUS_CONFLICT, 'buffer `u`')
        call hipskip_close(guard)
        call hipskip_destroy(buffer)
    end subroutine

    subroutine unchecked_mistake()
        type(hipskip_buffer) :: unmade
        call hipskip_zero(unmade)
    end subroutine
end program
