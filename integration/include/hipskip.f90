! Mirrored arrays for Fortran programs that launch HIP kernels: a thin Fortran 2018 layer over hipskip.h.
! Compile this file with the program, and link libhipskip ahead of libamdhip64.
!
!     call hipskip_mirror(buffer, u)                  ! u stays where it is
!     call relax(hipskip_device(buffer), n)           ! a kernel: uploads what it reads
!     call hipskip_open(guard, buffer, HIPSKIP_READ)  ! waits, and downloads what it wrote
!     print *, sum(u)
!     call hipskip_close(guard)
!
! A subroutine that fails sets `stat` to a hipskip_status other than 0, or stops the program if it was given none.
module hipskip
    use, intrinsic :: iso_c_binding
    implicit none
    private

    public :: hipskip_mirror, hipskip_mirror_pointer, hipskip_create, hipskip_destroy, hipskip_device, hipskip_set_name
    public :: hipskip_open, hipskip_close, hipskip_data, hipskip_discard, hipskip_zero, hipskip_copy, hipskip_resize
    public :: hipskip_get_statistics, hipskip_reasons, hipskip_error_message
    public :: hipskip_malloc, hipskip_free

    integer(c_int32_t), parameter, public :: HIPSKIP_READ = 1, HIPSKIP_WRITE = 2, HIPSKIP_OVERWRITE = 3
    ! Added to an access: a promise that no work uses the guard's elements while it is open.
    integer(c_int32_t), parameter, public :: HIPSKIP_DISJOINT = 256
    integer, parameter, public :: HIPSKIP_STATUS_OK = 0, HIPSKIP_STATUS_INVALID_ARGUMENT = 1, &
        HIPSKIP_STATUS_LAUNCHES_UNSEEN = 2, HIPSKIP_STATUS_CONFLICT = 3, HIPSKIP_STATUS_EARLIER_FAILURE = 4, &
        HIPSKIP_STATUS_BAD_MODULE = 5, HIPSKIP_STATUS_OUT_OF_MEMORY = 6, HIPSKIP_STATUS_DEVICE_ERROR = 7, &
        HIPSKIP_STATUS_DEVICE_LOST = 8, HIPSKIP_STATUS_INTERNAL_ERROR = 9

    ! An array with one copy on the host and one on the device.
    type, public :: hipskip_buffer
        type(c_ptr) :: handle = c_null_ptr  ! for the functions of hipskip.h
        integer(c_size_t), private :: element_bytes = 0
        integer(c_size_t), allocatable, private :: lower(:), extents(:)
    end type

    ! The host's access to a block of a buffer.
    type, public :: hipskip_guard
        private
        type(c_ptr), allocatable :: handles(:)
        type(c_ptr) :: first = c_null_ptr
    end type

    type, public, bind(c) :: hipskip_statistics
        integer(c_int64_t) :: launches, uploaded_bytes, downloaded_bytes, skipped_upload_bytes, &
            skipped_download_bytes, waits, skipped_waits
    end type

    ! Makes a buffer whose host side is `array`, which is contiguous and has the TARGET or POINTER attribute.
    interface hipskip_mirror
        module procedure mirror_float, mirror_double, mirror_int32, mirror_int64, mirror_float_complex, &
            mirror_double_complex
    end interface

    ! The cause of this thread's last failure, if this module found it and not the library.
    character(200) :: own_message = ''
    !$omp threadprivate(own_message)

    abstract interface
        integer(c_int) function on_range(buffer, offset, bytes) bind(c)
            import
            type(c_ptr), value :: buffer
            integer(c_size_t), value :: offset, bytes
        end function
        integer(c_int) function making(host, bytes, buffer) bind(c)
            import
            type(c_ptr), value :: host
            integer(c_size_t), value :: bytes
            type(c_ptr), intent(out) :: buffer
        end function
    end interface

    procedure(on_range), bind(c, name='hipskip_buffer_discard') :: c_discard
    procedure(on_range), bind(c, name='hipskip_buffer_zero') :: c_zero
    procedure(making), bind(c, name='hipskip_buffer_create') :: c_create
    procedure(making), bind(c, name='hipskip_buffer_mirror') :: c_mirror

    interface
        ! Paged memory, for c_f_pointer and for kernels alike. The result is null after a failure.
        type(c_ptr) function hipskip_malloc(bytes) bind(c)
            import
            integer(c_size_t), value :: bytes
        end function
        ! Gives a hipskip_status.
        integer(c_int) function hipskip_free(memory) bind(c)
            import
            type(c_ptr), value :: memory
        end function
        subroutine c_destroy(buffer) bind(c, name='hipskip_buffer_destroy')
            import
            type(c_ptr), value :: buffer
        end subroutine
        integer(c_size_t) function c_size(buffer) bind(c, name='hipskip_buffer_size')
            import
            type(c_ptr), value :: buffer
        end function
        type(c_ptr) function c_device(buffer) bind(c, name='hipskip_buffer_device')
            import
            type(c_ptr), value :: buffer
        end function
        integer(c_int) function c_set_name(buffer, name) bind(c, name='hipskip_buffer_set_name')
            import
            type(c_ptr), value :: buffer
            character(kind=c_char), intent(in) :: name(*)
        end function
        integer(c_int) function c_resize(buffer, bytes) bind(c, name='hipskip_buffer_resize')
            import
            type(c_ptr), value :: buffer
            integer(c_size_t), value :: bytes
        end function
        integer(c_int) function c_copy(to, to_offset, from, from_offset, bytes) bind(c, name='hipskip_buffer_copy')
            import
            type(c_ptr), value :: to, from
            integer(c_size_t), value :: to_offset, from_offset, bytes
        end function
        integer(c_int) function c_open(buffer, access, offset, width, pitch, rows, guard, first) &
            bind(c, name='hipskip_buffer_open_strided')
            import
            type(c_ptr), value :: buffer
            integer(c_int32_t), value :: access
            integer(c_size_t), value :: offset, width, pitch, rows
            type(c_ptr), intent(out) :: guard, first
        end function
        integer(c_int) function c_close(guard) bind(c, name='hipskip_guard_close')
            import
            type(c_ptr), value :: guard
        end function
        integer(c_int) function c_get_statistics(statistics) bind(c, name='hipskip_get_statistics')
            import
            type(hipskip_statistics), intent(out) :: statistics
        end function
        integer(c_int) function c_get_reasons(text) bind(c, name='hipskip_get_reasons')
            import
            type(c_ptr), intent(out) :: text
        end function
        type(c_ptr) function c_error_message() bind(c, name='hipskip_error_message')
            import
        end function
        integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
            import
            type(c_ptr), value :: text
        end function
    end interface

contains

    ! As hipskip_mirror, for an array of any type at `first`, with these bounds.
    subroutine hipskip_mirror_pointer(buffer, first, element_bytes, lower, upper, stat)
        type(hipskip_buffer), intent(out) :: buffer
        type(c_ptr), intent(in) :: first
        integer, intent(in) :: element_bytes, lower(:), upper(:)
        integer, intent(out), optional :: stat
        call make(c_mirror, buffer, first, element_bytes, lower, upper, stat)
    end subroutine

    ! Makes a buffer of zeros in memory of its own, which hipskip_data gives.
    subroutine hipskip_create(buffer, element_bytes, extents, stat)
        type(hipskip_buffer), intent(out) :: buffer
        integer, intent(in) :: element_bytes, extents(:)
        integer, intent(out), optional :: stat
        call make(c_create, buffer, c_null_ptr, element_bytes, spread(1, 1, size(extents)), extents, stat)
    end subroutine

    ! Ends a buffer. A mirrored array is left with its newest values.
    subroutine hipskip_destroy(buffer)
        type(hipskip_buffer), intent(inout) :: buffer
        call c_destroy(buffer%handle)
        buffer = hipskip_buffer()
    end subroutine

    ! The pointer for kernels, libraries and HIP calls. Asking for it moves nothing.
    type(c_ptr) function hipskip_device(buffer)
        type(hipskip_buffer), intent(in) :: buffer
        hipskip_device = c_device(buffer%handle)
    end function

    ! Names a buffer in errors and reports.
    subroutine hipskip_set_name(buffer, name, stat)
        type(hipskip_buffer), intent(in) :: buffer
        character(*), intent(in) :: name
        integer, intent(out), optional :: stat
        call check(c_set_name(buffer%handle, trim(name)//c_null_char), stat)
    end subroutine

    ! Opens the block from the indexes `lower` to `upper` to the host. Each defaults to the array's own bound.
    subroutine hipskip_open(guard, buffer, access, lower, upper, stat)
        type(hipskip_guard), intent(out) :: guard
        type(hipskip_buffer), intent(in) :: buffer
        integer(c_int32_t), intent(in) :: access
        integer, intent(in), optional :: lower(:), upper(:)
        integer, intent(out), optional :: stat
        if (.not. c_associated(buffer%handle)) then
            call refuse('the buffer has not been made', stat)
        else if (has_other_rank(buffer, lower) .or. has_other_rank(buffer, upper)) then
            call refuse('the block has another rank than its array', stat)
        else
            block
                integer(c_size_t) :: skipped(size(buffer%extents)), counts(size(buffer%extents))
                skipped = 0
                if (present(lower)) skipped = lower - buffer%lower
                counts = buffer%extents - skipped
                if (present(upper)) counts = upper - buffer%lower + 1 - skipped
                if (any(counts <= 0)) then
                    call check(HIPSKIP_STATUS_OK, stat)
                else if (any(skipped < 0 .or. skipped + counts > buffer%extents)) then
                    call refuse('the block is not within the bounds of its array', stat)
                else
                    call check(open_block(guard, buffer, access, skipped, counts), stat)
                end if
            end block
        end if
    end subroutine

    ! The address of a guard's first element, for c_f_pointer. A mirrored array is used by its own name instead.
    type(c_ptr) function hipskip_data(guard)
        type(hipskip_guard), intent(in) :: guard
        hipskip_data = guard%first
    end function

    ! Ends the host's access.
    subroutine hipskip_close(guard, stat)
        type(hipskip_guard), intent(inout) :: guard
        integer, intent(out), optional :: stat
        call check(close_all(guard), stat)
    end subroutine

    ! Says that a buffer's values no longer matter, so that they are not copied either way.
    subroutine hipskip_discard(buffer, stat)
        type(hipskip_buffer), intent(in) :: buffer
        integer, intent(out), optional :: stat
        call check(c_discard(buffer%handle, 0_c_size_t, c_size(buffer%handle)), stat)
    end subroutine

    ! Sets a buffer to zero without a copy.
    subroutine hipskip_zero(buffer, stat)
        type(hipskip_buffer), intent(in) :: buffer
        integer, intent(out), optional :: stat
        call check(c_zero(buffer%handle, 0_c_size_t, c_size(buffer%handle)), stat)
    end subroutine

    ! Copies a buffer to another of the same size, on the sides that hold its values.
    subroutine hipskip_copy(to, from, stat)
        type(hipskip_buffer), intent(in) :: to, from
        integer, intent(out), optional :: stat
        if (c_size(to%handle) /= c_size(from%handle)) then
            call refuse('the buffers of a copy differ in size', stat)
        else
            call check(c_copy(to%handle, 0_c_size_t, from%handle, 0_c_size_t, c_size(from%handle)), stat)
        end if
    end subroutine

    ! Changes the last extent of a buffer from hipskip_create. New elements are zero, and its device pointer changes.
    subroutine hipskip_resize(buffer, extent, stat)
        type(hipskip_buffer), intent(inout) :: buffer
        integer, intent(in) :: extent
        integer, intent(out), optional :: stat
        integer(c_size_t), allocatable :: extents(:)
        integer(c_int) :: status
        if (.not. c_associated(buffer%handle)) then
            call refuse('the buffer has not been made', stat)
            return
        end if
        allocate (extents, source=buffer%extents)
        extents(size(extents)) = max(extent, 0)
        status = c_resize(buffer%handle, buffer%element_bytes * product(extents))
        if (status == HIPSKIP_STATUS_OK) buffer%extents = extents
        call check(status, stat)
    end subroutine

    ! The copies and waits made and skipped for the buffers of the current device.
    subroutine hipskip_get_statistics(statistics, stat)
        type(hipskip_statistics), intent(out) :: statistics
        integer, intent(out), optional :: stat
        call check(c_get_statistics(statistics), stat)
    end subroutine

    ! The same by reason, as lines of text.
    function hipskip_reasons() result(reasons)
        character(:), allocatable :: reasons
        type(c_ptr) :: text
        call check(c_get_reasons(text))
        reasons = string_at(text)
    end function

    ! The cause of this thread's last failure.
    function hipskip_error_message() result(message)
        character(:), allocatable :: message
        if (own_message == '') then
            message = string_at(c_error_message())
        else
            message = trim(own_message)
        end if
    end function

    subroutine mirror_float(buffer, array, stat)
        type(hipskip_buffer), intent(out) :: buffer
        real(c_float), pointer, intent(in) :: array(..)
        integer, intent(out), optional :: stat
        call mirror_any(buffer, array, storage_size(array), lbound(array), stat)
    end subroutine

    subroutine mirror_double(buffer, array, stat)
        type(hipskip_buffer), intent(out) :: buffer
        real(c_double), pointer, intent(in) :: array(..)
        integer, intent(out), optional :: stat
        call mirror_any(buffer, array, storage_size(array), lbound(array), stat)
    end subroutine

    subroutine mirror_int32(buffer, array, stat)
        type(hipskip_buffer), intent(out) :: buffer
        integer(c_int32_t), pointer, intent(in) :: array(..)
        integer, intent(out), optional :: stat
        call mirror_any(buffer, array, storage_size(array), lbound(array), stat)
    end subroutine

    subroutine mirror_int64(buffer, array, stat)
        type(hipskip_buffer), intent(out) :: buffer
        integer(c_int64_t), pointer, intent(in) :: array(..)
        integer, intent(out), optional :: stat
        call mirror_any(buffer, array, storage_size(array), lbound(array), stat)
    end subroutine

    subroutine mirror_float_complex(buffer, array, stat)
        type(hipskip_buffer), intent(out) :: buffer
        complex(c_float_complex), pointer, intent(in) :: array(..)
        integer, intent(out), optional :: stat
        call mirror_any(buffer, array, storage_size(array), lbound(array), stat)
    end subroutine

    subroutine mirror_double_complex(buffer, array, stat)
        type(hipskip_buffer), intent(out) :: buffer
        complex(c_double_complex), pointer, intent(in) :: array(..)
        integer, intent(out), optional :: stat
        call mirror_any(buffer, array, storage_size(array), lbound(array), stat)
    end subroutine

    subroutine mirror_any(buffer, array, element_bits, lower, stat)
        type(hipskip_buffer), intent(out) :: buffer
        type(*), target :: array(..)
        integer, intent(in) :: element_bits, lower(:)
        integer, intent(out), optional :: stat
        type(c_ptr) :: first
        if (.not. is_contiguous(array)) then
            call refuse('only a contiguous array can be mirrored', stat)
            return
        end if
        first = c_null_ptr
        if (size(array, kind=c_size_t) > 0) first = c_loc(array)
        call make(c_mirror, buffer, first, element_bits / 8, lower, lower + shape(array) - 1, stat)
    end subroutine

    subroutine make(how, buffer, first, element_bytes, lower, upper, stat)
        procedure(making) :: how
        type(hipskip_buffer), intent(out) :: buffer
        type(c_ptr), intent(in) :: first
        integer, intent(in) :: element_bytes, lower(:), upper(:)
        integer, intent(out), optional :: stat
        if (size(lower) /= size(upper) .or. element_bytes <= 0) then
            call refuse('an array needs elements of some size, and as many upper bounds as lower ones', stat)
            return
        end if
        buffer%element_bytes = element_bytes
        if (size(lower) == 0) then
            buffer%lower = [1_c_size_t]
            buffer%extents = [1_c_size_t]
        else
            buffer%lower = int(lower, c_size_t)
            buffer%extents = max(upper - buffer%lower + 1, 0_c_size_t)
        end if
        call check(how(first, buffer%element_bytes * product(buffer%extents), buffer%handle), stat)
    end subroutine

    logical function has_other_rank(buffer, indexes)
        type(hipskip_buffer), intent(in) :: buffer
        integer, intent(in), optional :: indexes(:)
        has_other_rank = .false.
        if (present(indexes)) has_other_rank = size(indexes) /= size(buffer%extents)
    end function

    ! The leading dimensions that leave no gap make a row, and the next ones that keep one pitch make the rows of a
    ! strided guard. Each index of the remaining dimensions gets a guard of its own.
    integer(c_int) function open_block(guard, buffer, access, skipped, counts) result(status)
        type(hipskip_guard), intent(inout) :: guard
        type(hipskip_buffer), intent(in) :: buffer
        integer(c_int32_t), intent(in) :: access
        integer(c_size_t), intent(in) :: skipped(:), counts(:)
        integer(c_size_t) :: strides(size(counts)), width, pitch, rows, offset, part, rest
        integer :: next, axis, ignored
        type(c_ptr) :: first

        strides = [(buffer%element_bytes * product(buffer%extents(:axis - 1)), axis = 1, size(counts))]
        next = 1
        width = buffer%element_bytes * merge_dimensions(buffer%element_bytes)
        pitch = width
        if (next <= size(counts)) pitch = strides(next)
        rows = merge_dimensions(pitch)

        allocate (guard%handles(product(counts(next:))))
        guard%handles = c_null_ptr
        status = HIPSKIP_STATUS_OK
        do part = 1, size(guard%handles, kind=c_size_t)
            offset = sum(skipped * strides)
            rest = part - 1
            do axis = next, size(counts)
                offset = offset + mod(rest, counts(axis)) * strides(axis)
                rest = rest / counts(axis)
            end do
            status = c_open(buffer%handle, access, offset, width, pitch, rows, guard%handles(part), first)
            if (status /= HIPSKIP_STATUS_OK) then
                ignored = close_all(guard)
                return
            end if
            if (part == 1) guard%first = first
        end do

    contains

        ! Takes dimensions from `next` on while their indexes lie `step` bytes apart, and counts those indexes.
        integer(c_size_t) function merge_dimensions(step) result(merged)
            integer(c_size_t), intent(in) :: step
            merged = 1
            do while (next <= size(counts))
                if (counts(next) > 1 .and. strides(next) /= merged * step) exit
                merged = merged * counts(next)
                next = next + 1
            end do
        end function
    end function

    integer(c_int) function close_all(guard) result(status)
        type(hipskip_guard), intent(inout) :: guard
        integer(c_int) :: closed
        integer :: part
        status = HIPSKIP_STATUS_OK
        if (.not. allocated(guard%handles)) return
        do part = 1, size(guard%handles)
            closed = c_close(guard%handles(part))
            if (closed /= HIPSKIP_STATUS_OK) status = closed
        end do
        guard = hipskip_guard()
    end function

    subroutine check(status, stat)
        integer(c_int), intent(in) :: status
        integer, intent(out), optional :: stat
        if (status /= HIPSKIP_STATUS_OK) own_message = ''
        call report(status, stat)
    end subroutine

    subroutine refuse(message, stat)
        character(*), intent(in) :: message
        integer, intent(out), optional :: stat
        own_message = message
        call report(HIPSKIP_STATUS_INVALID_ARGUMENT, stat)
    end subroutine

    subroutine report(status, stat)
        integer(c_int), intent(in) :: status
        integer, intent(out), optional :: stat
        character(:), allocatable :: message
        if (present(stat)) then
            stat = status
        else if (status /= HIPSKIP_STATUS_OK) then
            message = 'hipskip: '//hipskip_error_message()
            error stop message
        end if
    end subroutine

    function string_at(text) result(string)
        type(c_ptr), intent(in) :: text
        character(:), allocatable :: string
        character(kind=c_char), pointer :: characters(:)
        call c_f_pointer(text, characters, [c_strlen(text)])
        allocate (character(size(characters)) :: string)
        string = transfer(characters, string)
    end function
end module
