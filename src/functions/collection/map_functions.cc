// Functions of maps and of structured objects.

#include <absl/strings/str_cat.h>

#include <utility>

#include "core/format_value.h"
#include "functions/builtins.h"
#include "functions/collection/cell_set.h"
#include "functions/vectorize_nested.h"

namespace millrace {
namespace {

using enum Family;

// Gathers one map's entries. A key that comes again keeps its place and takes the later value.
class Entries {
 public:
  void start() { keys_.clear(); }
  void put(Picks& out, Elements keys, Elements values) {
    for (size_t i = 0; i < keys.size(); ++i) {
      const size_t first = out.values.size() - keys_.values().size();
      const size_t place = first + keys_.insert(keys[i]);
      if (place == out.values.size()) {
        out.elements.push_back(keys[i]);
        out.values.extend(1);
      }
      out.values[place] = values[i];
    }
  }

 private:
  CellSet keys_;
};

Expression bind_keys_or_values(Binding& binding) {
  binding.expect({kMap});
  const size_t child = binding.name == "MAP_KEYS" ? 0 : 1;
  return binding.strict_call(Type::array(binding.type(0).child(child)), vectorize([child](Column& out, Cell map) {
                               out.child(0).append_range(map.column->child(child), map.first_element(),
                                                         map.element_count());
                               return Failure{};
                             }));
}

Failure entries(Column& out, Cell map) {
  Column& pairs = out.child(0);
  pairs.nulls().append_copies(map.element_count(), 0);
  for (const size_t child : {0, 1}) {
    pairs.child(child).append_range(map.column->child(child), map.first_element(), map.element_count());
  }
  return {};
}

Expression bind_entries(Binding& binding) {
  binding.expect({kMap});
  return binding.strict_call(Type::array(Type::row(binding.type(0).fields())), vectorize<entries>());
}

Expression bind_union(Binding& binding) {
  binding.expect_all(kMap, 1);
  return binding.strict_call(binding.unify(), vectorize([entries = Entries()](Picks& out, Rest maps) mutable {
                               entries.start();
                               for (size_t i = 0; i < maps.size(); ++i) {
                                 entries.put(out, Elements(maps[i]), Elements(maps[i], 1));
                               }
                               return Failure{};
                             }));
}

Expression bind_from_arrays(Binding& binding) {
  binding.expect({kArray, kArray});
  const auto pair_up = [entries = Entries()](Picks& out, Cell keys, Cell values) mutable {
    if (keys.element_count() != values.element_count()) {
      return Failure{"$0 needs as many values as keys"};
    }
    entries.start();
    entries.put(out, Elements(keys), Elements(values));
    return Failure{};
  };
  return binding.strict_call(Type::map(binding.type(0).child(0), binding.type(1).child(0)), vectorize(pair_up));
}

// The names among the arguments after the first, which alternate with values.
std::vector<std::string> field_names(Binding& binding) {
  if (binding.size() % 2 == 0) {
    binding.reject();
  }
  std::vector<std::string> names;
  for (size_t i = 1; i < binding.size(); i += 2) {
    binding.expect_at(i, kText);
    const std::optional<std::string_view> name = binding.constant_text(i);
    if (!name || std::ranges::contains(names, *name)) {
      throw_invalid(absl::StrCat(binding.name, " needs a different constant as each field's name"), binding.span);
    }
    names.emplace_back(*name);
  }
  return names;
}

Expression make_object(std::string_view class_name, const std::vector<std::string>& names,
                       std::vector<Expression> values) {
  Schema fields;
  for (size_t i = 0; i < names.size(); ++i) {
    fields.push_back({.name = names[i], .type = values[i].type});
  }
  const Type type = Type::structured(std::string(class_name), std::move(fields));
  // A cast to a ROW would leave the class out.
  return make_call({.name = "OBJECT_OF", .kernel = row_kernel()}, type.not_null(), std::move(values));
}

Expression bind_object_of(Binding& binding) {
  const std::vector<std::string> names = field_names(binding);
  binding.expect_at(0, kText);
  const std::optional<std::string_view> class_name = binding.constant_text(0);
  if (!class_name) {
    binding.reject();
  }
  std::vector<Expression> values;
  for (size_t i = 2; i < binding.size(); i += 2) {
    values.push_back(std::move(binding.arguments[i]));
  }
  return make_object(*class_name, names, std::move(values));
}

Expression bind_object_update(Binding& binding) {
  const std::vector<std::string> changed = field_names(binding);
  const Type type = binding.type(0);
  if (type.alias() != Alias::kStructured || changed.empty()) {
    binding.reject();
  }
  std::vector<std::string> names;
  std::vector<Expression> values = binding.copies(0, type.fields().size());
  for (const Field& field : type.fields()) {
    Expression& value = values[names.size()];
    value = make_field_access(std::move(value), field.name, binding.span);
    names.push_back(field.name);
  }
  for (size_t i = 0; i < changed.size(); ++i) {
    const std::optional<size_t> field = find_field(type.fields(), changed[i]);
    if (!field) {
      throw_invalid(absl::StrCat("the object has no field ", quote(changed[i])), binding.span);
    }
    values[*field] = std::move(binding.arguments[(2 * i) + 2]);
  }
  Expression object = make_object(type.class_name(), names, std::move(values));
  const Type result = object.type.with_nullable(type.nullable());
  binding.arguments.resize(1);
  binding.arguments.push_back(std::move(object));
  return binding.call(result, vectorize([](Cell /*before*/, Cell after) -> Result<Cell> { return after; }));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "MAP_KEYS,MAP_VALUES",
     .syntax = "MAP_KEYS(map), MAP_VALUES(map)",
     .doc = "The keys or the values, as an array.",
     .example = {"MAP_KEYS(MAP['a', 1, 'b', 2])", "[a, b]"},
     .bind = bind_keys_or_values},
    {.names = "MAP_ENTRIES",
     .syntax = "MAP_ENTRIES(map)",
     .doc = "An array of rows with the fields `key` and `value`.",
     .example = {"MAP_ENTRIES(MAP['a', 1])", "[(a, 1)]"},
     .bind = bind_entries},
    {.names = "MAP_UNION",
     .syntax = "MAP_UNION(map, ...)",
     .doc = "Merges maps. Of two equal keys the later one counts.",
     .example = {"MAP_UNION(MAP['a', 1], MAP['a', 2, 'b', 3])", "{a=2, b=3}"},
     .bind = bind_union},
    {.names = "MAP_FROM_ARRAYS",
     .syntax = "MAP_FROM_ARRAYS(keys, values)",
     .doc = "Pairs two arrays of one length.",
     .example = {"MAP_FROM_ARRAYS(ARRAY['a'], ARRAY[1])", "{a=1}"},
     .bind = bind_from_arrays},
    {.names = "OBJECT_OF",
     .syntax = "OBJECT_OF('class', 'field', value, ...)",
     .doc = "A STRUCTURED value: a row that bears the name of a class.",
     .example = {"OBJECT_OF('User', 'name', 'Ada')", "(name=Ada)"},
     .bind = bind_object_of},
    {.names = "OBJECT_UPDATE",
     .syntax = "OBJECT_UPDATE(object, 'field', value, ...)",
     .doc = "The object with other values, which may be NULL, in some fields.",
     .example = {"OBJECT_UPDATE(OBJECT_OF('User', 'age', 1), 'age', 2)", "(age=2)"},
     .bind = bind_object_update},
};

}  // namespace

std::span<const FunctionDefinition> map_functions() { return kFunctions; }

}  // namespace millrace
