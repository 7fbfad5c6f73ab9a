#include "formats/avro/row_reader.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/text/utf8.h"
#include "formats/avro/binary.h"

namespace millrace::avro {
namespace {

using Action = Step::Action;

[[noreturn]] void throw_misfit(const Step& step, std::string_view value) {
  throw Problem{absl::StrCat(value, " does not fit ", step.type.with_nullable(true).to_string())};
}

[[noreturn]] void throw_misfit(const Step& step, int64_t value) {
  throw_misfit(step, absl::StrCat("Avro's ", step.written->describe(), " ", value));
}

template <typename T>
void append_integer(const Step& step, int64_t value, Column& out) {
  if (static_cast<T>(value) != value) [[unlikely]] {
    throw_misfit(step, value);
  }
  out.append(static_cast<T>(value));
}

void append_integer(const Step& step, int64_t value, Column& out) {
  switch (step.type.id()) {
    case TypeId::kTinyInt:
      append_integer<int8_t>(step, value, out);
      break;
    case TypeId::kSmallInt:
      append_integer<int16_t>(step, value, out);
      break;
    case TypeId::kInt:
      append_integer<int32_t>(step, value, out);
      break;
    default:
      out.append(value);
  }
}

template <typename T>
T read_floating(Kind kind, Input& in) {
  if (kind == Kind::kDouble) {
    return static_cast<T>(in.read_plain<double>());
  }
  return kind == Kind::kFloat ? static_cast<T>(in.read_plain<float>()) : static_cast<T>(in.read_long());
}

// The bytes are two's complement, the highest first. Without a logical type they have the column's scale.
Int128 to_decimal(const Step& step, std::string_view bytes) {
  Int128 value = !bytes.empty() && static_cast<int8_t>(bytes[0]) < 0 ? -1 : 0;
  for (const char byte : bytes) {
    if (__builtin_mul_overflow(value, 256, &value)) {
      throw_misfit(step, "a number of more than 38 digits");
    }
    value += static_cast<uint8_t>(byte);
  }
  const Type& type = step.type;
  const int scale = step.written->logical == Logical::kDecimal ? step.written->scale : type.scale();
  const std::optional<Int128> scaled = rescale(value, scale, type.precision(), type.scale());
  if (!scaled) {
    Bytes text;
    const bool showable = scale <= kMaxDecimalPrecision && fits_precision(value, kMaxDecimalPrecision);
    showable ? format_decimal(value, scale, text) : append(text, "the number");
    throw_misfit(step, view(text));
  }
  return *scaled;
}

[[noreturn]] void throw_time_misfit(const Step& step, int64_t count) {
  const bool may_be_finer = step.action == Action::kTimestamp && step.written->per_second == 1000;
  if (!may_be_finer) {
    throw_misfit(step, count);
  }
  throw Problem{absl::StrCat(count, " does not fit ", step.type.with_nullable(true).to_string(),
                             " as milliseconds, which it counts unless a registry's schema says otherwise; if the "
                             "writer meant microseconds or nanoseconds, declare it as BIGINT and convert it")};
}

Timestamp to_timestamp(const Step& step, int64_t count) {
  const int64_t per_second = step.written->per_second;
  const int64_t rest = count % per_second;
  const int64_t nanos = (rest < 0 ? rest + per_second : rest) * (kNanosPerSecond / per_second);
  const Timestamp time{.seconds = floor_div(count, per_second), .nanos = truncate_nanos(nanos, step.type.precision())};
  if (step.action == Action::kTime ? count < 0 || time.seconds >= kSecondsPerDay : !time.in_range()) {
    throw_time_misfit(step, count);
  }
  return time;
}

void append_text(std::string_view text, Column& out) {
  constexpr size_t kShort = 32;  // Up to here, a loop beats the call.
  const auto is_ascii = [](char byte) { return static_cast<int8_t>(byte) >= 0; };
  if ((text.size() > kShort || !std::ranges::all_of(text, is_ascii)) && !is_utf8(text)) {
    throw Problem{absl::StrCat(quote(text), " is not valid UTF-8; declare the column as BYTES to read it")};
  }
  out.append_bytes(text);
}

class RowReader {
 public:
  void read_row(const Step& root, Input& in, Batch& out) {
    const Step& step = choose(root, in);
    if (step.action != Action::kRecord) {
      throw Problem{step.reason};
    }
    read_fields(step, in, [&](size_t column) -> Column& { return *out.columns[column]; });
    if (in.remaining() > 0) {
      throw Problem{absl::StrCat("the record goes on for ", count_of(in.remaining(), "byte"), " after its last field")};
    }
  }

  std::string path() const { return current_ != nullptr ? current_->path : ""; }

 private:
  static const Step& choose(const Step& step, Input& in) {
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): steps belong to their Resolution.
    return step.action == Action::kUnion ? *step.children[in.read_index(step.children.size())] : step;
  }

  void read_fields(const Step& step, Input& in, auto column_at) {
    for (const Step::Member& member : step.members) {
      if (member.step != nullptr) {
        read(*member.step, in, column_at(member.column));
      } else {
        current_ = &step;
        in.skip(*member.written);
      }
    }
    for (const Step::Absent& absent : step.absent) {
      Input encoded(view(absent.encoded));
      read(*absent.step, encoded, column_at(absent.column));
    }
    current_ = &step;
  }

  static std::string_view read_bytes(const Step& step, Input& in) {
    return step.written->kind == Kind::kFixed ? in.read_fixed(step.written->size) : in.read_bytes();
  }

  static void read_symbol(const Step& step, Input& in, Column& out) {
    const size_t index = in.read_index(step.symbols.size());
    const std::optional<std::string>& symbol = step.symbols[index];
    if (!symbol) {
      throw Problem{absl::StrCat("the enum in the table's schema has neither the symbol ",
                                 quote(step.written->symbols[index]), " nor a default")};
    }
    out.append_bytes(*symbol);
  }

  void read_list(const Step& step, Input& in, Column& out) {
    Column& values = out.child(out.child_count() - 1);
    in.read_items([&] {
      if (step.written->kind == Kind::kMap) {
        append_text(in.read_bytes(), out.child(0));
      }
      read(*step.children[0], in, values);
    });
    out.finish_nested();
  }

  void read(const Step& any, Input& in, Column& out) {
    current_ = &any;
    const Step& step = choose(any, in);
    switch (step.action) {
      case Action::kRefuse:
      case Action::kUnion:
        throw Problem{step.reason};
      case Action::kNull:
        out.append_null();
        break;
      case Action::kBoolean:
        out.append<uint8_t>(in.read_boolean() ? 1 : 0);
        break;
      case Action::kInteger:
        append_integer(step, in.read_long(), out);
        break;
      case Action::kFloating:
        step.type.id() == TypeId::kFloat ? out.append(read_floating<float>(step.written->kind, in))
                                         : out.append(read_floating<double>(step.written->kind, in));
        break;
      case Action::kDecimal:
        out.append(to_decimal(step, read_bytes(step, in)));
        break;
      case Action::kText:
        append_text(in.read_bytes(), out);
        break;
      case Action::kBytes:
        out.append_bytes(read_bytes(step, in));
        break;
      case Action::kSymbol:
        read_symbol(step, in, out);
        break;
      case Action::kDate: {
        const int64_t days = in.read_long();
        if (days < kFirstDay || days > kLastDay) {
          throw_misfit(step, days);
        }
        out.append(static_cast<int32_t>(days));
        break;
      }
      case Action::kTime: {
        const Timestamp time = to_timestamp(step, in.read_long());
        out.append((time.seconds * kNanosPerSecond) + time.nanos);
        break;
      }
      case Action::kTimestamp:
        out.append(to_timestamp(step, in.read_long()));
        break;
      case Action::kList:
        read_list(step, in, out);
        break;
      case Action::kRecord:
        read_fields(step, in, [&](size_t column) -> Column& { return out.child(column); });
        out.finish_nested();
        break;
    }
  }

  const Step* current_ = nullptr;  // For messages.
};

}  // namespace

std::optional<RowError> read_row(const Resolution& resolution, std::string_view bytes, Origin origin, Batch& out) {
  RowReader reader;
  try {
    Input in(bytes);
    reader.read_row(resolution.root(), in, out);
  } catch (const Problem& problem) {
    out.truncate(out.rows());
    return RowError{.origin = origin, .column = reader.path(), .reason = problem.reason};
  }
  out.finish_row(origin);
  return std::nullopt;
}

}  // namespace millrace::avro
