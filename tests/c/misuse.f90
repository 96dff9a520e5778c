! The parts of the Fortran module that the example leaves out, and its errors.
program misuse
  use, intrinsic :: iso_fortran_env, only: dp => real64, int8
  use wick
  implicit none
  type(wick_spec) :: spec
  type(wick_agent) :: agent
  real(dp) :: actions(2, 2)
  integer :: stat

  call agent%learn(stat)
  if (stat /= WICK_BAD_ARGUMENT .or. index(wick_message(), "agent is null") == 0) error stop 1
  call spec%create()
  call spec%add_observation("grid", [3, 2])
  call spec%add_image("eye", 1, 1, 1)
  call spec%add_choice("gear", 3)
  call spec%add_continuous("push", [0.0_dp], [1.0_dp, 2.0_dp], stat)
  if (stat /= WICK_BAD_ARGUMENT .or. index(wick_message(), "differ in size") == 0) error stop 2
  call spec%add_continuous("push", [2.0_dp], [3.0_dp])
  call spec%add_mask()
  call agent%create(spec, "loss: {name: clip_ppo}", "run   ", WICK_QUIET)

  call agent%set_mask(spread([.true., .true.], 2, 3), stat)
  if (stat /= WICK_BAD_ARGUMENT .or. index(wick_message(), "last dimension") == 0) error stop 9
  call play()
  call agent%observe([1, 2], [1.0_dp], [0, 0], stat)
  if (stat /= WICK_BAD_ARGUMENT) error stop 4
  call agent%observe([1, 2], [1.0_dp, 4.0_dp], [WICK_TERMINATED, WICK_TERMINATED])
  call agent%learn()
  call agent%save()
  if (agent%metric("episode_return") /= 2.5_dp) error stop 5
  call agent%destroy()

  call agent%create(spec, "loss: {name: clip_ppo}", "run", WICK_QUIET)
  call agent%resume()
  if (agent%frames() /= 2) error stop 6
  if (agent%is_ready()) error stop 7
  call agent%set_frozen(.true.)
  if (.not. agent%is_frozen()) error stop 8
  call agent%destroy()

  call agent%load("run")
  call play()
  print "(a)", "Wick " // wick_release()
  call agent%save()

contains

  subroutine play()
    real :: grid(3, 2, 2) = 0
    call agent%set("grid", grid)
    call agent%set("eye", [0_int8, 0_int8])
    call agent%set_mask(reshape([.false., .false., .true., .false., .true., .false.], [3, 2]))
    call agent%act([1, 2], actions)
    if (any(actions(1, :) /= [2, 1]) .or. any(abs(actions(2, :) - 2.5) > 0.5)) error stop 3
  end subroutine

end program
