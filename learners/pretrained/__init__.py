"""Models from Hugging Face and timm: loaded safely, and used frozen or as a backbone to fine-tune."""
