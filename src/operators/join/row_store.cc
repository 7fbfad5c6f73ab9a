#include "operators/join/row_store.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "planner/join/join_kind.h"
#include "state/wire.h"

// A list is a root and the full pages before it. The root starts with a ListHead, and a page with the time by which
// all its rows expire. Then each row has a head, whose number is the size of the record that follows.
//
// A bag maps the hash of a row's identity and its record to a head, whose number counts the copies.
namespace millrace {
namespace {

constexpr size_t kPageBytes = 1024;
constexpr size_t kPageHead = 8;
constexpr size_t kHashBytes = 8;
constexpr size_t kNumberBytes = 4;
constexpr size_t kLongestHead = 16;

}  // namespace

RowStore::RowStore(KeyedHost& host, size_t side, Options options)
    : host_(host),
      options_(options),
      head_size_(kNumberBytes + (options.counts_matches ? kNumberBytes : 0) +
                 (options.ttl_millis > 0 ? sizeof(int64_t) : 0)) {
  const std::string name = side == kLeftSide ? "left" : "right";
  const TableOptions table{.timers = options.timers, .ttl_millis = options.ttl_millis};
  if (options.layout == Layout::kBag) {
    roots_ = &bags_.emplace(host.state(), name + " bags", table).roots();
    return;
  }
  roots_ = &lists_.emplace(host.state(), name + " lists", table);
  pages_.emplace(host.state(), name + " list pages");
  lists_->on_expiry([this](Entry& root) { erase_pages(root); });
}

void RowStore::write_head(char* head, uint32_t number, uint32_t matches) const {
  store(head, number);
  if (options_.counts_matches) {
    store(head + kNumberBytes, matches);
  }
  if (options_.ttl_millis > 0) {
    store(head + head_size_ - sizeof(int64_t), host_.now() + std::min(options_.ttl_millis, INT64_MAX - host_.now()));
  }
}

bool RowStore::has_expired(const char* head) const {
  return options_.ttl_millis > 0 && load<int64_t>(head + head_size_ - sizeof(int64_t)) <= host_.now();
}

void RowStore::find(const StateKey& key, StoredRows& found) {
  Entry* root = roots_->find(key);
  if (root == nullptr) {
    return;
  }
  if (lists_) {
    const auto [first, end] = load<ListHead>(root->value().data());
    for (uint32_t number = first; number != end; ++number) {
      read_page(*pages_, page(*root, number), found);
    }
    read_page(*lists_, *root, found);
    return;
  }
  SortedMap bag = bags_->open(*root);
  for (SortedMap::Cursor at = bag.first(); at; at.next()) {
    if (const char* head = at.value().data(); !has_expired(head)) {
      found.push_back({.record = at.key().substr(kHashBytes),
                       .matches = options_.counts_matches ? bag.edit(at) + kNumberBytes : nullptr,
                       .copies = load<uint32_t>(head)});
    }
  }
}

RowStore::Added RowStore::add(const Row& row, uint32_t matches) {
  return bags_ ? add_to_bag(row, matches) : Added{.root = append(row, matches), .is_first = true};
}

void RowStore::set_matches(const Row& row, uint32_t matches) {
  if (bags_) {
    SortedMap bag = bags_->open(row.key);
    if (const SortedMap::Cursor at = bag.find(bag_key(row))) {
      store(bag.edit(at) + kNumberBytes, matches);
    }
  } else if (Entry* root = lists_->find(row.key)) {
    store(lists_->edit(*root) + kPageHead + kNumberBytes, matches);
  }
}

std::optional<RowStore::Removed> RowStore::remove(const Row& row, bool refills) {
  if (bags_) {
    return remove_from_bag(row);
  }
  Entry* root = lists_->find(row.key);
  if (root == nullptr || root->value().size() == kPageHead) {
    return std::nullopt;
  }
  const bool expired = has_expired(root->value().data() + kPageHead);
  removed_ = root->value().substr(kPageHead + head_size_);
  if (refills) {
    lists_->resize(*root, kPageHead);
  } else {
    lists_->erase(*root);
  }
  return expired ? std::nullopt : std::optional(Removed{.record = removed_, .was_last = true});
}

void RowStore::clear(const StateKey& key) {
  if (bags_) {
    bags_->open(key).clear();
  } else if (Entry* root = lists_->find(key)) {
    erase_pages(*root);
    lists_->erase(*root);
  }
}

Entry& RowStore::append(const Row& row, uint32_t matches) {
  const size_t size = head_size_ + row.record.size();
  Entry* root = lists_->find(row.key);
  size_t end = kPageHead;
  if (root == nullptr) {
    root = &lists_->add(row.key, end + size);
  } else if (root->value().size() > kPageHead && root->value().size() + size > kPageBytes) {
    seal_page(*root);
  } else {
    end = root->value().size();
  }
  char* head = lists_->resize(*root, end + size) + end;
  write_head(head, static_cast<uint32_t>(row.record.size()), matches);
  std::ranges::copy(row.record, head + head_size_);
  return *root;
}

// Copies the root's rows to a new page, and drops the pages that have expired.
void RowStore::seal_page(Entry& root) {
  auto list = load<ListHead>(root.value().data());
  while (options_.ttl_millis > 0 && list.first_page != list.end_page) {
    Entry& oldest = page(root, list.first_page);
    if (load<int64_t>(oldest.value().data()) > host_.now()) {
      break;
    }
    pages_->erase(oldest);
    ++list.first_page;
  }
  Entry& sealed = pages_->add(sub_key(root.key(), bytes_of(list.end_page), key_buffer_), root.value());
  store(pages_->edit(sealed), host_.now() + std::min(options_.ttl_millis, INT64_MAX - host_.now()));
  ++list.end_page;
  store(lists_->edit(root), list);
}

Entry& RowStore::page(const Entry& root, uint32_t number) {
  Entry* entry = pages_->find(sub_key(root.key(), bytes_of(number), key_buffer_));
  ensure(entry != nullptr, "a list has all its pages");
  return *entry;
}

void RowStore::erase_pages(const Entry& root) {
  const auto [first, end] = load<ListHead>(root.value().data());
  for (uint32_t number = first; number != end; ++number) {
    pages_->erase(page(root, number));
  }
}

void RowStore::read_page(StateTable& table, Entry& entry, StoredRows& found) const {
  const std::string_view bytes = entry.value();
  for (size_t at = kPageHead; at < bytes.size();) {
    const auto size = load<uint32_t>(bytes.data() + at);
    if (!has_expired(bytes.data() + at)) {
      found.push_back({.record = {bytes.data() + at + head_size_, size},
                       .matches = options_.counts_matches ? table.edit(entry) + at + kNumberBytes : nullptr});
    }
    at += head_size_ + size;
  }
}

std::string_view RowStore::bag_key(const Row& row) {
  const uint64_t hash = checksum(row.identity);
  key_buffer_.clear();
  millrace::append(key_buffer_, bytes_of(hash));
  millrace::append(key_buffer_, row.record);
  return view(key_buffer_);
}

RowStore::Added RowStore::add_to_bag(const Row& row, uint32_t matches) {
  SortedMap bag = bags_->open(row.key);
  const std::string_view key = bag_key(row);
  if (const SortedMap::Cursor at = bag.find(key)) {
    char* head = bag.edit(at);
    const uint32_t copies = has_expired(head) ? 0 : load<uint32_t>(head);
    write_head(head, copies + (copies < UINT32_MAX ? 1 : 0), matches);
    return {.root = *bag.root(), .is_first = copies == 0};
  }
  std::array<char, kLongestHead> head = {};
  write_head(head.data(), 1, matches);
  bag.put(key, {head.data(), head_size_});
  if (options_.ttl_millis > 0) {
    drop_some_expired(bag, key);
  }
  return {.root = *bag.root(), .is_first = true};
}

// A key that keeps changing never expires whole. Hashes make a new row's neighbours a random sample of its rows, so
// fewer than half of them are expired ones in the long run.
void RowStore::drop_some_expired(SortedMap& bag, std::string_view near) const {
  for (const bool forwards : {true, false}) {
    SortedMap::Cursor at = bag.find(near);
    forwards ? at.next() : at.previous();
    if (at && has_expired(at.value().data())) {
      bag.erase(at);
    }
  }
}

std::optional<RowStore::Removed> RowStore::remove_from_bag(const Row& row) {
  SortedMap bag = bags_->open(row.key);
  const std::string_view key = bag_key(row);
  SortedMap::Cursor at = bag.find(key);
  if (!at) {
    at = bag.lower_bound(key.substr(0, kHashBytes));
  }
  if (!at || !at.key().starts_with(key.substr(0, kHashBytes))) {
    return std::nullopt;
  }
  const uint32_t copies = has_expired(at.value().data()) ? 0 : load<uint32_t>(at.value().data());
  removed_ = at.key().substr(kHashBytes);
  if (copies > 1) {
    store(bag.edit(at), copies - 1);
  } else {
    bag.erase(at);
  }
  return copies == 0 ? std::nullopt : std::optional(Removed{.record = removed_, .was_last = copies == 1});
}

}  // namespace millrace
