FormatVersion: 3
OnnxModel: model.onnx
OutputDir: .
ClockPeriod: 8
HLSConfig:
  Model:
    Outputs: [/4/MaxPool]
Chosen:
  LongNames: true
