#include "ops/nn/lrn.h"

#include "base/error.h"
#include "ops/nn/pool.h"
#include "ops/shape/reshape.h"

namespace intarsia::ops {

Value* LocalResponseNorm::emit(OpBuilder& builder, Value* x, int64_t axis) const {
  INTARSIA_REQUIRE(size >= 1, "size must be positive, got {}", size);
  // Average-pools the middle axis of [outer, axis, inner].
  const Pool window_mean{.kind = PoolKind::average,
                         .kernel = {size},
                         .window = {.pads_begin = {(size - 1) / 2}, .pads_end = {size / 2}},
                         .count_include_pad = true};
  Value* rows = builder.emit(Flatten{axis}, {builder.mul(x, x)});
  Value* shape = builder.concat({builder.dim_size(rows, 0), builder.dim_size(x, axis), builder.indices({-1})});
  Value* means = builder.emit(window_mean, {builder.reshape_to(rows, shape)});
  means = builder.reshape_to(means, builder.shape_of(x));
  Value* base = builder.add(builder.mul(means, builder.scalar_like(x, alpha)), builder.scalar_like(x, bias));
  return builder.mul(x, builder.binary(BinaryKind::pow, base, builder.scalar_like(x, -beta)));
}

}  // namespace intarsia::ops
