#include "core/text/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <ctime>

#include "absl/strings/str_cat.h"
#include "core/calendar.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/text/java_pattern.h"

namespace millrace {
namespace {

// PCRE2's limit on backtracking starts anew at each place in the text. So a long text is searched a stretch at a time,
// with a look at the thread's CPU time in between.
constexpr size_t kStretchBytes = 1024;
constexpr int64_t kMostNanosPerText = 2 * kNanosPerSecond;
constexpr size_t kMostStackBytes = size_t{64} << 20;
constexpr uint32_t kMostGroups = 255;

std::string explain(int error) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

template <auto kFree>
struct Free {
  void operator()(auto* object) const { kFree(object); }
};

// What a match needs besides its pattern.
struct Workspace {
  std::unique_ptr<pcre2_match_data, Free<pcre2_match_data_free>> data{
      pcre2_match_data_create(kMostGroups + 1, nullptr)};
  std::unique_ptr<pcre2_match_context, Free<pcre2_match_context_free>> context{pcre2_match_context_create(nullptr)};
  std::unique_ptr<pcre2_jit_stack, Free<pcre2_jit_stack_free>> stack{
      pcre2_jit_stack_create(size_t{32} << 10, kMostStackBytes, nullptr)};
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());

  Workspace() {
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
    pcre2_set_heap_limit(context.get(), kMostStackBytes >> 10);
  }
};

Workspace& workspace() {
  thread_local Workspace mine;
  return mine;
}

size_t next_character(std::string_view text, size_t at) {
  while (++at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80U) {
  }
  return at;
}

}  // namespace

std::expected<Regex, std::string> Regex::compile(std::string_view pattern, Extent extent) {
  const std::expected<PcrePattern, std::string> translated = translate_java_pattern(pattern);
  if (!translated) {
    return std::unexpected(translated.error());
  }
  const std::unique_ptr<pcre2_compile_context, Free<pcre2_compile_context_free>> context(
      pcre2_compile_context_create(nullptr));
  pcre2_set_newline(context.get(), PCRE2_NEWLINE_ANY);
  pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_CASELESS_RESTRICT);
  const uint32_t options = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_ALT_EXTENDED_CLASS | PCRE2_USE_OFFSET_LIMIT |
                           PCRE2_NEVER_BACKSLASH_C | (translated->unicode_words ? PCRE2_UCP : 0) |
                           (extent == Extent::kWholeText ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated->text.data()), translated->text.size(),
                                   options, &error, &offset, context.get());
  if (code == nullptr) {
    return std::unexpected(explain(error));
  }
  Regex regex;
  regex.code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
  uint32_t groups = 0;
  uint32_t final_options = 0;
  pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &groups);
  pcre2_pattern_info(code, PCRE2_INFO_ALLOPTIONS, &final_options);
  if (groups > kMostGroups) {
    return std::unexpected(absl::StrCat("it has more than ", kMostGroups, " groups"));
  }
  regex.group_count_ = groups;
  regex.searches_ = (final_options & PCRE2_ANCHORED) == 0;
  regex.is_machine_code_ = pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0;
  return regex;
}

bool RegexSearch::next() {
  const Workspace& space = workspace();
  while (from_ <= text_.size() && !out_of_time()) {
    const size_t last_start = regex_.searches_ ? from_ + kStretchBytes : text_.size();
    pcre2_set_offset_limit(space.context.get(), last_start < text_.size() ? last_start : PCRE2_UNSET);
    const auto match = regex_.is_machine_code_ ? pcre2_jit_match : pcre2_match;
    const int result =
        match(static_cast<const pcre2_code*>(regex_.code_.get()), reinterpret_cast<PCRE2_SPTR>(text_.data()),
              text_.size(), from_, PCRE2_NO_UTF_CHECK, space.data.get(), space.context.get());
    if (result >= 0) {
      match_ = text_.substr(space.bounds[0], space.bounds[1] - space.bounds[0]);
      from_ = match_.empty() ? next_character(text_, space.bounds[1]) : space.bounds[1];
      return true;
    }
    gave_up_ = result != PCRE2_ERROR_NOMATCH;
    from_ = next_character(text_, last_start);
  }
  return false;
}

bool RegexSearch::out_of_time() {
  if (from_ >= clock_read_at_ + kStretchBytes) {
    clock_read_at_ = from_;
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    const int64_t now = (used.tv_sec * kNanosPerSecond) + used.tv_nsec;
    deadline_nanos_ = deadline_nanos_ == 0 ? now + kMostNanosPerText : deadline_nanos_;
    gave_up_ = gave_up_ || now > deadline_nanos_;
  }
  return gave_up_;
}

std::optional<std::string_view> RegexSearch::group(size_t number) const {
  const PCRE2_SIZE* bounds = workspace().bounds + (2 * number);
  return bounds[0] == PCRE2_UNSET ? std::nullopt : std::optional(text_.substr(bounds[0], bounds[1] - bounds[0]));
}

std::expected<WholeMatch, std::string> WholeMatch::compile(std::string_view pattern) {
  return Regex::compile(pattern, Regex::Extent::kWholeText).transform([](const Regex& regex) {
    WholeMatch match;
    match.regex_ = regex;
    return match;
  });
}

bool WholeMatch::operator()(std::string_view text) const {
  RegexSearch search(regex_, text);
  const bool matches = search.next();
  if (search.gave_up()) {
    throw_failed(absl::StrCat("a regular expression backtracks too much on ", quote(text)));
  }
  return matches;
}

}  // namespace millrace
