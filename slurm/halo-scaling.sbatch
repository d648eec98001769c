#!/usr/bin/env bash
# Strong and weak scaling of halo on 1, 2, 4 ... N nodes. The other arguments are those of gpupath-bench halo.
#   sbatch -N 8 --gpus-per-node=4 slurm/halo-scaling.sbatch [--cells 512] [--output DIR]
#SBATCH --job-name=gpupath-halo-scaling
#SBATCH --exclusive
#SBATCH --time=30
#SBATCH --no-requeue
set -euo pipefail

# Slurm runs a copy of this script, so it is asked where the original is.
original=$(squeue --noheader --jobs="${SLURM_JOB_ID:?submit this script with sbatch}" --format=%o)
for checkout in "$(dirname "${original%%.sbatch*}")/.." .; do
  # shellcheck source=/dev/null
  if [[ -f $checkout/.env/activate ]]; then . "$checkout/.env/activate" && break; fi
done
if ! command -v gpupath >/dev/null; then
  echo "gpupath was not found; run make setup in the checkout, or activate its environment before sbatch" >&2
  exit 2
fi
python=$(dirname "$(realpath "$(command -v gpupath)")")/python3
[[ -x $python ]] || python=python3
exec "$python" -m gpupath.batch halo-scaling "$@"
