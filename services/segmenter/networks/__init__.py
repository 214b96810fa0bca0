"""SAM 2.1 and DINOv2, and the engines that run them on a CPU or a GPU."""
