#include "ops/custom.h"

namespace intarsia::ops {

Types Custom::infer(const Inputs& inputs) const { return inference ? inference(*this, inputs) : declared_outputs; }

}  // namespace intarsia::ops
