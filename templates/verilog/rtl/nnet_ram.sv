// One write port, and one read port whose word follows its address by LATENCY cycles with `read`.
// A word that is read as it is written gives its old value, or with BYPASS its new one.
module nnet_ram #(
    parameter int BITS         = 8,
    parameter int DEPTH        = 2,
    parameter bit BLOCK        = 0,
    parameter bit ULTRA        = 0,  // its blocks are UltraRAM
    parameter bit BYPASS       = 0,
    parameter int LATENCY      = 1,  // a second cycle is a block's output register
    parameter int ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1
) (
    input  logic                    clk,
    input  logic                    write,
    input  logic [ADDRESS_BITS-1:0] write_address,
    input  logic [        BITS-1:0] write_data,
    input  logic                    read,
    input  logic [ADDRESS_BITS-1:0] read_address,
    output logic [        BITS-1:0] read_data
);
  wire bypassed = BYPASS && write && write_address == read_address;

  logic [BITS-1:0] stored, word;
  nnet_delay #(.BITS(BITS), .CYCLES(LATENCY - 1)) reading (.clk, .en(read), .x(stored), .y(word));

  if (DEPTH == 1 && BYPASS) begin : in_a_register  // for users that read whenever they write
    always_ff @(posedge clk) if (read && bypassed) stored <= write_data;
    assign read_data = word;
  end else if (BLOCK) begin : in_blocks
    logic [BITS-1:0] fresh;
    logic is_fresh;
    if (ULTRA) begin : ultra
      (* ram_style = "ultra" *) logic [BITS-1:0] words[0:DEPTH-1];
      always_ff @(posedge clk) begin
        if (write) words[write_address] <= write_data;
        if (read) stored <= words[read_address];
      end
    end else begin : plain
      (* ram_style = "block" *) logic [BITS-1:0] words[0:DEPTH-1];
      always_ff @(posedge clk) begin
        if (write) words[write_address] <= write_data;
        if (read) stored <= words[read_address];
      end
    end
    nnet_delay #(.BITS(BITS + 1), .CYCLES(LATENCY)) bypass (
        .clk, .en(read), .x({bypassed, write_data}), .y({is_fresh, fresh})
    );
    assign read_data = BYPASS && is_fresh ? fresh : word;
  end else begin : in_luts
    (* ram_style = "distributed" *) logic [BITS-1:0] words[0:DEPTH-1];
    always_ff @(posedge clk) if (write) words[write_address] <= write_data;
    always_ff @(posedge clk) if (read) stored <= bypassed ? write_data : words[read_address];
    assign read_data = word;
  end
endmodule
