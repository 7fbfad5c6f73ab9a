// Reads the view `typed` of a script into structs. bench/row_shapes.py has the rows.
#include <millrace/millrace.h>

#include <chrono>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

namespace {

struct Group {
  std::optional<int32_t> f0;
  std::optional<std::string> f1;
  std::optional<double> f2;
  std::optional<millrace::Decimal<12, 2>> f3;
  std::optional<std::chrono::local_time<std::chrono::milliseconds>> f4;
};

template <int kLevels>
struct Nested {
  int32_t n = 0;
  Nested<kLevels - 1> r;
};
template <>
struct Nested<1> {
  int32_t n = 0;
  std::vector<int32_t> r;
};

template <typename Value>
struct Row {
  Value c0;
};

template <typename Value>
void use(millrace::Environment& env) {
  const auto rows = env.from_table<Row<Value>>("typed");
  if (env.flag("--use") == "map") {
    rows.map([](Row<Value> row) { return row; }).discard();
    return;
  }
  int64_t count = 0;
  for ([[maybe_unused]] const Row<Value>& row : rows.results()) {
    ++count;
  }
  std::cout << count << " rows\n";
}

}  // namespace

int main(int argc, char** argv) {
  const millrace::Program program{
      .flags = {{"--script", "A file of SQL"}, {"--struct", "groups, nested or text"}, {"--use", "map or results"}}};
  return millrace::run(argc, argv, program, [](millrace::Environment& env) {
    std::ostringstream text;
    text << std::ifstream(env.flag("--script")).rdbuf();
    env.execute_sql(text.view());
    if (env.flag("--struct") == "groups") {
      use<std::vector<Group>>(env);
    } else if (env.flag("--struct") == "nested") {
      use<Nested<20>>(env);
    } else {
      use<std::string>(env);
    }
  });
}
