// An SPI flash as an iCE40 leaves it: asleep. It knows 0xAB (wake) and 0x03 (read), in mode 0.
#pragma once

#include <cstdint>
#include <vector>

class FlashChip {
public:
  std::vector<uint8_t> bytes; // beyond them it is erased
  bool finished = false;      // a read has ended

  // One cycle of the board's clock; returns the data pin, which is pulled up.
  bool cycle(bool cs_n, bool clk, bool copi) {
    const bool rose = clk && !last_clk, fell = !clk && last_clk;
    last_clk = clk;
    if (cs_n) {
      if (bits == 8 && command == 0xAB) asleep = false, waking = WAKE_CYCLES;
      if (reading()) finished = true;
      if (waking) waking--;
      bits = command = 0, cipo = true;
    } else if (rose) {
      if (bits++ < 32) command = command << 1 | copi;
    } else if (fell && reading()) {
      const uint64_t address = ((command & 0xFFFFFF) + (bits - 32) / 8) & 0xFFFFFF;
      cipo = address >= bytes.size() || (bytes[address] << bits % 8 & 0x80);
    }
    return cipo;
  }

  void power_down() { asleep = true, finished = false; }

private:
  static constexpr unsigned WAKE_CYCLES = 4500; // 30 us at 150 MHz
  bool asleep = true, last_clk = false, cipo = true;
  unsigned waking = 0;
  uint32_t command = 0;
  uint64_t bits = 0;

  bool reading() const { return !asleep && !waking && bits >= 32 && command >> 24 == 0x03; }
};
