// A serial bridge and a flash chip on a board's pins. `virtual.py` calls it.
#include <deque>

#include "design.cc"
#include "clocking.h"
#include "flash_chip.h"

struct Bench {
  ClockedWithFlash sim;
  std::deque<uint8_t> to_send;
  std::vector<uint8_t> received;
  double bit_cycles, next_send = 0, next_sample = 0;
  uint64_t cycle = 0;
  unsigned sending = 0, receiving = 0, received_bits = 0;
  bool rx = true, last_tx = false;

  Bench(double bit_cycles, const char *vcd_path) : sim(vcd_path), bit_cycles(bit_cycles) {}

  void step() {
    auto &top = sim.top;
    send();
    top.p_rx.set(rx);
    sim.begin_cycle();
    receive(bool(now(top.p_tx)));
    sim.end_cycle();
    cycle++;
  }

  void send() {
    if (cycle < next_send) return;
    if (!sending && !to_send.empty()) sending = (0x100 | to_send.front()) << 1, to_send.pop_front();
    next_send += sending ? bit_cycles : 1;
    rx = !sending || (sending & 1);
    sending >>= 1;
  }

  void receive(bool tx) {
    if (!received_bits && last_tx && !tx)
      received_bits = 1, next_sample = cycle + 1.5 * bit_cycles - 1;
    last_tx = tx;
    if (!received_bits || cycle < next_sample) return;
    next_sample += bit_cycles;
    if (received_bits++ <= 8) {
      receiving = receiving >> 1 | tx << 7;
    } else {
      if (tx) received.push_back(receiving); // without its stop bit a byte is lost
      received_bits = 0;
    }
  }
};

EXPORT Bench *board_open(double bit_cycles, const char *vcd_path) {
  return new Bench(bit_cycles, vcd_path);
}

EXPORT void board_close(Bench *bench) { delete bench; }

EXPORT ClockedWithFlash *board_flash(Bench *bench) { return &bench->sim; }

EXPORT bool board_booted(Bench *bench) { return bench->sim.flash.finished; }

EXPORT uint64_t board_cycles(Bench *bench) { return bench->cycle; }

EXPORT void board_reset(Bench *bench) {
  for (bool reset : {true, true, false}) {
    bench->sim.top.p_rst.set(reset);
    bench->step();
  }
  bench->sim.flash.power_down();
}

EXPORT void board_send(Bench *bench, const uint8_t *bytes, uint64_t count) {
  bench->to_send.insert(bench->to_send.end(), bytes, bytes + count);
}

// Runs for `cycles`, or until the byte `end` has come or `bytes` is full. Returns how many came.
EXPORT uint64_t board_run(Bench *bench, uint64_t cycles, uint8_t end, uint8_t *bytes,
                          uint64_t room) {
  auto &received = bench->received;
  while (cycles-- && received.size() < room && (received.empty() || received.back() != end))
    bench->step();
  const uint64_t count = std::min<uint64_t>(received.size(), room);
  std::copy_n(received.begin(), count, bytes);
  received.erase(received.begin(), received.begin() + count);
  return count;
}
