// What the functions of the C API share: errors, tensors and ties on their way between C and C++.
#pragma once

#include "cinter/c_api.h"
#include "cinter/stream.h"
#include "runtime/support.h"

struct cinter_model {
  cinter::Model model;
  /// Of the inputs, with -1 for an open size.
  std::vector<std::vector<int64_t>> shapes;
  cinter::Program program;
  cinter::Options options;
};

namespace cinter::c {

/// Keeps the message for `cinter_last_error`.
cinter_status record(cinter_status status, const char* message) noexcept;

template <class Function>
cinter_status guarded(Function function) noexcept {
  try {
    function();
    return CINTER_OK;
  } catch (const InputError& error) {
    return record(CINTER_BAD_INPUT, error.what());
  } catch (const ShapeError& error) {
    return record(CINTER_BAD_INPUT, error.what());
  } catch (const FileError& error) {
    return record(CINTER_BAD_FILE, error.what());
  } catch (const UnsupportedError& error) {
    return record(CINTER_UNSUPPORTED, error.what());
  } catch (const CancelledError& error) {
    return record(CINTER_CANCELLED, error.what());
  } catch (const std::exception& error) {
    return record(CINTER_FAILED, error.what());
  } catch (...) {
    return record(CINTER_FAILED, "unknown error");
  }
}

template <class T>
T* present(T* pointer, const char* what) {
  if (pointer == nullptr) fail<InputError>("{} is NULL", what);
  return pointer;
}

template <class T>
std::span<const T> array(const T* items, size_t count, const char* what) {
  return {count > 0 ? present(items, what) : items, count};
}

Tensors views_of(const cinter_tensor* tensors, size_t count);
Stream::Ties ties_of(const cinter_tie* ties, size_t count);
cinter_tensor describe(const std::string& name, const Tensor& tensor);
/// `kind` says what the tensors are, for the message.
cinter_tensor find_in(const Tensors& tensors, const char* name, const char* kind);

/// The outputs that are not tied, in our memory or the caller's.
class Outputs {
 public:
  Outputs(const Model& model, const Stream::Ties& ties);

  void bind(const cinter_tensor* buffer);
  template <class Run>
  void fill(Run run) {
    forget();
    run(tensors_);
    are_valid_ = true;
  }
  void forget() { are_valid_ = false; }
  const Tensors& last() const;

 private:
  Tensors tensors_;
  bool are_valid_ = false;
};

}  // namespace cinter::c
