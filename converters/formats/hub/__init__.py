"""Loads transformers and timm models, as the Hugging Face Hub has them."""
