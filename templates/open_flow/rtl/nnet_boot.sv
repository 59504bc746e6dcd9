// Loads a design after each reset, from a boot image (docs/boards.md) that arrives as a stream of bytes.
//
// The image's records go to the design's AXI4-Lite registers. The design is started only if the image's CRC is right.
// That CRC starts from the design's identity, so the image of another design fails as a damaged one does.
module nnet_boot #(
    parameter logic [31:0] SEED           = 0,
    parameter int          EXTERNAL_WORDS = 0,  // of 32 bits, before the records
    parameter int          RECORD_WORDS   = 0
) (
    input  logic        clk,
    input  logic        rst,
    input  logic [ 7:0] data,
    input  logic        valid,
    output logic        ready,
    output logic [ 5:0] write_address,
    output logic [31:0] write_data,
    output logic        write_valid,
    input  logic        write_ready,
    output logic        loading,
    output logic        failed,
    output logic [31:0] checksum        // which tells the host what weights these are
);
  localparam logic [31:0] POLYNOMIAL = 32'hedb88320;
  localparam logic [5:0] COMMAND = 6'h04, DATA = 6'h18;
  localparam logic [1:0] START = 2;
  localparam int WORDS = EXTERNAL_WORDS + RECORD_WORDS + 2;  // the last two are the weight image's CRC, and its own
  localparam int COUNT_BITS = $clog2(WORDS);

  logic [COUNT_BITS-1:0] count;
  logic [4:0] place;  // of a bit in its word
  logic [31:0] crc, word;
  logic in_records, in_crc;
  wire steps = valid && loading && !write_valid;
  wire next = data[place[2:0]];
  wire differs = in_crc && next == crc[0];  // a CRC is stored inverted
  assign ready = steps && &place[2:0];
  assign checksum = ~crc;
  assign write_address = loading ? DATA : COMMAND;
  assign write_data = {word[31:2], loading ? word[1:0] : START};

  always_ff @(posedge clk) begin
    if (write_ready) write_valid <= 1'b0;
    if (count == COUNT_BITS'(EXTERNAL_WORDS)) in_records <= 1'b1;
    if (count == COUNT_BITS'(WORDS - 2)) in_records <= 1'b0;
    if (steps) begin
      {word, place} <= {next, word[31:1], place + 1'b1};
      // While it is compared, the CRC only rotates, and so ends as it was.
      crc <= in_crc ? {crc[0], crc[31:1]} : (crc >> 1) ^ (crc[0] ^ next ? POLYNOMIAL : '0);
      if (differs) failed <= 1'b1;
      if (&place) begin
        count <= count + 1'b1;
        in_crc <= count == COUNT_BITS'(WORDS - 2);
        write_valid <= in_crc ? !failed && !differs : in_records;
        loading <= !in_crc;
      end
    end
    if (rst) {count, place, in_records, in_crc, write_valid, failed} <= '0;
    if (rst) {loading, crc} <= {1'b1, ~SEED};
  end
endmodule
