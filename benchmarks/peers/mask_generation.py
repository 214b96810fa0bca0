"""`mask_generation.py MODEL OUT IMAGE...` runs transformers' pipeline at its defaults."""

import json
import sys
import time

import numpy as np
import torch
from transformers import pipeline

model, out, *images = sys.argv[1:]
torch.set_num_threads(1)
generate, seconds = pipeline("mask-generation", model, device="cpu"), []
for number, image in enumerate(images):
    started = time.process_time()
    masks = generate(image)["masks"]
    seconds.append(time.process_time() - started)
    np.savez_compressed(f"{out}/{number}.npz", *map(np.asarray, masks))
print(json.dumps(seconds))
