// Gathers bytes into the beats of one stream, and cuts the beats of another into bytes. The lowest byte comes first.
module nnet_bytes #(
    parameter int BEAT_BYTES = 4  // a power of two, from 2 up
) (
    input  logic                    clk,
    input  logic                    rst,
    input  logic [             7:0] in_data,
    input  logic                    in_valid,
    output logic                    in_ready,
    output logic [8*BEAT_BYTES-1:0] frames_data,
    output logic                    frames_valid,
    input  logic                    frames_ready,
    input  logic [8*BEAT_BYTES-1:0] results_data,
    input  logic                    results_valid,
    output logic                    results_ready,
    output logic [             7:0] out_data,
    output logic                    out_valid,
    input  logic                    out_ready
);
  logic [$clog2(BEAT_BYTES)-1:0] gathered, given;
  assign in_ready  = !frames_valid;
  assign out_data  = results_data[8*given+:8];
  assign out_valid = results_valid && !results_ready;
  always_ff @(posedge clk) begin
    if (frames_ready) frames_valid <= 1'b0;
    if (in_valid && in_ready) begin
      frames_data  <= {in_data, frames_data[8*BEAT_BYTES-1:8]};
      frames_valid <= &gathered;
      gathered     <= gathered + 1'b1;
    end
    if (out_valid && out_ready) given <= given + 1'b1;
    results_ready <= out_valid && out_ready && &given;
    if (rst) {frames_valid, results_ready, gathered, given} <= '0;
  end
endmodule
