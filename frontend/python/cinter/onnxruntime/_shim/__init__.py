"""With this folder on Python's path, `import onnxruntime` gives `cinter.onnxruntime`."""
