import torch
import transformers
from PIL import Image

import genfix

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def test_a_batch_of_two_pictures_is_answered_as_each_alone():
    genfix.apply()
    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM)
    processor.image_processor.do_image_splitting = False
    model = transformers.AutoModelForImageTextToText.from_pretrained(SMOLVLM).to(torch.float32)
    pipe = transformers.pipeline("image-text-to-text", model, processor=processor, device="cpu")
    questions = {"red": "Colour?", "blue": "In one word, what is the main colour of this picture?"}
    chats = [
        [
            {
                "role": "user",
                "content": [
                    {"type": "image", "image": Image.new("RGB", (64, 64), colour)},
                    {"type": "text", "text": text},
                ],
            }
        ]
        for colour, text in questions.items()
    ]
    batched, alone = (
        [
            records[0]["generated_text"]
            for records in pipe(text=chats, batch_size=size, max_new_tokens=10, return_full_text=False)
        ]
        for size in (2, 1)
    )
    assert batched == alone
    assert "blue" in batched[1].lower()
    assert "blue" not in batched[0].lower()
