#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "deploy/kubernetes.h"

namespace millrace {

struct SubmitArguments : ScriptArguments {
  std::string action;  // Empty to submit.
  std::string to;
  std::string name;
  int workers = 1;
  int worker = -1;  // Whose logs; negative for all.
  bool wait = false;

  std::string job;
  std::vector<std::string> program_arguments;
  bool installed = false;
  bool stream = false;
  std::optional<int> parallelism;
  int64_t memory_bytes = int64_t{1} << 30;
  std::string state_folder;
  bool fresh = false;
  bool drop_state = false;
  bool take_over = false;
  std::vector<std::string> files;
  std::vector<std::string> variables;
  std::string keytab;
  bool dry_run = false;

  std::string queue;
  std::string package;
  std::string principal;
  deploy::KubernetesSettings kubernetes;
};

// Reports its own errors, and returns the exit status.
int submit_command(const SubmitArguments& arguments);

}  // namespace millrace
