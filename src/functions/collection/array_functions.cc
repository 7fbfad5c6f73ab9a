#include <algorithm>
#include <utility>

#include "core/compare.h"
#include "functions/builtins.h"
#include "functions/collection/cell_set.h"
#include "functions/type_rules.h"
#include "functions/vectorize_nested.h"

namespace millrace {
namespace {

using enum Family;

void pick_all(Picks& out, Cell array) {
  for (const Cell element : Elements(array)) {
    out.elements.push_back(element);
  }
}

void insert_all(CellSet& set, Cell array) {
  for (const Cell element : Elements(array)) {
    set.insert(element);
  }
}

// Converts an array and a value to one type of element. Only a value that joins the array may bring NULLs into it.
Type unify_with_element(Binding& binding, bool joins) {
  binding.expect({kArray, kAny});
  const Type element = binding.type(0).child(0);
  const std::optional<Type> common = common_type({element, binding.type(1)});
  if (!common) {
    binding.reject();
  }
  binding.convert(0, Type::array(joins ? *common : common->with_nullable(element.nullable())));
  binding.convert(1, *common);
  return binding.type(0);
}

int64_t position(Cell array, Cell wanted) {
  const Elements elements(array);
  for (size_t i = 0; i < elements.size(); ++i) {
    if (same_value(elements[i], wanted)) {
      return static_cast<int64_t>(i) + 1;
    }
  }
  return 0;
}

Expression bind_contains(Binding& binding) {
  const Type array = unify_with_element(binding, false);
  return binding.call(Type::boolean().with_nullable(array.nullable()),
                      vectorize([](Cell elements, Cell wanted) { return position(elements, wanted) != 0; }, 1));
}

Expression bind_position(Binding& binding) {
  unify_with_element(binding, false);
  return binding.strict_call(Type::integer(), vectorize<position>());
}

Expression bind_remove(Binding& binding) {
  const auto remove = [](Picks& out, Cell array, Cell unwanted) {
    for (const Cell element : Elements(array)) {
      if (!same_value(element, unwanted)) {
        out.elements.push_back(element);
      }
    }
    return Failure{};
  };
  const Type type = unify_with_element(binding, false);
  return binding.call(type, vectorize(remove, 1));
}

Expression bind_add(Binding& binding) {
  const auto add = [in_front = binding.name == "ARRAY_PREPEND"](Picks& out, Cell array, Cell added) {
    out.elements.append_copies(in_front ? 1 : 0, added);
    pick_all(out, array);
    out.elements.append_copies(in_front ? 0 : 1, added);
    return Failure{};
  };
  const Type type = unify_with_element(binding, true);
  return binding.call(type, vectorize(add, 1));
}

Failure concat(Picks& out, Rest arrays) {
  for (size_t i = 0; i < arrays.size(); ++i) {
    pick_all(out, arrays[i]);
  }
  return {};
}

Expression bind_concat(Binding& binding) {
  binding.expect_all(kArray, 1);
  return binding.strict_call(binding.unify(), vectorize<concat>());
}

Expression bind_union(Binding& binding) {
  binding.name == "ARRAY_UNION" ? binding.expect({kArray, kArray}) : binding.expect({kArray});
  return binding.strict_call(binding.unify(), vectorize([seen = CellSet()](Picks& out, Rest arrays) mutable {
                               seen.clear();
                               for (size_t i = 0; i < arrays.size(); ++i) {
                                 insert_all(seen, arrays[i]);
                               }
                               out.elements.append(seen.values().data(), seen.values().size());
                               return Failure{};
                             }));
}

Expression bind_intersect_or_except(Binding& binding) {
  binding.expect({kArray, kArray});
  const auto filter = [keeps_shared = binding.name == "ARRAY_INTERSECT", others = CellSet(), kept = CellSet()](
                          Picks& out, Cell array, Cell other) mutable {
    others.clear();
    kept.clear();
    insert_all(others, other);
    for (const Cell element : Elements(array)) {
      if (others.find(element).has_value() == keeps_shared) {
        kept.insert(element);
      }
    }
    out.elements.append(kept.values().data(), kept.values().size());
    return Failure{};
  };
  return binding.strict_call(binding.unify(), vectorize(filter));
}

Failure reverse(Picks& out, Cell array) {
  pick_all(out, array);
  std::reverse(out.elements.end() - array.element_count(), out.elements.end());
  return {};
}

Expression bind_reverse(Binding& binding) {
  binding.expect({kArray});
  return binding.strict_call(binding.type(0), vectorize<reverse>());
}

Failure slice(Picks& out, Cell array, int64_t first, int64_t last) {
  const Elements elements(array);
  const auto size = static_cast<int64_t>(elements.size());
  const auto from_start = [size](int64_t index) {
    index = index < 0 ? index + size + 1 : index;
    return index == 0 ? 1 : index;
  };
  for (int64_t i = std::max<int64_t>(from_start(first), 1); i <= std::min(from_start(last), size); ++i) {
    out.elements.push_back(elements[i - 1]);
  }
  return {};
}

Expression bind_slice(Binding& binding) {
  binding.expect({kArray, kInteger, kInteger}, 1);
  binding.default_at(2, integer_literal(-1));
  return binding.strict_call(binding.type(0), vectorize<slice>());
}

int compare(Cell left, Cell right) { return compare_values(*left.column, left.row, *right.column, right.row); }

Failure sort(Picks& out, Cell array, Rest flags) {
  const bool ascending = flags.size() < 1 || value_of<int64_t>(flags[0]) != 0;
  const bool nulls_first = flags.size() < 2 ? ascending : value_of<int64_t>(flags[1]) != 0;
  pick_all(out, array);
  std::sort(out.elements.end() - array.element_count(), out.elements.end(), [=](Cell left, Cell right) {
    return compare(left, right) * ((left.is_null() || right.is_null() ? nulls_first : ascending) ? 1 : -1) < 0;
  });
  return {};
}

Expression bind_sort(Binding& binding) {
  binding.expect({kArray, kBoolean, kBoolean}, 2);
  return binding.strict_call(binding.type(0), vectorize<sort>());
}

Expression bind_extreme(Binding& binding) {
  binding.expect({kArray});
  const auto extreme = [sign = binding.name == "ARRAY_MAX" ? 1 : -1](Cell array) -> Result<Cell> {
    Cell best;
    for (const Cell element : Elements(array)) {
      if (!element.is_null() && (best.is_null() || compare(element, best) * sign > 0)) {
        best = element;
      }
    }
    return best;
  };
  return binding.call(binding.type(0).child(0).with_nullable(true), vectorize(extreme));
}

Failure join(Bytes& out, Cell array, std::string_view separator, Rest stand_in) {
  const size_t begin = out.size();
  std::string_view before;
  for (const Cell element : Elements(array)) {
    if (!element.is_null() || stand_in.size() > 0) {
      append(out, std::exchange(before, separator));
      append(out, value_of<std::string_view>(element.is_null() ? stand_in[0] : element));
      if (!has_room(out, out.size() - begin)) {
        return kTooLong;
      }
    }
  }
  return {};
}

Expression bind_join(Binding& binding) {
  binding.expect({kArray, kText, kText}, 1);
  if (!binding.type(0).child(0).is_text()) {
    binding.reject();
  }
  return binding.strict_call(Type::string(), vectorize<join>());
}

Result<Cell> only_element(Cell array) {
  if (array.element_count() > 1) {
    return Failure{"$0 finds more than one element"};
  }
  return array.element_count() == 0 ? Cell{} : Elements(array)[0];
}

Expression bind_element(Binding& binding) {
  binding.expect({kArray});
  return binding.call(binding.type(0).child(0).with_nullable(true), vectorize<only_element>());
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "ELEMENT",
     .syntax = "ELEMENT(array)",
     .doc = "The only element. NULL for an empty array, and a row error for a longer one.",
     .example = {"ELEMENT(ARRAY[7])", "7"},
     .bind = bind_element},
    {.names = "ARRAY_CONTAINS",
     .syntax = "ARRAY_CONTAINS(array, value)",
     .doc = "Whether an element equals the value, which may be NULL.",
     .example = {"ARRAY_CONTAINS(ARRAY[1, 2], 2)", "TRUE"},
     .bind = bind_contains},
    {.names = "ARRAY_POSITION",
     .syntax = "ARRAY_POSITION(array, value)",
     .doc = "The index of the first element that equals the value, or 0.",
     .example = {"ARRAY_POSITION(ARRAY['a', 'b'], 'b')", "2"},
     .bind = bind_position},
    {.names = "ARRAY_APPEND,ARRAY_PREPEND",
     .syntax = "ARRAY_APPEND(array, value), ARRAY_PREPEND(array, value)",
     .doc = "Adds a value, which may be NULL, at the end or the start.",
     .example = {"ARRAY_APPEND(ARRAY[1], 2)", "[1, 2]"},
     .bind = bind_add},
    {.names = "ARRAY_REMOVE",
     .syntax = "ARRAY_REMOVE(array, value)",
     .doc = "Removes the elements that equal the value, which may be NULL.",
     .example = {"ARRAY_REMOVE(ARRAY[1, 2, 1], 1)", "[2]"},
     .bind = bind_remove},
    {.names = "ARRAY_CONCAT",
     .syntax = "ARRAY_CONCAT(array, ...)",
     .doc = "Joins arrays.",
     .example = {"ARRAY_CONCAT(ARRAY[1], ARRAY[1, 2])", "[1, 1, 2]"},
     .bind = bind_concat},
    {.names = "ARRAY_DISTINCT,ARRAY_UNION",
     .syntax = "ARRAY_DISTINCT(array), ARRAY_UNION(array, array)",
     .doc = "Each value once, in the order of their first places.",
     .example = {"ARRAY_DISTINCT(ARRAY[2, 1, 2])", "[2, 1]"},
     .bind = bind_union},
    {.names = "ARRAY_INTERSECT,ARRAY_EXCEPT",
     .syntax = "ARRAY_INTERSECT(array, array), ARRAY_EXCEPT(array, array)",
     .doc = "The distinct values of the first array that are in the second, or that are not.",
     .example = {"ARRAY_EXCEPT(ARRAY[1, 2, 3], ARRAY[2])", "[1, 3]"},
     .bind = bind_intersect_or_except},
    {.names = "ARRAY_REVERSE",
     .syntax = "ARRAY_REVERSE(array)",
     .doc = "The elements from last to first.",
     .example = {"ARRAY_REVERSE(ARRAY[1, 2])", "[2, 1]"},
     .bind = bind_reverse},
    {.names = "ARRAY_SLICE",
     .syntax = "ARRAY_SLICE(array, first [, last])",
     .doc = "The elements from one index to another, both included. A negative index counts from the end.",
     .example = {"ARRAY_SLICE(ARRAY[1, 2, 3], -2)", "[2, 3]"},
     .bind = bind_slice},
    {.names = "ARRAY_SORT",
     .syntax = "ARRAY_SORT(array [, ascending [, nulls_first]])",
     .doc = "Sorts, by default upwards and with NULL as the least.",
     .example = {"ARRAY_SORT(ARRAY[2, 3, 1], FALSE)", "[3, 2, 1]"},
     .bind = bind_sort},
    {.names = "ARRAY_MAX,ARRAY_MIN",
     .syntax = "ARRAY_MAX(array), ARRAY_MIN(array)",
     .doc = "The greatest or least element that is not NULL.",
     .example = {"ARRAY_MAX(ARRAY[2, 3, 1])", "3"},
     .bind = bind_extreme},
    {.names = "ARRAY_JOIN",
     .syntax = "ARRAY_JOIN(array, separator [, for_null])",
     .doc = "Joins an array of strings. NULL elements are left out, unless a string stands in for them.",
     .example = {"ARRAY_JOIN(ARRAY['a', 'b'], '-')", "a-b"},
     .bind = bind_join},
};

}  // namespace

std::span<const FunctionDefinition> array_functions() { return kFunctions; }

}  // namespace millrace
