# A DeviceFile may have this section too. docs/families.md explains each key.
FormatVersion: 3
Families:
  # UltraScale+
  xcup:
    Vendor: AMD
    PartNames: ["x[acq]*[akvs]u[0-9]p*", "x[acq]*[akvs]u[0-9][0-9]p*", "x[acq]*zu[0-9]*", "xck2[0-9]*", "xcu[0-9]*"]
    Lut: {Inputs: 6, MuxInputs: 4, TernaryAdders: true}
    # Yosys moves adders and registers into the DSPs of the 7 series alone.
    Dsp:
      {WideBits: 27, NarrowBits: 18, Adds: false, LeastProductBits: 9,
       WorthwhileFactorBits: 5, WorthwhileProductBits: 12, WorthLuts: 40}
    # Of a slice's LUTs, one only writes unless reads and writes share an address.
    # Deeper ones are slow, and Yosys 0.23 fails on them.
    LutRam: {Luts: 8, Depth: 64, Bits: 7, SinglePortBits: 8, Splits: true, Deepest: 256}
    ShiftRegister: {Depth: 32, SliceDepth: 128, Deepest: 1024}
    BlockRam:
      {Name: BRAM_18K, Shapes: [[1, 16384], [2, 8192], [4, 4096], [9, 2048], [18, 1024], [36, 512]],
       ByteBits: 9, Ports: 2, Pairs: true, RoundsDepth: false, WorthLuts: 128}
    LargeRam:
      {Name: URAM, Shapes: [[72, 4096]], ByteBits: 9, Ports: 2, Pairs: false, RoundsDepth: false, WorthLuts: 768}
    Delays:
      {Lut: 120, Net: 350, Chain: 280, Carry: 5, Register: 200, BlockRead: 1200,
       Dsp: 2600, DspStage: 1000, Cascade: 800, WireMargin: 15}
    Attributes:
      LutRam: ram_style = "distributed"
      BlockRam: ram_style = "block"
      LargeRam: ram_style = "ultra"
      LutRom: rom_block = "logic", rom_style = "distributed"
      BlockRom: rom_style = "block"
      Dsp: use_dsp = "yes"
      NoDsp: use_dsp = "no"
    Synthesis:
      Command: synth_xilinx -family xcup -flatten -noiopad -noclkbuf
      # Later versions of synth_xilinx map LUTs with abc9, which takes over half as many again.
      LutCosts: "2:2,3,6:5,10,20"
      # Carry chains and wide multiplexers are free.
      Cells:
        LUT:
          {"LUT[1-6]": 1, LUT6_2: 1, INV: 1, "SRL*": 1, RAM32X1S: 1, RAM64X1S: 1,
           RAM32X1D: 2, RAM64X1D: 2, RAM128X1S: 2, RAM32M: 4, RAM64M: 4, RAM128X1D: 4, RAM256X1S: 4,
           RAM32M16: 8, RAM64M8: 8, RAM256X1D: 8, RAM512X1S: 8, RAM32X16DR8: 8, RAM64X8SW: 8}
        FF: {"FD[RSCP]E*": 1, "LD[CP]E": 1}
        BRAM_18K: {"RAMB18E[12]": 1, "RAMB36E[12]": 2}
        DSP: {"DSP48E[12]": 1}
        URAM: {URAM288: 1}
      LogicCells: ["LUT*", INV, "MUXF*", "CARRY*"]

  # UltraScale
  xcu:
    Like: xcup
    PartNames: ["x[acq]*[kv]u[0-9][0-9][0-9]*"]
    LargeRam: false
    Delays:
      {Lut: 150, Net: 430, Chain: 350, Carry: 7, Register: 250, BlockRead: 1600,
       Dsp: 3300, DspStage: 1300, Cascade: 1000}
    Synthesis: {Command: synth_xilinx -family xcu -flatten -noiopad -noclkbuf}

  # 7 series
  xc7:
    Like: xcu
    PartNames: ["x[acq]7*"]
    Dsp: {WideBits: 25, Adds: true}
    LutRam: {Luts: 4, Bits: 3, SinglePortBits: 4}
    BlockRam: {RoundsDepth: true}  # AMD's answer record 61995
    Delays:
      {Lut: 250, Net: 600, Chain: 480, Carry: 18, Register: 450, BlockRead: 2600, ShiftRead: 600,
       Dsp: 3900, DspStage: 1600, Cascade: 1500}
    Synthesis: {Command: synth_xilinx -family xc7 -flatten -noiopad -noclkbuf, CellDelays: +/xilinx/cells_sim.v}

  ecp5:
    Vendor: Lattice
    PartNames: ["lfe5u*", "lae5u*"]
    Lut: {Inputs: 4, MuxInputs: 2, TernaryAdders: false}
    Dsp:
      {WideBits: 18, NarrowBits: 18, Adds: false, LeastProductBits: 1, LeastFactorBits: 2,
       WorthwhileFactorBits: 4, WorthwhileProductBits: 10, WorthLuts: 100}
    # Two slices hold the words, and a third is their write port.
    LutRam: {Luts: 6, Depth: 16, Bits: 4, SinglePortBits: 4, Splits: false, Deepest: 64}
    BlockRam:
      {Name: EBR, Shapes: [[1, 16384], [2, 8192], [4, 4096], [9, 2048], [18, 1024], [36, 512]],
       ByteBits: 9, Ports: 2, Pairs: false, RoundsDepth: false, WorthLuts: 160}
    # Of speed grade 8. The margins are fitted to routed designs: see benchmarks/clocks.py and delay_model.py.
    Delays:
      {Lut: 200, Net: 1200, Chain: 550, Carry: 28, Register: 400, BlockRead: 4800, Dsp: 3900, WireMargin: 20,
       UnrolledMargin: 10}
    Attributes:
      LutRam: ram_style = "distributed"
      BlockRam: ram_style = "block"
      LutRom: rom_style = "logic"
      BlockRom: rom_style = "block"
    Synthesis:
      Command: synth_ecp5
      Cells:
        LUT: {LUT4: 1, CCU2C: 2, TRELLIS_DPR16X4: 6}
        FF: {TRELLIS_FF: 1}
        EBR: {DP16KD: 1, PDPW16KD: 1}
        DSP: {MULT18X18D: 1}
      LogicCells: [LUT4, PFUMX, L6MUX21, CCU2C]

  # Speed grade 6, which most boards carry. Its parts are listed by name.
  ecp5_slow:
    Like: ecp5
    Delays: {Lut: 260, Net: 1450, Chain: 700, Carry: 36, Register: 530, BlockRead: 5900, Dsp: 4600}

  # iCE40 UltraPlus. It has no LUT RAM.
  ice40up:
    Like: ecp5
    PartNames: ["ice40up*"]
    Lut: {LoneFlipFlops: 55}  # with the cells that hold only a carry
    Dsp:
      {WideBits: 16, NarrowBits: 16, LeastProductBits: 11, WorthwhileProductBits: 11, WorthLuts: 150}
    LutRam: false
    BlockRam: {Shapes: [[2, 2048], [4, 1024], [8, 512], [16, 256]], ByteBits: 1, WorthLuts: 80}
    LargeRam:
      {Name: SPRAM, Shapes: [[16, 16384]], ByteBits: 4, Ports: 1, Pairs: false, RoundsDepth: false, WorthLuts: 1000}
    Delays: {Lut: 1250, Net: 3000, Chain: 1600, Carry: 350, Register: 2000, BlockRead: 500, Dsp: 9050, WireMargin: 15}
    Attributes:
      LutRam: ram_style = "logic"
      LargeRam: ram_style = "huge"
    Synthesis:
      Command: synth_ice40 -dsp -device u
      Cells:
        LUT: {SB_LUT4: 1}
        FF: {"SB_DFF*": 1}
        EBR: {"SB_RAM40_4K*": 1}
        DSP: {SB_MAC16: 1}
        SPRAM: {SB_SPRAM256KA: 1}
      LogicCells: [SB_LUT4, SB_CARRY]

  # Arora
  gw2a:
    Like: ecp5
    Vendor: Gowin
    PartNames: ["gw2a*"]
    Dsp: {LeastFactorBits: 4}
    BlockRam: {Name: BSRAM}
    Delays: {Lut: 550, Net: 1100, Chain: 600, Carry: 50, Register: 400, BlockRead: 2100, Dsp: 4500, WireMargin: 15}
    Synthesis:
      Command: synth_gowin -family gw2a -nowidelut
      # A DSP is one 18 x 18 multiplier. Two of 9 x 9 bits can share one, but count as two.
      Cells:
        LUT: {"LUT[1-4]": 1, ALU: 1, "RAM16S*": 6}
        FF: {"DFF*": 1}
        BSRAM: {SP: 1, SPX9: 1, "SDP*": 1, "DP*": 1, "pROM*": 1}
        DSP: {MULT9X9: 1, MULT18X18: 1, MULT36X36: 4}
      LogicCells: ["LUT[1-4]", "MUX2*", ALU]

  # LittleBee
  gw1n:
    Like: gw2a
    PartNames: ["gw1n*"]
    Delays: {Lut: 1050, Net: 1900, Chain: 1100, Carry: 60, Register: 850, BlockRead: 3000, Dsp: 8000}
    Synthesis: {Command: synth_gowin -family gw1n -nowidelut}
