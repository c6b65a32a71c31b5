// Where variants come from: the cache on disk, or else the pipeline.
#pragma once

#include "frontend/cache/store.h"
#include "frontend/compile/pipeline.h"
#include "frontend/run/variants.h"

namespace cinter::frontend {

class Compiler {
 public:
  Compiler(Program program, Options options);

  /// The variant for the declared inputs. Nothing if only a run can tell what to compile.
  std::optional<Variant> for_declared_inputs() const;

  /// A variant for inputs like `sample`. One from the cache will do if `serves` accepts it.
  Variant for_sample(const Tensors& sample, const Variants::Serves& serves) const;

 private:
  /// Calls `step` with the progress shown, and the program's name in its errors.
  template <class Step>
  auto compiling(Step step) const;
  Artifact build(Traced traced) const;
  std::optional<Variant> find(const std::string& key, const Tensors& sample,
                              const hlir::Premises& premises, const Variants::Serves& serves) const;

  Program program_;
  Options options_;
  std::optional<cache::Store> store_;
  std::string key_;
};

}  // namespace cinter::frontend
