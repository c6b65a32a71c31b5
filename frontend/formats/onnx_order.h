// ONNX asks for nodes in an order in which they can run, but tools that edit a graph often just
// append theirs.
#pragma once

namespace cinter::onnx_wire {
class Model;
}

namespace cinter::formats {

/// Puts each node of every graph and function after those that it reads, itself or through its own
/// graphs. Nodes that are in order stay so. Throws `FileError` for a cycle.
void order_nodes(onnx_wire::Model& model);

}  // namespace cinter::formats
