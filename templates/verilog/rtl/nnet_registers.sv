// The AXI4-Lite registers through which a design gets its weight image. docs/weights.md lists them.
//
// Three writes to DATA make a record. A write that comes at the wrong time is answered with SLVERR, and does nothing.
/* verilator lint_off UNUSEDSIGNAL */  // an address's byte, and the buffer's place within a page
module nnet_registers #(
    parameter logic [63:0] IDENTITY = 0,
    parameter int          RECORDS  = 1,
    parameter int          PAGES    = 0   // of the buffer, if an engine keeps tensors behind the weights
) (
    input  logic        clk,
    input  logic        rst,
    input  logic [ 5:0] awaddr,
    input  logic        awvalid,
    output logic        awready,
    input  logic [31:0] wdata,
    input  logic [ 3:0] wstrb,
    input  logic        wvalid,
    output logic        wready,
    output logic [ 1:0] bresp,
    output logic        bvalid,
    input  logic        bready,
    input  logic [ 5:0] araddr,
    input  logic        arvalid,
    output logic        arready,
    output logic [31:0] rdata,
    output logic [ 1:0] rresp,
    output logic        rvalid,
    input  logic        rready,
    input  logic        idle,          // no frame is under way
    input  logic        read_failed,
    output logic        loaded,
    output logic [63:0] buffer,
    output logic [95:0] record,
    output logic        record_valid,
    input  logic        record_ready
);
  localparam logic [3:0] STATUS = 0, COMMAND = 1, IDENTITY_LOW = 2, IDENTITY_HIGH = 3;
  localparam logic [3:0] BUFFER_LOW = 4, BUFFER_HIGH = 5, DATA = 6, BUFFER_PAGES = 7;
  localparam int COUNT_BITS = $clog2(RECORDS + 2);

  logic [COUNT_BITS-1:0] missing;
  logic [1:0] third;
  logic [5:0] settling;  // the last record may still be on its way to its memory
  logic starting, read_error;
  wire accepting = !loaded && !starting && idle;

  wire writes = awready, whole = wstrb == 4'hf;
  wire [3:0] written = awaddr[5:2];
  wire stops = whole && written == COMMAND && wdata[1:0] == 2'd1;
  wire starts = whole && accepting && written == COMMAND && wdata[1:0] == 2'd2 && missing == '0;
  wire places = whole && accepting && (written == BUFFER_LOW || written == BUFFER_HIGH);
  wire appends = whole && accepting && written == DATA && missing != '0;
  assign wready = awready;

  always_ff @(posedge clk) begin
    awready <= awvalid && wvalid && !awready && !bvalid && !record_valid;
    if (bready) bvalid <= 1'b0;
    if (record_ready) record_valid <= 1'b0;
    if (read_failed) read_error <= 1'b1;
    settling <= starting ? settling + 1'b1 : '0;
    if (starting && &settling) {starting, loaded} <= 2'b01;
    if (writes) begin
      {bvalid, bresp} <= {1'b1, !(stops || starts || places || appends), 1'b0};
      if (starts) starting <= 1'b1;
      if (places && written == BUFFER_LOW) buffer[31:0] <= {wdata[31:12], 12'b0};
      if (places && written == BUFFER_HIGH) buffer[63:32] <= wdata;
      if (appends) {record, third} <= {wdata, record[95:32], third == 2'd2 ? 2'd0 : third + 1'b1};
      if (appends && third == 2'd2) {record_valid, missing} <= {1'b1, missing - 1'b1};
    end
    if (rst || (writes && stops)) {loaded, starting, read_error, third, missing} <= {5'b0, COUNT_BITS'(RECORDS)};
    if (rst) {awready, bvalid, record_valid, buffer} <= '0;
  end

  assign arready = !rvalid;
  assign rresp   = 2'b00;
  always_ff @(posedge clk) begin
    rvalid <= !rst && (rvalid ? !rready : arvalid);
    if (arready)
      case (araddr[5:2])
        STATUS: rdata <= {29'b0, read_error, accepting, loaded};
        IDENTITY_LOW: rdata <= IDENTITY[31:0];
        IDENTITY_HIGH: rdata <= IDENTITY[63:32];
        BUFFER_PAGES: rdata <= 32'(PAGES);
        default: rdata <= '0;
      endcase
  end
endmodule
/* verilator lint_on UNUSEDSIGNAL */
