#include <algorithm>
#include <optional>

#include "operators/keyed/times.h"
#include "operators/window/panes.h"
#include "operators/window/window_operator.h"
#include "operators/window/window_operators.h"
#include "state/keyed/sorted_map.h"

namespace millrace {
namespace {

bool depends_on_order(const AggregateCall& call) {
  using enum AggregateKind;
  constexpr AggregateKind kOrdered[] = {kFirstValue, kLastValue, kListAgg, kArrayAgg, kJsonArrayAgg};
  return std::ranges::contains(kOrdered, call.kind);
}

// Aggregates by session. Each key has a map of its open sessions by their starts, whose timer is the end of the first.
// Sessions that touch are one, and a retraction never divides one.
class SessionWindows final : public WindowOperator {
 public:
  SessionWindows(const KeyedSetup& setup, const WindowAggregate& operation)
      : WindowOperator(setup, operation.windowing),
        keeps_order_(std::ranges::any_of(operation.calls, depends_on_order)),
        panes_(setup, operation),
        sessions_(host_.state(), "sessions", {.timers = true}) {}

 private:
  struct Session {
    int64_t end;
    int64_t pane;  // The time of one of its rows, which no other session of the key can have.
  };

  static Session session_at(const SortedMap::Cursor& at) { return load<Session>(at.value().data()); }

  void add(const KeyedRows& rows, std::span<const Timestamp> places) override {
    sessions_.roots().prefetch(rows.keys);
    for (size_t row = 0; row < rows.size(); ++row) {
      SortedMap map = sessions_.open(rows.keys[row]);
      const int64_t time = to_millis(places[row]);
      const std::optional<int64_t> pane =
          is_retraction(rows.batch.kinds[row]) ? find(map, time) : join(rows, row, map, time);
      if (pane) {
        panes_.place(rows, row, *pane);
      } else {
        host_.drop_late(row);
      }
    }
    accumulate(rows);
  }

  void accumulate(const KeyedRows& rows) {
    panes_.accumulate(rows, [](const StateKey& /*key*/, int64_t /*number*/, Entry& /*pane*/, bool /*is_new*/) {});
  }

  static std::optional<int64_t> find(SortedMap& map, int64_t time) {
    const SortedMap::Cursor at = map.floor(SortableNumber(time).bytes());
    return at && time < session_at(at).end ? std::optional(session_at(at).pane) : std::nullopt;
  }

  // Gives the pane of the row's session, or nothing if it is late. No session is shorter than the gap, so the row
  // touches at most one on each side.
  std::optional<int64_t> join(const KeyedRows& rows, size_t row, SortedMap& map, int64_t time) {
    const SortableNumber start(time);
    const SortedMap::Cursor before = map.floor(start.bytes());
    const bool joins_before = before && time <= session_at(before).end;
    Session session = joins_before ? session_at(before) : Session{.end = time, .pane = time};
    session.end = std::max(session.end, time + windowing_.size);
    SortedMap::Cursor after = before ? before : map.first();
    if (before) {
      after.next();
    }
    if (after && time_at(after) <= session.end) {
      const Session later = session_at(after);
      session = {.end = later.end, .pane = joins_before ? unite(rows, row, session.pane, later.pane) : later.pane};
      const SortableNumber first(joins_before ? time_at(before) : time);
      const SortableNumber gone(time_at(after));
      map.put(first.bytes(), bytes_of(session));
      map.erase(gone.bytes());
    } else if (joins_before) {
      store(map.edit(before), session);
    } else if (session.end > closed() || windowing_.processing_time) {
      map.put(start.bytes(), bytes_of(session));
    } else {
      return std::nullopt;
    }
    sessions_.roots().set_timer(*map.root(), map.size() == 1 ? session.end : session_at(map.first()).end);
    return session.pane;
  }

  // Gives the pane that is left. Where order does not matter that is the larger, so that no row is copied often.
  int64_t unite(const KeyedRows& rows, size_t row, int64_t earlier, int64_t later) {
    accumulate(rows);
    Entry& first = *panes_.find(rows.keys[row], earlier);
    Entry& second = *panes_.find(rows.keys[row], later);
    const bool keeps_first = keeps_order_ || panes_.row_count(first) >= panes_.row_count(second);
    panes_.merge(keeps_first ? second : first, keeps_first ? first : second);
    panes_.erase(keeps_first ? second : first);
    return keeps_first ? earlier : later;
  }

  void fire() override {
    while (const StateTable::Due due = sessions_.roots().take_due(closed())) {
      given_.clear();
      for (Entry* root : due.entries) {
        SortedMap map = sessions_.open(*root);
        const SortedMap::Cursor first = map.first();
        given_.push_back(panes_.find(root->key(), session_at(first).pane));
        panes_.give(root->key(), *given_.back(), time_at(first), due.time);
      }
      panes_.collect();
      for (size_t i = 0; i < given_.size(); ++i) {
        panes_.erase(*given_[i]);
        SortedMap map = sessions_.open(*due.entries[i]);
        map.erase(map.first());
        if (!map.empty()) {
          sessions_.roots().set_timer(*map.root(), session_at(map.first()).end);
        }
      }
    }
    panes_.flush();
  }

  bool keeps_order_;
  Panes panes_;
  SortedMaps sessions_;
  PodVector<Entry*> given_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_session_windows(const KeyedSetup& setup, const WindowAggregate& operation) {
  return std::make_unique<SessionWindows>(setup, operation);
}

}  // namespace millrace
