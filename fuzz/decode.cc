#include "decode.h"

#include <algorithm>
#include <vector>

#include "core/error.h"
#include "fuzz.h"

namespace millrace::fuzz {

void decode(const Format& format, const Schema& schema, std::span<const RawOption> switches, std::string_view input) {
  if (input.empty()) {
    return;
  }
  const auto bits = static_cast<uint8_t>(input[0]);
  input.remove_prefix(1);
  RawOptions options;
  for (size_t bit = 0; bit < switches.size(); ++bit) {
    if (((bits >> bit) & 1) != 0) {
      options.push_back(switches[bit]);
    }
  }
  // The last bit leaves out every other column, whose values are then skipped.
  DecodeColumns columns{.all = schema};
  Schema wanted;
  for (size_t column = 0; column < schema.size(); column += 1 + (bits >> 7)) {
    columns.wanted.push_back(column);
    wanted.push_back(schema[column]);
  }
  const std::unique_ptr<Decoder> decoder =
      format.prepare_decoder(OptionReader(options, {}).read(format.options), columns)();

  // A record has an allocation of its exact size, so that a read past its end is seen.
  std::vector<std::vector<char>> copies;
  std::vector<Record> records;
  while (!input.empty()) {
    const std::string_view line = input.substr(0, decoder->find_record_end(input, true));
    const std::vector<char>& copy = copies.emplace_back(line.begin(), line.end());
    records.push_back({.bytes = copy.empty() ? "" : std::string_view(copy),
                       .origin = {.record = static_cast<uint32_t>(records.size())}});
    input.remove_prefix(std::min(input.size(), line.size() + 1));
  }
  Batch batch(wanted);
  DecodeReport report;
  decoder->decode(records, batch, report);
  Batch again(wanted);
  DecodeReport second_report;
  decoder->decode(records, again, second_report);
  ensure(show_rows(again) == show_rows(batch) && second_report.errors.size() == report.errors.size() &&
             second_report.nulled_values == report.nulled_values,
         "what a decoder has learned changes only its speed");
  for (const RowError& error : report.errors) {
    ensure(!std::ranges::contains(batch.origins, error.origin.record, &Origin::record), "a bad record gives no row");
  }
}

}  // namespace millrace::fuzz
