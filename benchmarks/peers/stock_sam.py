"""SAM 2.1 as transformers ships it, at a side of our choice."""

import numpy as np
import torch
from transformers import Sam2Config, Sam2Model

from maskwright.common.settings import Settings
from maskwright.segmenter.networks.encoder import square, standardise


class StockSam:
    def __init__(self, side: int) -> None:
        torch.set_num_threads(Settings().threads)
        config = Sam2Config.from_pretrained(Settings().sam_model)
        config.prompt_encoder_config.image_size = self.side = side
        config.vision_config.backbone_feature_sizes = [[side // n] * 2 for n in (4, 8, 16)]
        self.model = Sam2Model.from_pretrained(Settings().sam_model, config=config).eval()

    @torch.inference_mode()
    def encode(self, pixels: np.ndarray):
        return self.model.get_image_embeddings(torch.tensor(standardise(square(pixels, self.side))))

    @torch.inference_mode()
    def decode(self, embeddings, shape, boxes=None, points=None, *, several=False):
        """Logits and scores, of one mask or of three for each prompt. Prompts are as ours are."""
        scale, prompts = self.side / np.array(shape[::-1]), {}
        if boxes is not None:
            corners = np.reshape(boxes, (-1, 2, 2)).cumsum(axis=1) * scale
            prompts["input_boxes"] = torch.tensor(corners.reshape(1, -1, 4)).float()
        if points is not None:
            marks = np.reshape(points, (1, len(points), -1, 2)) * scale
            prompts["input_points"] = torch.tensor(marks).float()
        output = self.model(image_embeddings=embeddings, multimask_output=several, **prompts)
        return output.pred_masks[0].flatten(0, 1).numpy(), output.iou_scores.ravel().numpy()
