"""Consistent self-attention, with adapters for ComfyUI and diffusers."""
