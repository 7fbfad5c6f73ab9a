#include "server/api/description.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/text/regex.h"
#include "core/text/suggest.h"
#include "nlohmann/json.hpp"
#include "server/api/refusal.h"

namespace millrace::server {
namespace {

constexpr unsigned char kText[] = {
#embed "../openapi.json"
};
constexpr std::array<std::string_view, 4> kRoleNames = {"public", "viewer", "editor", "administrator"};
// A parsed value takes some fifty times its text, so these bound a request's memory and the stack.
constexpr int kDeepestNesting = 32;
constexpr int kMostValues = 250'000;

const Json& description() {
  static const Json kDescription = Json::parse(description_text());
  return kDescription;
}

const Json& resolve(const Json& node) {
  const auto reference = node.find("$ref");
  return reference == node.end() ? node : description().at(Json::json_pointer(reference->get<std::string>().substr(1)));
}

Route read_route(const std::string& path, const std::string& method, const Json& operation) {
  Route route{.id = operation.at("operationId"),
              .method = absl::AsciiStrToUpper(method),
              .segments = absl::StrSplit(path, '/'),
              .role = parse_role(operation.at("x-role").get<std::string>()),
              .audited = operation.value("x-audit", false),
              .before_password_change = operation.value("x-before-password-change", false),
              .most_body_bytes = operation.value("x-max-body-bytes", size_t{0})};
  const auto success = operation.at("responses").begin();  // Digits sort before "default".
  route.status = std::stoi(success.key());
  if (success->contains("content")) {
    route.content_type = success->at("content").begin().key();
  }
  if (operation.contains("requestBody")) {
    route.body_schema = &operation.at("requestBody").at("content").at("application/json").at("schema");
  }
  if (operation.contains("parameters")) {
    for (const Json& parameter : operation.at("parameters")) {
      route.parameters.push_back(&resolve(parameter));
    }
  }
  return route;
}

[[noreturn]] void reject(const std::string& field, const std::string& rule) {
  refuse_invalid(absl::StrCat(field.empty() ? "the body" : quote(field), " must ", rule), field);
}

// `least` and `most` are the schema's keywords for the bounds.
void check_bounds(int64_t size, const Json& schema, const char* least, const char* most, const std::string& field,
                  std::string_view unit) {
  const std::string_view verb = unit.empty() ? "be" : "have";
  if (const int64_t bound = schema.value(least, INT64_MIN); size < bound) {
    reject(field, absl::StrCat(verb, " at least ", bound, unit));
  }
  if (const int64_t bound = schema.value(most, INT64_MAX); size > bound) {
    reject(field, absl::StrCat(verb, " at most ", bound, unit));
  }
}

void check_string(const std::string& text, const Json& schema, const std::string& field) {
  if (text.contains('\0')) {
    reject(field, "not hold a zero byte");
  }
  const auto characters = std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
  check_bounds(characters, schema, "minLength", "maxLength", field, " characters");
  if (schema.contains("enum")) {
    if (const std::vector<std::string> choices = schema.at("enum"); !std::ranges::contains(choices, text)) {
      reject(field, "be one of " + absl::StrJoin(choices, ", "));
    }
  }
  // A schema with a pattern has a description that completes this sentence.
  if (schema.contains("pattern") && !WholeMatch::compile(schema.at("pattern").get<std::string>()).value()(text)) {
    reject(field, "be " + schema.at("description").get<std::string>());
  }
}

void validate(Json& value, const Json& node, const std::string& field);

void check_object(Json& object, const Json& schema, const std::string& field) {
  static const Json kNone = Json::object();
  const Json& properties = schema.contains("properties") ? schema.at("properties") : kNone;
  const auto inner = [&](const std::string& key) { return field.empty() ? key : absl::StrCat(field, ".", key); };
  check_bounds(std::ssize(object), schema, "minProperties", "maxProperties", field, " entries");
  std::vector<std::string> known;
  for (const auto& [key, property] : properties.items()) {
    known.push_back(key);
    if (property.contains("default")) {
      object.emplace(key, property.at("default"));
    }
  }
  for (const auto& [key, member] : object.items()) {
    const Json& rule = properties.contains(key) ? properties.at(key) : schema.at("additionalProperties");
    if (!rule.is_object()) {
      refuse_invalid(absl::StrCat("there is no field ", quote(inner(key)), did_you_mean(key, known)), inner(key));
    }
    validate(member, rule, inner(key));
  }
  for (const std::string& key : schema.value("required", std::vector<std::string>())) {
    if (!object.contains(key)) {
      reject(inner(key), "be given");
    }
  }
}

void validate(Json& value, const Json& node, const std::string& field) {
  const Json& schema = resolve(node);
  const std::string type = schema.at("type");
  if (type == "object" && value.is_object()) {
    check_object(value, schema, field);
  } else if (type == "array" && value.is_array()) {
    check_bounds(std::ssize(value), schema, "minItems", "maxItems", field, " items");
    for (size_t index = 0; index < value.size(); ++index) {
      validate(value[index], schema.at("items"), absl::StrCat(field, "[", index, "]"));
    }
  } else if (type == "string" && value.is_string()) {
    check_string(value.get_ref<const std::string&>(), schema, field);
  } else if (type == "integer" && value.is_number_integer()) {
    const bool huge = value.is_number_unsigned() && value.get<uint64_t>() > uint64_t{INT64_MAX};
    check_bounds(huge ? INT64_MAX : value.get<int64_t>(), schema, "minimum", "maximum", field, "");
  } else if (type != "boolean" || !value.is_boolean()) {
    reject(field, "be of type " + type);
  }
}

void check_extent(std::string_view text) {
  int depth = 0;
  int values = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (in_string) {
      at += c == '\\' ? 1 : 0;
      in_string = c != '"';
      continue;
    }
    in_string = c == '"';
    depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    values += static_cast<int>(c == ',' || c == '[' || c == '{');
    if (depth > kDeepestNesting || values > kMostValues) {
      throw Refusal(413, "too_large",
                    absl::StrCat("the body has over ", kMostValues, " values or ", kDeepestNesting, " levels"));
    }
  }
}

}  // namespace

Role parse_role(std::string_view name) {
  const auto* const found = std::ranges::find(kRoleNames, name);
  ensure(found != kRoleNames.end(), "roles are validated before they are stored");
  return static_cast<Role>(found - kRoleNames.begin());
}

std::string role_name(Role role) { return std::string(kRoleNames[static_cast<size_t>(role)]); }

std::string_view description_text() { return {reinterpret_cast<const char*>(kText), sizeof kText}; }

const std::vector<Route>& routes() {
  static const std::vector<Route> kRoutes = [] {
    std::vector<Route> all;
    for (const auto& [path, operations] : description().at("paths").items()) {
      for (const auto& [method, operation] : operations.items()) {
        all.push_back(read_route(path, method, operation));
      }
    }
    return all;
  }();
  return kRoutes;
}

RouteMatch find_route(std::string_view method, std::string_view path) {
  const std::vector<std::string_view> segments = absl::StrSplit(path, '/');
  const auto fits = [](std::string_view given, std::string_view wanted) {
    return wanted.starts_with('{') ? !given.empty() : given == wanted;
  };
  std::vector<std::string_view> other_methods;
  for (const Route& route : routes()) {
    if (!std::ranges::equal(segments, route.segments, fits)) {
      continue;
    }
    if (route.method != method) {
      other_methods.push_back(route.method);
      continue;
    }
    RouteMatch match{.route = &route};
    for (size_t index = 0; index < segments.size(); ++index) {
      if (const std::string& name = route.segments[index]; name.starts_with('{')) {
        match.path_values[name.substr(1, name.size() - 2)] = segments[index];
      }
    }
    return match;
  }
  if (other_methods.empty()) {
    refuse_missing(absl::StrCat("route ", quote(path), "; /api/v1/openapi.json lists them"));
  }
  throw Refusal(405, "method_not_allowed", "this route takes " + absl::StrJoin(other_methods, " or "));
}

Json read_parameters(const RouteMatch& match, const std::map<std::string, std::string>& query) {
  Json values = Json::object();
  std::vector<std::string> known;
  for (const Json* parameter : match.route->parameters) {
    const std::string name = parameter->at("name");
    const Json& schema = resolve(parameter->at("schema"));
    const bool in_query = parameter->at("in") == "query";
    const auto& texts = in_query ? query : match.path_values;
    if (in_query) {
      known.push_back(name);
    }
    if (const auto text = texts.find(name); text != texts.end()) {
      int64_t number = 0;
      const bool numeric = schema.at("type") == "integer" && absl::SimpleAtoi(text->second, &number);
      validate(values[name] = numeric ? Json(number) : Json(text->second), schema, name);
    } else if (schema.contains("default")) {
      values[name] = schema.at("default");
    } else if (parameter->value("required", false)) {
      reject(name, "be given");
    }
  }
  for (const auto& [name, text] : query) {
    if (!std::ranges::contains(known, name)) {
      refuse_invalid(absl::StrCat("this route has no parameter ", quote(name), did_you_mean(name, known)));
    }
  }
  return values;
}

Json read_body(const Route& route, std::string_view text) {
  check_extent(text);
  Json body;
  try {
    body = Json::parse(text.empty() ? "{}" : text);
  } catch (const Json::parse_error& error) {
    refuse_invalid(absl::StrCat("the body is not JSON in UTF-8: it goes wrong at byte ", error.byte));
  } catch (const Json::out_of_range&) {
    refuse_invalid("the body has a number that is too large");
  }
  validate(body, *route.body_schema, "");
  return body;
}

Json defaults_of(const std::string& schema) {
  Json object = Json::object();
  validate(object, description().at("components").at("schemas").at(schema), "");
  return object;
}

}  // namespace millrace::server
