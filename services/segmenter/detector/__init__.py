"""Objects by name: a Hugging Face detector's boxes, SAM's masks, and what examples add to them."""
