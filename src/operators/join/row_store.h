#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/row_codec.h"
#include "operators/keyed/keyed_operator.h"
#include "state/keyed/sorted_map.h"
#include "state/keyed/table.h"

namespace millrace {

// A row that a join keeps. Its *record* is its tested columns and then its carried ones, encoded.
// It is valid until a row of its side is added or removed.
struct StoredRow {
  std::string_view record;
  char* matches = nullptr;  // A uint32_t that may be changed; null unless the side's matches are counted.
  uint32_t copies = 1;
};
using StoredRows = PodVector<StoredRow>;

// The rows of one side of a join, by key. To add or remove one costs the same few pages, however many its key has.
class RowStore {
 public:
  enum class Layout : uint8_t {
    kList,  // Rows are never removed one by one.
    kOne,   // A key has at most one row.
    kBag,   // Any row may be removed. Equal ones are stored once.
  };
  struct Options {
    Layout layout = Layout::kList;
    bool counts_matches = false;
    bool timers = false;
    int64_t ttl_millis = 0;
  };
  struct Row {
    const StateKey& key;
    std::string_view record;
    // What a retraction is sure to have in common with its row, even if a column came from NOW() or from metadata.
    std::string_view identity = record;
  };

  RowStore(KeyedHost& host, size_t side, Options options);

  const Options& options() const { return options_; }
  // Has an entry for each key with rows, for prefetch() and timers.
  StateTable& roots() { return *roots_; }

  // Adds the rows that have not expired to `found`.
  void find(const StateKey& key, StoredRows& found);

  struct Added {
    Entry& root;
    bool is_first;  // Of its copies.
  };
  // Under kOne the key must have no row.
  Added add(const Row& row, uint32_t matches);
  // Not for kList. Does nothing if the row is gone.
  void set_matches(const Row& row, uint32_t matches);

  struct Removed {
    std::string_view record;  // As it was stored. Valid until the next call.
    bool was_last;            // Of its copies.
  };
  // Not for kList. With `refills`, add() must follow for the key.
  std::optional<Removed> remove(const Row& row, bool refills);
  void clear(const StateKey& key);

 private:
  struct ListHead {
    uint32_t first_page = 0;
    uint32_t end_page = 0;
  };

  // A *head* is a number, then the matches if they are counted, then the expiry if there is a TTL.
  void write_head(char* head, uint32_t number, uint32_t matches) const;
  bool has_expired(const char* head) const;

  Entry& append(const Row& row, uint32_t matches);
  void seal_page(Entry& root);
  Entry& page(const Entry& root, uint32_t number);
  void erase_pages(const Entry& root);
  void read_page(StateTable& table, Entry& entry, StoredRows& found) const;

  std::string_view bag_key(const Row& row);
  Added add_to_bag(const Row& row, uint32_t matches);
  std::optional<Removed> remove_from_bag(const Row& row);
  void drop_some_expired(SortedMap& bag, std::string_view near) const;

  KeyedHost& host_;
  Options options_;
  size_t head_size_;
  std::optional<StateTable> lists_;
  std::optional<StateTable> pages_;
  std::optional<SortedMaps> bags_;
  StateTable* roots_;
  Bytes key_buffer_;
  std::string removed_;
};

}  // namespace millrace
