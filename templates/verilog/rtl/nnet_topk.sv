// The best K of each CLASSES codes, or their indices, best first. The lowest index wins a tie.
//
// A tree of merges sorts the SIMD codes of a word, a level a cycle, and one more merges them with the best so far.
// y follows a vector's last word by $clog2(SIMD) + 2 enabled cycles.
module nnet_topk #(
    parameter int CLASSES = 2,
    parameter int SIMD    = 1,
    parameter int K       = 1,
    parameter int X_BITS  = 8,
    parameter bit SIGNED  = 1,
    parameter bit LARGEST = 1,
    parameter bit INDICES = 1,
    parameter int Y_BITS  = 1
) (
    input  logic                   clk,
    input  logic                   rst,
    input  logic                   en,
    input  logic                   step,
    output logic                   last,  // this iteration takes a vector's last word
    input  logic [SIMD*X_BITS-1:0] x,
    output logic [   K*Y_BITS-1:0] y
);
  localparam int LEVELS = $clog2(SIMD);
  localparam int INDEX_BITS = CLASSES > 1 ? $clog2(CLASSES) : 1;
  // An entry is {1, key, index}, or zero if empty. Flipping these bits gives the best code the largest unsigned key.
  localparam int BITS = 1 + X_BITS + INDEX_BITS;
  localparam logic [X_BITS-1:0] FLIP = (X_BITS'(SIGNED) << (X_BITS - 1)) ^ {X_BITS{!LARGEST}};

  function automatic int length_at(input int depth);
    length_at = 2 ** depth < K ? 2 ** depth : K;
  endfunction

  logic [INDEX_BITS-1:0] count;
  wire  [INDEX_BITS-1:0] index = SIMD == CLASSES ? '0 : count;
  assign last = index == INDEX_BITS'(CLASSES - SIMD);
  always_ff @(posedge clk)
    if (rst || (step && last)) count <= '0;
    else if (step) count <= count + INDEX_BITS'(SIMD);

  for (genvar depth = 0; depth <= LEVELS; depth++) begin : level
    localparam int LISTS = ((SIMD - 1) >> depth) + 1;
    localparam int LIST = length_at(depth) * BITS;
    logic [LISTS*LIST-1:0] sorted, lists;
    always_ff @(posedge clk) if (en) lists <= sorted;

    if (depth == 0) begin : entries
      always_comb
        for (int i = 0; i < SIMD; i++)
          sorted[i*BITS+:BITS] = {1'b1, x[i*X_BITS+:X_BITS] ^ FLIP, index + INDEX_BITS'(i)};
    end else begin : merges
      localparam int FROM = length_at(depth - 1);
      wire [2*LISTS*FROM*BITS-1:0] sources = (2 * LISTS * FROM * BITS)'(level[depth-1].lists);
      for (genvar i = 0; i < LISTS; i++) begin : pair
        nnet_merge #(.A(FROM), .B(FROM), .Y(length_at(depth)), .BITS(BITS), .KEY_BITS(1 + X_BITS)) merge (
            .a(sources[2*i*FROM*BITS+:FROM*BITS]), .b(sources[(2*i+1)*FROM*BITS+:FROM*BITS]), .y(sorted[i*LIST+:LIST])
        );
      end
    end
  end

  logic valid, first_comes;
  nnet_delay #(.BITS(1), .CYCLES(LEVELS + 1)) waiting (.clk, .en, .x(step), .y(valid));
  nnet_delay #(.BITS(1), .CYCLES(LEVELS)) announcing (.clk, .en, .x(index == '0), .y(first_comes));

  // A copy of the best is emptied before a vector's first word, so that no multiplexer delays the comparisons.
  logic [K*BITS-1:0] best, kept, merged;
  wire [K*BITS-1:0] so_far = SIMD == CLASSES ? '0 : kept;
  always_ff @(posedge clk) if (en && (valid || first_comes)) kept <= first_comes ? '0 : merged;
  nnet_merge #(.A(K), .B(length_at(LEVELS)), .Y(K), .BITS(BITS), .KEY_BITS(1 + X_BITS)) merge (
      .a(so_far), .b(level[LEVELS].lists), .y(merged)
  );
  always_ff @(posedge clk) if (en && valid) best <= merged;

  always_comb
    for (int i = 0; i < K; i++)
      y[i*Y_BITS+:Y_BITS] =
          INDICES ? Y_BITS'(best[i*BITS+:INDEX_BITS]) : Y_BITS'(X_BITS'(best[i*BITS+INDEX_BITS+:X_BITS] ^ FLIP));
endmodule
