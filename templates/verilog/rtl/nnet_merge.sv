// The first Y of two lists that are sorted by falling key, with a before b among equals. All pairs are compared at
// once.
module nnet_merge #(
    parameter int A        = 1,
    parameter int B        = 1,
    parameter int Y        = 1,  // at least A and B, and at most their sum
    parameter int BITS     = 8,  // of an entry, whose high bits are its key
    parameter int KEY_BITS = 8
) (
    input  logic [A*BITS-1:0] a,
    input  logic [B*BITS-1:0] b,
    output logic [Y*BITS-1:0] y
);
  // Bit (i + 1) * (B + 2) + j + 1 says that a[i] goes before b[j]. Each list has an entry before and after all others.
  logic [(A+2)*(B+2)-1:0] leads;
  for (genvar i = 0; i < A + 2; i++) begin : each_a
    for (genvar j = 0; j < B + 2; j++) begin : each_b
      if (i > 0 && i <= A && j > 0 && j <= B && i + j < Y + 2) begin : compared
        assign leads[i*(B+2)+j] = a[i*BITS-1-:KEY_BITS] >= b[j*BITS-1-:KEY_BITS];
      end else begin : known
        assign leads[i*(B+2)+j] = i == 0 || j == B + 1;
      end
    end
  end

  // An entry's place is its own, plus the number of the other list's that go before it.
  function automatic logic [BITS-1:0] at(
      input int place, input logic [A*BITS-1:0] p, input logic [B*BITS-1:0] q, input logic [(A+2)*(B+2)-1:0] order
  );
    at = '0;
    for (int i = 0; i < A; i++)
      if (i <= place && i >= place - B) at = at | p[i*BITS+:BITS] & {BITS{2'(order >> (i+1)*(B+2)+place-i) == 2'b10}};
    for (int j = 0; j < B; j++)
      if (j <= place && j >= place - A)
        at = at | q[j*BITS+:BITS] & {BITS{order[(place-j)*(B+2)+j+1] && !order[(place-j+1)*(B+2)+j+1]}};
  endfunction

  for (genvar place = 0; place < Y; place++) begin : each_place
    assign y[place*BITS+:BITS] = at(place, a, b, leads);
  end
endmodule
