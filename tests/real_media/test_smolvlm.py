import pytest
import torch
import transformers
from PIL import Image, ImageDraw, ImageFont

import genfix
from tests.faults.caches.calls import CACHE

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture(scope="module")
def smolvlm():
    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM)
    processor.image_processor.do_image_splitting = False
    return transformers.AutoModelForImageTextToText.from_pretrained(SMOLVLM).to(torch.float32), processor


def picture_of(word):
    picture = Image.new("RGB", (512, 512), "white")
    ImageDraw.Draw(picture).text((60, 190), word, fill="black", font=ImageFont.load_default(110))
    return picture


def message(role, text, *pictures):
    return {"role": role, "content": [*({"type": "image"} for _ in pictures), {"type": "text", "text": text}]}


def test_it_reads_each_picture_beside_a_cached_system_prompt_and_a_cached_turn(smolvlm):
    def answer(chat, pictures, **cache):
        inputs = processor(
            text=processor.apply_chat_template(chat, add_generation_prompt=True), images=[pictures], return_tensors="pt"
        )
        output = model.generate(**inputs, **cache, max_new_tokens=8, do_sample=False)
        return processor.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    genfix.apply()
    model, processor = smolvlm
    chat, pictures = [message("system", "You read words from pictures.")], []
    system = processor.tokenizer(processor.apply_chat_template(chat), return_tensors="pt")
    with torch.no_grad():
        cache = {CACHE: model(**system, use_cache=True)[CACHE]}
    for word in ("TIGER", "HOUSE"):
        pictures.append(picture_of(word))
        chat.append(message("user", "Which word is written in this picture?", pictures[-1]))
        plain = answer(chat, pictures)
        assert answer(chat, pictures, **cache) == plain
        assert word in plain.upper()
        chat.append(message("assistant", plain.strip()))


def test_a_batch_of_two_pictures_is_answered_as_each_alone(smolvlm):
    genfix.apply()
    model, processor = smolvlm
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
