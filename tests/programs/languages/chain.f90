module work
  integer(8) :: total = 0
contains
  subroutine burn()
    real :: seconds
    integer :: turn
    do
      call cpu_time(seconds)
      if (seconds > 0.2) exit
      do turn = 1, 1000000
        total = total + turn
      end do
    end do
  end subroutine

  subroutine outer()
    call burn()
  end subroutine
end module

program chain
  use work
  call outer()
end program
