"""The commands of gpupath."""
