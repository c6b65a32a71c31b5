#include "runtime/support.h"

namespace cinter {

void fail_internal(const char* condition, const char* file, int line) {
  fail<Error>("internal error in cinter at {}:{}: expected {}", file, line, condition);
}

void rethrow_in(std::string_view context) {
  try {
    throw;
  } catch (const ShapeError& error) {
    fail<ShapeError>("{}: {}", context, error.what());
  } catch (const InputError& error) {
    fail<InputError>("{}: {}", context, error.what());
  } catch (const FileError& error) {
    fail<FileError>("{}: {}", context, error.what());
  } catch (const UnsupportedError& error) {
    fail<UnsupportedError>("{}: {}", context, error.what());
  } catch (const ScheduleError& error) {
    fail<ScheduleError>("{}: {}", context, error.what());
  } catch (const CancelledError& error) {
    fail<CancelledError>("{}: {}", context, error.what());
  } catch (const Error& error) {
    fail<Error>("{}: {}", context, error.what());
  }
}

}  // namespace cinter
