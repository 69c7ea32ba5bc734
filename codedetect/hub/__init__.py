"""Reaching the Hugging Face Hub, and publishing a checkpoint there."""
