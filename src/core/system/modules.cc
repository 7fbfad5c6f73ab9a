#include "core/system/modules.h"

#include <dlfcn.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/system/installation.h"

namespace millrace {

const void* load_module(std::string_view name, std::string_view title) {
  const std::string file = absl::StrCat("libmillrace_", name, ".so");
  // In a build folder, it lies beside the program. $ORIGIN would not do: under a sanitizer, it is the sanitizer's.
  const std::string path = installed_path("lib/" + file).value_or(own_folder() + file);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* symbol =
      library != nullptr ? dlsym(library, absl::StrCat("millrace_", name, "_module").c_str()) : nullptr;
  if (symbol == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message per thread.
    throw_failed(absl::StrCat("cannot load the ", title, " module, which is part of Millrace's package: ", dlerror()));
  }
  return symbol;
}

}  // namespace millrace
