#include "connectors/lookup/dimension.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "connectors/registry.h"
#include "core/system/clock.h"

namespace millrace {

Dimension::Dimension(const LookupSpec& spec, const ConnectorRegistry& connectors)
    : spec_(&spec), title_("lookup " + spec.table.name), table_(connectors.make_lookup(spec)) {
  const LookupPolicy policy = table_->policy();
  if (const auto* partial = std::get_if<PartialCachePolicy>(&policy.cache)) {
    cache_ = make_partial_cache(spec, *partial, monotonic_millis);
  } else if (std::holds_alternative<FullCachePolicy>(policy.cache)) {
    cache_ = make_full_cache(spec, *table_, title_, connectors);
  }
}

std::string Dimension::describe() const {
  return absl::StrCat(table_->describe(), " (", millrace::describe(table_->policy()), ")");
}

bool Dimension::open(const std::stop_token& stop) const {
  return retry_lookup(title_, table_->policy().max_retries, stop, [&] { table_->probe(stop); }) &&
         (!cache_ || cache_->open(stop));
}

std::unique_ptr<Fetcher> Dimension::make_fetcher(const std::stop_token& stop) const {
  std::unique_ptr<Fetcher> fetcher = make_table_fetcher(*table_, *spec_, title_, stop);
  return cache_ ? cache_->make_fetcher(std::move(fetcher)) : std::move(fetcher);
}

}  // namespace millrace
