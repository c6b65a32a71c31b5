// Whatever the .npy reader takes must also survive being written and read again.
#include "frontend/formats/npy.h"

#include "runtime/support.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace cinter;
  Tensor tensor;
  try {
    tensor = formats::parse_npy({data, size});
  } catch (const FileError&) {
    return 0;
  } catch (const ShapeError&) {
    return 0;
  }
  const std::string written = formats::to_npy(tensor);
  CINTER_ASSERT(formats::to_npy(formats::parse_npy(written)) == written);
  return 0;
}
