# A DeviceFile has this form. Its entries add to these, or replace them.
FormatVersion: 3
# A part matches the longest name here that it starts with, so packages and speed grades need no entry.
# Family is one of families.yml. The capacities are the whole chip's, without an Alveo shell's share taken off.
Parts:
  # From published tables of the Artix-7 family.
  xc7a12t: {Family: xc7, LUT: 8000, FF: 16000, BRAM_18K: 40, DSP: 40, URAM: 0}
  xc7a15t: {Family: xc7, LUT: 10400, FF: 20800, BRAM_18K: 50, DSP: 45, URAM: 0}
  xc7a25t: {Family: xc7, LUT: 14600, FF: 29200, BRAM_18K: 90, DSP: 80, URAM: 0}
  xc7a35t: {Family: xc7, LUT: 20800, FF: 41600, BRAM_18K: 100, DSP: 90, URAM: 0}
  xc7a50t: {Family: xc7, LUT: 32600, FF: 65200, BRAM_18K: 150, DSP: 120, URAM: 0}
  xc7a75t: {Family: xc7, LUT: 47200, FF: 94400, BRAM_18K: 210, DSP: 180, URAM: 0}
  xc7a100t: {Family: xc7, LUT: 63400, FF: 126800, BRAM_18K: 270, DSP: 240, URAM: 0}
  xc7a200t: {Family: xc7, LUT: 134600, FF: 269200, BRAM_18K: 730, DSP: 740, URAM: 0}
  # From the "Available" rows of published Vitis HLS and Vivado reports.
  xc7z020: {Family: xc7, LUT: 53200, FF: 106400, BRAM_18K: 280, DSP: 220, URAM: 0}
  xcku115: {Family: xcu, LUT: 663360, FF: 1326720, BRAM_18K: 4320, DSP: 5520, URAM: 0}
  xczu3eg: {Family: xcup, LUT: 70560, FF: 141120, BRAM_18K: 432, DSP: 360, URAM: 0}
  xck26: {Family: xcup, LUT: 117120, FF: 234240, BRAM_18K: 288, DSP: 1248, URAM: 64}
  xczu7ev: {Family: xcup, LUT: 230400, FF: 460800, BRAM_18K: 624, DSP: 1728, URAM: 96}
  xczu9eg: {Family: xcup, LUT: 274080, FF: 548160, BRAM_18K: 1824, DSP: 2520, URAM: 0}
  xcvu9p: {Family: xcup, LUT: 1182240, FF: 2364480, BRAM_18K: 4320, DSP: 6840, URAM: 960}
  xcvu13p: {Family: xcup, LUT: 1728000, FF: 3456000, BRAM_18K: 5376, DSP: 12288, URAM: 1280}
  xcu50: {Family: xcup, LUT: 871680, FF: 1743360, BRAM_18K: 2688, DSP: 5952, URAM: 640}
  xcu55c: {Family: xcup, LUT: 1303680, FF: 2607360, BRAM_18K: 4032, DSP: 9024, URAM: 960}
  xcu280: {Family: xcup, LUT: 1303680, FF: 2607360, BRAM_18K: 4032, DSP: 9024, URAM: 960}
  xcu250: {Family: xcup, LUT: 1728000, FF: 3456000, BRAM_18K: 5376, DSP: 12288, URAM: 1280}
  # Two of the VU9P's three dies.
  xcvu7p: {Family: xcup, LUT: 788160, FF: 1576320, BRAM_18K: 2880, DSP: 4560, URAM: 640}
  # LUTs from Vivado reports, and the blocks from FINN's entry for the ZU28DR. The three have the same fabric.
  xczu28dr: {Family: xcup, LUT: 425280, FF: 850560, BRAM_18K: 2160, DSP: 4272, URAM: 80}
  xczu48dr: {Family: xcup, LUT: 425280, FF: 850560, BRAM_18K: 2160, DSP: 4272, URAM: 80}
  xczu49dr: {Family: xcup, LUT: 425280, FF: 850560, BRAM_18K: 2160, DSP: 4272, URAM: 80}
  # From nextpnr's device database. A DSP is one 18 x 18 multiplier. The 12F has the data sheet's share of the 25F's die.
  LFE5U-12F: {Family: ecp5, LUT: 12144, FF: 12144, EBR: 32, DSP: 28}
  LFE5U-25F: {Family: ecp5, LUT: 24288, FF: 24288, EBR: 56, DSP: 28}
  LFE5U-45F: {Family: ecp5, LUT: 43848, FF: 43848, EBR: 108, DSP: 72}
  LFE5U-85F: {Family: ecp5, LUT: 83640, FF: 83640, EBR: 208, DSP: 156}
  LFE5UM-25F: {Family: ecp5, LUT: 24288, FF: 24288, EBR: 56, DSP: 28}
  LFE5UM-45F: {Family: ecp5, LUT: 43848, FF: 43848, EBR: 108, DSP: 72}
  LFE5UM-85F: {Family: ecp5, LUT: 83640, FF: 83640, EBR: 208, DSP: 156}
  LFE5UM5G-25F: {Family: ecp5, LUT: 24288, FF: 24288, EBR: 56, DSP: 28}
  LFE5UM5G-45F: {Family: ecp5, LUT: 43848, FF: 43848, EBR: 108, DSP: 72}
  LFE5UM5G-85F: {Family: ecp5, LUT: 83640, FF: 83640, EBR: 208, DSP: 156}
  LFE5U-12F-6: {Family: ecp5_slow, LUT: 12144, FF: 12144, EBR: 32, DSP: 28}
  LFE5U-25F-6: {Family: ecp5_slow, LUT: 24288, FF: 24288, EBR: 56, DSP: 28}
  LFE5U-45F-6: {Family: ecp5_slow, LUT: 43848, FF: 43848, EBR: 108, DSP: 72}
  LFE5U-85F-6: {Family: ecp5_slow, LUT: 83640, FF: 83640, EBR: 208, DSP: 156}
  iCE40UP3K: {Family: ice40up, LUT: 2800, FF: 2800, EBR: 20, DSP: 4, SPRAM: 4}
  iCE40UP5K: {Family: ice40up, LUT: 5280, FF: 5280, EBR: 30, DSP: 8, SPRAM: 4}
  GW1N-LV9: &gw1n9 {Family: gw1n, LUT: 8640, FF: 6480, BSRAM: 26, DSP: 20}
  GW1N-UV9: *gw1n9
  GW1NR-LV9: *gw1n9
  GW1NR-UV9: *gw1n9
  GW2A-LV18: &gw2a18 {Family: gw2a, LUT: 20736, FF: 15552, BSRAM: 46, DSP: 48}
  GW2AR-LV18: *gw2a18
# Processor is zynq7000 or zynqmp. A board without one gets the IP, but no block design and no driver.
# DdrBandwidth is the usable GB/s, of reads and writes together. PllFrequency, in MHz, replaces the processor's usual one.
Boards:
  # 75% of the peak, which the controller is designed for (UG585).
  Pynq-Z1:
    {Part: xc7z020clg400-1, Processor: zynq7000, DdrBandwidth: 1.6, BoardPart: "www.digilentinc.com:pynq-z1:part0:1.0"}
  Pynq-Z2: {Part: xc7z020clg400-1, Processor: zynq7000, DdrBandwidth: 1.6, BoardPart: "tul.com.tw:pynq-z2:part0:1.0"}
  # 92.5% and 75% of the peak, as measured on the Ultra96 and the ZCU102 (Manev et al., FPT 2019).
  Ultra96:
    {Part: xczu3eg-sbva484-1-e, Processor: zynqmp, DdrBandwidth: 3.9, BoardPart: "avnet.com:ultra96v1:part0:1.2"}
  Ultra96-V2:
    {Part: xczu3eg-sbva484-1-i, Processor: zynqmp, DdrBandwidth: 3.9, BoardPart: "avnet.com:ultra96v2:part0:1.2"}
  ZCU102: {Part: xczu9eg-ffvb1156-2-e, Processor: zynqmp, DdrBandwidth: 12.8, BoardPart: "xilinx.com:zcu102:part0:3.3"}
  # 85% of the peak (arXiv 2502.10659). The PLL is that of Vivado's preset. The default clock can also be divided from
  # 1,500 MHz, in case the firmware boots with that.
  KV260:
    {Part: xck26-sfvc784-2LV-c, Processor: zynqmp, DdrBandwidth: 16.3, BoardPart: "xilinx.com:kv260_som:part0:1.3",
     PllFrequency: 1000, DefaultFrequency: 166.67}
  # Taken to be as the ZCU102, whose controller they share.
  ZCU104: {Part: xczu7ev-ffvc1156-2-e, Processor: zynqmp, DdrBandwidth: 12.8, BoardPart: "xilinx.com:zcu104:part0:1.1"}
  ZCU111: {Part: xczu28dr-ffvg1517-2-e, Processor: zynqmp, DdrBandwidth: 12.8, BoardPart: "xilinx.com:zcu111:part0:1.4"}
  ZCU216: {Part: xczu49dr-ffvf1760-2-e, Processor: zynqmp, DdrBandwidth: 12.8, BoardPart: "xilinx.com:zcu216:part0:2.0"}
  RFSoC4x2:
    {Part: xczu48dr-ffvg1517-2-e, Processor: zynqmp, DdrBandwidth: 12.8, BoardPart: "realdigital.org:rfsoc4x2:part0:1.0"}
  # Taken to be 75% of one bank of DDR4-2400, or of one HBM port.
  Alveo-U250: {Part: xcu250-figd2104-2L-e, DdrBandwidth: 14.4}
  Alveo-U280: {Part: xcu280-fsvh2892-2L-e, DdrBandwidth: 14.4}
  Alveo-U50: {Part: xcu50-fsvh2104-2-e, DdrBandwidth: 10.8}
  Alveo-U55C: {Part: xcu55c-fsvh2892-2L-e, DdrBandwidth: 10.8}
  # Bare parts.
  KU115: {Part: xcku115-flvb2104-2-i}
  VU7P: {Part: xcvu7p-flvb2104-2-e}
  VU9P: {Part: xcvu9p-flga2104-2L-e}
  VU13P: {Part: xcvu13p-flga2577-2-e}
