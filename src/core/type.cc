#include "core/type.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/text/sql_quoting.h"

namespace millrace {
namespace {

std::string spell_field(const Field& field) { return absl::StrCat(sql_name(field.name), " ", field.type.to_string()); }

std::string spell(const Type& type) {
  const auto sized = [&](std::string_view name) { return absl::StrCat(name, "(", type.length(), ")"); };
  switch (type.id()) {
    case TypeId::kNull:
      return "NULL";
    case TypeId::kBoolean:
      return "BOOLEAN";
    case TypeId::kTinyInt:
      return "TINYINT";
    case TypeId::kSmallInt:
      return "SMALLINT";
    case TypeId::kInt:
      return "INT";
    case TypeId::kBigInt:
      return "BIGINT";
    case TypeId::kFloat:
      return "FLOAT";
    case TypeId::kDouble:
      return "DOUBLE";
    case TypeId::kDecimal:
      return absl::StrCat("DECIMAL(", type.precision(), ", ", type.scale(), ")");
    case TypeId::kChar:
      return sized("CHAR");
    case TypeId::kVarchar:
      if (type.alias() == Alias::kVariant) {
        return "VARIANT";
      }
      return type.length() == Type::kMaxLength ? "STRING" : sized("VARCHAR");
    case TypeId::kBinary:
      return sized("BINARY");
    case TypeId::kVarbinary:
      return type.length() == Type::kMaxLength ? "BYTES" : sized("VARBINARY");
    case TypeId::kDate:
      return "DATE";
    case TypeId::kTime:
      return sized("TIME");
    case TypeId::kTimestamp:
      return sized("TIMESTAMP");
    case TypeId::kTimestampLtz:
      return sized("TIMESTAMP_LTZ");
    case TypeId::kIntervalYearMonth:
      return "INTERVAL MONTH";
    case TypeId::kIntervalDayTime:
      return "INTERVAL SECOND(3)";
    case TypeId::kArray:
      return absl::StrCat("ARRAY<", type.child(0).to_string(), ">");
    case TypeId::kMap:
      return absl::StrCat("MAP<", type.child(0).to_string(), ", ", type.child(1).to_string(), ">");
    case TypeId::kMultiset:
      return absl::StrCat("MULTISET<", type.child(0).to_string(), ">");
    case TypeId::kRow: {
      const auto add = [](std::string* out, const Field& field) { *out += spell_field(field); };
      const std::string fields = absl::StrJoin(type.fields(), ", ", add);
      if (type.alias() != Alias::kStructured) {
        return absl::StrCat("ROW<", fields, ">");
      }
      return absl::StrCat("STRUCTURED<", sql_string(type.class_name()), fields.empty() ? "" : ", ", fields, ">");
    }
  }
  std::unreachable();
}

}  // namespace

struct Type::Parts {
  Schema fields;
  std::string class_name;
};

Type::Type(TypeId id, Schema fields, std::string class_name)
    : id_(id), parts_(std::make_shared<const Parts>(std::move(fields), std::move(class_name))) {}

Type Type::array(Type element) { return {TypeId::kArray, Schema{{.name = "element", .type = std::move(element)}}}; }

Type Type::map(Type key, Type value) {
  return {TypeId::kMap, Schema{{.name = "key", .type = std::move(key)}, {.name = "value", .type = std::move(value)}}};
}

Type Type::multiset(Type element) {
  return {TypeId::kMultiset,
          Schema{{.name = "element", .type = std::move(element)}, {.name = "count", .type = integer()}}};
}

Type Type::row(Schema fields) { return {TypeId::kRow, std::move(fields)}; }

Type Type::string_as(Alias alias) {
  Type type = string();
  type.alias_ = alias;
  return type;
}

Type Type::structured(std::string class_name, Schema fields) {
  Type type(TypeId::kRow, std::move(fields), std::move(class_name));
  type.alias_ = Alias::kStructured;
  return type;
}

const std::string& Type::class_name() const { return parts_->class_name; }

const Schema& Type::fields() const {
  static const Schema kNone;
  return parts_ ? parts_->fields : kNone;
}

const Type& Type::child(size_t index) const { return fields()[index].type; }

Type Type::with_nullable(bool nullable) const {
  Type type = *this;
  type.nullable_ = nullable;
  return type;
}

Layout Type::layout() const {
  if (is_text() || is_binary()) {
    return Layout::kBytes;
  }
  if (id_ == TypeId::kRow) {
    return Layout::kStruct;
  }
  return id_ >= TypeId::kArray ? Layout::kList : Layout::kFixed;
}

size_t Type::width() const {
  switch (id_) {
    case TypeId::kNull:
    case TypeId::kBoolean:
    case TypeId::kTinyInt:
      return 1;
    case TypeId::kSmallInt:
      return 2;
    case TypeId::kInt:
    case TypeId::kFloat:
    case TypeId::kDate:
    case TypeId::kIntervalYearMonth:
      return 4;
    case TypeId::kBigInt:
    case TypeId::kDouble:
    case TypeId::kTime:
    case TypeId::kIntervalDayTime:
      return 8;
    case TypeId::kDecimal:
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return 16;
    default:
      return 0;
  }
}

std::string Type::to_string() const { return nullable_ ? spell(*this) : spell(*this) + " NOT NULL"; }

bool Type::operator==(const Type& other) const {
  return id_ == other.id_ && nullable_ == other.nullable_ && size_ == other.size_ && scale_ == other.scale_ &&
         (parts_ == other.parts_ || fields() == other.fields());
}

std::optional<size_t> find_field(const Schema& schema, std::string_view name) {
  for (size_t index = 0; index < schema.size(); ++index) {
    if (schema[index].name == name) {
      return index;
    }
  }
  return std::nullopt;
}

}  // namespace millrace
