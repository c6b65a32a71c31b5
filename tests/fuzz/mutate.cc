#include "tests/fuzz/mutate.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "frontend/formats/paddle_file.h"
#include "runtime/support.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t max_size);

namespace cinter::fuzz {
namespace {

namespace io = google::protobuf::io;
using Json = nlohmann::json;

/// A protobuf field, read without its schema.
struct Field {
  enum Kind { kVarint, kDouble, kBytes, kFloat = 5 };
  int kind() const { return static_cast<int>(tag % 8); }

  uint32_t tag = 0;
  uint64_t number = 0;
  std::string bytes;
};

/// Empty if this is no message.
std::vector<Field> decode(std::string_view encoded) {
  io::CodedInputStream in(reinterpret_cast<const uint8_t*>(encoded.data()),
                          static_cast<int>(encoded.size()));
  std::vector<Field> fields;
  while (!in.ExpectAtEnd()) {
    Field& field = fields.emplace_back(Field{in.ReadTag()});
    int size = field.kind() == Field::kFloat ? 4 : field.kind() == Field::kDouble ? 8 : -1;
    if (field.tag < 8 || (field.kind() == Field::kBytes && !in.ReadVarintSizeAsInt(&size)))
      return {};
    const bool is_whole = field.kind() == Field::kVarint
                              ? in.ReadVarint64(&field.number)
                              : size <= std::ssize(encoded) && in.ReadString(&field.bytes, size);
    if (!is_whole) return {};
  }
  return fields;
}

std::string encode(const std::vector<Field>& fields) {
  std::string encoded;
  io::StringOutputStream stream(&encoded);
  io::CodedOutputStream out(&stream);
  for (const Field& field : fields) {
    out.WriteTag(field.tag);
    if (field.kind() == Field::kVarint) out.WriteVarint64(field.number);
    if (field.kind() == Field::kBytes) out.WriteVarint64(field.bytes.size());
    out.WriteString(field.bytes);
  }
  out.Trim();
  return encoded;
}

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

void Vocabulary::add(std::string_view op, std::string_view words) {
  std::vector<std::string>& row = rows.emplace_back(1, std::string(op));
  for (const std::string& word : formats::words_of(words))
    row.push_back(word.substr(0, word.find(':')));
}

int64_t Mutator::integer(int64_t old) {
  constexpr std::array kBits = {8, 12, 16, 20, 24, 30, 31, 32, 36, 40, 48, 62, 63};
  changed_number_ = true;
  const auto nudged = [&](uint64_t value) { return static_cast<int64_t>(value + below(3) - 1); };
  if (one_in(4)) return nudged(old);
  if (!one_in(3)) return static_cast<int64_t>(below(17)) - 4;
  const uint64_t power = uint64_t{1} << kBits[below(kBits.size())];
  return nudged(one_in(3) ? -power : power);
}

double Mutator::real() {
  changed_number_ = true;
  constexpr std::array<double, 8> kOdd = {NAN, INFINITY, -INFINITY, 1e30, -1e30, 1e-30, 0.5, 1.3};
  return one_in(2) ? kOdd[below(kOdd.size())] : static_cast<double>(integer(0));
}

void Mutator::learn_words(std::string_view file) {
  words_ = {"", "x", "y"};
  for (const auto& row : vocabulary_.rows) {
    if (file.find(row[0]) != std::string::npos) append(words_, row);
  }
}

std::string Mutator::word() {
  return one_in(3) ? vocabulary_.rows[below(vocabulary_.rows.size())][0]
                   : words_[below(words_.size())];
}

std::string Mutator::bytes(std::string data) {
  const std::string number = one_in(2)   ? bytes_of(integer(0))
                             : one_in(2) ? bytes_of(static_cast<int32_t>(integer(0)))
                                         : bytes_of(static_cast<float>(real()));
  // Counted from the end, where a tensor's elements are.
  if (const size_t count = data.size() / number.size(); count > 0 && !one_in(3))
    return data.replace(data.size() - (1 + below(count)) * number.size(), number.size(), number);
  const size_t size = data.size();
  data.resize(size + 16);
  data.resize(LLVMFuzzerMutate(data.data(), size, data.size()));
  return data;
}

std::string Mutator::protobuf(std::string_view file, std::string_view donor) {
  learn_words(file);
  if (one_in(32)) return bytes(std::string(file));
  // Most other changes than those of numbers only leave a name that nothing defines.
  for (;;) {
    changed_number_ = false;
    std::string result = message(file, donor);
    if (changed_number_ || one_in(6)) return result;
  }
}

std::string Mutator::message(std::string_view encoded, std::string_view donor) {
  std::vector<Field> fields = decode(encoded);
  std::vector<Field> gifts = decode(donor);
  if (fields.empty()) {
    const auto is_printable = [](unsigned char c) { return std::isprint(c) != 0; };
    if (!std::ranges::all_of(encoded, is_printable) || one_in(8))
      return bytes(std::string(encoded));
    return one_in(2) && donor != encoded ? std::string(donor) : word();
  }
  const auto weights =
      transformed(fields, [](const Field& each) { return std::sqrt(each.bytes.size() + 2); });
  const auto field =
      fields.begin() + std::discrete_distribution(weights.begin(), weights.end())(engine_);
  if (one_in(16)) {
    fields.erase(field);
  } else if (!gifts.empty() && one_in(12)) {
    fields.insert(one_in(2) ? field : fields.end(), gifts[below(gifts.size())]);
  } else if (field->kind() == Field::kVarint) {
    field->number = integer(static_cast<int64_t>(field->number));
  } else if (field->kind() == Field::kBytes) {
    std::erase_if(gifts, [&](const Field& gift) { return gift.tag != field->tag; });
    field->bytes = message(field->bytes, gifts.empty() ? "" : gifts[below(gifts.size())].bytes);
  } else {
    field->bytes =
        field->kind() == Field::kFloat ? bytes_of(static_cast<float>(real())) : bytes_of(real());
  }
  return encode(fields);
}

std::string Mutator::json(std::string_view file, std::string_view donor) {
  Json root = Json::parse(file, nullptr, false);
  if (root.is_discarded() || one_in(16)) return bytes(std::string(file));
  learn_words(file);
  const Json other = Json::parse(donor, nullptr, false);
  change(root.contains("program") && !one_in(16) ? root["program"] : root,
         other.contains("program") ? other["program"] : root);
  return root.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void Mutator::change(Json& value, const Json& donor) {
  if (value.is_structured() && !value.empty()) {
    const auto part = std::next(value.begin(), static_cast<int>(below(value.size())));
    Json gift;
    if (value.is_object() && donor.contains(part.key())) gift = donor[part.key()];
    if (donor.is_array() && !donor.empty()) gift = donor[below(donor.size())];
    if (one_in(32)) {
      value.erase(part);
    } else if (value.is_array() && one_in(12)) {
      value.insert(part, gift);
    } else {
      change(*part, gift);
    }
  } else if (one_in(4)) {
    value = one_in(4) ? Json(real()) : donor;
  } else if (value.is_string()) {
    const auto text = value.get<std::string>();
    value = one_in(3) ? bytes(text) : (text.starts_with("1.") ? "1." : "") + word();
  } else if (value.is_boolean()) {
    value = !value.get<bool>();
  } else {
    value = integer(value.is_number_integer() ? value.get<int64_t>() : 0);
  }
}

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  return mutate_input({data, size}, {data, size}, seed).copy(data, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const char* data, size_t size, const char* donor,
                                            size_t donor_size, char* out, size_t max_size,
                                            unsigned seed) {
  return mutate_input({data, size}, {donor, donor_size}, seed).copy(out, max_size);
}

}  // namespace cinter::fuzz
