#include "connectors/clickhouse/native/value_reader.h"

#include <absl/strings/str_cat.h>
#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/format_value.h"
#include "core/parse_value.h"
#include "core/text/utf8.h"

// Text, and the conversions that go through it.
namespace millrace::clickhouse {
namespace {

// Copying a fixed size is much faster, and every buffer has the slack for it.
constexpr size_t kShortBytes = 32;
static_assert(kShortBytes <= kVectorSlack);

void copy_text(char* to, const char* from, size_t size) {
  if (size <= kShortBytes) [[likely]] {
    std::memcpy(to, from, kShortBytes);
  } else {
    std::memcpy(to, from, size);
  }
}

// ClickHouse's strings are any bytes; SQL's are UTF-8.
void check_utf8(Column& column, Misfits& misfits) {
  const std::string_view all = view(column.data());
  char all_bits = 0;
  for (const char byte : all) {
    all_bits = static_cast<char>(all_bits | byte);
  }
  const auto splits_character = [&](uint32_t offset) { return offset < all.size() && (all[offset] & 0xC0) == 0x80; };
  if ((all_bits & 0x80) == 0 || (is_utf8(all) && std::ranges::none_of(column.offsets(), splits_character))) {
    return;
  }
  for (size_t row = 0; row < column.size(); ++row) {
    if (!is_utf8(column.bytes(row))) {
      misfits.push_back(
          {.row = row, .reason = absl::StrCat(quote(column.bytes(row)), " is not UTF-8; declare the column as BYTES")});
    }
  }
}

class StringReader final : public ColumnReader {
 public:
  void read(NativeInput& in, size_t rows, Column& out, Misfits& misfits) override {
    out.offsets().reserve(rows + 1);
    while (out.size() < rows) {
      read_short_ones(in, rows, out);
      if (out.size() < rows) {
        const std::string_view text = in.take_string();
        reserve_for_large_text(out.data().size() + text.size(), out.size() + 1, rows, out.data());
        out.append_bytes(text);
      }
    }
    if (out.type().is_text()) {
      check_utf8(out, misfits);
    }
  }

 private:
  // Growing step by step would leave twice a large column's size behind in the allocator. Unused room costs no memory.
  static void reserve_for_large_text(size_t bytes, size_t rows_so_far, size_t rows, Bytes& data) {
    constexpr size_t kLargeBytes = size_t{1} << 20;
    constexpr size_t kMostBytes = size_t{256} << 20;
    if (data.size() < kLargeBytes && bytes >= kLargeBytes) {
      data.reserve(std::min(bytes / rows_so_far * rows * 5 / 4, kMostBytes));
    }
  }

  // Takes strings for as long as their length is one byte and they have arrived.
  static void read_short_ones(NativeInput& in, size_t rows, Column& out) {
    constexpr size_t kStretchBytes = size_t{32} << 10;
    const std::string_view bytes = in.buffered().substr(0, kStretchBytes);
    size_t end = out.data().size();
    out.data().reserve(end + bytes.size());
    char* text = out.data().data();
    uint32_t* offsets = out.offsets().data();
    size_t row = out.size();
    size_t at = 0;
    while (row < rows && at < bytes.size()) {
      const size_t size = static_cast<uint8_t>(bytes[at]);
      if (size >= 0x80 || at + size >= bytes.size()) {
        break;
      }
      copy_text(text + end, bytes.data() + at + 1, size);
      at += size + 1;
      end += size;
      offsets[++row] = static_cast<uint32_t>(end);
    }
    in.take(at);
    out.data().resize(end);
    out.offsets().resize(row + 1);
    out.nulls().append_copies(row - out.size(), 0);
  }
};

// Makes text or bytes of each value of a fixed width.
class SpellingReader final : public ColumnReader {
 public:
  using Spell = void (*)(std::string_view stored, Bytes& out);

  SpellingReader(size_t width, Spell spell) : width_(width), spell_(spell) {}

  void read(NativeInput& in, size_t rows, Column& out, Misfits& misfits) override {
    for (size_t row = 0; row < rows; ++row) {
      spell_(in.take(width_), out.data());
      out.finish_bytes();
    }
    if (out.type().is_text()) {
      check_utf8(out, misfits);
    }
  }

 private:
  size_t width_;
  Spell spell_;
};

void spell_as_stored(std::string_view stored, Bytes& out) { append(out, stored); }

void spell_without_padding(std::string_view stored, Bytes& out) {
  append(out, stored.substr(0, stored.find_last_not_of('\0') + 1));
}

// ClickHouse keeps the high half first, each half in little-endian order.
char uuid_byte(std::string_view stored, size_t index) { return stored[index ^ 7]; }

void spell_uuid_bytes(std::string_view stored, Bytes& out) {
  for (size_t i = 0; i < stored.size(); ++i) {
    out.push_back(uuid_byte(stored, i));
  }
}

void spell_uuid(std::string_view stored, Bytes& out) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  char* place = out.extend(36);
  for (size_t i = 0; i < stored.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) {
      *place++ = '-';
    }
    const auto byte = static_cast<uint8_t>(uuid_byte(stored, i));
    *place++ = kDigits[byte >> 4];
    *place++ = kDigits[byte & 0xF];
  }
}

void spell_address(int family, const void* address, Bytes& out) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  append(out, inet_ntop(family, address, text.data(), text.size()));
}

void spell_ipv4(std::string_view stored, Bytes& out) {
  const uint32_t address = std::byteswap(load<uint32_t>(stored.data(), 0));
  spell_address(AF_INET, &address, out);
}

void spell_ipv6(std::string_view stored, Bytes& out) { spell_address(AF_INET6, stored.data(), out); }

class EnumReader final : public ColumnReader {
 public:
  explicit EnumReader(const ColumnType& from)
      : width_(from.width), names_(Type::string()), name_of_(size_t{1} << (8 * width_), kNoName) {
    names_.append_bytes("");
    for (const EnumValue& value : from.enum_values) {
      name_of_[static_cast<size_t>(value.number) & (name_of_.size() - 1)] = static_cast<uint32_t>(names_.size());
      names_.append_bytes(value.name);
    }
  }

  void read(NativeInput& in, size_t rows, Column& out, Misfits& misfits) override {
    const char* numbers = in.take(rows * width_).data();
    chosen_.resize(rows);
    for (size_t row = 0; row < rows; ++row) {
      chosen_[row] = name_of_[width_ == 1 ? load<uint8_t>(numbers, row) : load<uint16_t>(numbers, row)];
      if (chosen_[row] == kNoName) [[unlikely]] {
        misfits.push_back({.row = row, .reason = "its number has no name in the Enum"});
      }
    }
    gather(names_, chosen_, out);
    check_utf8(out, misfits);
  }

 private:
  static constexpr uint32_t kNoName = 0;

  size_t width_;
  Column names_;
  std::vector<uint32_t> name_of_;
  PodVector<uint32_t> chosen_;
};

// Reads values as another type first, and converts them through their text.
class ThroughTextReader final : public ColumnReader {
 public:
  ThroughTextReader(ReaderPtr first, Type first_type, TimeZone zone)
      : first_(std::move(first)), values_(std::move(first_type)), zone_(std::move(zone)) {}

  void read(NativeInput& in, size_t rows, Column& out, Misfits& misfits) override {
    values_.clear();
    first_->read(in, rows, values_, misfits);
    for (size_t row = 0; row < rows; ++row) {
      const std::string_view text = text_of(row);
      if (out.type().is_text()) {
        out.append_bytes(text);
        continue;
      }
      const size_t width = out.type().width();
      char* place = out.data().extend(width);
      out.nulls().push_back(0);
      if (!parse(trim(text), out.type(), place)) {
        std::memset(place, 0, width);
        misfits.push_back({.row = row, .reason = does_not_fit(quote(text), out.type())});
      }
    }
  }

 private:
  std::string_view text_of(size_t row) {
    if (values_.type().layout() == Layout::kBytes) {
      return values_.bytes(row);
    }
    text_.clear();
    format_value(values_, row, zone_, text_);
    return view(text_);
  }

  bool parse(std::string_view text, const Type& type, char* out) const {
    if (type.id() != TypeId::kTimestampLtz) {
      return parse_fixed(text, type, TimeSyntax::kSql, out) == Parsed::kOk;
    }
    Timestamp value;
    const Parsed parsed = parse_timestamp(text, TimeSyntax::kSql, value);
    value = {.seconds = zone_.to_instant(value.seconds), .nanos = truncate_nanos(value.nanos, type.precision())};
    std::memcpy(out, &value, sizeof(value));
    return parsed == Parsed::kOk && value.in_range();
  }

  ReaderPtr first_;
  Column values_;
  TimeZone zone_;
  Bytes text_;
};

// The SQL type that holds every value of a ClickHouse type that is stored as a number.
std::optional<Type> natural_type(const ColumnType& from) {
  switch (from.kind) {
    case TypeKind::kInteger:
    case TypeKind::kDecimal:
      return Type::decimal(kMaxDecimalPrecision, from.scale);
    case TypeKind::kFloat:
      return Type(from.width == sizeof(float) ? TypeId::kFloat : TypeId::kDouble);
    case TypeKind::kBool:
      return Type::boolean();
    case TypeKind::kDate:
    case TypeKind::kDate32:
      return Type(TypeId::kDate);
    case TypeKind::kDateTime:
    case TypeKind::kDateTime64:
      return Type::timestamp(from.scale);
    case TypeKind::kTime:
      return Type(TypeId::kTime, from.scale);
    default:
      return std::nullopt;
  }
}

ReaderPtr make_bytes_reader(const ColumnType& from, const Type& to) {
  const auto spelling = [&](SpellingReader::Spell as_text, SpellingReader::Spell as_bytes) {
    return std::make_unique<SpellingReader>(from.width, to.is_text() ? as_text : as_bytes);
  };
  switch (from.kind) {
    case TypeKind::kString:
      return std::make_unique<StringReader>();
    case TypeKind::kFixedString:
      return spelling(spell_without_padding, spell_as_stored);
    case TypeKind::kUuid:
      return spelling(spell_uuid, spell_uuid_bytes);
    case TypeKind::kIpv6:
      return spelling(spell_ipv6, spell_as_stored);
    case TypeKind::kIpv4:
      return to.is_text() ? spelling(spell_ipv4, nullptr) : nullptr;
    case TypeKind::kEnum:
      return to.is_text() ? std::make_unique<EnumReader>(from) : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace

ReaderPtr make_value_reader(const ColumnType& from, const Type& to, const TimeZone& zone) {
  const bool to_fixed = to.id() >= TypeId::kBoolean && to.id() <= TypeId::kTimestampLtz && to.width() > 0;
  if (!to_fixed && to.layout() != Layout::kBytes) {
    return nullptr;
  }
  if (ReaderPtr direct = to_fixed ? make_number_reader(from, to, zone) : make_bytes_reader(from, to)) {
    return direct;
  }
  if (from.kind == TypeKind::kString || from.kind == TypeKind::kFixedString) {
    return std::make_unique<ThroughTextReader>(make_bytes_reader(from, Type::string()), Type::string(), zone);
  }
  const std::optional<Type> natural = natural_type(from);
  if (!natural || from.scale > kMaxDecimalPrecision || !(to.is_text() || (to.is_numeric() && natural->is_numeric()))) {
    return nullptr;
  }
  ReaderPtr first = make_number_reader(from, *natural, zone);
  return first ? std::make_unique<ThroughTextReader>(std::move(first), *natural, zone) : nullptr;
}

std::string does_not_fit(std::string_view value, const Type& type) {
  return absl::StrCat(value, " does not fit ", type.with_nullable(true).to_string());
}

void gather(const Column& from, std::span<const uint32_t> rows, Column& out) {
  if (from.type().layout() != Layout::kBytes) {
    out.append_rows(from, rows);
    return;
  }
  const uint32_t* starts = from.offsets().data();
  size_t bytes = 0;
  for (const uint32_t row : rows) {
    bytes += starts[row + 1] - starts[row];
  }
  auto end = static_cast<uint32_t>(out.data().size());
  out.data().extend(bytes);
  char* to = out.data().data();
  const char* text = from.data().data();
  const uint8_t* flags = from.nulls().data();
  uint32_t* ends = out.offsets().extend(rows.size());
  uint8_t* nulls = out.nulls().extend(rows.size());
  for (const uint32_t row : rows) {
    const uint32_t size = starts[row + 1] - starts[row];
    copy_text(to + end, text + starts[row], size);
    end += size;
    *ends++ = end;
    *nulls++ = flags[row];
  }
}

}  // namespace millrace::clickhouse
