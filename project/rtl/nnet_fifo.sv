// A word can leave in the cycle after it enters, and its place is free in the cycle after it leaves.
// in_ready and out_valid come straight from registers, so no path leads through a FIFO.
module nnet_fifo #(
    parameter int BITS        = 8,
    parameter int DEPTH       = 2,
    parameter bit BLOCK       = 0,
    parameter bit ULTRA       = 0,
    parameter bit SHIFT       = 0,
    parameter int FREE_PLACES = 512  // up to which a power of two takes no more blocks, and spares the pointers a test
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
  end else if (DEPTH == 2) begin : in_registers  // a skid buffer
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
  end else if (BLOCK && DEPTH > 3) begin : in_blocks
    // A block is slow to read, so a register follows it directly, and the two oldest words are read ahead. A word that
    // arrives as one of the two oldest is too late for that: it passes the block, through one of two registers.
    localparam int COUNTER = $clog2(DEPTH);
    localparam int POINTER = $clog2(DEPTH - 2);
    localparam int PLACES = DEPTH - 2 > FREE_PLACES ? DEPTH - 2 : 2 ** POINTER;

    function automatic logic [POINTER-1:0] after(input logic [POINTER-1:0] place);
      after = PLACES != 2 ** POINTER && place == POINTER'(PLACES - 1) ? '0 : place + 1'b1;
    endfunction

    logic [COUNTER-1:0] held;  // wraps to 0 when a power of two is full
    logic [POINTER-1:0] head, tail;
    logic has_second, has_third, first_is_stored, second_is_stored, odd_is_first;
    logic [BITS-1:0] stored_first, stored_second, even, odd;
    wire push = in_valid && in_ready;
    wire pop = out_valid && out_ready;
    wire passes = !has_second || (pop && !has_third);
    wire first_is_free = !out_valid || out_ready;

    always_ff @(posedge clk) begin
      if (push && !passes) tail <= after(tail);
      if (pop && has_third) head <= after(head);
      if (pop) {first_is_stored, second_is_stored, odd_is_first} <= {second_is_stored, has_third, !odd_is_first};
      if (push != pop) begin
        held <= held + {{(COUNTER - 1) {pop}}, 1'b1};
        in_ready <= pop || held != COUNTER'(DEPTH - 1);
        out_valid <= push || has_second;
        has_second <= push ? out_valid : has_third;
        has_third <= push ? has_second : has_third && held != COUNTER'(3);
      end
      if (rst) {head, tail, held, has_second, has_third, first_is_stored, second_is_stored, odd_is_first} <= '0;
      if (rst) {in_ready, out_valid} <= 2'b10;
    end

    always_ff @(posedge clk) begin
      if (odd_is_first ? first_is_free : !has_second) odd <= in_data;
      if (odd_is_first ? !has_second : first_is_free) even <= in_data;
      if (pop) stored_first <= stored_second;
    end
    assign out_data = first_is_stored ? stored_first : odd_is_first ? odd : even;

    // A word that is read as it is written is never used, which no_rw_check tells Yosys.
    if (ULTRA) begin : ultra
      (* ram_style = "ultra", no_rw_check *) logic [BITS-1:0] words[0:PLACES-1];
      always_ff @(posedge clk) begin
        if (push) words[tail] <= in_data;
        if (pop) stored_second <= words[head];
      end
    end else begin : plain
      (* ram_style = "block", no_rw_check *) logic [BITS-1:0] words[0:PLACES-1];
      always_ff @(posedge clk) begin
        if (push) words[tail] <= in_data;
        if (pop) stored_second <= words[head];
      end
    end
  end else begin : in_a_ring
    // In LUTs, places up to a power of two cost little and let the pointers wrap by themselves.
    localparam int POINTER = $clog2(DEPTH);
    logic [POINTER-1:0] head, tail, held;  // `held` wraps to 0 when a power of two is full
    wire push = in_valid && in_ready;
    wire pop = out_valid && out_ready;
    always_ff @(posedge clk) begin
      if (pop) head <= head + 1'b1;
      if (push) tail <= tail + 1'b1;
      if (push != pop) begin
        held <= held + {{(POINTER - 1) {pop}}, 1'b1};
        in_ready <= pop || held != POINTER'(DEPTH - 1);
        out_valid <= push || held != POINTER'(1);
      end
      if (rst) {head, tail, held} <= '0;
      if (rst) {in_ready, out_valid} <= 2'b10;
    end

    (* ram_style = "distributed" *) logic [BITS-1:0] ring[0:2**POINTER-1];
    always_ff @(posedge clk) if (push) ring[tail] <= in_data;
    assign out_data = ring[head];
  end
endmodule
