#include "kernels/dispatch.h"
#include "kernels/simd/simd.h"

#define INTARSIA_QUOTE(name) #name
#define INTARSIA_STRINGIFY(macro) INTARSIA_QUOTE(macro)

namespace intarsia::kernels::INTARSIA_FLOAT_ISA {

#define INTARSIA_DECLARE_FAMILY(Type, name) extern const Type name##_kernels;
INTARSIA_FOR_EACH_KERNEL_FAMILY(INTARSIA_DECLARE_FAMILY)

}  // namespace intarsia::kernels::INTARSIA_FLOAT_ISA

namespace intarsia::kernels::INTARSIA_ISA {

extern const Int8Kernels int8_kernels;

#define INTARSIA_INITIALIZE_FAMILY(Type, name) .name = INTARSIA_FLOAT_ISA::name##_kernels,

// clang-format off
extern constinit const Kernels table = {
    .isa = INTARSIA_STRINGIFY(INTARSIA_ISA),
    .lanes = lanes,
    INTARSIA_FOR_EACH_KERNEL_FAMILY(INTARSIA_INITIALIZE_FAMILY)
    .int8 = int8_kernels,
};
// clang-format on

}  // namespace intarsia::kernels::INTARSIA_ISA
