#include "connectors/filesystem/line_file.h"

#include <xxhash.h>
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "formats/record_checks.h"

namespace millrace::files {
namespace {

using namespace std::string_view_literals;

// Enough to tell that a line is too long, whatever surrounds it.
constexpr size_t kLongLineBytes = kMaxRecordBytes + kByteOrderMark.size() + 2;

// Fails the job for a file whose first bytes show that it is not UTF-8 text.
void check_signature(const ListedFile& file, std::string_view head) {
  if (head.starts_with("\x1F\x8B")) {
    throw_failed(absl::StrCat("file ", file.path, " is gzip data; to have it unpacked, end its name in .gz"));
  }
  if (head.starts_with("PAR1\x15")) {
    throw_failed(absl::StrCat("file ", file.path, " is Parquet data; set 'format' = 'parquet'"));
  }
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kPacked{{{"\x28\xB5\x2F\xFD", "zstd"},
                                                                                  {"1AY&SY", "bzip2"},
                                                                                  {"\xFD\x37zXZ\0"sv, "xz"},
                                                                                  {"\x04\x22\x4D\x18", "lz4"},
                                                                                  {"\xFF\x06\0\0sNaPpY"sv, "snappy"},
                                                                                  {"PK\x03\x04", "zip"}}};
  // In bzip2, a digit for the block size comes between the two parts of the signature.
  const std::string_view start = head.starts_with("BZh") && head.size() > 4 ? head.substr(4) : head;
  for (const auto& [signature, name] : kPacked) {
    if (start.starts_with(signature)) {
      throw_unsupported(absl::StrCat("reading ", name, " data (unpack ", file.path, " first, or pack it with gzip)"));
    }
  }
  // Without a byte-order mark, every other byte of Latin letters is zero.
  const auto zeros_from = [&](size_t i) { return head.size() >= 4 && head[i] == 0 && head[i + 2] == 0; };
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF") || zeros_from(0) != zeros_from(1)) {
    throw_failed(absl::StrCat("file ", file.path, " is encoded as UTF-16 or UTF-32; save it as UTF-8"));
  }
}

}  // namespace

LineFile::LineFile(const ListedFile& file, const FilePosition& from)
    : file_(file), stream_(file), digest_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  XXH3_64bits_reset(digest_.get());
  read_more();
  check_signature(file, buffered());
  if (from.offset > 0) {
    skip_to(from);
  }
}

void LineFile::skip_to(const FilePosition& from) {
  bool line_ended = true;
  while (offset_ < from.offset && (!buffered().empty() || read_more())) {
    const size_t bytes = std::min<size_t>(buffered().size(), from.offset - offset_);
    line_ended = buffered()[bytes - 1] == '\n';
    consume(bytes);
  }
  if (offset_ != from.offset || position().digest != from.digest || (!line_ended && !skip_line_end())) {
    throw_failed(absl::StrCat("file ", file_.path, " has changed within the ", from.lines,
                              " lines that were already read; put the old file back, or run with --fresh to read "
                              "everything again"));
  }
  lines_ = from.lines;
}

// A last line without a line break was given as a row, so it may gain its break and nothing else.
bool LineFile::skip_line_end() {
  if (buffered().size() < 2) {
    read_more();
  }
  const size_t returns = buffered().starts_with('\r') ? 1 : 0;
  if (buffered().size() > returns && buffered()[returns] != '\n') {
    return false;
  }
  consume(std::min(returns + 1, buffered().size()));
  return true;
}

bool LineFile::read_more() {
  const size_t kept = buffered().size();
  if (stream_.ended()) {
    return false;
  }
  if (begin_ > 0) {
    std::memmove(buffer_.data(), buffered().data(), kept);
    buffer_.resize(kept);
    begin_ = 0;
  }
  // Doubling keeps the search for the end of a long line linear.
  const size_t wanted = std::min({stream_.most_left(), std::max(kBatchBytes / 2, kept), kLongLineBytes - kept});
  const size_t got = stream_.read({buffer_.extend(wanted), wanted});
  buffer_.resize(kept + got);
  return got > 0;
}

void LineFile::consume(size_t bytes) {
  XXH3_64bits_update(digest_.get(), buffered().data(), bytes);
  begin_ += bytes;
  offset_ += static_cast<int64_t>(bytes);
}

std::span<const Record> LineFile::peek(const Decoder& decoder, size_t most_records) {
  records_.clear();
  peeked_lines_ = 0;
  for (split_records(decoder, most_records, false); records_.empty(); split_records(decoder, most_records, false)) {
    if (buffered().size() >= kLongLineBytes || !read_more()) {
      split_records(decoder, most_records, true);
      if (records_.empty() && !buffered().empty()) {
        peeked_bytes_ = buffered().size();
        add_record(buffered().substr(mark_bytes()));
      }
      break;
    }
  }
  return records_;
}

size_t LineFile::mark_bytes() const {
  return offset_ == 0 && buffered().starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
}

// Only the first record can be known to have all the text that it will get.
void LineFile::split_records(const Decoder& decoder, size_t most_records, bool complete) {
  peeked_bytes_ = mark_bytes();
  while (records_.size() < most_records && peeked_bytes_ < kBatchBytes) {
    const std::string_view rest = buffered().substr(peeked_bytes_);
    const size_t end = decoder.find_record_end(rest, complete && records_.empty());
    if (end == std::string_view::npos) {
      break;
    }
    add_record(rest.substr(0, end));
    peeked_bytes_ += end + 1;
  }
}

void LineFile::add_record(std::string_view text) {
  const Origin origin{.record = static_cast<uint32_t>(records_.size()), .offset = lines_ + peeked_lines_ + 1};
  peeked_lines_ += 1 + (text.contains('\n') ? std::ranges::count(text, '\n') : 0);
  if (text.ends_with('\r')) {
    text.remove_suffix(1);
  }
  records_.push_back({.bytes = text, .origin = origin});
}

void LineFile::take(size_t count) {
  if (count == 0) {
    return;
  }
  const size_t bytes = count < records_.size() ? records_[count].bytes.data() - buffered().data() : peeked_bytes_;
  const bool line_ended = buffered()[bytes - 1] == '\n';
  consume(bytes);
  lines_ = count < records_.size() ? records_[count].origin.offset - 1 : lines_ + peeked_lines_;
  if (!line_ended) {
    skip_long_line();
  }
}

void LineFile::skip_long_line() {
  while (read_more()) {
    if (const size_t end = buffered().find('\n'); end != std::string_view::npos) {
      consume(end + 1);
      return;
    }
    consume(buffered().size());
  }
}

FilePosition LineFile::position() const {
  return {.offset = offset_,
          .lines = lines_,
          .digest = XXH3_64bits_digest(digest_.get()),
          .size = file_.size,
          .modified_nanos = modified_nanos(file_),
          .ended = stream_.ended() && buffered().empty()};
}

}  // namespace millrace::files
