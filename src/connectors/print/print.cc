#include "connectors/print/print.h"

#include <array>
#include <utility>

#include "core/format_value.h"
#include "core/log.h"
#include "core/system/file.h"

namespace millrace {
namespace {

constexpr Option kIdentifier{.key = "print-identifier", .use = OptionUse::kData, .doc = "Text to put before each row."};
constexpr Option kStandardError{.key = "standard-error",
                                .type = OptionType::kBoolean,
                                .fallback = "false",
                                .use = OptionUse::kData,
                                .doc = "Print to standard error instead of standard output."};
constexpr Option kParallelism{.key = "sink.parallelism",
                              .type = OptionType::kInteger,
                              .min = 1,
                              .use = OptionUse::kData,
                              .doc = "Accepted; the job's threads print."};
constexpr std::array kOptions = {kIdentifier, kStandardError, kParallelism};

// As java.time writes it: fractions in groups of three digits, and seconds left out when zero, except for an instant.
void print_time(int64_t nanos, bool always_seconds, Bytes& out) {
  int precision = 0;
  while (truncate_nanos(nanos % kNanosPerSecond, precision) != nanos % kNanosPerSecond) {
    precision += 3;
  }
  format_time(nanos, precision, out);
  if (!always_seconds && nanos % (60 * kNanosPerSecond) == 0) {
    out.resize(out.size() - 3);
  }
}

void print_value(const Column& column, size_t row, Bytes& out);

template <typename PrintItem>
void print_list(std::string_view brackets, size_t first, size_t end, PrintItem print_item, Bytes& out) {
  out.push_back(brackets.front());
  for (size_t item = first; item < end; ++item) {
    append(out, item == first ? "" : ", ");
    print_item(item);
  }
  out.push_back(brackets.back());
}

void print_nested(const Column& column, size_t row, Bytes& out) {
  if (column.type().id() == TypeId::kRow) {
    append(out, short_name(RowKind::kInsert));
    print_list("[]", 0, column.child_count(), [&](size_t field) { print_value(column.child(field), row, out); }, out);
    return;
  }
  const bool is_array = column.type().id() == TypeId::kArray;
  const auto print_entry = [&](size_t element) {
    print_value(column.child(0), element, out);
    if (!is_array) {
      out.push_back('=');
      print_value(column.child(1), element, out);
    }
  };
  print_list(is_array ? "[]" : "{}", column.offsets()[row], column.offsets()[row + 1], print_entry, out);
}

// Flink prints the Java objects, which spell some types otherwise than its SQL client does.
void print_value(const Column& column, size_t row, Bytes& out) {
  static const TimeZone kUnused;
  const Type& type = column.type();
  if (column.is_null(row)) {
    append(out, "null");
  } else if (type.id() == TypeId::kBoolean) {
    append(out, column.values<uint8_t>()[row] != 0 ? "true" : "false");
  } else if (type.is_binary()) {
    const std::string_view bytes = column.bytes(row);
    print_list("[]", 0, bytes.size(), [&](size_t i) { format_integer(static_cast<int8_t>(bytes[i]), out); }, out);
  } else if (type.id() == TypeId::kTime) {
    print_time(column.values<int64_t>()[row], false, out);
  } else if (type.is_timestamp()) {
    const auto [seconds, nanos] = column.values<Timestamp>()[row];
    const bool instant = type.id() == TypeId::kTimestampLtz;
    format_date(static_cast<int32_t>(floor_div(seconds, kSecondsPerDay)), out);
    out.push_back('T');
    print_time((floor_mod(seconds, kSecondsPerDay) * kNanosPerSecond) + nanos, instant, out);
    append(out, instant ? "Z" : "");
  } else if (column.child_count() > 0) {
    print_nested(column, row, out);
  } else {
    format_value(column, row, kUnused, out);
  }
}

class Print final : public DirectSink {
 public:
  Print(std::string prefix, bool to_stderr) : prefix_(std::move(prefix)), to_stderr_(to_stderr) {}

  std::string describe() const override { return to_stderr_ ? "standard error" : "standard output"; }
  Guarantee open(const std::stop_token& /*stop*/) override {
    return {.detail = "rows since the last epoch are printed again after a crash"};
  }
  SinkChanges takes() const override { return SinkChanges::kAnything; }

  void write(const Batch& batch) override {
    Bytes out;
    for (size_t row = 0; row < batch.rows(); ++row) {
      append(out, prefix_);
      append(out, short_name(batch.kinds[row]));
      print_list(
          "[]", 0, batch.columns.size(), [&](size_t column) { print_value(batch.column(column), row, out); }, out);
      out.push_back('\n');
    }
    to_stderr_ ? print_diagnostic(view(out)) : write_stdout(view(out));
  }

 private:
  std::string prefix_;
  bool to_stderr_;
};

std::unique_ptr<Sink> make_sink(const SinkSpec& /*spec*/, OptionReader& reader, const ConnectorRegistry& /*registry*/) {
  const Options options = reader.read(kOptions);
  reader.reject_unknown();
  const std::string identifier = options.text(kIdentifier);
  return std::make_unique<Print>(identifier.empty() ? "" : identifier + "> ", options.boolean(kStandardError));
}

}  // namespace

Connector print_connector() {
  return {.name = "print", .title = "Print", .options = kOptions, .make_sink = make_sink, .sandboxed = true};
}

}  // namespace millrace
