"""Demonstrations, by the subject of their patches. Importing them registers them."""

from genfix.doctor.demos import beams, generation, pipeline, processors, text

__all__ = ["beams", "generation", "pipeline", "processors", "text"]
