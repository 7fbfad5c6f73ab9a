#include "core/format_value.h"
#include "core/text/utf8.h"
#include "functions/cast/cast.h"
#include "functions/text/characters.h"
#include "functions/type_rules.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

// CAST's text is the SQL client's, except that binary strings are taken as UTF-8, and for the legacy spellings.
class TextWriter {
 public:
  explicit TextWriter(const FunctionContext& context) : zone_(context.zone), legacy_(context.legacy_cast) {}

  // False if a binary string is not UTF-8.
  bool write(Cell cell, Bytes& out) const {
    const Type& type = cell.column->type();
    if (cell.is_null()) {
      append(out, legacy_ ? "null" : "NULL");
    } else if (is_nested(type)) {
      return write_nested(cell, out);
    } else if (type.is_binary()) {
      append(out, cell.column->bytes(cell.row));
      return is_utf8(cell.column->bytes(cell.row));
    } else if (legacy_ && type.id() == TypeId::kBoolean) {
      append(out, cell.column->values<uint8_t>()[cell.row] != 0 ? "true" : "false");
    } else {
      format_value(*cell.column, cell.row, zone_, out);
    }
    return true;
  }

 private:
  bool write_nested(Cell cell, Bytes& out) const {
    const TypeId id = cell.column->type().id();
    if (id == TypeId::kRow) {
      out.push_back('(');
      const bool valid = write_children(cell, cell.row, legacy_ ? "," : ", ", out);
      out.push_back(')');
      return valid;
    }
    bool valid = true;
    out.push_back(id == TypeId::kArray ? '[' : '{');
    for (size_t element = cell.first_element(); element < cell.end_element(); ++element) {
      append(out, element == cell.first_element() ? "" : ", ");
      valid = write_children(cell, element, "=", out) && valid;
    }
    out.push_back(id == TypeId::kArray ? ']' : '}');
    return valid;
  }

  bool write_children(Cell cell, size_t row, std::string_view separator, Bytes& out) const {
    bool valid = true;
    for (size_t i = 0; i < cell.column->child_count(); ++i) {
      append(out, i == 0 ? "" : separator);
      if (const Type& type = cell.column->type(); type.alias() == Alias::kStructured) {
        append(out, type.fields()[i].name + "=");
      }
      valid = write(cell.child(i, row), out) && valid;
    }
    return valid;
  }

  TimeZone zone_;
  bool legacy_;
};

}  // namespace

Kernel cast_to_string(const Type& from, const Type& to, const CastRules& rules) {
  const bool fits = rules.fit_strings && to.length() != Type::kMaxLength;
  const size_t length = fits ? static_cast<size_t>(to.length()) : SIZE_MAX;
  const bool pads = fits && (to.id() == TypeId::kChar || to.id() == TypeId::kBinary);
  if (pads && length > kLongestString) {
    return vectorize([](Bytes& /*out*/, Cell /*value*/) { return kTooLong; });
  }
  if (to.is_text()) {
    return vectorize([length, pads, writer = TextWriter(rules.context)](Bytes& out, Cell cell) -> Failure {
      const size_t begin = out.size();
      if (!writer.write(cell, out)) {
        return {"cannot cast $2 to $1: the bytes are not UTF-8"};
      }
      const std::string_view kept = first_characters(view(out).substr(begin), length);
      out.resize(begin + kept.size());
      if (pads) {
        out.append_copies(length - count_characters(kept), ' ');
      }
      return {};
    });
  }
  if (from.layout() != Layout::kBytes) {
    return nullptr;
  }
  return vectorize([length, pads](Bytes& out, std::string_view bytes) {
    append(out, bytes.substr(0, length));
    if (pads && bytes.size() < length) {
      out.append_copies(length - bytes.size(), '\0');
    }
  });
}

}  // namespace millrace
