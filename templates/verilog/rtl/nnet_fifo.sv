// A word can leave in the cycle after it enters, and its place is free in the cycle after it leaves.
// in_ready and out_valid come straight from registers, so no path leads through a FIFO.
module nnet_fifo #(
    parameter int BITS  = 8,
    parameter int DEPTH = 2,
    parameter bit BLOCK = 0,
    parameter bit ULTRA = 0,
    parameter bit SHIFT = 0
) (
    input  logic            clk,
    input  logic            rst,
    input  logic [BITS-1:0] in_data,
    input  logic            in_valid,
    output logic            in_ready,
    output logic [BITS-1:0] out_data,
    output logic            out_valid,
    input  logic            out_ready
);
  if (DEPTH == 1) begin : in_a_register  // no logic for each bit
    assign in_ready = !out_valid;
    always_ff @(posedge clk) begin
      if (in_ready) out_data <= in_data;
      out_valid <= !rst && (in_ready ? in_valid : !out_ready);
    end
  end else if (DEPTH == 2) begin : in_registers
    logic [BITS-1:0] spare;
    wire moves = out_ready || !out_valid;
    always_ff @(posedge clk) begin
      if (in_ready) spare <= in_data;
      if (moves) out_data <= in_ready ? in_data : spare;
      if (moves) out_valid <= in_valid || !in_ready;
      in_ready <= moves || (in_ready && !in_valid);
      if (rst) {in_ready, out_valid} <= 2'b10;
    end
  end else if (SHIFT) begin : in_shift_registers  // one counter, where a ring has three
    localparam int POINTER = $clog2(DEPTH);
    localparam int PLACES = DEPTH > 128 ? DEPTH : 2 ** POINTER;
    logic [POINTER-1:0] oldest;  // -1 if there is none
    wire push = in_valid && in_ready;
    wire pop = out_valid && out_ready;
    always_ff @(posedge clk) begin
      if (push != pop) begin
        oldest <= oldest + {{(POINTER - 1) {pop}}, 1'b1};
        in_ready <= pop || oldest != POINTER'(DEPTH - 2);
        out_valid <= push || oldest != '0;
      end
      if (rst) {oldest, in_ready, out_valid} <= {{POINTER{1'b1}}, 2'b10};
    end
    for (genvar i = 0; i < BITS; i++) begin : each_bit
      logic [PLACES-1:0] shifted;
      always_ff @(posedge clk) if (push) shifted <= {shifted[PLACES-2:0], in_data[i]};
      assign out_data[i] = shifted[oldest];
    end
  end else begin : in_a_ring
    // In LUTs, places up to a power of two cost little and let the pointers wrap by themselves.
    localparam int POINTER = $clog2(DEPTH);
    localparam int PLACES = BLOCK ? DEPTH : 2 ** POINTER;

    function automatic logic [POINTER-1:0] after(input logic [POINTER-1:0] place);
      after = BLOCK && place == POINTER'(PLACES - 1) ? '0 : place + 1'b1;
    endfunction

    logic [POINTER-1:0] head, tail, held;  // `held` wraps to 0 when a power of two is full
    wire push = in_valid && in_ready;
    wire pop = out_valid && out_ready;
    wire [POINTER-1:0] next_head = pop ? after(head) : head;
    always_ff @(posedge clk) begin
      head <= next_head;
      if (push) tail <= after(tail);
      if (push != pop) begin
        held <= held + {{(POINTER - 1) {pop}}, 1'b1};
        in_ready <= pop || held != POINTER'(DEPTH - 1);
        out_valid <= push || held != POINTER'(1);
      end
      if (rst) {head, tail, held} <= '0;
      if (rst) {in_ready, out_valid} <= 2'b10;
    end

    if (BLOCK) begin : in_blocks
      nnet_ram #(.BITS(BITS), .DEPTH(PLACES), .BLOCK(1), .ULTRA(ULTRA), .BYPASS(1)) ring (
          .clk,
          .write(push), .write_address(tail), .write_data(in_data),
          .read(1'b1), .read_address(next_head), .read_data(out_data)
      );
    end else begin : in_luts
      (* ram_style = "distributed" *) logic [BITS-1:0] ring[0:PLACES-1];
      always_ff @(posedge clk) if (push) ring[tail] <= in_data;
      assign out_data = ring[head];
    end
  end
endmodule
