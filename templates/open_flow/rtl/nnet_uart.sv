// A UART with 8 data bits, no parity and one stop bit. Damaged bytes are left to the packets' checksum.
module nnet_uart #(
    parameter int BIT_CYCLES = 8  // 4 or more
) (
    input  logic       clk,
    input  logic       rst,
    input  logic       rx,
    output logic       tx,
    output logic [7:0] received,
    output logic       arrives,
    input  logic [7:0] sent,
    input  logic       sends,
    output logic       can_send
);
  localparam int TIMER_BITS = $clog2(BIT_CYCLES);
  localparam logic [3:0] START_BIT = 10, STOP_BIT = 1;

  logic unsettled, line;
  logic [3:0] bits_left;
  logic [TIMER_BITS-1:0] to_middle;  // of the next bit
  always_ff @(posedge clk) begin
    {line, unsettled} <= {unsettled, rx};
    arrives <= 1'b0;
    to_middle <= to_middle - 1'b1;
    if (bits_left == '0) begin
      to_middle <= TIMER_BITS'(BIT_CYCLES / 2 - 1);
      if (!line) bits_left <= START_BIT;
    end else if (to_middle == '0) begin
      to_middle <= TIMER_BITS'(BIT_CYCLES - 1);
      bits_left <= bits_left == START_BIT && line ? '0 : bits_left - 1'b1;  // a glitch starts no byte
      if (bits_left == STOP_BIT) arrives <= 1'b1;
      else received <= {line, received[7:1]};
    end
    if (rst) {arrives, bits_left} <= '0;
  end

  logic [9:0] unsent;  // it is zero once the stop bit has left
  logic [TIMER_BITS-1:0] age;
  wire bit_ends = age == TIMER_BITS'(BIT_CYCLES - 1);
  assign can_send = unsent == '0;
  always_ff @(posedge clk) begin
    age <= bit_ends ? '0 : age + 1'b1;
    if (bit_ends) {unsent, tx} <= {1'b0, unsent[9:1], unsent[0] || can_send};
    if (sends) unsent <= {1'b1, sent, 1'b0};
    if (rst) {age, unsent, tx} <= {TIMER_BITS'(0), 10'b0, 1'b1};
  end
endmodule
