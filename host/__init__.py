"""The code that drives ComfyUI's sampler, models and memory."""
