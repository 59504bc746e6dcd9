// Packets on a UART, framed as in RFC 1662: between flags, with escapes, and ending in a CRC-32.
// It is half duplex, so both directions share the CRC. What arrives during a reply is lost.
module nnet_packets #(
    parameter int BIT_CYCLES = 8
) (
    input  logic       clk,
    input  logic       rst,
    input  logic       rx,
    output logic       tx,
    output logic [7:0] octet,
    output logic       arrives,     // `octet` is the next of a packet, whose last four are its CRC
    output logic       ends,
    output logic       intact,      // with `ends`
    input  logic       replies,     // with `ends`: send a packet
    input  logic [7:0] reply_data,  // it has 8 cycles to follow reply_taken, as has reply_valid
    input  logic       reply_valid, // the reply ends when this is low
    output logic       reply_taken
);
  localparam logic [7:0] FLAG = 8'h7e, ESCAPE = 8'h7d;
  localparam logic [31:0] POLYNOMIAL = 32'hedb88320, RESIDUE = 32'hdebb20e3;
  localparam logic [2:0] LISTEN = 0, OPEN = 1, FETCH = 2, SEND = 3, CLOSE = 4;

  logic [7:0] received, sent;
  logic has_received, sends, can_send;
  nnet_uart #(.BIT_CYCLES(BIT_CYCLES)) uart (
      .clk, .rst, .rx, .tx, .received, .arrives(has_received), .sent, .sends, .can_send
  );

  logic [2:0] state, place, crc_octets;  // `place` is the bit of `octet` that enters the CRC
  logic [31:0] crc;
  logic escaped, summing;
  wire in_body = crc_octets == '0;
  wire needs_escape = (octet == FLAG || octet == ESCAPE) && !escaped;
  assign sent = state != SEND ? FLAG : needs_escape ? ESCAPE : octet ^ {2'b0, escaped, 5'b0};
  assign sends = can_send && (state == OPEN || state == CLOSE || (state == SEND && !summing));
  assign reply_taken = state == FETCH && in_body && reply_valid;

  always_ff @(posedge clk) begin
    {arrives, ends} <= '0;
    intact <= crc == RESIDUE;
    if (summing) begin
      crc <= (crc >> 1) ^ (in_body && (crc[0] ^ octet[place]) ? POLYNOMIAL : '0);
      place <= place + 1'b1;
      if (&place) summing <= 1'b0;
    end
    case (state)
      LISTEN: begin
        if (has_received) begin
          octet <= received ^ {2'b0, escaped, 5'b0};
          escaped <= received == ESCAPE;
          if (received == FLAG) ends <= 1'b1;
          else if (received != ESCAPE) {arrives, summing} <= '1;
        end
        if (replies) state <= OPEN;
      end
      OPEN: if (sends) state <= FETCH;
      FETCH: begin
        octet <= reply_taken ? reply_data : ~crc[7:0];
        if (!reply_taken) crc_octets <= crc_octets + 1'b1;
        {summing, state} <= {1'b1, SEND};
      end
      SEND:
      if (sends) begin
        escaped <= needs_escape;
        if (!needs_escape) state <= crc_octets == 3'd4 ? CLOSE : FETCH;
      end
      default: if (sends) {crc_octets, state} <= {3'b0, LISTEN};
    endcase
    if (rst || ends || state == CLOSE) crc <= '1;
    if (rst) {state, place, crc_octets, escaped, summing, arrives, ends} <= {LISTEN, 10'b0};
  end
endmodule
