#include "planner/catalog/function_catalog.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/sandbox.h"
#include "planner/planner.h"

namespace millrace {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

void create_function_in(const Sandbox& sandbox) {
  SourceFiles files;
  files.add("job.sql", "CREATE FUNCTION f AS 'f' USING LIBRARY '/elsewhere/libshop.so'");
  ConnectorRegistry connectors;
  connectors.confine(sandbox);
  plan_script(files, {}, connectors, FunctionRegistry());
}

TEST(FunctionCatalog, ASandboxLoadsOnlyItsOwnLibraries) {
  EXPECT_THAT([] { create_function_in({}); }, ThrowsMessage<Error>(HasSubstr("ask an administrator to upload it")));
  EXPECT_THAT([] { create_function_in({.libraries = {{"libshop.so", "/no/uploads/libshop.so"}}}); },
              ThrowsMessage<Error>(HasSubstr("cannot load the library: /no/uploads/libshop.so")));
}

}  // namespace
}  // namespace millrace
