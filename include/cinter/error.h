#pragma once

#include <stdexcept>

namespace cinter {

/// The base of everything that cinter throws. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An operator was given shapes, dtypes or attributes that do not fit together.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// A tensor or an option does not fit the model that it was given to.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A file is missing, unreadable or malformed.
class FileError : public Error {
 public:
  using Error::Error;
};

/// The request is valid, but cinter does not implement it.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

/// A schedule command does not apply, or would change the result.
class ScheduleError : public Error {
 public:
  using Error::Error;
};

/// A run was stopped by `cancel`. The model and its contexts can be used again.
class CancelledError : public Error {
 public:
  using Error::Error;
};

}  // namespace cinter
