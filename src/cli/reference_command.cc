#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "connectors/descriptor_style.h"
#include "connectors/registry.h"
#include "connectors/watermark_options.h"
#include "core/system/file.h"
#include "functions/function_registry.h"
#include "planner/planner.h"

namespace millrace {
namespace {

std::string describe_connector(const Connector& connector) {
  std::string text = absl::StrCat("\n## ", connector.title, "\n\n`'connector' = '", connector.name, "'`");
  if (!connector.url_prefixes.empty()) {
    absl::StrAppend(&text, ", with a URL that starts with `", absl::StrJoin(connector.url_prefixes, "` or `"), "`");
  }
  if (!connector.extends.empty()) {
    absl::StrAppend(&text, ". It also takes the options listed under \"", connector.extends, "\"");
  }
  absl::StrAppend(&text, ".\n", connector.options.empty() ? "" : "\n" + to_markdown(connector.options));
  absl::StrAppend(&text, connector.aliases.empty() ? "" : "\n" + to_markdown(connector.aliases));
  if (!connector.readable_metadata.empty()) {
    text += "\n| Metadata column | Type |\n|---|---|\n";
    for (const Field& field : connector.readable_metadata) {
      absl::StrAppend(&text, "| `", field.name, "` | `", field.type.to_string(), "` |\n");
    }
  }
  return text;
}

std::string options_page() {
  std::string page = absl::StrCat(
      "# Settings and options\n\n`millrace reference options` prints this page from the tables that the program checks "
      "scripts against.\n\n## Settings\n\nFor `SET` and `-D`.\n\n",
      to_markdown(job_setting_table()));
  const ConnectorRegistry registry = builtin_connectors();
  for (const Connector& connector : registry.connectors()) {
    page += describe_connector(connector);
  }
  absl::StrAppend(&page,
                  "\n## Lookup joins\n\nEvery connector that can be the right side of a lookup join takes these.\n\n",
                  to_markdown(lookup_option_table()));
  absl::StrAppend(&page, "\n## Watermarks\n\nEvery table that is read takes these, also as hints.\n\n",
                  to_markdown(watermark_option_table()));
  for (const DescriptorStyle& style : descriptor_styles()) {
    absl::StrAppend(&page, "\n## `'connector.type' = '", style.type,
                    "'`\n\nThe option names of Flink 1.10 and earlier.\n\n", to_markdown(style.aliases));
  }
  for (const Format* format : registry.formats()) {
    absl::StrAppend(&page, "\n## Format `", format->name,
                    "`\n\nUnder `key.format` or `value.format`, these take that prefix too.\n\n",
                    to_markdown(format->options, absl::StrCat(format->name, ".")));
  }
  return page;
}

}  // namespace

int reference_command(const std::string& page) {
  write_stdout(page == "options" ? options_page() : builtin_functions().to_markdown());
  return 0;
}

}  // namespace millrace
