// A Winbond W25Q128JV in SPI mode 0, from its data sheet (revision M), as far as reading goes.
// It starts as badly as it may: powered down, and with quad instructions off.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

class FlashChip {
public:
  bool finished = false;       // a read has ended
  const char *fault = nullptr; // the first thing done to it whose outcome the data sheet leaves open

  // Bytes outside these are erased.
  void fill(uint64_t offset, const uint8_t *data, uint64_t count) {
    bytes.assign(offset, 0xFF);
    bytes.insert(bytes.end(), data, data + count);
  }

  void set_times(double clock_hz, double wake_seconds) {
    cycle_ns = 1e9 / clock_hz, wake_ns = 1e9 * wake_seconds;
  }

  void power_down() { asleep = true, finished = quad_enabled = volatile_write = false; }

  // One cycle of the board's clock, in which the board drives `o` on the lines `oe`. Returns the
  // lines, which are pulled up, as the board sees them in the next.
  uint8_t cycle(bool cs_n, bool clk, uint8_t o, uint8_t oe) {
    const bool rose = clk && !last_clk, fell = !clk && last_clk;
    const uint8_t given = (o | ~oe) & 0xF, was_driving = driving;
    if (cs_n != last_cs_n) {
      if (rose && !driving) report("its clock rose as /CS changed");
      cs_n ? deselect() : select();
    }
    if (cs_n) {
      deselected_ns += cycle_ns;
    } else if (quad_enabled || given & HOLD) {
      if (rose) take(given & DI, (given ^ last_given) & DI);
      if (fell) give();
    }
    // It lets go only some time after /CS has risen (tSHQZ).
    if (oe & (driving | was_driving)) report("the board and the flash drove a line at once");
    last_cs_n = cs_n, last_clk = clk, last_given = given;
    return (given & ~driving) | (output & driving);
  }

private:
  enum : uint8_t { DI = 1, DO = 2, HOLD = 8, ALL_LINES = 15 };
  enum : uint8_t { IGNORED = 0, READ = 0x03, WRITE_STATUS_2 = 0x31, ENABLE_VOLATILE_WRITE = 0x50,
                   QUAD_READ = 0x6B, WAKE = 0xAB };
  enum : uint8_t { QUAD_ENABLE = 0x02 };
  enum : unsigned { ADDRESSED = 32, DUMMY_CLOCKS = 8, SIZE = 1 << 24 };
  enum : unsigned { DESELECT_NS = 10, DESELECT_AFTER_WRITE_NS = 50 }; // tSHSL1 and tSHSL2

  std::vector<uint8_t> bytes;
  double cycle_ns = DESELECT_NS, wake_ns = 0;
  double deselected_ns = 0, least_deselected_ns = 0, waking_ns = 0;
  bool asleep = true, quad_enabled = false, volatile_write = false;
  bool last_cs_n = true, last_clk = false;
  uint8_t instruction = IGNORED, last_given = 0, driving = 0, output = 0;
  uint32_t taken = 0;
  uint64_t clocks = 0;

  void report(const char *what) { fault = fault ? fault : what; }

  void select() {
    if (deselected_ns < least_deselected_ns) report("/CS was high too briefly");
    waking_ns = std::max(0.0, waking_ns - deselected_ns);
    instruction = IGNORED, clocks = taken = 0;
  }

  // An instruction that writes counts only if /CS rises right after its last bit.
  void deselect() {
    const bool writes = instruction == WRITE_STATUS_2 && clocks == 16 && volatile_write;
    if (writes && taken & 0xFF & ~QUAD_ENABLE) report("a bit that locks or protects it was set");
    if (writes) quad_enabled = taken & QUAD_ENABLE;
    if (instruction == WAKE && asleep) asleep = false, waking_ns = wake_ns;
    volatile_write = instruction == ENABLE_VOLATILE_WRITE && clocks == 8;
    finished |= driving != 0;
    least_deselected_ns = writes ? DESELECT_AFTER_WRITE_NS : DESELECT_NS;
    deselected_ns = driving = 0;
  }

  void take(bool bit, bool changing) {
    if (clocks++ >= ADDRESSED) return;
    if (changing) report("DI changed as its clock rose");
    taken = taken << 1 | bit;
    if (clocks == 8) instruction = accepted(taken);
    if (clocks == ADDRESSED && instruction == QUAD_READ && taken % 4)
      report("a quad read began at an address that is no multiple of four");
  }

  uint8_t accepted(uint8_t code) {
    if (waking_ns > 0 || (asleep && code != WAKE)) return IGNORED;
    if (code == QUAD_READ) return quad_enabled ? code : IGNORED;
    if (code != READ && code != WAKE && code != WRITE_STATUS_2 && code != ENABLE_VOLATILE_WRITE)
      report("it was sent an instruction that no reader needs");
    return code;
  }

  void give() {
    if (instruction == READ && clocks >= ADDRESSED)
      driving = DO, output = bits_at(clocks - ADDRESSED, 1) * DO;
    if (instruction == QUAD_READ && clocks >= ADDRESSED + DUMMY_CLOCKS)
      driving = ALL_LINES, output = bits_at(4 * (clocks - ADDRESSED - DUMMY_CLOCKS), 4);
  }

  // Highest first, counting bits from the address of the read.
  uint8_t bits_at(uint64_t bit, unsigned count) const {
    const uint64_t address = (taken + bit / 8) % SIZE;
    return uint8_t((address < bytes.size() ? bytes[address] : 0xFF) << bit % 8) >> (8 - count);
  }
};

// A design with that chip on its ports `csn`, `sck`, `fo`, `foe` and `fi`.
struct ClockedWithFlash : Clocked {
  using Clocked::Clocked;
  FlashChip flash;

  void end_cycle() {
    const uint8_t lines = flash.cycle(bool(now(top.p_csn)), bool(now(top.p_sck)),
                                      now(top.p_fo).get<uint8_t>(), now(top.p_foe).get<uint8_t>());
    Clocked::end_cycle();
    top.p_fi.set(lines);
  }
};

EXPORT void flash_fill(ClockedWithFlash *sim, uint64_t offset, const uint8_t *bytes, uint64_t count,
                       double clock_hz, double wake_seconds) {
  sim->flash.fill(offset, bytes, count);
  sim->flash.set_times(clock_hz, wake_seconds);
}

EXPORT const char *flash_fault(ClockedWithFlash *sim) { return sim->flash.fault; }
