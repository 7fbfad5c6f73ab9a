#include "connectors/postgres/protocol/statement.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

namespace millrace::postgres {
namespace {

constexpr size_t kCopyMessageBytes = size_t{256} << 10;

size_t count_cells(std::string_view body) {
  if (body.size() < 2) {
    throw_malformed("row");
  }
  return load_number<uint16_t>(body.data());
}

void split_row(std::string_view body, std::span<Cell> cells) {
  if (count_cells(body) != cells.size()) {
    throw_malformed("row");
  }
  const char* next = body.data() + 2;
  const char* const end = body.data() + body.size();
  for (Cell& cell : cells) {
    const int32_t size = end - next >= 4 ? load_number<int32_t>(next) : INT32_MAX;
    if (size > end - next - 4) [[unlikely]] {
      throw_malformed("row");
    }
    next += 4;
    cell = size < 0 ? Cell{} : Cell{.data = next, .size = static_cast<size_t>(size)};
    next += cell.size;
  }
}

Row copy_row(std::string_view body) {
  std::vector<Cell> cells(count_cells(body));
  split_row(body, cells);
  Row row;
  for (const Cell& cell : cells) {
    row.push_back(cell.data == nullptr ? Value() : std::string(cell.data, cell.size));
  }
  return row;
}

// A tag such as "INSERT 0 5" ends in the count, if it has one.
int64_t touched_rows(std::string_view tag) {
  int64_t count = 0;
  return absl::SimpleAtoi(absl::StripSuffix(tag.substr(tag.rfind(' ') + 1), {"\0", 1}), &count) ? count : 0;
}

void send_copy_data(Wire& wire, const CopyData& next_piece) {
  size_t queued = 0;
  for (std::string_view piece = next_piece(); !piece.empty(); piece = next_piece()) {
    for (size_t at = 0; at < piece.size(); at += kCopyMessageBytes) {
      const std::string_view part = piece.substr(at, kCopyMessageBytes);
      wire.put('d', part);
      queued += part.size();
      if (queued >= kCopyMessageBytes) {
        wire.flush();
        queued = 0;
      }
    }
  }
  wire.put('c');
  wire.flush();
}

Message next_message(Wire& wire) { return wire.receive().value_or(Message{}); }

void note_ready(Wire& wire, const Message& message) {
  if (message.type == 'Z') {
    wire.in_transaction = message.body != "I";
    wire.busy = false;
  }
}

// Acts on an error, or on the end of the answer.
void follow(Wire& wire, const Message& message) {
  note_ready(wire, message);
  if (message.type == 'E') {
    Diagnostics diagnostics = read_diagnostics(message.body, wire.is_postgres);
    while (wire.busy && !diagnostics.ends_session) {
      note_ready(wire, next_message(wire));
    }
    throw ServerError(std::move(diagnostics));
  }
}

}  // namespace

void send_statement(Wire& wire, std::string_view sql, const Parameters& parameters) {
  wire.busy = true;
  if (parameters.empty()) {
    wire.put('Q', terminated(sql));
    wire.flush();
    return;
  }
  ensure(parameters.size() <= INT16_MAX, "a statement's parameters can be counted in 16 bits");
  // The statement and its portal have no name, so they need no closing and pass through poolers.
  const std::string unnamed = terminated("");
  const std::string none = number_bytes<int16_t>(0);  // Of types or formats: they are inferred, and text.
  wire.put('P', absl::StrCat(unnamed, terminated(sql), none));
  std::string bind = absl::StrCat(unnamed, unnamed, none, number_bytes(static_cast<int16_t>(parameters.size())));
  for (const Value& value : parameters) {
    bind += number_bytes(value ? static_cast<int32_t>(value->size()) : -1);
    if (value) {
      bind += *value;
    }
  }
  wire.put('B', bind + none);
  wire.put('E', unnamed + number_bytes<int32_t>(0));
  wire.put('S');
  wire.flush();
}

Fetched fetch_row(Wire& wire, std::span<Cell> cells, int64_t deadline) {
  while (wire.busy) {
    const std::optional<Message> message = wire.receive(deadline);
    if (!message) {
      return Fetched::kNothingYet;
    }
    if (message->type == 'D') [[likely]] {
      split_row(message->body, cells);
      return Fetched::kRow;
    }
    follow(wire, *message);
  }
  return Fetched::kEnd;
}

Answer read_answer(Wire& wire, const CopyData& copy_data) {
  Answer answer;
  while (wire.busy) {
    const Message message = next_message(wire);
    if (message.type == 'D') {
      answer.rows.push_back(copy_row(message.body));
    } else if (message.type == 'C') {
      answer.touched = touched_rows(message.body);
    } else if (message.type == 'G' && copy_data) {
      send_copy_data(wire, copy_data);
    } else {
      follow(wire, message);
    }
  }
  return answer;
}

}  // namespace millrace::postgres
