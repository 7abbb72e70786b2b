! Stacks through automatic arrays, recursion, an internal procedure and an OpenMP region.
program frames
    implicit none
    interface
        subroutine probe() bind(c)
        end subroutine
    end interface
    real(8) :: total = 0

    call refine(3 + command_argument_count())
    !$omp parallel num_threads(2)
    !$omp critical
    call refine(2)
    !$omp end critical
    !$omp end parallel
    if (total < 0) stop 1
contains
    recursive subroutine refine(level)
        integer, intent(in) :: level
        real(8) :: grid(100 * level)
        call random_number(grid)
        if (level > 1) call refine(level - 1)
        call probe()
        total = total + sum(grid)
    end subroutine
end program
