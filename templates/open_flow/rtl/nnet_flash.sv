// Reads an SPI NOR flash as a stream of bytes, from `address` on, after a reset and after each `seeks`.
//
// It first wakes the flash, which an iCE40 puts to sleep. For four lanes it then sets the volatile Quad Enable bit, as
// on Winbond's chips. Its clock stops while the stream is not taken. Every pin has a register, and a bit is sampled
// a whole period of the flash's clock after the edge that sent it.
module nnet_flash #(
    parameter int LANES       = 4,   // 1, 2 or 4
    parameter int HALF_CYCLES = 1,   // of `clk`, in half a period of the flash's clock
    parameter int WAKE_BITS   = 11   // the flash wakes within 2 ** WAKE_BITS such halves
) (
    input  logic             clk,
    input  logic             rst,
    input  logic             seeks,    // only while `valid` is high, or has been since the last
    input  logic [     23:0] address,  // it must stay until the first byte is valid
    output logic [      7:0] data,
    output logic             valid,
    input  logic             ready,
    output logic             select_n,
    output logic             sck,
    output logic             mosi,
    output logic             drives,   // MOSI, and with four lanes also WP and HOLD, which are then high
    input  logic [LANES-1:0] lanes
);
  localparam logic [1:0] PAUSE = 0, SEND = 1, STREAM = 2;
  localparam logic [1:0] WAKE = 0, ENABLE_WRITE = 1, ENABLE_QUAD = 2, READ = 3;
  localparam logic [7:0] FAST_READ = LANES == 4 ? 8'h6b : LANES == 2 ? 8'h3b : 8'h0b;
  localparam int PIECE_BITS = $clog2(8 / LANES), TIMER_BITS = $clog2(HALF_CYCLES + 1);

  logic [TIMER_BITS-1:0] timer;
  wire ticks = HALF_CYCLES == 1 || timer == TIMER_BITS'(HALF_CYCLES - 1);
  always_ff @(posedge clk) timer <= rst || ticks ? '0 : timer + 1'b1;

  logic [1:0] phase, command;
  logic [WAKE_BITS:0] count;
  logic high, awake;
  wire [31:0] sent = {command == WAKE ? 8'hab : command == ENABLE_WRITE ? 8'h50 : command == READ ? FAST_READ : 8'h31,
                      command == READ ? address[23:16] : 8'h02, address[15:0]};
  // A read has 8 dummy clocks after its address.
  wire last_bit = count[5:0] == (command == READ ? 6'd39 : command == ENABLE_QUAD ? 6'd15 : 6'd7);
  wire last_piece = &count[PIECE_BITS-1:0];
  wire falls = ticks && high && (phase == SEND || !last_piece || !valid || ready);
  always_ff @(posedge clk) begin
    if (phase == PAUSE) begin
      if (ticks) count <= count + 1'b1;
      if (awake ? count[2] : count[WAKE_BITS]) begin
        {phase, awake} <= {SEND, command == READ};
        count <= '0;
      end
    end else if (falls) begin
      {high, count} <= {1'b0, count + 1'b1};
      if (phase == SEND && last_bit) begin
        phase   <= command == READ ? STREAM : PAUSE;
        command <= command == READ || LANES < 4 ? READ : command + 1'b1;
      end
    end else if (ticks) high <= 1'b1;
    if (rst || seeks) begin
      {phase, high} <= {PAUSE, 1'b0};
      count <= '0;
    end
    if (rst) {command, awake} <= {WAKE, 1'b0};

    {select_n, sck, mosi, drives} <= {phase == PAUSE, high, sent[~count[4:0]], phase == SEND && !count[5]};
  end

  logic [LANES-1:0] sampled;
  logic [7-LANES:0] gathered;
  logic [1:0] shifts, completes;  // each follows a falling edge, through the registers of the pins
  wire [7:0] joined = {gathered, sampled};
  always_ff @(posedge clk) begin
    sampled <= lanes;
    shifts <= {shifts[0], falls};
    completes <= {completes[0], falls && phase == STREAM && last_piece};
    if (shifts[1]) gathered <= joined[7-LANES:0];
    if (ready) valid <= 1'b0;
    if (completes[1]) {valid, data} <= {1'b1, joined};
    if (rst || seeks) {valid, completes} <= '0;
  end
endmodule
