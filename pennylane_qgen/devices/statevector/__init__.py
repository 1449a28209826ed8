"""The dense simulator: lowering, fusion, kernels and the device around them."""
