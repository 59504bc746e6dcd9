# 'hls4ml-q convert -c hls4ml_config.yml' writes this project again. Paths are relative to this file.
# Chosen holds what the compiler chose. It applies only as long as the model and the other settings stay as they are.
FormatVersion: 3
OutputDir: .
ProjectName: myproject
Version: 1.0.0
ClockUncertainty: 27%
ClockPeriod: 4
Backend: Verilog
Board: kv260
OnnxModel: model.onnx
Part: xck26-sfvc784-2LV-c
HLSConfig:
  Model:
    TargetFPS: 500000
    PipelineStyle: dataflow
  LayerName: {}
Chosen:
  For:
    Numbers: hedca9d80afc848f5
    Design: h040feaa87c653e3a
  IOType: io_stream
  AxiWidth: 128
  Layers:
    x:
      PE: 16
    Conv_3_window:
      SIMD: 18
      Pixels: 4
    Conv_3:
      PE: 2
      SIMD: 18
      Pixels: 4
      Multiplier: lut
    QuantizeLinear_5:
      PE: 2
      Pixels: 4
    Conv_8_window:
      SIMD: 18
      Pixels: 4
    Conv_8:
      PE: 2
      SIMD: 18
      Pixels: 4
      Multiplier: lut
    QuantizeLinear_10:
      PE: 2
      Pixels: 4
    DequantizeLinear_11_out0:
      PE: 16
  Ports:
    x:
      Width: 8
      Signed: true
      Meaning: hffdb9a9891c20e0c
    DequantizeLinear_11_out0:
      Width: 8
      Signed: false
      Meaning: heb85c5591dc9a8fc
