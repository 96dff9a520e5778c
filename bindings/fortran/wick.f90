! Wick for Fortran 2018. Compile this file with your program, and link libwick_c.so. <wick/c.h>
! describes the calls, and docs/how-to/c.md has an example.

! The functions of <wick/c.h>, as they are.
module wick_c
  use, intrinsic :: iso_c_binding
  implicit none

  interface
    type(c_ptr) function wick_last_message() bind(c)
      import
    end function
    type(c_ptr) function wick_version() bind(c)
      import
    end function
    integer(c_int) function wick_spec_create(spec) bind(c)
      import
      type(c_ptr), intent(out) :: spec
    end function
    integer(c_int) function wick_spec_add_observation(spec, name, shape, rank) bind(c)
      import
      type(c_ptr), value :: spec
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), intent(in) :: shape(*)
      integer(c_int64_t), value :: rank
    end function
    integer(c_int) function wick_spec_add_image(spec, name, rows, columns, channels) bind(c)
      import
      type(c_ptr), value :: spec
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: rows
      integer(c_int64_t), value :: columns
      integer(c_int64_t), value :: channels
    end function
    integer(c_int) function wick_spec_add_choice(spec, name, count) bind(c)
      import
      type(c_ptr), value :: spec
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: count
    end function
    integer(c_int) function wick_spec_add_continuous(spec, name, low, high, size) bind(c)
      import
      type(c_ptr), value :: spec
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(in) :: low(*)
      real(c_double), intent(in) :: high(*)
      integer(c_int64_t), value :: size
    end function
    integer(c_int) function wick_spec_add_mask(spec) bind(c)
      import
      type(c_ptr), value :: spec
    end function
    integer(c_int) function wick_spec_destroy(spec) bind(c)
      import
      type(c_ptr), value :: spec
    end function
    integer(c_int) function wick_agent_create(spec, config, folder, flags, agent) bind(c)
      import
      type(c_ptr), value :: spec
      character(kind=c_char), intent(in) :: config(*)
      character(kind=c_char), intent(in) :: folder(*)
      integer(c_int32_t), value :: flags
      type(c_ptr), intent(out) :: agent
    end function
    integer(c_int) function wick_agent_load(path, agent) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(out) :: agent
    end function
    integer(c_int) function wick_agent_destroy(agent) bind(c)
      import
      type(c_ptr), value :: agent
    end function
    integer(c_int) function wick_agent_size(agent, name, size) bind(c)
      import
      type(c_ptr), value :: agent
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), intent(out) :: size
    end function
    integer(c_int) function wick_agent_set_floats(agent, name, values, size) bind(c)
      import
      type(c_ptr), value :: agent
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), value :: values
      integer(c_int64_t), value :: size
    end function
    integer(c_int) function wick_agent_set_doubles(agent, name, values, size) bind(c)
      import
      type(c_ptr), value :: agent
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), value :: values
      integer(c_int64_t), value :: size
    end function
    integer(c_int) function wick_agent_set_bytes(agent, name, values, size) bind(c)
      import
      type(c_ptr), value :: agent
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), value :: values
      integer(c_int64_t), value :: size
    end function
    integer(c_int) function wick_agent_act(agent, ids, count, actions, size) bind(c)
      import
      type(c_ptr), value :: agent
      integer(c_int64_t), intent(in) :: ids(*)
      integer(c_int64_t), value :: count
      type(c_ptr), value :: actions
      integer(c_int64_t), value :: size
    end function
    integer(c_int) function wick_agent_observe(agent, ids, count, rewards, ends) bind(c)
      import
      type(c_ptr), value :: agent
      integer(c_int64_t), intent(in) :: ids(*)
      integer(c_int64_t), value :: count
      real(c_double), intent(in) :: rewards(*)
      integer(c_int32_t), intent(in) :: ends(*)
    end function
    integer(c_int) function wick_agent_learn(agent) bind(c)
      import
      type(c_ptr), value :: agent
    end function
    integer(c_int) function wick_agent_save(agent) bind(c)
      import
      type(c_ptr), value :: agent
    end function
    integer(c_int) function wick_agent_resume(agent) bind(c)
      import
      type(c_ptr), value :: agent
    end function
    integer(c_int) function wick_agent_set_frozen(agent, frozen) bind(c)
      import
      type(c_ptr), value :: agent
      integer(c_int32_t), value :: frozen
    end function
    integer(c_int) function wick_agent_is_frozen(agent, frozen) bind(c)
      import
      type(c_ptr), value :: agent
      integer(c_int32_t), intent(out) :: frozen
    end function
    integer(c_int) function wick_agent_is_ready(agent, ready) bind(c)
      import
      type(c_ptr), value :: agent
      integer(c_int32_t), intent(out) :: ready
    end function
    integer(c_int) function wick_agent_frames(agent, frames) bind(c)
      import
      type(c_ptr), value :: agent
      integer(c_int64_t), intent(out) :: frames
    end function
    integer(c_int) function wick_agent_metric(agent, name, value) bind(c)
      import
      type(c_ptr), value :: agent
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(out) :: value
    end function
  end interface
end module

! The same with Fortran's strings and arrays. An array has a column for each id, as in x(:, id), and
! choices count from 0. A call that fails sets `stat`, or without that stops the program.
module wick
  use, intrinsic :: iso_c_binding
  use wick_c
  implicit none
  private
  public :: wick_message, wick_release

  integer, parameter, public :: WICK_OK = 0, WICK_BAD_ARGUMENT = 1, WICK_BAD_CONFIG = 2, &
                                WICK_WRONG_ORDER = 3, WICK_FAILURE = 4
  integer, parameter, public :: WICK_CONFIG_IS_PATH = 1, WICK_LEARN_ON_REQUEST = 2, &
                                WICK_LEARN_IN_BACKGROUND = 4, WICK_SIMULATOR_RESUMES = 8, &
                                WICK_ALL_RANKS = 16, WICK_QUIET = 32
  integer, parameter, public :: WICK_GOES_ON = 0, WICK_TERMINATED = 1, WICK_TRUNCATED = 2, &
                                WICK_DISCARDED = 3

  type, public :: wick_spec
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure :: create => create_spec, destroy => destroy_spec
    procedure :: add_observation, add_image, add_choice, add_continuous, add_mask
  end type

  type, public :: wick_agent
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure :: create => create_agent, destroy => destroy_agent, load
    procedure, private :: set_floats, set_doubles, set_bytes
    generic :: set => set_floats, set_doubles, set_bytes
    procedure :: set_mask, act, observe, learn, save, resume
    procedure :: set_frozen, is_frozen, is_ready, frames, metric
  end type

  ! Why the latest call failed, if it failed here and never reached the library.
  character(:), allocatable :: own_message

contains

  function to_c(text)
    character(*), intent(in) :: text
    character(:, c_char), allocatable :: to_c
    to_c = trim(text) // c_null_char
  end function

  function from_c(pointer) result(text)
    type(c_ptr), intent(in) :: pointer
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    interface
      integer(c_size_t) function strlen(text) bind(c)
        import
        type(c_ptr), value :: text
      end function
    end interface
    call c_f_pointer(pointer, letters, [strlen(pointer)])
    allocate (character(size(letters)) :: text)
    text = transfer(letters, text)
  end function

  function wick_message() result(text)
    character(:), allocatable :: text
    text = from_c(wick_last_message())
    if (allocated(own_message)) text = own_message
  end function

  function wick_release() result(text)
    character(:), allocatable :: text
    text = from_c(wick_version())
  end function

  subroutine report(status, stat, message)
    integer(c_int), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(in), optional :: message
    if (present(stat)) stat = status
    if (status == WICK_OK) return
    if (allocated(own_message)) deallocate (own_message)
    if (present(message)) own_message = message
    if (.not. present(stat)) error stop wick_message()
  end subroutine

  ! Whether an array of these extents has its ids in another dimension than the last. It reports so.
  logical function is_transposed(agent, name, extents, stat)
    class(wick_agent), intent(in) :: agent
    character(*), intent(in) :: name
    integer, intent(in) :: extents(:)
    integer, intent(out), optional :: stat
    integer(c_int64_t) :: each
    is_transposed = .false.
    if (size(extents) < 2) return
    if (wick_agent_size(agent%handle, to_c(name), each) /= WICK_OK) return
    is_transposed = product(extents) /= each .and. product(extents(:size(extents) - 1)) /= each
    if (is_transposed) call report(WICK_BAD_ARGUMENT, stat, "The array for " // trim(name) // &
                                   " has the wrong shape. Its last dimension must count the ids.")
  end function

  subroutine create_spec(spec, stat)
    class(wick_spec), intent(out) :: spec
    integer, intent(out), optional :: stat
    call report(wick_spec_create(spec%handle), stat)
  end subroutine

  subroutine destroy_spec(spec, stat)
    class(wick_spec), intent(inout) :: spec
    integer, intent(out), optional :: stat
    call report(wick_spec_destroy(spec%handle), stat)
    spec%handle = c_null_ptr
  end subroutine

  ! `extents` is the shape of one id's array. Wick sees its dimensions in reverse.
  subroutine add_observation(spec, name, extents, stat)
    class(wick_spec), intent(in) :: spec
    character(*), intent(in) :: name
    integer, intent(in) :: extents(:)
    integer, intent(out), optional :: stat
    call report(wick_spec_add_observation(spec%handle, to_c(name), &
                                          int(extents(size(extents):1:-1), c_int64_t), &
                                          size(extents, kind=c_int64_t)), stat)
  end subroutine

  ! One id's array is (channels, columns, rows).
  subroutine add_image(spec, name, rows, columns, channels, stat)
    class(wick_spec), intent(in) :: spec
    character(*), intent(in) :: name
    integer, intent(in) :: rows, columns, channels
    integer, intent(out), optional :: stat
    call report(wick_spec_add_image(spec%handle, to_c(name), int(rows, c_int64_t), &
                                    int(columns, c_int64_t), int(channels, c_int64_t)), stat)
  end subroutine

  subroutine add_choice(spec, name, count, stat)
    class(wick_spec), intent(in) :: spec
    character(*), intent(in) :: name
    integer, intent(in) :: count
    integer, intent(out), optional :: stat
    call report(wick_spec_add_choice(spec%handle, to_c(name), int(count, c_int64_t)), stat)
  end subroutine

  subroutine add_continuous(spec, name, low, high, stat)
    class(wick_spec), intent(in) :: spec
    character(*), intent(in) :: name
    real(c_double), intent(in) :: low(:), high(:)
    integer, intent(out), optional :: stat
    if (size(low) /= size(high)) then
      call report(WICK_BAD_ARGUMENT, stat, "add_continuous: low and high differ in size.")
      return
    end if
    call report(wick_spec_add_continuous(spec%handle, to_c(name), low, high, &
                                         size(low, kind=c_int64_t)), stat)
  end subroutine

  subroutine add_mask(spec, stat)
    class(wick_spec), intent(in) :: spec
    integer, intent(out), optional :: stat
    call report(wick_spec_add_mask(spec%handle), stat)
  end subroutine

  subroutine create_agent(agent, spec, config, folder, flags, stat)
    class(wick_agent), intent(out) :: agent
    type(wick_spec), intent(in) :: spec
    character(*), intent(in) :: config
    character(*), intent(in), optional :: folder
    integer, intent(in), optional :: flags
    integer, intent(out), optional :: stat
    character(:), allocatable :: place
    integer(c_int32_t) :: bits
    place = ""
    if (present(folder)) place = folder
    bits = 0
    if (present(flags)) bits = flags
    call report(wick_agent_create(spec%handle, to_c(config), to_c(place), bits, agent%handle), stat)
  end subroutine

  subroutine load(agent, path, stat)
    class(wick_agent), intent(out) :: agent
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    call report(wick_agent_load(to_c(path), agent%handle), stat)
  end subroutine

  subroutine destroy_agent(agent, stat)
    class(wick_agent), intent(inout) :: agent
    integer, intent(out), optional :: stat
    call report(wick_agent_destroy(agent%handle), stat)
    agent%handle = c_null_ptr
  end subroutine

  subroutine set_floats(agent, name, values, stat)
    class(wick_agent), intent(in) :: agent
    character(*), intent(in) :: name
    real(c_float), intent(in), contiguous, target :: values(..)
    integer, intent(out), optional :: stat
    if (is_transposed(agent, name, shape(values), stat)) return
    call report(wick_agent_set_floats(agent%handle, to_c(name), c_loc(values), &
                                      size(values, kind=c_int64_t)), stat)
  end subroutine

  subroutine set_doubles(agent, name, values, stat)
    class(wick_agent), intent(in) :: agent
    character(*), intent(in) :: name
    real(c_double), intent(in), contiguous, target :: values(..)
    integer, intent(out), optional :: stat
    if (is_transposed(agent, name, shape(values), stat)) return
    call report(wick_agent_set_doubles(agent%handle, to_c(name), c_loc(values), &
                                       size(values, kind=c_int64_t)), stat)
  end subroutine

  subroutine set_bytes(agent, name, values, stat)
    class(wick_agent), intent(in) :: agent
    character(*), intent(in) :: name
    integer(c_int8_t), intent(in), contiguous, target :: values(..)
    integer, intent(out), optional :: stat
    if (is_transposed(agent, name, shape(values), stat)) return
    call report(wick_agent_set_bytes(agent%handle, to_c(name), c_loc(values), &
                                     size(values, kind=c_int64_t)), stat)
  end subroutine

  subroutine set_mask(agent, legal, stat)
    class(wick_agent), intent(in) :: agent
    logical, intent(in) :: legal(:, :)
    integer, intent(out), optional :: stat
    call agent%set("action_mask", merge(1_c_int8_t, 0_c_int8_t, legal), stat)
  end subroutine

  subroutine act(agent, ids, actions, stat)
    class(wick_agent), intent(in) :: agent
    integer, intent(in) :: ids(:)
    real(c_double), intent(inout), contiguous, target :: actions(..)
    integer, intent(out), optional :: stat
    if (is_transposed(agent, "action", shape(actions), stat)) return
    call report(wick_agent_act(agent%handle, int(ids, c_int64_t), size(ids, kind=c_int64_t), &
                               c_loc(actions), size(actions, kind=c_int64_t)), stat)
  end subroutine

  subroutine observe(agent, ids, rewards, ends, stat)
    class(wick_agent), intent(in) :: agent
    integer, intent(in) :: ids(:), ends(:)
    real(c_double), intent(in) :: rewards(:)
    integer, intent(out), optional :: stat
    if (size(rewards) /= size(ids) .or. size(ends) /= size(ids)) then
      call report(WICK_BAD_ARGUMENT, stat, "observe: give a reward and an end for each id.")
      return
    end if
    call report(wick_agent_observe(agent%handle, int(ids, c_int64_t), size(ids, kind=c_int64_t), &
                                   rewards, int(ends, c_int32_t)), stat)
  end subroutine

  subroutine learn(agent, stat)
    class(wick_agent), intent(in) :: agent
    integer, intent(out), optional :: stat
    call report(wick_agent_learn(agent%handle), stat)
  end subroutine

  subroutine save(agent, stat)
    class(wick_agent), intent(in) :: agent
    integer, intent(out), optional :: stat
    call report(wick_agent_save(agent%handle), stat)
  end subroutine

  subroutine resume(agent, stat)
    class(wick_agent), intent(in) :: agent
    integer, intent(out), optional :: stat
    call report(wick_agent_resume(agent%handle), stat)
  end subroutine

  subroutine set_frozen(agent, frozen, stat)
    class(wick_agent), intent(in) :: agent
    logical, intent(in) :: frozen
    integer, intent(out), optional :: stat
    call report(wick_agent_set_frozen(agent%handle, merge(1_c_int32_t, 0_c_int32_t, frozen)), stat)
  end subroutine

  logical function is_frozen(agent, stat)
    class(wick_agent), intent(in) :: agent
    integer, intent(out), optional :: stat
    integer(c_int32_t) :: flag
    call report(wick_agent_is_frozen(agent%handle, flag), stat)
    is_frozen = flag /= 0
  end function

  logical function is_ready(agent, stat)
    class(wick_agent), intent(in) :: agent
    integer, intent(out), optional :: stat
    integer(c_int32_t) :: flag
    call report(wick_agent_is_ready(agent%handle, flag), stat)
    is_ready = flag /= 0
  end function

  integer(c_int64_t) function frames(agent, stat)
    class(wick_agent), intent(in) :: agent
    integer, intent(out), optional :: stat
    call report(wick_agent_frames(agent%handle, frames), stat)
  end function

  real(c_double) function metric(agent, name, stat)
    class(wick_agent), intent(in) :: agent
    character(*), intent(in) :: name
    integer, intent(out), optional :: stat
    call report(wick_agent_metric(agent%handle, to_c(name), metric), stat)
  end function

end module
