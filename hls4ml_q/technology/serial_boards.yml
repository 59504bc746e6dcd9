# The boards that get a bitstream from the open tools. docs/boards.md explains each key.
# The tests compare the pins with those of litex-boards and amaranth-boards.
FormatVersion: 3
Boards:
  iCEBreaker:
    Part: iCE40UP5K-SG48
    Oscillator: {Pin: 35, Frequency: 12}
    DefaultFrequency: 24
    Uart: {Rx: 6, Tx: 9, Baud: 3000000}
    Flash: {Select: 16, Clock: 15, Data: [14, 17, 12, 13], Lanes: 4, Bytes: 0x1000000, Offset: 0x100000}
    Programmer: {Board: ice40_generic}
  # Version 3, with its jumper OSC closed. Its UART shares two pins with its flash, so the flash stays deselected.
  UPduino:
    Part: iCE40UP5K-SG48
    Oscillator: {Pin: 20, Frequency: 12}
    DefaultFrequency: 24
    Uart: {Rx: 15, Tx: 14, Baud: 3000000}
    TiedHigh: [16]
    Programmer: {Board: ice40_generic, Cable: ft232}
  ULX3S-12F: &ulx3s
    Part: LFE5U-12F-6BG381C
    Oscillator: {Pin: G2, Frequency: 25}
    DefaultFrequency: 48
    Uart: {Rx: M1, Tx: L4, Baud: 3000000}
    Flash: {Select: R2, Data: [W2, V2, Y2, W1], Lanes: 2, Bytes: 0x400000, Offset: 0x280000}
    Programmer: {Board: ulx3s}
  ULX3S-25F: {<<: *ulx3s, Part: LFE5U-25F-6BG381C}
  ULX3S-45F: {<<: *ulx3s, Part: LFE5U-45F-6BG381C}
  ULX3S-85F: {<<: *ulx3s, Part: LFE5U-85F-6BG381C}
  Colorlight-i5:
    Part: LFE5U-25F-6BG381C
    Oscillator: {Pin: P3, Frequency: 25}
    DefaultFrequency: 48
    Uart: {Rx: H18, Tx: J17, Baud: 115200}
    Flash: {Select: R2, Data: [W2, V2], Lanes: 2, Bytes: 0x200000, Offset: 0x100000}
    Programmer: {Board: colorlight-i5, Unprotect: true}
  Tang-Nano-9K:
    Part: GW1NR-LV9QN88PC6/I5
    Oscillator: {Pin: 52, Frequency: 27}
    DefaultFrequency: 27
    Uart: {Rx: 18, Tx: 17, Baud: 115200}
    Flash: {Select: 60, Clock: 59, Data: [61, 62], Lanes: 2, Bytes: 0x400000, Offset: 0x100000}
    Programmer: {Board: tangnano9k}
  Tang-Nano-20K:
    Part: GW2AR-LV18QN88C8/I7
    Oscillator: {Pin: 4, Frequency: 27}
    DefaultFrequency: 54
    Uart: {Rx: 70, Tx: 69, Baud: 1000000}
    Flash: {Select: 60, Clock: 59, Data: [61, 62], Lanes: 2, Bytes: 0x400000, Offset: 0x100000}
    Programmer: {Board: tangnano20k}
