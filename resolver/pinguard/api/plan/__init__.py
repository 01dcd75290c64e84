"""`pinguard plan`: from requirements and machines to images that were checked."""
