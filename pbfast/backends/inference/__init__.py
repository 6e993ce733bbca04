"""Running a network. `tiles` cuts a large picture. On the CPU, `packing` lays out the numbers,
`streaming` plans the work, and `native` or `portable` does it; on torch, `tensors` does.
"""
