#pragma once

#include "cinter/net_builder.h"
#include "hlir/trace.h"

namespace cinter {

struct NetBuilder::State {
  std::string name;
  hlir::Trace trace;
};

template <class Function>
auto NetBuilder::call(const char* op, Function function) {
  const hlir::Trace::Scope scope(state_->trace);
  const hlir::OriginScope origin(hlir::Origin{op, ""});
  try {
    return function();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(op)) throw;
    rethrow_in(op);
  }
}

}  // namespace cinter
