"""What the scripts in slurm/ do inside their job."""
