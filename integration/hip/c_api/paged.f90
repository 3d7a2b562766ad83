! A kernel adds to an array in paged memory, which then goes through Fortran's own files. It takes the kernels' path.
program paged
  use, intrinsic :: iso_c_binding
  use hipskip
  implicit none

  interface
    integer(c_int) function hipModuleLoad(module, path) bind(c, name="hipModuleLoad")
      import
      type(c_ptr) :: module
      character(kind=c_char) :: path(*)
    end function
    integer(c_int) function hipModuleGetFunction(kernel, module, name) bind(c, name="hipModuleGetFunction")
      import
      type(c_ptr) :: kernel
      type(c_ptr), value :: module
      character(kind=c_char) :: name(*)
    end function
    integer(c_int) function hipModuleLaunchKernel(kernel, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra) &
        bind(c, name="hipModuleLaunchKernel")
      import
      type(c_ptr), value :: kernel, stream, extra
      integer(c_int), value :: gx, gy, gz, bx, by, bz, shared
      type(c_ptr) :: arguments(*)
    end function
    integer(c_int) function hipDeviceSynchronize() bind(c, name="hipDeviceSynchronize")
      import
    end function
  end interface

  integer, parameter :: n = 256, steps = 10
  integer(c_int), target :: count = n * n, amount = 1
  integer(c_int), pointer :: field(:, :)
  integer(c_int), allocatable :: saved(:, :)
  type(c_ptr), target :: memory
  type(c_ptr) :: module, kernel
  character(4096) :: path
  integer :: step, file

  call get_command_argument(1, path)
  call check(hipModuleLoad(module, trim(path) // c_null_char))
  call check(hipModuleGetFunction(kernel, module, "add" // c_null_char))

  memory = hipskip_malloc(c_sizeof(amount) * count)
  if (.not. c_associated(memory)) error stop hipskip_error_message()
  call c_f_pointer(memory, field, [n, n])
  field = 5
  do step = 1, steps
    call check(hipModuleLaunchKernel(kernel, n, 1, 1, n, 1, 1, 0, c_null_ptr, &
                                     [c_loc(memory), c_loc(count), c_loc(amount)], c_null_ptr))
  end do
  call check(hipDeviceSynchronize())

  allocate (saved(n, n))
  open (newunit=file, status="scratch", form="unformatted")
  write (file) field
  rewind (file)
  read (file) saved
  print "(i0, 1x, i0)", minval(saved), maxval(field)
  call check(hipskip_free(memory))
  if (.not. c_associated(hipskip_malloc(huge(0_c_size_t)))) print "(a)", hipskip_error_message()

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status /= 0) error stop "a call failed"
  end subroutine
end program
