#pragma once

#include <google/protobuf/io/coded_stream.h>

#include "frontend/formats/limits.h"

namespace cinter::formats {

/// Throws `FileError`, which says that the bytes are not `what`.
template <class Message>
Message parse_message(std::string_view bytes, std::string_view what) {
  Message message;
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t*>(bytes.data()),
      static_cast<int>(std::min<uintmax_t>(bytes.size(), kMaxProgramBytes)));
  // A nested graph takes three levels. The rest lets the importer name a model that is too deep.
  stream.SetRecursionLimit(6 * kMaxNesting);
  if (bytes.size() > kMaxProgramBytes || !message.ParseFromCodedStream(&stream) ||
      !stream.ConsumedEntireMessage()) {
    fail<FileError>("this is not {}, or it is truncated or damaged", what);
  }
  return message;
}

}  // namespace cinter::formats
