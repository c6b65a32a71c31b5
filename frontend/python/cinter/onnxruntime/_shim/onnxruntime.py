from cinter.onnxruntime import install

install()
