! An OpenMP worker has a local array of 17 MiB. With an argument, it follows a null pointer instead.
program worker_stack
  use omp_lib
  real(8) :: total
  real(8), pointer, volatile :: nowhere => null()
  total = 0
  !$omp parallel reduction(+:total) num_threads(2)
  if (omp_get_thread_num() == 1) then
    if (command_argument_count() > 0) nowhere = 1
    call sweep(130 + command_argument_count(), total)
  end if
  !$omp end parallel
  print *, total
contains
  subroutine sweep(n, total)
    integer :: n
    real(8) :: total, work(n, n, n)
    call random_number(work)
    total = total + sum(work)
  end subroutine
end program
