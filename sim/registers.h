// Read before the generated design, whose registers then find this `wire` first. CXXRTL's own
// branches on whether a register changed, and in a busy datapath that branch is a coin toss.
#include <cxxrtl/cxxrtl.h>

namespace cxxrtl_design {
template <size_t Bits> struct wire : cxxrtl::wire<Bits> {
  using cxxrtl::wire<Bits>::wire;

  template <class Observer> CXXRTL_ALWAYS_INLINE bool commit(Observer &) {
    const bool changed = this->curr != this->next;
    this->curr = this->next;
    return changed;
  }
};
} // namespace cxxrtl_design
