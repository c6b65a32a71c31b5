// A model's inputs and outputs as Python sees them: mappings from names to arrays.
#pragma once

#include "cinter/stream.h"
#include "frontend/python/arrays.h"

namespace cinter::python {

/// Tensors, and the arrays whose memory they share. It must end under the GIL.
struct Borrowed {
  Tensors tensors;
  std::vector<nb::object> arrays;
};

class Interface {
 public:
  /// A stream's has no tied outputs.
  explicit Interface(const Program& program, const Stream::Ties& ties = {},
                     Lists lists = Lists::ragged);

  Borrowed inputs(nb::handle mapping) const;

  /// Calls `run(inputs, outputs)` without the GIL. `out` is None, or has arrays for some outputs.
  template <class Run>
  nb::dict call(nb::handle mapping, nb::handle out, Run run) const {
    const Borrowed given = inputs(mapping);
    Borrowed results = out.is_none() ? Borrowed() : buffers(out);
    {
      const nb::gil_scoped_release released;
      run(given.tensors, results.tensors);
    }
    return outputs(std::move(results));
  }

 private:
  /// Its arrays are by output, and null for those that `out` lacks.
  Borrowed buffers(nb::handle out) const;
  nb::dict outputs(Borrowed results) const;

  Lists lists_;
  std::vector<std::string> input_names_, output_names_;
  std::map<std::string, DType, std::less<>> dtypes_;
  std::vector<nb::str> output_keys_;
};

/// Copies.
nb::dict to_arrays(const Tensors& tensors);

}  // namespace cinter::python
