from typing import Any

from genfix.toys import vision
from genfix.toys.demonstration import demonstrates


@demonstrates("the videos that the processor gets", ["clip"], needs=("PIL",))
def videos() -> Any:
    pipeline = vision.image_text("any-to-any")
    seen = vision.with_a_record_of_videos(pipeline)
    pipeline(text="the sky", videos=["clip"], max_new_tokens=1)
    return seen[0]
