#include "connectors/clickhouse/sink/row_checker.h"

#include "connectors/known_table_checker.h"

namespace millrace::clickhouse {

std::shared_ptr<KnownLayout> make_known_layout(Url url) {
  url.connect_timeout_millis = kRefreshPatienceMillis;
  url.silence_timeout_millis = kRefreshPatienceMillis;
  return std::make_shared<KnownLayout>([client = Client(std::move(url))](TableLayout layout) mutable {
    layout.columns = read_columns(client, layout.name, {});
    return layout;
  });
}

std::unique_ptr<RowChecker> make_row_checker(Schema schema, std::vector<bool> absent, std::vector<size_t> key,
                                             TimeZone zone, std::shared_ptr<KnownLayout> known) {
  return std::make_unique<KnownTableChecker<TableLayout>>(
      std::move(known), [schema = std::move(schema), absent = std::move(absent), key = std::move(key),
                         zone = std::move(zone)](const TableLayout& layout) {
        return [encoder = BlockEncoder(schema, absent, layout, zone), key](
                   const Batch& batch, RowErrors& errors) mutable { encoder.check(batch, errors, key); };
      });
}

}  // namespace millrace::clickhouse
