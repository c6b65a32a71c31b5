#include "backends/llvm/builder.h"

#include <llvm/ADT/SmallPtrSet.h>

#include <deque>

#include "runtime/support.h"
#include "runtime/tensor/encoding.h"

namespace cinter::backends {

using llvm::BasicBlock;
using llvm::Type;

Type* Builder::register_type(DType dtype) {
  return dtype == DType::boolean ? getInt1Ty() : memory_type(dtype);
}

Type* Builder::memory_type(DType dtype) {
  if (dtype == DType::f32) return getFloatTy();
  if (dtype == DType::f64) return getDoubleTy();
  return getIntNTy(8 * size_of(dtype));
}

Type* Builder::shaped_like(Value* like, Type* element) {
  return like->getType()->getWithNewType(element);
}

int Builder::lanes_in(Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? static_cast<int>(vector->getNumElements()) : 1;
}

Value* Builder::constant(const Scalar& value) {
  const DType dtype = value.dtype();
  if (runtime::is_encoded(dtype))
    return llvm::ConstantInt::get(register_type(dtype), runtime::encode(value, dtype));
  if (is_float(dtype)) return llvm::ConstantFP::get(register_type(dtype), value.real());
  return llvm::ConstantInt::get(register_type(dtype), value.integer());
}

Value* Builder::ramp(int lanes, Type* element, int64_t step) {
  std::vector<llvm::Constant*> values(lanes);
  for (int lane = 0; lane < lanes; ++lane)
    values[lane] = llvm::ConstantInt::get(element, lane * step);
  return llvm::ConstantVector::get(values);
}

Value* Builder::spread(Value* value, int lanes) {
  return lanes > 1 && lanes_in(value) == 1 ? CreateVectorSplat(lanes, value) : value;
}

void Builder::align_lanes(std::span<Value*> values) {
  int lanes = 1;
  for (Value* value : values) lanes = std::max(lanes, lanes_in(value));
  for (Value*& value : values) value = spread(value, lanes);
}

// Not the intrinsics, which the quick selector lacks.
Value* Builder::smin(Value* a, Value* b) { return CreateSelect(CreateICmpSLT(a, b), a, b); }
Value* Builder::smax(Value* a, Value* b) { return CreateSelect(CreateICmpSGT(a, b), a, b); }

Value* Builder::multiply_add(Value* a, Value* b, Value* c) {
  std::array operands = {a, b, c};
  align_lanes(operands);
  return CreateIntrinsic(Intrinsic::fmuladd, {operands[0]->getType()}, operands);
}

llvm::Function* Builder::begin_function(const std::string& name, Type* result,
                                        llvm::ArrayRef<Type*> parameters, bool exported) {
  auto* function = llvm::Function::Create(
      llvm::FunctionType::get(result, parameters, false),
      exported ? llvm::Function::ExternalLinkage : llvm::Function::InternalLinkage, name, module_);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  function->addFnAttr("min-legal-vector-width", std::to_string(8 * target_.vector_bytes()));
  function->addFnAttr("prefer-vector-width", std::to_string(8 * target_.vector_bytes()));
  SetInsertPoint(BasicBlock::Create(getContext(), "entry", function));
  return function;
}

llvm::CallInst* Builder::call_external(const std::string& name, Type* result,
                                       const IrValues& arguments) {
  const auto types = transformed(arguments, [](Value* argument) { return argument->getType(); });
  return CreateCall(
      module_.getOrInsertFunction(name, llvm::FunctionType::get(result, types, false)), arguments);
}

Value* Builder::stack_array(Type* element, size_t count) {
  BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
  return IRBuilder<>(&entry, entry.begin()).CreateAlloca(llvm::ArrayType::get(element, count));
}

Value* Builder::at_byte(Value* pointer, size_t offset) {
  return CreateConstGEP1_64(getInt8Ty(), pointer, offset);
}

BasicBlock* Builder::new_block(const char* name) {
  return BasicBlock::Create(getContext(), name, GetInsertBlock()->getParent());
}

IrValues Builder::loop(Value* begin, Value* end, int64_t step, const IrValues& carried,
                       const std::function<IrValues(Value*, IrValues)>& body) {
  const auto* first = llvm::dyn_cast<llvm::ConstantInt>(begin);
  const auto* limit = llvm::dyn_cast<llvm::ConstantInt>(end);
  if (first != nullptr && limit != nullptr &&
      first->getSExtValue() + step >= limit->getSExtValue()) {
    return first->getSExtValue() < limit->getSExtValue() ? body(begin, carried) : carried;
  }
  // Tested at the bottom, which is the form that LLVM hoists invariants out of.
  const auto run = [&] {
    IrValues all = {begin};
    append(all, carried);
    all = repeat(all, [&](IrValues& now) {
      std::ranges::copy(body(now[0], {now.begin() + 1, now.end()}), now.begin() + 1);
      now[0] = CreateNSWAdd(now[0], integer(step));
      return CreateICmpSLT(now[0], end);
    });
    return IrValues(all.begin() + 1, all.end());
  };
  return choose(CreateICmpSLT(begin, end), run, [&] { return carried; });
}

void Builder::loop(Value* begin, Value* end, int64_t step,
                   const std::function<void(Value*)>& body) {
  loop(begin, end, step, {}, [&](Value* counter, IrValues none) {
    body(counter);
    return none;
  });
}

IrValues Builder::repeat(const IrValues& carried, const std::function<Value*(IrValues&)>& body) {
  BasicBlock* before = GetInsertBlock();
  BasicBlock* top = new_block("loop");
  CreateBr(top);
  SetInsertPoint(top);
  const auto phis = transformed(carried, [&](Value* initial) {
    llvm::PHINode* phi = CreatePHI(initial->getType(), 2);
    phi->addIncoming(initial, before);
    return phi;
  });
  IrValues next(phis.begin(), phis.end());
  Value* again = body(next);
  for (size_t n = 0; n < phis.size(); ++n) phis[n]->addIncoming(next[n], GetInsertBlock());
  BasicBlock* after = new_block("done");
  CreateCondBr(again, top, after);
  SetInsertPoint(after);
  return next;
}

IrValues Builder::choose(Value* condition, const std::function<IrValues()>& then,
                         const std::function<IrValues()>& otherwise) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition))
    return known->isOne() ? then() : otherwise();
  std::array blocks = {new_block("then"), new_block("else")};
  BasicBlock* merge = new_block("merge");
  CreateCondBr(condition, blocks[0], blocks[1]);
  std::array<IrValues, 2> results;
  for (size_t side = 0; side < 2; ++side) {
    SetInsertPoint(blocks[side]);
    results[side] = side == 0 ? then() : otherwise();
    blocks[side] = GetInsertBlock();
    CreateBr(merge);
  }
  merge->moveAfter(&merge->getParent()->back());
  SetInsertPoint(merge);
  IrValues merged;
  for (size_t n = 0; n < results[0].size(); ++n) {
    llvm::PHINode* phi = CreatePHI(results[0][n]->getType(), 2);
    for (size_t side = 0; side < 2; ++side) phi->addIncoming(results[side][n], blocks[side]);
    merged.push_back(phi);
  }
  return merged;
}

void Builder::when(Value* condition, const std::function<void()>& then,
                   const std::function<void()>& otherwise) {
  const auto side = [](const std::function<void()>& emit) {
    return [&emit] {
      if (emit) emit();
      return IrValues{};
    };
  };
  choose(condition, side(then), side(otherwise));
}

void Builder::return_if(Value* condition, Value* result) {
  BasicBlock* leave = new_block("leave");
  BasicBlock* stay = new_block("stay");
  CreateCondBr(condition, leave, stay);
  SetInsertPoint(leave);
  result != nullptr ? CreateRet(result) : CreateRetVoid();
  SetInsertPoint(stay);
}

void Builder::interleave(size_t count, const std::function<void(size_t)>& emit) {
  BasicBlock* block = GetInsertBlock();
  std::vector<std::deque<llvm::Instruction*>> chains(count);
  llvm::SmallPtrSet<Value*, 32> waiting;
  for (size_t n = 0; n < count; ++n) {
    llvm::Instruction* before = block->empty() ? nullptr : &block->back();
    emit(n);
    for (auto at = before != nullptr ? ++before->getIterator() : block->begin(); at != block->end();
         ++at) {
      chains[n].push_back(&*at);
      waiting.insert(&*at);
    }
  }
  if (GetInsertBlock() != block) return;  // They branch.
  // A chain may use values of earlier ones, so the first that is left can always move.
  while (!waiting.empty()) {
    for (auto& chain : chains) {
      if (chain.empty() ||
          llvm::any_of(chain.front()->operands(), [&](Value* x) { return waiting.contains(x); })) {
        continue;
      }
      chain.front()->removeFromParent();
      chain.front()->insertInto(block, block->end());
      waiting.erase(chain.front());
      chain.pop_front();
    }
  }
}

int64_t Builder::number_check(const std::string& message) const {
  const auto found = std::ranges::lower_bound(checks_, message);
  CINTER_ASSERT(found != checks_.end() && *found == message);
  return found - checks_.begin();
}

}  // namespace cinter::backends
