! A plain ScaLAPACK program on two ranks. Prints the error in the eigenvalues of tridiag(-1, 2, -1).
program unchanged
  implicit none
  integer, parameter :: n = 40, nb = 4
  double precision :: a(n, n / 2), z(n, n / 2), w(n), asked(1)
  double precision, allocatable :: work(:)
  integer :: context, me, ranks, desc(9), info, i

  call blacs_pinfo(me, ranks)
  call blacs_get(-1, 0, context)
  call blacs_gridinit(context, 'R', 1, 2)
  call descinit(desc, n, n, nb, nb, 0, 0, context, n, info)
  a = 0
  do i = 1, n
    call pdelset(a, i, i, desc, 2d0)
    if (i < n) call pdelset(a, i + 1, i, desc, -1d0)
  end do
  call pdsyev('V', 'L', n, a, 1, 1, desc, w, z, 1, 1, desc, asked, -1, info)
  allocate (work(int(asked(1))))
  call pdsyev('V', 'L', n, a, 1, 1, desc, w, z, 1, 1, desc, work, size(work), info)
  if (info /= 0) error stop
  if (me == 0) print *, maxval(abs(w - [(2 - 2 * cos(acos(-1d0) * i / (n + 1)), i = 1, n)]))
  call blacs_exit(0)
end program
