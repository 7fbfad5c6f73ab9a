#include <array>
#include <utility>

#include "absl/strings/str_cat.h"

#include "sql/grammar/grammar.h"

// CREATE TABLE and ALTER TABLE.
namespace millrace::sql {
namespace {

// Starts at the constraint's first word. Its columns follow unless it belongs to `column`.
void parse_primary_key(TokenCursor& in, TableElements& elements, const Name* column) {
  const std::string name = in.accept("CONSTRAINT") ? in.name("a constraint's name").text : "";
  const SourceSpan start = in.here();
  if (in.at("UNIQUE")) {
    throw_invalid("Flink SQL has no UNIQUE constraint; use PRIMARY KEY ... NOT ENFORCED", start);
  }
  in.expect("PRIMARY KEY");
  if (!elements.primary_key.empty()) {
    throw_invalid("a table has one primary key; list its columns in one PRIMARY KEY (a, b) NOT ENFORCED", start);
  }
  elements.primary_key = column != nullptr ? Names{*column} : in.names_in_parentheses();
  elements.primary_key_name = name.empty() ? "PK" : name;
  for (const Name& key : name.empty() ? elements.primary_key : Names()) {
    elements.primary_key_name += "_" + key.text;
  }
  // Huawei's Flink lets these words be left out, and no other meaning is possible.
  if (!in.accept("NOT ENFORCED") && in.at("ENFORCED")) {
    in.fail("NOT ENFORCED, since a job trusts a primary key and does not check it");
  }
}

void parse_watermark(TokenCursor& in, TableElements& elements) {
  if (elements.watermark) {
    throw_invalid("a table has one watermark", in.here());
  }
  in.expect("WATERMARK FOR");
  Name column = in.name("a column's name");
  if (in.at(".")) {
    throw_invalid("a watermark is for a top-level column; declare the field as a computed column", column.span);
  }
  in.expect("AS");
  const SourceSpan start = in.here();
  elements.watermark = {.column = std::move(column), .expression = parse_expression(in), .text = in.text_since(start)};
}

void parse_column(TokenCursor& in, TableElements& elements) {
  ColumnDefinition& column = elements.columns.emplace_back();
  column.name = in.name("a column's name");
  if (in.accept("AS")) {
    column.kind = ColumnDefinition::Kind::kComputed;
    const SourceSpan start = in.here();
    column.expression = parse_expression(in);
    column.expression_text = in.text_since(start);
  } else {
    column.type = parse_type(in);
    if (in.accept("METADATA")) {
      column.kind = ColumnDefinition::Kind::kMetadata;
      column.metadata_key = in.accept("FROM") ? in.string("a metadata key") : column.name;
      column.is_virtual = in.accept("VIRTUAL");
    } else if (in.at_any({"CONSTRAINT", "PRIMARY", "UNIQUE"})) {
      parse_primary_key(in, elements, &column.name);
    }
  }
  column.comment = parse_comment_clause(in);
}

void parse_element(TokenCursor& in, TableElements& elements, bool with_position) {
  if (in.at("WATERMARK FOR")) {
    parse_watermark(in, elements);
  } else if (in.at_any({"CONSTRAINT", "PRIMARY", "UNIQUE ("})) {
    parse_primary_key(in, elements, nullptr);
  } else {
    parse_column(in, elements);
    elements.columns.back().first = with_position && in.accept("FIRST");
    if (with_position && in.accept("AFTER")) {
      elements.columns.back().after = in.name("a column's name");
    }
  }
}

// Starts after the parenthesis.
TableElements parse_elements(TokenCursor& in, bool with_positions) {
  TableElements elements;
  do {
    parse_element(in, elements, with_positions);
  } while (in.accept(","));
  in.close_list();
  return elements;
}

// Starts after LIKE. A part that is named wins over ALL, in any order.
Like parse_like(TokenCursor& in) {
  Like like{.source = in.path("a table's name")};
  if (!in.accept("(")) {
    return like;
  }
  std::vector<std::pair<std::string_view, Like::Merge>> choices;
  while (!in.accept(")")) {
    const std::string_view verb = in.expect_any({"INCLUDING", "EXCLUDING", "OVERWRITING"});
    const bool overwrites = verb == "OVERWRITING";
    const std::string_view part = overwrites ? in.expect_any({"GENERATED", "METADATA", "OPTIONS", "WATERMARKS"})
                                             : in.expect_any({"ALL", "CONSTRAINTS", "DISTRIBUTION", "PARTITIONS",
                                                              "GENERATED", "METADATA", "OPTIONS", "WATERMARKS"});
    const Like::Merge kept = overwrites ? Like::Merge::kOverwriting : Like::Merge::kIncluding;
    choices.emplace(part == "ALL" ? choices.begin() : choices.end(), part,
                    verb == "EXCLUDING" ? Like::Merge::kExcluding : kept);
    if (choices.size() > 8) {
      throw_invalid("LIKE names a part of the table twice", like.source.span);
    }
    in.accept(",");
  }
  const std::array<std::pair<std::string_view, Like::Merge*>, 6> parts = {{{"CONSTRAINTS", &like.constraints},
                                                                           {"PARTITIONS", &like.partitions},
                                                                           {"GENERATED", &like.generated},
                                                                           {"METADATA", &like.metadata},
                                                                           {"WATERMARKS", &like.watermarks},
                                                                           {"OPTIONS", &like.options}}};
  for (const auto& [chosen, merge] : choices) {
    for (const auto& [part, setting] : parts) {
      if (chosen == part || chosen == "ALL") {
        *setting = merge;
      }
    }
  }
  return like;
}

void parse_alter_drop(TokenCursor& in, AlterTable& alter) {
  if (in.accept("WATERMARK")) {
    alter.kind = AlterTable::Kind::kDropWatermark;
  } else if (in.accept("PRIMARY KEY")) {
    alter.kind = AlterTable::Kind::kDropPrimaryKey;
  } else if (in.accept("CONSTRAINT")) {
    alter.kind = AlterTable::Kind::kDropPrimaryKey;
    alter.names = {in.name("a constraint's name")};
  } else {
    alter.kind = AlterTable::Kind::kDropColumns;
    alter.names = in.at("(") ? in.names_in_parentheses() : Names{in.name("a column's name")};
  }
}

}  // namespace

std::string parse_comment_clause(TokenCursor& in) { return in.accept("COMMENT") ? in.string("a comment").text : ""; }

CreateTable parse_create_table(TokenCursor& in, Target target) {
  CreateTable create{.target = std::move(target)};
  if (in.at("(") && in.at_name(1) && in.at_any({",", ")"}, 2) && in.finds_ahead(") AS")) {
    create.column_order = in.names_in_parentheses();
  } else if (in.accept("(")) {
    create.elements = parse_elements(in, false);
  }
  create.comment = parse_comment_clause(in);
  if (in.at("DISTRIBUTED")) {
    throw_unsupported("DISTRIBUTED in CREATE TABLE", in.here());
  }
  if (in.accept("PARTITIONED BY")) {
    create.partitioned_by = in.names_in_parentheses();
  }
  if (in.accept("WITH")) {
    create.options = parse_options(in);
  }
  if (create.column_order.empty() && in.accept("LIKE")) {
    create.like = parse_like(in);
  } else if (in.at("AS") || !create.column_order.empty()) {
    if (create.target.temporary) {
      throw_invalid("a table that is made from a query cannot be TEMPORARY", create.target.path.span);
    }
    in.expect("AS");
    create.query = parse_query(in);
  }
  return create;
}

AlterTable parse_alter_table(TokenCursor& in, Target target) {
  AlterTable alter{.target = std::move(target)};
  if (in.at("PARTITION") || in.at_any({"PARTITION", "IF", "DISTRIBUTION"}, 1)) {
    throw_unsupported("ALTER TABLE for partitions and distribution", in.here());
  }
  const std::string_view verb = in.expect_any({"ADD", "MODIFY", "DROP", "RENAME", "SET", "RESET"});
  if (verb == "SET") {
    alter.kind = AlterTable::Kind::kSetOptions;
    alter.options = parse_options(in);
  } else if (verb == "RESET") {
    alter.kind = AlterTable::Kind::kResetOptions;
    alter.names = parse_option_keys(in);
  } else if (verb == "RENAME") {
    alter.kind = AlterTable::Kind::kRenameColumn;
    alter.names.push_back(in.name("a column's name"));
    in.expect("TO");
    alter.names.push_back(in.name("the column's new name"));
  } else if (verb == "DROP") {
    parse_alter_drop(in, alter);
  } else {
    alter.kind = verb == "ADD" ? AlterTable::Kind::kAdd : AlterTable::Kind::kModify;
    if (in.accept("(")) {
      alter.elements = parse_elements(in, true);
    } else {
      parse_element(in, alter.elements, true);
    }
  }
  return alter;
}

}  // namespace millrace::sql
