#include "connectors/filesystem/filesystem.h"

#include "absl/strings/str_cat.h"
#include "connectors/filesystem/file_columns.h"
#include "connectors/filesystem/file_source.h"
#include "connectors/filesystem/options.h"
#include "connectors/filesystem/sink/file_sink.h"

namespace millrace {
namespace {

template <auto Make, typename Spec>
auto make_side(const Spec& spec, OptionReader& reader, const ConnectorRegistry& registry) {
  const Options options = reader.read(files::option_table());
  const ConnectorRegistry::ChosenFormat format = registry.read_format(options, files::kFormat, "", reader);
  reader.reject_unknown();
  if (!format.format->fits_lines) {
    throw_unsupported(absl::StrCat("files in the format '", format.format->name, "'"), options.span(files::kFormat));
  }
  return Make(spec, options, format);
}

}  // namespace

Connector filesystem_connector() {
  return {.name = "filesystem",
          .title = "filesystem",
          .options = files::option_table(),
          .readable_metadata = files::readable_metadata(),
          .make_source = make_side<files::make_file_source, SourceSpec>,
          .make_sink = make_side<files::make_file_sink, SinkSpec>};
}

}  // namespace millrace
