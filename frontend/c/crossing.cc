#include "frontend/c/crossing.h"

#include "runtime/tensor/memory.h"

namespace cinter::c {
namespace {

static_assert(static_cast<DType>(CINTER_BOOL) == DType::boolean &&
              static_cast<DType>(CINTER_U8) == DType::u8 &&
              static_cast<DType>(CINTER_F64) == DType::f64 &&
              static_cast<DType>(CINTER_U2) == DType::u2);

thread_local std::string last_error;

Tensor view_of(const cinter_tensor& tensor) {
  const char* name = present(tensor.name, "a tensor's name");
  try {
    if (tensor.dtype < CINTER_BOOL || tensor.dtype > CINTER_U2) {
      fail<InputError>("{} is no dtype", tensor.dtype);
    }
    if (tensor.rank < 0 || tensor.rank > runtime::kMaxRank) {
      fail<InputError>("{} is no rank", tensor.rank);
    }
    const auto shape = array(tensor.shape, tensor.rank, "its shape");
    Tensor view =
        Tensor::view(static_cast<DType>(tensor.dtype), {shape.begin(), shape.end()}, tensor.data);
    view.set_offsets(array(tensor.offsets, tensor.offset_count, "its list of offsets"));
    return view;
  } catch (const Error&) {
    rethrow_in(fmt::format("tensor \"{}\"", name));
  }
}

}  // namespace

cinter_status record(cinter_status status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

Tensors views_of(const cinter_tensor* tensors, size_t count) {
  Tensors views;
  for (const cinter_tensor& tensor : array(tensors, count, "the list of tensors")) {
    Tensor view = view_of(tensor);
    if (!views.emplace(tensor.name, std::move(view)).second) {
      fail<InputError>("input \"{}\" is given twice", tensor.name);
    }
  }
  return views;
}

cinter_tensor describe(const std::string& name, const Tensor& tensor) {
  return {name.c_str(),
          static_cast<int32_t>(tensor.dtype()),
          tensor.rank(),
          tensor.shape().data(),
          const_cast<void*>(tensor.data()),
          tensor.offsets().empty() ? nullptr : tensor.offsets().data(),
          tensor.offsets().size()};
}

Stream::Ties ties_of(const cinter_tie* ties, size_t count) {
  Stream::Ties tied;
  for (const cinter_tie& tie : array(ties, count, "the list of ties")) {
    if (!tied.emplace(present(tie.output, "an output"), present(tie.input, "an input")).second) {
      fail<InputError>("output \"{}\" is tied twice", tie.output);
    }
  }
  return tied;
}

cinter_tensor find_in(const Tensors& tensors, const char* name, const char* kind) {
  const auto found = tensors.find(std::string_view(present(name, "the name")));
  if (found == tensors.end()) fail<InputError>("unknown {} \"{}\"", kind, name);
  return describe(found->first, found->second);
}

Outputs::Outputs(const Model& model, const Stream::Ties& ties) {
  for (const std::string& name : model.output_names()) {
    if (!ties.contains(name)) tensors_[name];
  }
}

void Outputs::bind(const cinter_tensor* buffer) {
  const std::string_view name = present(present(buffer, "the buffer")->name, "its name");
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) fail<InputError>("\"{}\" is no untied output", name);
  found->second = buffer->data != nullptr ? view_of(*buffer) : Tensor();
  forget();
}

const Tensors& Outputs::last() const {
  if (!are_valid_) throw InputError("no run has left outputs");
  return tensors_;
}

}  // namespace cinter::c

const char* cinter_last_error(void) { return cinter::c::last_error.c_str(); }
