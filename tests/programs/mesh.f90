! Holds a static array and an allocated one, both in a module.
module mesh
  implicit none
  real(8) :: halo(4 * 1024 * 1024)
  real(8), allocatable :: cells(:)
contains
  subroutine refine(count)
    integer, intent(in) :: count
    allocate (cells(count))
    cells = 1
  end subroutine refine
end module mesh

program solver
  use mesh
  implicit none
  halo = command_argument_count() + 1
  call refine(8 * 1024 * 1024)
  call sleep(1)
  print *, sum(cells) + sum(halo)
end program solver
