"""The bundle that monitors NVIDIA GPUs on EC2, Slurm and EKS."""
