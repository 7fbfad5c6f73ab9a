#include "runtime/display/results.h"

#include <algorithm>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/system/clock.h"
#include "core/system/file.h"
#include "core/system/terminal.h"
#include "core/text/text_table.h"
#include "runtime/display/live_rows.h"

namespace millrace {
namespace {

class ResultSink : public DirectSink {
 public:
  ResultSink(Schema schema, TimeZone zone) : schema_(std::move(schema)), zone_(std::move(zone)) {}

  std::string describe() const final { return "standard output"; }
  SinkChanges takes() const final { return SinkChanges::kAnything; }
  void write(const Batch& batch) final {
    const std::scoped_lock lock(mutex_);
    write_rows(batch);
  }

 protected:
  virtual void write_rows(const Batch& batch) = 0;

  const Schema& schema() const { return schema_; }
  // Valid until the next call.
  std::string_view text_of(const Batch& batch, size_t column, size_t row) {
    cell_.clear();
    format_value(batch.column(column), row, zone_, cell_);
    return view(cell_);
  }
  std::string_view cell_of(const Batch& batch, size_t column, size_t row) {
    return batch.column(column).is_null(row) ? "<NULL>" : text_of(batch, column, row);
  }

 private:
  Schema schema_;
  TimeZone zone_;
  std::mutex mutex_;
  Bytes cell_;
};

class JsonLines final : public ResultSink {
 public:
  using ResultSink::ResultSink;

  Guarantee open(const std::stop_token& /*stop*/) override {
    append(out_, R"({"columns":[)");
    for (const Field& field : schema()) {
      append(out_, &field == schema().data() ? R"({"name":)" : R"(,{"name":)");
      format_json_string(field.name, out_);
      append(out_, R"(,"type":)");
      format_json_string(field.type.to_string(), out_);
      out_.push_back('}');
    }
    append(out_, "]}\n");
    write_stdout(view(out_));
    return {};
  }

 protected:
  void write_rows(const Batch& batch) override {
    out_.clear();
    for (size_t row = 0; row < batch.rows(); ++row) {
      append(out_, R"({"op":")");
      append(out_, short_name(batch.kinds[row]));
      append(out_, R"(","row":[)");
      for (size_t column = 0; column < batch.columns.size(); ++column) {
        append(out_, column == 0 ? "" : ",");
        if (batch.column(column).is_null(row)) {
          append(out_, "null");
        } else {
          format_json_string(text_of(batch, column, row), out_);
        }
      }
      append(out_, "]}\n");
    }
    write_stdout(view(out_));
  }

 private:
  Bytes out_;
};

std::vector<bool> right_aligned(const Schema& schema, bool with_op) {
  std::vector<bool> flags(with_op ? 1 : 0, false);
  for (const Field& field : schema) {
    flags.push_back(field.type.is_numeric());
  }
  return flags;
}

// `table` ends with the count of its rows, which must not pass for that of a whole result.
void write_end(std::string_view table, bool failed) {
  write_stdout(absl::StrCat(table, failed ? " before the error\n" : "\n"));
}

// A table whose columns are as wide as its first rows need.
class Table final : public ResultSink {
 public:
  Table(const Schema& schema, const ResultNode& result, bool bounded)
      : ResultSink(schema, result.zone),
        with_op_(result.updating),
        rows_to_measure_(bounded ? kBatchRecords : 0),
        table_(right_aligned(schema, with_op_)) {}

  Guarantee open(const std::stop_token& /*stop*/) override {
    if (with_op_) {
      table_.add("op");
    }
    for (const Field& field : schema()) {
      table_.add(field.name);
    }
    return {};
  }

  void finish(bool failed) override {
    const std::string lines = table_.take_rows();
    write_end(absl::StrCat(lines, table_.rule(), count_of(rows_, "row")), failed);
  }

 protected:
  void write_rows(const Batch& batch) override {
    for (size_t row = 0; row < batch.rows(); ++row) {
      if (with_op_) {
        table_.add(short_name(batch.kinds[row]));
      }
      for (size_t column = 0; column < batch.columns.size(); ++column) {
        const std::string_view cell = cell_of(batch, column, row);
        table_.add(cell);
        bytes_ += cell.size() + sizeof(std::string);
      }
    }
    rows_ += batch.rows();
    if (rows_ > rows_to_measure_ || bytes_ > kBytesToMeasure) {
      write_stdout(table_.take_rows());
    }
  }

 private:
  static constexpr size_t kBytesToMeasure = 8 * kBatchBytes;

  bool with_op_;  // Whether the kind of each change stands before its values.
  size_t rows_to_measure_;
  size_t rows_ = 0;
  size_t bytes_ = 0;
  TextTable table_;
};

// Shows the rows as they stand now, as many as fit, and all of them at the end.
class LiveTable final : public ResultSink {
 public:
  LiveTable(const Schema& schema, const ResultNode& result) : ResultSink(schema, result.zone), rows_(schema) {}

  Guarantee open(const std::stop_token& /*stop*/) override {
    drawer_ = std::jthread([this](const std::stop_token& stop) {
      for (std::string shown; sleep_millis(kFrameMillis, stop);) {
        if (std::string frame = draw_frame(); frame != shown) {
          shown = std::move(frame);
          show_status(shown);
        }
      }
      show_status("");
    });
    return {};
  }

  void finish(bool failed) override {
    drawer_ = {};
    write_end(rows_.draw(SIZE_MAX), failed);
  }

 protected:
  void write_rows(const Batch& batch) override {
    const std::scoped_lock lock(rows_mutex_);
    LiveRows::Row cells;
    for (size_t row = 0; row < batch.rows(); ++row) {
      cells.clear();
      for (size_t column = 0; column < batch.columns.size(); ++column) {
        cells.add(cell_of(batch, column, row));
      }
      rows_.apply(batch.kinds[row], cells);
    }
  }

 private:
  static constexpr int64_t kFrameMillis = 100;
  static constexpr size_t kOtherLines = 6;  // The header, three rules, the count, and the statement above them.

  std::string draw_frame() {
    const TerminalSize size = terminal_size();
    const std::scoped_lock lock(rows_mutex_);
    return clip_lines(rows_.draw(std::max(size.rows, kOtherLines + 1) - kOtherLines), size.columns - 1);
  }

  std::mutex rows_mutex_;
  LiveRows rows_;
  std::jthread drawer_;
};

// The lines of a plan or of a declaration, as they are.
class Document final : public ResultSink {
 public:
  using ResultSink::ResultSink;

  Guarantee open(const std::stop_token& /*stop*/) override { return {}; }

 protected:
  void write_rows(const Batch& batch) override {
    for (size_t row = 0; row < batch.rows(); ++row) {
      std::string text;
      for (const std::string_view line : absl::StrSplit(absl::StripSuffix(text_of(batch, 0, row), "\n"), '\n')) {
        for (const std::string_view part : absl::StrSplit(line, '\t')) {
          absl::StrAppend(&text, part.data() == line.data() ? "" : "\t", escape_controls(part));
        }
        text += '\n';
      }
      write_stdout(text);
    }
  }
};

}  // namespace

std::unique_ptr<DirectSink> make_result_sink(OutputStyle style, const Schema& schema, const ResultNode& result,
                                             bool bounded) {
  if (style == OutputStyle::kJsonLines) {
    return std::make_unique<JsonLines>(schema, result.zone);
  }
  if (result.is_document) {
    return std::make_unique<Document>(schema, result.zone);
  }
  if (style == OutputStyle::kLiveTable && result.updating) {
    return std::make_unique<LiveTable>(schema, result);
  }
  return std::make_unique<Table>(schema, result, bounded);
}

}  // namespace millrace
