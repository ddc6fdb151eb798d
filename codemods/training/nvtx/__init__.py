"""A capture window and NVTX ranges, for Nsight Systems to record."""
