// Runs a board's top, with standard input and output as the far end of its UART.
// Arguments: the cycles of a bit, and those after which a silent design has certainly finished its work.

#include <poll.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <deque>
#include <string>

#include "Vtop.h"
#include "verilated.h"

namespace {

constexpr int POWER_UP_CYCLES = 1024;
constexpr int CYCLES_BETWEEN_POLLS = 256;
constexpr int BITS_OF_A_BYTE = 10;  // with the start and stop bits

class Uart {
  public:
    explicit Uart(int bit_cycles) : bit_cycles_(bit_cycles) {}

    std::deque<unsigned char> to_board;
    std::string from_board;

    bool is_idle() const { return to_board.empty() && heard_cycles_ < 0; }

    // The level of the board's input in the next cycle.
    bool send() {
        if (to_board.empty()) return true;
        const unsigned framed = 0x200u | to_board.front() << 1;
        const bool level = framed >> (sent_cycles_ / bit_cycles_) & 1;
        if (++sent_cycles_ == BITS_OF_A_BYTE * bit_cycles_) {
            sent_cycles_ = 0;
            to_board.pop_front();
        }
        return level;
    }

    void hear(bool level) {
        if (heard_cycles_ < 0 && level) return;
        if (++heard_cycles_ % bit_cycles_ != bit_cycles_ / 2) return;
        if (heard_cycles_ / bit_cycles_ < BITS_OF_A_BYTE - 1) {
            heard_ = heard_ >> 1 | level << 7;
        } else {
            from_board += static_cast<char>(heard_);
            heard_cycles_ = -1;
        }
    }

  private:
    const int bit_cycles_;
    int sent_cycles_ = 0, heard_cycles_ = -1;
    unsigned char heard_ = 0;
};

// False once the terminal has been closed.
bool exchange(Uart& uart, bool may_sleep) {
    if (!uart.from_board.empty()) {
        if (write(STDOUT_FILENO, uart.from_board.data(), uart.from_board.size()) < 0) return false;
        uart.from_board.clear();
    }
    pollfd input{STDIN_FILENO, POLLIN, 0};
    if (poll(&input, 1, may_sleep ? -1 : 0) <= 0) return true;
    unsigned char bytes[1024];
    const ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
    if (count > 0) uart.to_board.insert(uart.to_board.end(), bytes, bytes + count);
    return count > 0;
}

}  // namespace

int main(int argc, char** argv) {
    VerilatedContext context;
    context.commandArgs(argc, argv);
    context.randReset(2);  // registers start with random bits, so a missing reset shows
    Vtop board(&context);
    Uart uart(std::atoi(argv[1]));
    const std::uint64_t patience = std::strtoull(argv[2], nullptr, 10);

    const auto tick = [&board](bool rx) {
        board.uart_rx = rx;
        board.clk = 0;
        board.eval();
        board.clk = 1;
        board.eval();
    };
    for (int cycle = 0; cycle < POWER_UP_CYCLES; cycle++) tick(true);
    for (std::uint64_t silent = 0; exchange(uart, silent > patience);) {
        for (int cycle = 0; cycle < CYCLES_BETWEEN_POLLS; cycle++) {
            silent = uart.is_idle() ? silent + 1 : 0;
            tick(uart.send());
            uart.hear(board.uart_tx);
        }
    }
}
