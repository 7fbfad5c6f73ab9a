#include "connectors/clickhouse/source/select_stream.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "connectors/query_limit.h"
#include "core/format_value.h"

namespace millrace::clickhouse {
namespace {

constexpr uint64_t kMaxBlockRows = uint64_t{1} << 27;

[[noreturn]] void throw_refusal(const Reply& reply, std::string_view host) {
  if (const Refusal refusal(reply, host); !refusal.query_limit().empty()) {
    throw QueryLimit(refusal.what(), absl::StrCat("raise ", refusal.query_limit(), " in the user's profile, or add ",
                                                  refusal.query_limit(), "=0 to the URL"));
  }
  throw Refusal(reply, host);
}

}  // namespace

Block::Block(const Schema& schema) {
  for (const Field& field : schema) {
    columns.emplace_back(field.type);
  }
}

size_t Block::byte_size() const {
  size_t bytes = 0;
  for (const Column& column : columns) {
    bytes += column.byte_size();
  }
  return bytes;
}

void Block::copy_to(Batch& out, size_t first, int64_t offset) const {
  const size_t bytes = byte_size() + 1;
  const size_t count = std::min(rows - first, std::clamp<size_t>(kBatchBytes * rows / bytes, 1, kBatchRecords));
  for (size_t column = 0; column < out.columns.size(); ++column) {
    out.columns[column]->append_range(columns[column], first, count);
  }
  out.kinds.append_copies(count, RowKind::kInsert);
  Origin* origins = out.origins.extend(count);
  for (uint32_t row = 0; row < count; ++row) {
    origins[row] = {.record = row, .offset = offset + row};
  }
}

BlockDecoder::BlockDecoder(Schema schema, TimeZone zone)
    : schema_(std::move(schema)), zone_(std::move(zone)), readers_(schema_.size()) {}

bool BlockDecoder::read(NativeInput& in, Block& block) {
  if (in.at_end()) {
    return false;
  }
  const uint64_t columns = in.take_varint();
  block.rows = in.take_varint();
  if (columns != schema_.size() || block.rows > kMaxBlockRows) {
    throw_garbled("a block has an impossible size");
  }
  block.bad_values.clear();
  for (size_t column = 0; column < columns; ++column) {
    in.take_string();
    ColumnReader& reader = reader_for(column, in.take_string());
    block.columns[column].clear();
    Misfits misfits;
    if (block.rows > 0) {
      reader.read_prefix(in);
      reader.read(in, block.rows, block.columns[column], misfits);
    }
    for (Misfit& misfit : misfits) {
      block.bad_values.push_back({.row = misfit.row, .column = column, .reason = std::move(misfit.reason)});
    }
  }
  std::ranges::stable_sort(block.bad_values, {}, &Block::BadValue::row);
  // If an error's text has filled the block's end, what follows is the rest of that text and no block.
  if (!in.at_end() && (in.buffered()[0] & 0x7F) != static_cast<char>(columns & 0x7F)) {
    throw_garbled("a block is followed by something else");
  }
  return true;
}

ColumnReader& BlockDecoder::reader_for(size_t column, std::string_view type) {
  Typed& known = readers_[column];
  if (!known.reader || known.type != type) {
    known = {.type = std::string(type),
             .reader = make_reader(parse_column_type(type, true), schema_[column].type, zone_)};
  }
  if (!known.reader) {
    throw BrokenReply(ErrorKind::kFailed,
                      absl::StrCat("column ", quote(schema_[column].name), " now has the type ", quote(type),
                                   ", which cannot be read as ", schema_[column].type.to_string()));
  }
  return *known.reader;
}

SelectStream::SelectStream(Client& client, Schema schema, TimeZone zone)
    : client_(client),
      decoder_(std::move(schema), std::move(zone)),
      input_([this](Bytes& bytes) { return client_.session().receive(bytes, stop_); }) {}

void SelectStream::start(std::string_view select, Settings settings, int64_t silence_timeout_millis) {
  statement_ = absl::StrCat(select, " FORMAT Native");
  input_.reset();
  client_.session().start({.host = client_.host(),
                           .parameters = std::move(settings),
                           .body = statement_,
                           .repeatable = true,
                           .silence_timeout_millis = silence_timeout_millis});
}

bool SelectStream::next(Block& block, const std::stop_token& stop) {
  stop_ = stop;
  try {
    input_.at_end();
    throw_if_refused();
    while (decoder_.read(input_, block)) {
      if (block.rows > 0) {
        return true;
      }
    }
    return false;
  } catch (const BrokenReply& broken) {
    throw_if_error_came_late();
    throw Error(broken.kind(), absl::StrCat("ClickHouse at ", client_.host(), ": ", broken.what()));
  } catch (const TransportError& error) {
    // The mark's first byte can pass for a block's number of columns, and the error for the start of that block.
    if (error.reason() == TransportError::Reason::kBroken && input_.tail().contains(kLateErrorMark)) {
      throw_if_error_came_late();
    }
    throw;
  }
}

void SelectStream::throw_if_error_came_late() {
  if (const std::optional<Reply> late = find_late_error(input_.tail())) {
    throw_refusal(*late, client_.host());
  }
}

void SelectStream::throw_if_refused() {
  if (Reply reply = client_.session().head(); !reply.is_success()) {
    reply.body = input_.tail();
    throw_refusal(reply, client_.host());
  }
}

}  // namespace millrace::clickhouse
