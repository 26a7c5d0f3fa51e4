#include "lakesift/fusion.h"

#include "base/errors.h"
#include "base/text.h"

namespace lakesift {

std::string_view FusionName(Fusion fusion) {
  if (fusion == Fusion::kRrf) return "rrf";
  return fusion == Fusion::kMrr ? "mrr" : "weighted_score";
}

Fusion ParseFusion(std::string_view name) {
  for (const Fusion fusion : {Fusion::kRrf, Fusion::kMrr, Fusion::kWeightedScore}) {
    if (EqualsIgnoreCase(Trim(name), FusionName(fusion))) return fusion;
  }
  throw InvalidArgument("unknown fusion \"{}\": use rrf, mrr or weighted_score", name);
}

}  // namespace lakesift
