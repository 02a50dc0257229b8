"""Node schemas and the ComfyUI runtime. The only package that imports ComfyUI."""
