#include "lakesift/metric.h"

#include "base/errors.h"
#include "base/text.h"

namespace lakesift {

std::string_view MetricName(Metric metric) {
  if (metric == Metric::kL2) return "l2";
  return metric == Metric::kCosine ? "cosine" : "inner_product";
}

Metric ParseMetric(std::string_view name) {
  // Paimon also writes "inner-product".
  if (EqualsIgnoreCase(Trim(name), "inner-product")) return Metric::kInnerProduct;
  for (const Metric metric : {Metric::kL2, Metric::kCosine, Metric::kInnerProduct}) {
    if (EqualsIgnoreCase(Trim(name), MetricName(metric))) return metric;
  }
  throw InvalidArgument("unknown metric \"{}\": use l2, cosine or inner_product", name);
}

}  // namespace lakesift
