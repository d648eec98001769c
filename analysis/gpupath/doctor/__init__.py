"""Says what works here and why not, by trying it."""

from gpupath.doctor.diagnosis import TIMEOUT_SECONDS, Diagnosis, examine
from gpupath.doctor.text import brief_text, full_text

__all__ = ["TIMEOUT_SECONDS", "Diagnosis", "brief_text", "examine", "full_text"]
