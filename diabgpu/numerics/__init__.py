"""Arrays in, arrays or small frozen records out; written once for NumPy and CuPy."""
