"""Finds and runs nvcc, NVRTC, ptxas and nvdisasm, and knows what differs between GPUs."""
