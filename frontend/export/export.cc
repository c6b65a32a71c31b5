#include "frontend/export/export.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sstream>

#include "frontend/compile/progress.h"
#include "frontend/formats/files.h"

namespace cinter::exporting {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

/// A temporary folder in which tools run.
class Workshop {
 public:
  Workshop() {
    std::string pattern = fs::absolute(fs::temp_directory_path()) / "cinter-export-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) fail<FileError>("cannot make the folder {}", pattern);
    folder_ = pattern;
  }
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  ~Workshop() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  void write(const std::string& name, std::string_view bytes) const {
    formats::write_files({{folder_ / name, std::string(bytes)}});
  }
  std::string read(const std::string& name) const { return formats::read_file(folder_ / name); }

  /// No shell comes between. `env` changes the folder, which glibc 2.28 cannot do for a spawn.
  void run(Words words, const Words& more = {}) const {
    append(words, more);
    Words all = {"/usr/bin/env", "-C", folder_};
    append(all, words);
    std::vector<char*> argv;
    for (std::string& word : all) argv.push_back(word.data());
    argv.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (folder_ / "log").c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
    pid_t child = 0;
    const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
      fail<Error>("cannot start {}: {}", all[0], std::generic_category().message(error));
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    if (status == 0) return;
    constexpr int kNotFound = 127;
    if (WEXITSTATUS(status) == kNotFound)
      fail<Error>("export needs a C compiler and binutils, but cannot start {}", words[0]);
    fail<Error>("{} failed:\n{}", join(words, " "),
                fs::is_empty(folder_ / "log") ? "" : read("log"));
  }

 private:
  fs::path folder_;
};

Words c_compiler() {
  const char* setting = std::getenv("CC");
  std::istringstream text(setting != nullptr ? setting : "");
  const Words words(std::istream_iterator<std::string>(text), {});
  return words.empty() ? Words{"cc"} : words;
}

/// This CPU's, but without VNNI if the code has no use for it, so that it runs on more machines.
Isa least_native_isa(const frontend::Lowered& lowered) {
  const Isa native = runtime::named_set(Isa::native).isa;
  for (const std::vector<hlir::Decision>& call : lowered.decisions) {
    if (std::ranges::any_of(call, [](const hlir::Decision& each) {
          return hlir::has_integer_contraction(each.site.stage);
        }))
      return native;
  }
  return native == Isa::avx2_vnni ? Isa::avx2 : native == Isa::avx512_vnni ? Isa::avx512 : native;
}

}  // namespace

bool is_valid_name(std::string_view name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return !name.empty() && contains(kLetters, name[0]) && !name.starts_with("cinter") &&
         name.find_first_not_of(std::string(kLetters) + "0123456789_") == std::string_view::npos;
}

Library make_library(const frontend::Lowered& lowered, Options options, const std::string& name,
                     const std::optional<StreamSetup>& streams) {
  CINTER_ASSERT(is_valid_name(name));
  if (options.isa == Isa::native) options.isa = least_native_isa(lowered);
  backends::CodegenOptions codegen = frontend::codegen_options(options);
  codegen.prefix = kCodePrefix;
  const frontend::Artifact artifact = frontend::generate(lowered, codegen);
  CSource c = write_c(artifact, lowered, options, name, streams);

  frontend::Progress::enter("linking");
  const Workshop shop;
  shop.write("interface.h", c.header);
  shop.write("interface.c", c.source);
  shop.write("weights.bin", c.weights);
  Words objects = {"interface.o"};
  for (const std::string& bytes : artifact.objects)
    shop.write(objects.emplace_back(fmt::format("code{}.o", objects.size())), bytes);
  shop.write("exported.h", embedded_header());
  shop.write("runtime.a", embedded_runtime());
  const Words cc = c_compiler();
  shop.run(cc, {"-std=c99", "-O2", "-fPIC", "-c", "interface.c"});
  // One object, in which all but the model's own names are local, so that two models can be linked
  // into one program. Section groups would be merged across them, so they are dissolved.
  append(objects,
         Words{"runtime.a", "-r", "-nostdlib", "-Wl,--force-group-allocation", "-o", "model.o"});
  shop.run(cc, objects);
  shop.run({"objcopy", "model.o", "--wildcard", fmt::format("--keep-global-symbol={}_*", name)});
  shop.run({"ar", "rcsD", "model.a", "model.o"});
  shop.run(cc, {"-shared", "model.o", "-o", "model.so", fmt::format("-Wl,-soname,lib{}.so", name),
                "-Wl,--no-undefined,--as-needed", "-pthread", "-lm"});
  return {std::move(c.header), shop.read("model.a"), shop.read("model.so")};
}

}  // namespace cinter::exporting
