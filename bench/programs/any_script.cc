// Runs a script that is too long for a flag.
#include <millrace/millrace.h>

#include <fstream>
#include <sstream>

int main(int argc, char** argv) {
  const millrace::Program program{.flags = {{"--script", "A file of SQL"}}};
  return millrace::run(argc, argv, program, [](millrace::Environment& env) {
    std::ostringstream text;
    text << std::ifstream(env.flag("--script")).rdbuf();
    env.execute_sql(text.view());
  });
}
