! A simulator in Fortran that owns its loop. Each room has a heater, and one policy learns to hold
! them at their set points. Compiled with -DWITH_MPI, each rank has rooms of its own, and all learn
! together.
program rooms
  use, intrinsic :: iso_fortran_env, only: dp => real64
#ifdef WITH_MPI
  use mpi
#endif
  use wick
  implicit none

  integer, parameter :: count = 16, ticks = 30
  character(*), parameter :: config = &
    "{total_frames: 100_000, env: {num_envs: 16, normalize_observations: true}, " // &
    "loss: {name: clip_ppo, normalize_advantage: true}, estimator: {gamma: 0.8}, " // &
    "trainer: {steps: 30, epochs: 4, minibatch_size: 120}, " // &
    "optimizer: {lr: {start: 2e-3, end: 0}, max_grad_norm: 0.5}}"
  type(wick_spec) :: spec
  type(wick_agent) :: thermostat
  character(4096) :: folder = "runs/rooms"
  real(dp) :: total
  integer :: rank = 0, flags = WICK_LEARN_ON_REQUEST, round

#ifdef WITH_MPI
  integer :: error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  flags = WICK_ALL_RANKS
#endif
  if (command_argument_count() > 0) call get_command_argument(1, folder)
  call random_init(repeatable=.false., image_distinct=.true.)

  call spec%create()
  call spec%add_observation("observation", [2])
  call spec%add_continuous("power", low=[0.0_dp], high=[1.0_dp])
  call thermostat%create(spec, config, folder, flags)
  call spec%destroy()

  do while (.not. thermostat%is_frozen())
    total = heat()
    call thermostat%learn()
  end do

  total = 0
  do round = 1, 50
    total = total + heat() / 50
  end do
  print "(a, i0, a, f7.2)", "rank ", rank, ": final return", total
  call thermostat%destroy()
#ifdef WITH_MPI
  call MPI_Finalize(error)
#endif

contains

  ! One episode of every room. Returns their mean return.
  real(dp) function heat()
    real(dp) :: degrees(2, count)  ! Each room's temperature and set point, above the outside's.
    real(dp) :: power(count), rewards(count)
    integer :: ids(count), ends(count), tick, i

    ids = [(i, i=1, count)]
    call random_number(degrees)
    degrees = 5 + 10 * degrees
    heat = 0
    do tick = 1, ticks
      call thermostat%set("observation", degrees)
      call thermostat%act(ids, power)
      degrees(1, :) = 0.8_dp * degrees(1, :) + 4 * power
      rewards = -abs(degrees(1, :) - degrees(2, :)) / 10
      heat = heat + sum(rewards) / count

      ends = merge(WICK_TRUNCATED, WICK_GOES_ON, tick == ticks)
      call thermostat%set("observation", degrees)
      call thermostat%observe(ids, rewards, ends)
    end do
  end function

end program
