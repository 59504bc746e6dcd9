// One write port, and one read port whose word follows its address by LATENCY cycles with `read`.
//
// A word that is read as it is written gives its new value with BYPASS, and its old one with KEEPS_OLD. With neither it
// is undefined, which spares logic in families whose blocks cannot keep the old one.
module nnet_ram #(
    parameter int BITS         = 8,
    parameter int DEPTH        = 2,
    parameter bit BLOCK        = 0,
    parameter bit ULTRA        = 0,  // its blocks are UltraRAM
    parameter bit BYPASS       = 0,
    parameter bit KEEPS_OLD    = !BYPASS,
    parameter int LATENCY      = 1,  // a second cycle is a block's output register
    parameter int ROWS         = DEPTH,  // of a block. Deeper words lie beside them, and a last cycle picks one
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
  localparam int SLICES = (DEPTH - 1) / ROWS + 1;
  localparam int ROW_BITS = SLICES > 1 ? $clog2(ROWS) : ADDRESS_BITS;
  wire collides = write && write_address == read_address;

  logic [SLICES*BITS-1:0] row;
  logic [BITS-1:0] word;
  nnet_read #(.BITS(BITS), .SLICES(SLICES), .CYCLES(LATENCY - 1)) reading (
      .clk, .en(read), .slice(32'(read_address) >> ROW_BITS), .row, .word
  );

  if (DEPTH == 1 && BYPASS) begin : in_a_register  // for users that read whenever they write
    always_ff @(posedge clk) if (read && collides) row <= write_data;
    assign read_data = word;
  end else if (BLOCK) begin : in_blocks
    wire [ROW_BITS-1:0] written = write_address[ROW_BITS-1:0], wanted = read_address[ROW_BITS-1:0];
    if (ULTRA) begin : ultra
      (* ram_style = "ultra" *) logic [BITS-1:0] words[0:ROWS-1];
      always_ff @(posedge clk) begin
        if (write) words[written] <= write_data;
        if (read) row <= words[wanted];
      end
    end else if (KEEPS_OLD) begin : read_first
      (* ram_style = "block" *) logic [BITS-1:0] words[0:ROWS-1];
      always_ff @(posedge clk) begin
        if (write) words[written] <= write_data;
        if (read) row <= words[wanted];
      end
    end else begin : unchecked
      (* ram_style = "block", no_rw_check *) logic [SLICES*BITS-1:0] words[0:ROWS-1];
      for (genvar i = 0; i < SLICES; i++) begin : each_slice
        wire chosen = 32'(write_address) >> ROW_BITS == i;
        always @(posedge clk) if (write && chosen) words[written][i*BITS+:BITS] <= write_data;
      end
      always_ff @(posedge clk) begin
        if (read) row <= words[wanted];
`ifdef VERILATOR
        if (read && collides) row <= ~words[wanted];  // so that simulation shows any use of it
`endif
      end
    end
    logic [BITS-1:0] fresh;
    logic is_fresh;
    nnet_delay #(.BITS(BITS + 1), .CYCLES(LATENCY)) bypass (
        .clk, .en(read), .x({collides, write_data}), .y({is_fresh, fresh})
    );
    assign read_data = BYPASS && is_fresh ? fresh : word;
  end else begin : in_luts
    (* ram_style = "distributed" *) logic [BITS-1:0] words[0:DEPTH-1];
    always_ff @(posedge clk) if (write) words[write_address] <= write_data;
    always_ff @(posedge clk) if (read) row <= BYPASS && collides ? write_data : words[read_address];
    assign read_data = word;
  end
endmodule
