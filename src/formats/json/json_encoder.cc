#include "formats/json/json_encoder.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/chunk.h"
#include "core/find_byte.h"
#include "core/format_value.h"

namespace millrace::json {
namespace {

constexpr auto kFourByteLead = static_cast<signed char>(0xF0);

size_t find_four_bytes(std::string_view text, size_t at) {
  return find_byte(text, at, [](Chunk chunk) { return (chunk >= kFourByteLead) & (chunk < 0); });
}

// Flink writes a character beyond U+FFFF, such as an emoji, as two escapes.
void write_escaped(std::string_view text, Bytes& out) {
  if (find_four_bytes(text, 0) == text.size()) {
    format_json_string(text, out);
    return;
  }
  Bytes plain;
  format_json_string(text, plain);
  for (size_t at = 0; at < plain.size(); ++at) {
    const size_t stop = find_four_bytes(view(plain), at);
    const bool is_whole = stop + 4 < plain.size();
    append(out, view(plain).substr(at, is_whole ? stop - at : std::string_view::npos));
    if (!is_whole) {
      return;
    }
    at = stop;
    uint32_t code = plain[at] & 0x07;
    for (int i = 0; i < 3; ++i) {
      code = (code << 6) | (plain[++at] & 0x3F);
    }
    code -= 0x10000;
    for (const uint32_t unit : {0xD800 + (code >> 10), 0xDC00 + (code & 0x3FF)}) {
      append(out, "\\u");
      for (int shift = 12; shift >= 0; shift -= 4) {
        out.push_back("0123456789ABCDEF"[(unit >> shift) % 16]);
      }
    }
  }
}

// For the text of a column, which is padded.
void write_string(std::string_view text, Bytes& out) {
  if (holds(text, [](Chunk chunk) {
        return ((chunk >= kFourByteLead) & (chunk < ' ')) | (chunk == '"') | (chunk == '\\');
      })) {
    write_escaped(text, out);
    return;
  }
  out.push_back('"');
  append_padded(out, text);
  out.push_back('"');
}

bool is_map(const Type& type) { return type.id() == TypeId::kMap || type.id() == TypeId::kMultiset; }

bool has_null_keys(const Column& column) {
  for (size_t i = 0; i < column.child_count(); ++i) {
    if (has_null_keys(column.child(i))) {
      return true;
    }
  }
  return is_map(column.type()) && column.child(0).has_nulls();
}

bool is_finite(const Column& column, size_t row) {
  return column.type().id() == TypeId::kFloat ? std::isfinite(column.values<float>()[row])
                                              : std::isfinite(column.values<double>()[row]);
}

// Every value is followed by a comma. This replaces the last one, if there is one.
void close(char bracket, Bytes& out) {
  out.resize(out.size() - (out.back() == ',' ? 1 : 0));
  out.push_back(bracket);
}

// The keys of a field and of the fields within it, spelled once.
struct Member {
  Bytes key;  // With its quotes and colon.
  std::vector<Member> children;
};

std::vector<Member> spell_members(const Schema& fields) {
  std::vector<Member> members(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    write_escaped(fields[i].name, members[i].key);
    members[i].key.push_back(':');
    members[i].children = spell_members(fields[i].type.fields());
  }
  return members;
}

class JsonEncoder final : public Encoder {
 public:
  JsonEncoder(const Schema& fields, WriteOptions options)
      : fields_(fields), options_(std::move(options)), members_(spell_members(fields)) {}

  void encode(EncodeColumns columns, std::span<const Origin> origins, Column& out, RowErrors& errors) override {
    Bytes& text = out.data();
    for (size_t row = 0; row < origins.size(); ++row) {
      text.push_back('{');
      size_t index = 0;
      for (met_null_key_ = false; index < columns.size() && !met_null_key_; ++index) {
        write_member(members_[index], *columns[index], row, text);
      }
      close('}', text);
      if (met_null_key_) [[unlikely]] {
        errors.push_back({origins[row], fields_[index - 1].name,
                          "a map has a NULL key, which JSON cannot hold; set 'json.map-null-key.mode' to 'DROP' or "
                          "'LITERAL'"});
        out.truncate(out.size());
        out.append_null();
      } else {
        out.finish_bytes();
      }
    }
  }

  size_t most_bytes(EncodeColumns columns) const override {
    if (options_.fail_on_null_keys && std::ranges::any_of(columns, [](const Column* c) { return has_null_keys(*c); })) {
      return SIZE_MAX;
    }
    return most_text_bytes(fields_, columns, options_.null_key.value_or("").size());
  }

 private:
  void write_member(const Member& member, const Column& column, size_t row, Bytes& out) {
    if (!options_.ignore_null_fields || !column.is_null(row)) {
      append_padded(out, view(member.key));
      write_value(member, column, row, out);
    }
  }

  void write_value(const Member& member, const Column& column, size_t row, Bytes& out) {
    const Type& type = column.type();
    if (column.is_null(row)) {
      append(out, "null");
    } else if (type.is_text()) {
      write_string(column.bytes(row), out);
    } else if (type.id() >= TypeId::kArray) {
      write_nested(member, column, row, out);
    } else if (is_written_as_text(type) || (type.is_floating() && !is_finite(column, row))) {
      out.push_back('"');
      format_scalar(column, row, options_.style, out);
      out.push_back('"');
    } else {
      format_scalar(column, row, options_.style, out);
    }
    out.push_back(',');
  }

  void write_nested(const Member& member, const Column& column, size_t row, Bytes& out) {
    const bool is_array = column.type().id() == TypeId::kArray;
    out.push_back(is_array ? '[' : '{');
    if (column.type().id() == TypeId::kRow) {
      for (size_t i = 0; i < column.child_count(); ++i) {
        write_member(member.children[i], column.child(i), row, out);
      }
    } else {
      const size_t values = column.child_count() - 1;
      for (size_t item = column.offsets()[row]; item < column.offsets()[row + 1]; ++item) {
        if (is_array || write_map_key(column.child(0), item, out)) {
          write_value(member.children[values], column.child(values), item, out);
        }
      }
    }
    close(is_array ? ']' : '}', out);
  }

  // Returns whether the entry is to be written.
  bool write_map_key(const Column& keys, size_t item, Bytes& out) {
    if (!keys.is_null(item)) {
      write_string(keys.bytes(item), out);
    } else if (options_.null_key) {
      write_escaped(*options_.null_key, out);
    } else {
      met_null_key_ = options_.fail_on_null_keys;
      return false;
    }
    out.push_back(':');
    return true;
  }

  Schema fields_;
  WriteOptions options_;
  std::vector<Member> members_;
  bool met_null_key_ = false;
};

}  // namespace

std::unique_ptr<Encoder> make_encoder(const Schema& fields, const WriteOptions& options) {
  return std::make_unique<JsonEncoder>(fields, options);
}

}  // namespace millrace::json
