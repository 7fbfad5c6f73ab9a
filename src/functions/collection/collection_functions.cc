#include <absl/strings/str_cat.h>

#include <set>
#include <utility>

#include "core/format_value.h"
#include "core/text/suggest.h"
#include "functions/builtins.h"
#include "functions/type_rules.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

using enum Family;

Expression bind_array(Binding& binding) {
  binding.expect_all(kAny, 1);
  return binding.call(Type::array(binding.unify()).not_null(), [cells = PodVector<Cell>()](Call& call) mutable {
    call.evaluate_arguments();
    Column& out = call.output();
    cells.clear();
    for (size_t row = 0; row < call.rows(); ++row) {
      for (size_t i = 0; i < call.argument_count(); ++i) {
        cells.push_back(call.argument(i)[row]);
      }
      out.offsets().push_back(static_cast<uint32_t>(cells.size()));
    }
    out.nulls().append_copies(call.rows(), 0);
    append_cells(cells, out.child(0));
    return call.result();
  });
}

// A key that comes again keeps its place and takes the later value.
Kernel map_kernel(bool keys_differ) {
  return [keys_differ, keys = PodVector<Cell>(), values = PodVector<Cell>()](Call& call) mutable {
    call.evaluate_arguments();
    Column& out = call.output();
    keys.clear();
    values.clear();
    for (size_t row = 0; row < call.rows(); ++row) {
      for (size_t i = 0; i < call.argument_count(); i += 2) {
        const Cell key = call.argument(i)[row];
        size_t entry = keys_differ ? keys.size() : out.offsets().back();
        while (entry < keys.size() && !same_value(keys[entry], key)) {
          ++entry;
        }
        if (entry == keys.size()) {
          keys.push_back(key);
          values.extend(1);
        }
        values[entry] = call.argument(i + 1)[row];
      }
      out.offsets().push_back(static_cast<uint32_t>(keys.size()));
    }
    out.nulls().append_copies(call.rows(), 0);
    append_cells(keys, out.child(0));
    append_cells(values, out.child(1));
    return call.result();
  };
}

// Saves comparing every key with every other in each row. Equal values print alike, unless they are 0.0 and -0.0 or
// hold maps.
bool has_distinct_constant_keys(const Binding& binding) {
  if (binding.type(0).is_floating() || is_nested(binding.type(0))) {
    return false;
  }
  std::set<std::string> seen;
  for (size_t i = 0; i < binding.size(); i += 2) {
    if (!binding.arguments[i].literal || !seen.insert(to_string(binding.arguments[i], {})).second) {
      return false;
    }
  }
  return true;
}

Expression bind_map(Binding& binding) {
  binding.expect_all(kAny, 2);
  if (binding.size() % 2 != 0) {
    binding.reject();
  }
  std::vector<size_t> keys;
  std::vector<size_t> values;
  for (size_t i = 0; i < binding.size(); i += 2) {
    keys.push_back(i);
    values.push_back(i + 1);
  }
  const Type type = Type::map(binding.unify(keys), binding.unify(values));
  return binding.call(type.not_null(), map_kernel(has_distinct_constant_keys(binding)));
}

Expression bind_row(Binding& binding) {
  binding.expect_all(kAny, 1);
  Schema fields;
  for (size_t i = 0; i < binding.size(); ++i) {
    fields.push_back({.name = absl::StrCat("EXPR$", i), .type = binding.type(i)});
  }
  return binding.call(Type::row(std::move(fields)).not_null(), row_kernel());
}

// `find` gives the element of a collection for an index or key, neither of them NULL.
template <typename Key, typename Find>
Kernel item_kernel(Find find) {
  return [find, cells = PodVector<Cell>()](Call& call) mutable {
    call.evaluate_arguments();
    const Operand collections = call.argument(0);
    const Operand keys = call.argument(1);
    const Reader<Key> reader(keys);
    cells.resize(call.rows());
    for (size_t row = 0; row < cells.size(); ++row) {
      cells[row] = call.skipped()[row] != 0 || keys.is_null(row) ? Cell{} : find(collections[row], reader[row]);
    }
    return call.result_of(cells);
  };
}

Expression bind_array_item(Binding& binding) {
  binding.expect_at(1, kInteger);
  if (const std::optional<int64_t> index = binding.constant_integer(1); index && *index < 1) {
    throw_invalid(absl::StrCat("an array's first element has the index 1, so there is none at ", *index), binding.span);
  }
  return binding.call(binding.type(0).child(0).with_nullable(true), item_kernel<int64_t>([](Cell array, int64_t index) {
                        const bool exists = index >= 1 && std::cmp_less_equal(index, array.element_count());
                        return exists ? array.child(0, array.first_element() + static_cast<size_t>(index) - 1) : Cell{};
                      }));
}

Expression bind_map_item(Binding& binding) {
  const Type map = binding.type(0);
  const std::optional<Type> key = common_type({map.child(0), binding.type(1)});
  if (!key) {
    binding.reject();
  }
  const Type value = map.child(1).with_nullable(true);
  binding.convert(0, with_children(map, {{.type = *key}, {.type = map.child(1)}}));
  binding.convert(1, *key);
  return binding.call(value, item_kernel<Cell>([](Cell entries, Cell wanted) {
                        for (size_t entry = entries.end_element(); entry-- > entries.first_element();) {
                          if (same_value(entries.child(0, entry), wanted)) {
                            return entries.child(1, entry);
                          }
                        }
                        return Cell{};
                      }));
}

Expression bind_item(Binding& binding) {
  binding.expect({kAny, kAny});
  const TypeId id = binding.type(0).id();
  if (id == TypeId::kArray) {
    return bind_array_item(binding);
  }
  if (id == TypeId::kMap) {
    return bind_map_item(binding);
  }
  const std::optional<std::string_view> field = binding.type(1).is_text() ? binding.constant_text(1) : std::nullopt;
  if (id != TypeId::kRow || !field) {
    binding.reject();
  }
  return make_field_access(std::move(binding.arguments[0]), *field, binding.span);
}

Expression bind_cardinality(Binding& binding) {
  binding.expect({kAny});
  if (binding.type(0).layout() != Layout::kList) {
    binding.reject();
  }
  return binding.strict_call(Type::integer(),
                             vectorize([](Cell list) { return static_cast<int64_t>(list.element_count()); }));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "ARRAY",
     .syntax = "ARRAY[a, ...]",
     .doc = "An array of the values, which may be NULL.",
     .example = {"ARRAY[1, 2.5]", "[1.0, 2.5]"},
     .bind = bind_array,
     .notation = Notation::kBrackets},
    {.names = "MAP",
     .syntax = "MAP[key, value, ...]",
     .doc = "A map of the pairs, which may hold NULL. Of two equal keys the later one counts.",
     .example = {"MAP['a', 1, 'b', 2]", "{a=1, b=2}"},
     .bind = bind_map,
     .notation = Notation::kBrackets},
    {.names = "ROW",
     .syntax = "ROW(a, ...)",
     .doc = "A row of the values, which may be NULL.",
     .example = {"ROW(1, 'a')", "(1, a)"},
     .bind = bind_row},
    {.names = "ITEM",
     .syntax = "array[index], map[key], row['field']",
     .doc = "An element, counted from 1, or the value of a key. NULL if there is none.",
     .example = {"ARRAY['a', 'b'][2]", "b"},
     .bind = bind_item,
     .notation = Notation::kItem},
    {.names = "CARDINALITY",
     .syntax = "CARDINALITY(array), CARDINALITY(map)",
     .doc = "Counts the elements or entries.",
     .example = {"CARDINALITY(ARRAY[7, 8])", "2"},
     .bind = bind_cardinality},
};

}  // namespace

std::span<const FunctionDefinition> collection_functions() { return kFunctions; }

Kernel row_kernel() {
  return [cells = PodVector<Cell>()](Call& call) mutable {
    for (size_t i = 0; i < call.argument_count(); ++i) {
      const Operand field = call.evaluate_argument(i);
      if (field.constant) {
        cells.clear();
        cells.append_copies(call.rows(), field[0]);
        append_cells(cells, call.output().child(i));
      } else {
        call.output().child(i).append_range(*field.column, 0, call.rows());
      }
    }
    call.output().nulls().append_copies(call.rows(), 0);
    return call.result();
  };
}

Expression make_field_access(Expression row, std::string_view name, SourceSpan span) {
  if (row.type.id() != TypeId::kRow) {
    throw_invalid(
        absl::StrCat("cannot take the field ", quote(name), " of ", row.type.to_string(), ", which is no ROW"), span);
  }
  const std::optional<size_t> index = find_field(row.type.fields(), name);
  if (!index) {
    std::vector<std::string> names;
    for (const Field& field : row.type.fields()) {
      names.push_back(field.name);
    }
    throw_invalid(absl::StrCat("the row has no field ", quote(name), did_you_mean(name, names)), span);
  }
  const Type& field = row.type.child(*index);
  const Type type = field.with_nullable(field.nullable() || row.type.nullable());
  // The fields of a NULL row are NULL already, so the child serves as it is.
  const auto kernel = [index = *index](Call& call) {
    const Operand rows = call.evaluate_argument(0);
    return Operand{.column = &rows.column->child(index), .constant = rows.constant};
  };
  std::vector<Expression> arguments;
  arguments.push_back(std::move(row));
  return make_call({.name = std::string(name), .notation = Notation::kField, .kernel = kernel}, type,
                   std::move(arguments));
}

}  // namespace millrace
