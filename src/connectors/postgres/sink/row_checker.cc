#include "connectors/postgres/sink/row_checker.h"

#include <functional>
#include <utility>

#include "connectors/known_table_checker.h"

namespace millrace::postgres {

Endpoint impatient(Endpoint endpoint) {
  endpoint.connect_timeout_millis = kRefreshPatienceMillis;
  endpoint.silence_timeout_millis = kRefreshPatienceMillis;
  return endpoint;
}

std::shared_ptr<KnownTarget> make_known_target(const Endpoint& endpoint, TableName name) {
  return std::make_shared<KnownTarget>([endpoint = impatient(endpoint), name = std::move(name)](const Target&) {
    Connection connection(endpoint);
    return read_target(connection, name);
  });
}

std::unique_ptr<RowChecker> make_row_checker(RowShape shape, std::shared_ptr<KnownTarget> known) {
  return std::make_unique<KnownTableChecker<Target>>(std::move(known),
                                                     [shape = std::move(shape)](const Target& target) {
                                                       return std::bind_front(check_rows, map_columns(shape, target));
                                                     });
}

}  // namespace millrace::postgres
