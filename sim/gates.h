// Runs a netlist from the tables that `gates.py` writes, behind the interface of a CXXRTL design.
// As C++ statements, the same gates would take minutes to compile.
#include <cxxrtl/cxxrtl.h>

namespace gates {

using Net = uint32_t;

struct Lut {
  Net in[4], out;
  uint16_t table;
};

// A run of `BUSES`, lowest bit first.
struct Bus {
  uint32_t start, count;
};

// After `luts` LUTs have been evaluated: a read of a memory at `a`, or the product of `a` and `b`.
struct Block {
  uint32_t luts;
  enum { READ, MULTIPLY } kind;
  Bus a, b, out;
  uint32_t first_word, words;
};

struct Write {
  Bus address, data, enables;
  uint32_t first_word, words;
};

#include "tables.h"

struct Netlist {
  // The registers' outputs come first, so that a clock edge is one copy.
  std::vector<uint8_t> nets, next;
  std::vector<uint64_t> words;

  Netlist() : nets(NETS), next(D.size()), words(WORDS) {
    std::copy(INITIAL.begin(), INITIAL.end(), nets.begin());
  }

  uint64_t get(Bus bus) const {
    uint64_t value = 0;
    while (bus.count--) value = value << 1 | nets[BUSES.begin()[bus.start + bus.count]];
    return value;
  }

  void set(Bus bus, uint64_t value) {
    for (uint32_t bit = 0; bit < bus.count; bit++)
      nets[BUSES.begin()[bus.start + bit]] = value >> bit & 1;
  }

  template <size_t Bits> void take(Net first, const cxxrtl::value<Bits> &port) {
    for (size_t bit = 0; bit < Bits; bit++) nets[first + bit] = port.bit(bit);
  }

  template <size_t Bits> void give(Bus bus, cxxrtl::value<Bits> &port) const {
    for (size_t bit = 0; bit < Bits; bit++) port.set_bit(bit, nets[BUSES.begin()[bus.start + bit]]);
  }

  void settle() {
    uint8_t *const net = nets.data();
    const Lut *lut = LUTS.begin();
    const auto run_until = [&](const Lut *end) {
      for (; lut < end; lut++) {
        const Net *in = lut->in;
        net[lut->out] = lut->table >> (net[in[0]] + 2 * net[in[1]] + 4 * net[in[2]] + 8 * net[in[3]]) & 1;
      }
    };
    for (const Block &block : BLOCKS) {
      run_until(LUTS.begin() + block.luts);
      const uint64_t a = get(block.a);
      if (block.kind == Block::MULTIPLY) set(block.out, a * get(block.b));
      else set(block.out, a < block.words ? words[block.first_word + a] : 0);
    }
    run_until(LUTS.end());
  }

  void clock() {
    for (const Write &write : WRITES)
      if (const uint64_t mask = get(write.enables)) {
        const uint64_t row = get(write.address);
        if (row >= write.words) continue;
        uint64_t &word = words[write.first_word + row];
        word = (word & ~mask) | (get(write.data) & mask);
      }
    std::transform(D.begin(), D.end(), next.begin(), [net = nets.data()](Net d) { return net[d]; });
    std::copy(next.begin(), next.end(), nets.begin());
  }
};

} // namespace gates

namespace cxxrtl_design {

struct p_top {
  gates::Netlist netlist;
  cxxrtl::value<1> prev_p_clk;
#define DECLARE(name, bits, ...) cxxrtl::value<bits> p_##name;
  INPUTS(DECLARE) OUTPUTS(DECLARE)

  bool eval() {
#define TAKE(name, bits, first) netlist.take(first, p_##name);
#define GIVE(name, bits, start) netlist.give({start, bits}, p_##name);
    INPUTS(TAKE)
    netlist.settle();
    OUTPUTS(GIVE)
    return true;
  }

  void commit(cxxrtl::observer = {}) {
    if (p_clk && !prev_p_clk) netlist.clock();
    prev_p_clk = p_clk;
  }

  void step() { eval(), commit(), eval(); }

  // A waveform shows the ports: synthesis has renamed or merged all else.
  void debug_info(cxxrtl::debug_items *items, void *, const std::string &path) {
#define SHOW(name, ...) items->add(path + #name, cxxrtl::debug_item(p_##name));
    INPUTS(SHOW) OUTPUTS(SHOW)
  }
};

} // namespace cxxrtl_design
