import torch
import transformers

from genfix.toys import vision
from genfix.toys.demonstration import NotInThisRelease, demonstrates


@demonstrates("what a watermark adds to the score of a green token of an image-to-text model", 2.0, needs=("PIL",))
def bias() -> float:
    if not hasattr(transformers.PretrainedConfig, "get_text_config"):
        raise NotInThisRelease("this release's configs do not know their text config")
    pipeline = vision.documents()
    model, watermark = pipeline.model, transformers.WatermarkingConfig(bias=2.0)
    pixels = pipeline.image_processor(vision.picture(0), return_tensors="pt").pixel_values
    call = {"decoder_input_ids": torch.tensor([[5]]), "return_dict_in_generate": True, "output_scores": True}
    marked, plain = (
        model.generate(pixels, **call, max_new_tokens=3, watermarking_config=one) for one in (watermark, None)
    )
    return round(float((marked.scores[0] - plain.scores[0]).nan_to_num().max()), 3)
