"""The kinds of program. A program is plain data, so that a script can repeat it.

The module of each kind has:

- `drawn(draw, architectures)`, which makes one. `draw` picks from a list, and shrinks towards its start;
- `run(program, recorder, foreign)`, which makes each judged call through `recorder.call`;
- `grade(program, value)`, the oracle's `Grade` for a call's value, or None where it has no answer;
- `is_determined(program)`, whether two right results must be the same bit for bit;
- `obeyed(program, value)`, the names of the call's options, and of the foreign edit, that show in the value;
- optionally `respelled(program)`, the same call in the form that stock reads best, and `text_in(program, value)`;
- `edit(tensor)`, what foreign code does to a tensor;
- `MODULES`, the starts of the names of the modules whose targets such a program can reach.
"""
