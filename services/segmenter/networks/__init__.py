"""SAM 2.1, DINOv2 and DETR, and the engines that run them on a CPU or a GPU."""
