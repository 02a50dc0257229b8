"""PoemTale Diffusion: cut a poem into segments and describe a picture for each."""
