! eigenstream.h for Fortran, which describes each function. Text ends in c_null_char. An array's data need the target
! attribute, and an argument that C lets be NULL is optional. The ScaLAPACK-shaped routines need no module.
module eigenstream
  use, intrinsic :: iso_c_binding
  implicit none
  public

  integer(c_int), parameter :: eigenstream_ok = 0, eigenstream_machine_error = 1, eigenstream_usage_error = 2, &
                               eigenstream_check_failed = 3, eigenstream_cancelled = 75
  integer(c_int), parameter :: eigenstream_float32 = iachar('f')*256 + 4, eigenstream_float64 = iachar('f')*256 + 8, &
                               eigenstream_complex64 = iachar('c')*256 + 8, &
                               eigenstream_complex128 = iachar('c')*256 + 16, &
                               eigenstream_int8 = iachar('i')*256 + 1, eigenstream_int64 = iachar('i')*256 + 8
  integer(c_int), parameter :: eigenstream_host = 0, eigenstream_cuda = 1
  integer(c_int), parameter :: eigenstream_both = 0, eigenstream_lower = 1, eigenstream_upper = 2
  integer(c_int), parameter :: eigenstream_all = 0, eigenstream_smallest = 1, eigenstream_largest = 2, &
                               eigenstream_index = 3, eigenstream_interval = 4

  type, bind(c) :: eigenstream_array
    type(c_ptr) :: data = c_null_ptr, path = c_null_ptr
    integer(c_int32_t) :: type = 0, memory = 0, triangle = 0, dimensions = 0
    integer(c_int64_t) :: shape(3) = 0, strides(3) = 0
    type(c_ptr) :: allocation = c_null_ptr
    integer(c_int64_t) :: reserved(4) = 0
  end type

  type, bind(c) :: eigenstream_subset
    integer(c_int64_t) :: kind = 0, first = 0, count = 0
    real(c_double) :: low = 0, high = 0
  end type

  interface
    integer(c_int) function eigenstream_create(context) bind(c)
      import
      type(c_ptr), intent(out) :: context
    end function
    subroutine eigenstream_destroy(context) bind(c)
      import
      type(c_ptr), value :: context
    end subroutine
    integer(c_int) function eigenstream_set(context, name, value) bind(c)
      import
      type(c_ptr), value :: context
      character(kind=c_char), intent(in) :: name(*), value(*)
    end function
    integer(c_int) function eigenstream_set_communicator(context, communicator) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: communicator
    end function
    integer(c_int) function eigenstream_set_progress(context, progress, user) bind(c)
      import
      type(c_ptr), value :: context, user
      type(c_funptr), value :: progress
    end function
    subroutine eigenstream_cancel(context) bind(c)
      import
      type(c_ptr), value :: context
    end subroutine
    real(c_double) function eigenstream_figure(name) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
    subroutine eigenstream_free(array) bind(c)
      import
      type(eigenstream_array), intent(inout) :: array
    end subroutine
    integer(c_int) function eigenstream_eig(context, a, b, subset, options, values, vectors) bind(c)
      import
      type(c_ptr), value :: context
      type(eigenstream_array), intent(in) :: a
      type(eigenstream_array), intent(in), optional :: b
      type(eigenstream_subset), intent(in), optional :: subset
      character(kind=c_char), intent(in), optional :: options(*)
      type(eigenstream_array), intent(inout) :: values
      type(eigenstream_array), intent(inout), optional :: vectors
    end function
    integer(c_int) function eigenstream_eig_data(context, a, b, keep, y, subset, options, values, vectors, projected) &
        bind(c)
      import
      type(c_ptr), value :: context
      type(eigenstream_array), intent(in) :: a
      type(eigenstream_array), intent(in), optional :: b, keep, y
      type(eigenstream_subset), intent(in), optional :: subset
      character(kind=c_char), intent(in), optional :: options(*)
      type(eigenstream_array), intent(inout) :: values
      type(eigenstream_array), intent(inout), optional :: vectors, projected
    end function
    integer(c_int) function eigenstream_eig_sparse(context, a_starts, a_cols, a, b_starts, b_cols, b, keep, y, subset, &
                                                   options, values, vectors, projected) bind(c)
      import
      type(c_ptr), value :: context
      type(eigenstream_array), intent(in) :: a
      type(eigenstream_array), intent(in), optional :: a_starts, a_cols, b_starts, b_cols, b, keep, y
      type(eigenstream_subset), intent(in), optional :: subset
      character(kind=c_char), intent(in), optional :: options(*)
      type(eigenstream_array), intent(inout) :: values
      type(eigenstream_array), intent(inout), optional :: vectors, projected
    end function
    integer(c_int) function eigenstream_svd(context, a, options, u, s, vh) bind(c)
      import
      type(c_ptr), value :: context
      type(eigenstream_array), intent(in) :: a
      character(kind=c_char), intent(in), optional :: options(*)
      type(eigenstream_array), intent(inout), optional :: u, vh
      type(eigenstream_array), intent(inout) :: s
    end function
    integer(c_int) function eigenstream_svd_field(context, inputs, count, weights, options, u, s, vh, mean, explained) &
        bind(c)
      import
      type(c_ptr), value :: context
      type(eigenstream_array), intent(in) :: inputs(*)
      integer(c_int64_t), value :: count
      type(eigenstream_array), intent(in), optional :: weights
      character(kind=c_char), intent(in), optional :: options(*)
      type(eigenstream_array), intent(inout), optional :: u, vh, mean, explained
      type(eigenstream_array), intent(inout) :: s
    end function
    integer(c_int) function eigenstream_batch_svd(context, a, options, u, s, vh, status) bind(c)
      import
      type(c_ptr), value :: context
      type(eigenstream_array), intent(in) :: a
      character(kind=c_char), intent(in), optional :: options(*)
      type(eigenstream_array), intent(inout), optional :: u, vh, status
      type(eigenstream_array), intent(inout) :: s
    end function
    integer(c_int) function eigenstream_batch_eig(context, a, options, values, vectors, status) bind(c)
      import
      type(c_ptr), value :: context
      type(eigenstream_array), intent(in) :: a
      character(kind=c_char), intent(in), optional :: options(*)
      type(eigenstream_array), intent(inout) :: values
      type(eigenstream_array), intent(inout), optional :: vectors, status
    end function
    integer(c_int) function eigenstream_batch_eig_overlap(context, a, b, options, values, vectors, status) bind(c)
      import
      type(c_ptr), value :: context
      type(eigenstream_array), intent(in) :: a, b
      character(kind=c_char), intent(in), optional :: options(*)
      type(eigenstream_array), intent(inout) :: values
      type(eigenstream_array), intent(inout), optional :: vectors, status
    end function
    integer(c_int) function eigenstream_batch_solve(context, a, b, options, x, status) bind(c)
      import
      type(c_ptr), value :: context
      type(eigenstream_array), intent(in) :: a, b
      character(kind=c_char), intent(in), optional :: options(*)
      type(eigenstream_array), intent(inout) :: x
      type(eigenstream_array), intent(inout), optional :: status
    end function
    integer(c_int) function eigenstream_batch_inverse(context, a, options, inverse, status) bind(c)
      import
      type(c_ptr), value :: context
      type(eigenstream_array), intent(in) :: a
      character(kind=c_char), intent(in), optional :: options(*)
      type(eigenstream_array), intent(inout) :: inverse
      type(eigenstream_array), intent(inout), optional :: status
    end function
    integer(c_int) function eigenstream_multiplier_create(context, fixed, options, multiplier) bind(c)
      import
      type(c_ptr), value :: context
      type(eigenstream_array), intent(in) :: fixed
      character(kind=c_char), intent(in), optional :: options(*)
      type(c_ptr), intent(out) :: multiplier
    end function
    integer(c_int) function eigenstream_multiply(multiplier, frames, products) bind(c)
      import
      type(c_ptr), value :: multiplier
      type(eigenstream_array), intent(in) :: frames
      type(eigenstream_array), intent(inout) :: products
    end function
    subroutine eigenstream_multiplier_destroy(multiplier) bind(c)
      import
      type(c_ptr), value :: multiplier
    end subroutine
    integer(c_int) function eigenstream_analysis_create(order, rows, cols, sample, analysis) bind(c)
      import
      integer(c_int64_t), value :: order
      type(eigenstream_array), intent(in) :: rows, cols
      type(eigenstream_array), intent(in), optional :: sample
      type(c_ptr), intent(out) :: analysis
    end function
    integer(c_int) function eigenstream_sparse_solve(context, analysis, values, b, options, x, status) bind(c)
      import
      type(c_ptr), value :: context, analysis
      type(eigenstream_array), intent(in) :: values, b
      character(kind=c_char), intent(in), optional :: options(*)
      type(eigenstream_array), intent(inout) :: x
      type(eigenstream_array), intent(inout), optional :: status
    end function
    subroutine eigenstream_analysis_destroy(analysis) bind(c)
      import
      type(c_ptr), value :: analysis
    end subroutine
    integer(c_int) function eigenstream_cg(context, starts, cols, a, b, initial, options, x) bind(c)
      import
      type(c_ptr), value :: context
      type(eigenstream_array), intent(in), optional :: starts, cols, initial
      type(eigenstream_array), intent(in) :: a, b
      character(kind=c_char), intent(in), optional :: options(*)
      type(eigenstream_array), intent(inout) :: x
    end function
  end interface

contains

  ! A contiguous vector, matrix or stack, as in eigenstream_view(eigenstream_float64, c_loc(a), shape(a)).
  ! A stack is a(rows, columns, count).
  type(eigenstream_array) function eigenstream_view(type, data, lengths) result(array)
    integer(c_int), intent(in) :: type
    type(c_ptr), intent(in) :: data
    integer, intent(in) :: lengths(:)
    integer :: axis

    array = eigenstream_array(data=data, type=type, dimensions=size(lengths))
    do axis = 1, min(size(lengths), 3)
      array%shape(axis) = lengths(axis)
      array%strides(axis) = product(array%shape(:axis - 1))
    end do
    if (size(lengths) == 3) then
      array%shape = cshift(array%shape, -1)
      array%strides = cshift(array%strides, -1)
    end if
  end function

  function eigenstream_message() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    interface
      type(c_ptr) function last_message() bind(c, name='eigenstream_message')
        import
      end function
      integer(c_size_t) function strlen(text) bind(c)
        import
        type(c_ptr), value :: text
      end function
    end interface

    call c_f_pointer(last_message(), letters, [strlen(last_message())])
    allocate (character(size(letters)) :: message)
    message = transfer(letters, message)
  end function
end module
