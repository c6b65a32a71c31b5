#include "frontend/cache/key.h"

#include <link.h>

#include "backends/llvm/digest.h"
#include "backends/onednn/gemm.h"
#include "cinter/tune.h"
#include "frontend/cache/encoding.h"
#include "hlir/graph/rewrite.h"
#include "hlir/ops/custom.h"

namespace cinter::cache {
namespace {

using namespace hlir;

std::string build_id_among(const char* notes, size_t length) {
  for (const char* at = notes; at + sizeof(ElfW(Nhdr)) <= notes + length;) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(at);
    const char* contents = at + sizeof *note + round_up(note->n_namesz, 4);
    if (note->n_type == NT_GNU_BUILD_ID) return {contents, note->n_descsz};
    at = contents + round_up(note->n_descsz, 4);
  }
  return "";
}

/// The linker's hash of the program or library that this function is part of.
std::string build_id() {
  std::string id;
  const auto visit = [](dl_phdr_info* object, size_t, void* result) -> int {
    const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
    const uintptr_t here = reinterpret_cast<uintptr_t>(&build_id) - object->dlpi_addr;
    const auto holds_us = [&](const ElfW(Phdr) & segment) {
      return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
    };
    if (std::ranges::none_of(segments, holds_us)) return 0;
    for (const ElfW(Phdr) & segment : segments) {
      if (segment.p_type != PT_NOTE) continue;
      *static_cast<std::string*>(result) += build_id_among(
          reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr), segment.p_memsz);
    }
    return 1;
  };
  dl_iterate_phdr(visit, &id);
  return id;
}

/// Writes down a graph, with its values and its fresh symbols numbered as they appear.
class GraphWriter {
 public:
  std::string digest() const { return out_.digest(); }

  void write(const Graph& graph) {
    Values roots = graph.inputs;
    append(roots, graph.roots());
    const std::vector<NodePtr> nodes = nodes_behind(roots);
    out_.add(graph.effects.size(), graph.inputs.size(), graph.outputs.size(), nodes.size());
    for (const NodePtr& node : nodes) {
      out_.add(node->op.index(), node->origin ? node->origin->str() : "", numbers(node->operands));
      std::visit([&](const auto& op) { write_op(op); }, node->op);
      if (const Custom* op = scheduled_op(Value(node))) out_.add(op->loops);
      out_.add(node->types.size());
      for (const Value& result : results_of(node)) {
        values_.emplace(result, values_.size());
        out_.add(result.dtype(), texts(result.shape()), type_of(result).lineage);
      }
    }
    out_.add(numbers(roots));
  }

  void write(const lang::Guard& guard) { out_.add(text(guard.value), guard.test, guard.complaint); }

 private:
  std::vector<size_t> numbers(const Values& values) const {
    return transformed(values, [&](const Value& value) { return values_.at(value); });
  }

  std::string text(const Index& index) {
    return lang::print(index, [&](const lang::Atom& atom) -> std::optional<std::string> {
      if (atom->kind != lang::AtomNode::Kind::symbol) return std::nullopt;
      const size_t number = symbols_.emplace(atom->id, symbols_.size()).first->second;
      return fmt::format("{}#{}<{}", atom->name, number, atom->limit ? text(*atom->limit) : "");
    });
  }
  std::vector<std::string> texts(const Indices& indices) {
    return transformed(indices, [&](const Index& index) { return text(index); });
  }

  // A map's domain and an op's result types are written with the node.
  void write_op(const Input& op) { out_.add(op.name, op.part, op.split); }
  void write_op(const Constant& op) { out_.add(backends::digest(runtime::bytes_of(op.tensor))); }
  void write_op(const Iota& op) { out_.add(texts(op.map.indices)); }
  void write_op(const Map& op) { out_.add(op.op, op.is_explicit); }
  void write_op(const Reindex& op) { out_.add(texts(op.map.indices)); }
  void write_op(const Concat& op) { out_.add(op.axis, op.is_joint); }
  void write_op(const Gather& op) { out_.add(texts(op.map.indices)); }
  void write_op(const Scatter& op) { out_.add(texts(op.map.indices), op.combine, op.unique); }
  void write_op(const Reduce& op) { out_.add(op.combine, op.axes); }
  void write_op(const Contraction& op) { out_.add(op.left, op.right, op.result); }
  void write_op(const Scan& op) {
    const auto& [body, directions, inputs, states, running, batch, steps, rows, ragged] = op;
    out_.add(directions, inputs, states, texts({running, batch, steps, rows}), ragged);
    write(*body);
    write(expand_named(*body));
  }
  void write_op(const Sort& op) { out_.add(op.descending); }
  void write_op(const Check& op) {
    out_.add(texts({op.bounds.low, op.bounds.high}), op.bounds.message);
  }
  void write_op(const Range& op) { out_.add(text(op.size)); }
  void write_op(const Define& op) { out_.add(text(op.size), text(op.formula.value_or(-1))); }
  void write_op(const Branch& op) {
    out_.add(text(op.condition));
    for (const auto& body : op.bodies) write(*body);
  }
  void write_op(const Loop& op) {
    out_.add(texts({op.enters, op.repeats, op.counter}), op.carried.size());
    for (const auto& [size, first, next] : op.carried) out_.add(texts({size, first, next}));
    write(*op.bodies[0]);
  }
  void write_op(const Extern& op) { out_.add(op.symbol, texts(op.integers)); }
  void write_op(const Named& op) { out_.add(op.op->name()); }

  Encoder out_;
  std::unordered_map<Value, size_t> values_{{Value(), 0}};
  std::unordered_map<lang::SymbolId, size_t> symbols_;
};

std::string describe_graph(const frontend::Source& source) {
  auto [trace, graph] = frontend::trace(source, {});
  const Trace::Scope scope(trace);
  GraphWriter writer;
  // Named ops decide what patterns match, and only their expansions show their attributes.
  writer.write(graph);
  writer.write(in_all_bodies(graph, [](Graph body) { return expand_named(std::move(body)); }));
  for (const lang::Guard& guard : trace.guards()) writer.write(guard);
  return writer.digest();
}

}  // namespace

std::optional<std::string> key_of(const frontend::Source& source, const Options& options) {
  static const std::string kBuild = build_id();
  if (kBuild.empty()) return std::nullopt;
  // The bindings stop compiling when either gains a member, which may belong in the key.
  const auto& [threads, wanted_isa, precision, gemm, emulate_bf16, passes, profile, cache, progress,
               flush_denormals, emulate_vnni, tuning, seed, winograd, custom_passes] = options;
  const auto [features, emulated, l1_bytes, l2_bytes, ports, latency] =
      runtime::Target::of(options);
  Encoder key;
  if (const auto& stacking = source.stacking) key.add(stacking->shared, stacking->fixes_sizes);
  for (const CustomPass& pass : custom_passes) key.add(pass.name, pass.version);
  return key.add(source.stacking.has_value(), custom_passes.size())
      .add(kBuild, source.digest.empty() ? describe_graph(source) : source.digest)
      .add(backends::onednn_version(), source.outputs, precision, gemm, passes, profile)
      .add(tuning ? format_tuning(*tuning) : "", winograd)
      .add(features, emulated, l1_bytes, l2_bytes, ports, latency, runtime::host_features())
      .digest();
}

std::optional<std::string> key_of(const std::string& program, const Trace& trace) {
  if (trace.premises().empty()) return program;
  Encoder outcome;
  for (const Value& input : trace.inputs()) outcome.add(as<Input>(input)->name, input.str());
  for (const Premise& premise : trace.premises()) {
    if (!premise.is_structural) return std::nullopt;
    outcome.add(premise.answer);
  }
  return fmt::format("{}_{:.32}", program, outcome.digest());
}

}  // namespace cinter::cache
