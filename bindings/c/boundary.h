#pragma once
// What stands between a caller in C and Wick: statuses, and checks of pointers and handles.
#include <wick/c.h>

#include <c10/util/Exception.h>
#include <c10/util/FunctionRef.h>

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>

namespace wick::detail {

class WrongOrder : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs the body of the function `name`, and turns any exception into a status and a message.
wick_status guarded(const char* name, c10::function_ref<void()> body) noexcept;

template <class T>
T* given(T* pointer, const char* name) {
  TORCH_CHECK_VALUE(pointer, name, " is null.");
  return pointer;
}

/// An empty array may be null.
template <class T>
std::span<T> given(T* pointer, int64_t size, const char* name) {
  TORCH_CHECK_VALUE(size >= 0, "the size of ", name, " is ", size, ".");
  return {size == 0 ? pointer : given(pointer, name), static_cast<size_t>(size)};
}

/// Owns what the caller has handles to, so that a stale or a foreign one is never followed.
template <class T>
class Handles {
 public:
  static T* add(std::unique_ptr<T> object) {
    const std::scoped_lock lock(all().mutex_);
    // Not the object's address, which a later one may get.
    T* const handle = reinterpret_cast<T*>(&all().tokens_.emplace_back());
    all().live_[handle] = std::move(object);
    return handle;
  }

  static T& at(const T* handle, const char* name) {
    const std::scoped_lock lock(all().mutex_);
    return *find(handle, name)->second;
  }

  static std::unique_ptr<T> take(const T* handle, const char* name) {
    const std::scoped_lock lock(all().mutex_);
    return std::move(all().live_.extract(find(handle, name)).mapped());
  }

 private:
  /// It is never destroyed: at exit, LibTorch and MPI may already be gone.
  static Handles& all() {
    static auto* const handles = new Handles;
    return *handles;
  }

  static auto find(const T* handle, const char* name) {
    const auto found = all().live_.find(given(handle, name));
    TORCH_CHECK_VALUE(found != all().live_.end(), name, " was destroyed, or never created.");
    return found;
  }

  std::mutex mutex_;
  std::deque<int64_t> tokens_;
  std::map<const T*, std::unique_ptr<T>> live_;
};

}  // namespace wick::detail
