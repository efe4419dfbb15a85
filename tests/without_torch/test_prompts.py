import json

import pytest

from genfix.engine.problems import UsageError
from genfix.verify.prompts import open_prompts
from genfix.verify.text_files import MAX_LINE_BYTES

PROMPTS = ["  indented ", "größer 中文 😀", "a\u2028b\x0cc"]
CHAT = [{"role": "user", "content": "hi"}]


@pytest.fixture
def read(tmp_path):
    def read(data, name="prompts.txt", form=None):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        with open_prompts(str(tmp_path / name), form) as prompts:
            assert list(prompts) == list(prompts)
            return [prompt.content for prompt in prompts]

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n \n\n"])
def test_files_as_people_save_them(read, encoding, newline):
    assert read(("\ufeff" + newline.join(PROMPTS)).encode(encoding)) == PROMPTS


@pytest.mark.parametrize("name", ["prompts.jsonl", "prompts.txt", "prompts"])
def test_json_lines(read, name):
    lines = '{"prompt": "a\\nb", "id": 1}\n"c"\n{"messages": [{"role": "user", "content": "hi"}]}\n'
    assert read(lines, name) == ["a\nb", "c", CHAT]


def test_text_that_looks_like_json(read):
    assert read('"Hello"\n{"a": 1}') == ['"Hello"', '{"a": 1}']
    assert read('"Hello," she said\n42', "prompts") == ['"Hello," she said', "42"]
    assert read('{"prompt": "a"}', form="text") == ['{"prompt": "a"}']


@pytest.mark.parametrize(
    ("second_line", "cause"),
    [
        (b'"caf\xe9"', "cannot decode"),
        ('"a"'.encode("utf-16-le"), "cannot decode"),
        (b'"' + b"a" * MAX_LINE_BYTES + b'"', "longer than 10 MB"),
        ("中".encode() * (MAX_LINE_BYTES // 2), "longer than 10 MB"),
        (b'{"prompt": "a"', "not valid JSON"),
        (b'{"a":' * 100_000, "not valid JSON"),
        (b'["a", "b"]', "a JSON array"),
        (b'"\\ud800"', "half a character"),
        (b'{"text": "a"}', 'either "prompt" or "messages"'),
        (b'{"prompt": 5}', "must be a string"),
        (b'{"messages": ["a"]}', "list of objects"),
        (b'""', "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_line_is_named(read, second_line, cause):
    with pytest.raises(UsageError, match=f"line 2: .*{cause}"):
        read(b'"fine"\n' + second_line, "prompts.jsonl")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"cannot read .*nothing"), open_prompts(str(tmp_path / "nothing")):
        pass


@pytest.mark.parametrize("name", ["prompts.json", "prompts"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array(read, name, indent):
    items = ["a, [b]", {"prompt": "c", "id": 1}, {"messages": CHAT}, CHAT]
    assert read("\ufeff" + json.dumps(items, indent=indent), name) == ["a, [b]", "c", CHAT, CHAT]


def test_text_that_begins_with_a_bracket_or_is_called_json(read):
    assert read("[INST] hi [/INST]\n[1, 2]", "prompts") == ["[INST] hi [/INST]", "[1, 2]"]
    assert read('["a", "b"]') == ['["a", "b"]']
    assert read('"a"\n"b"', "prompts.json") == ["a", "b"]


@pytest.mark.parametrize("name", ["prompts.csv", "PROMPTS.TSV"])
@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("top", ["", "\ufeff", "Prompts; June, 2026\r\n\r\n", "Prompt||\r\n||\r\n", "sep=|\r\n"])
def test_tables_as_people_save_them(read, name, delimiter, top):
    table = top + 'id| PROMPT |note\r\n1|"a, b; ""c""\r\n\r\nd"|\r\n||\r\n\r\n2|größer|x\r\n3|prompt\r\n'
    assert read(table.replace("|", delimiter), name) == ['a, b; "c"\n\nd', "größer", "prompt"]


def test_a_table_of_one_column_and_one_with_no_suffix(read):
    assert read('Prompt\nHello, world\n"a; b"\n', "prompts.csv") == ["Hello, world", "a; b"]
    assert read("id\tPrompt\n1\ta\n".encode("utf-16"), "prompts.txt") == read("id,prompt\n1,a", "prompts") == ["a"]


def test_a_space_after_each_delimiter_is_no_part_of_the_prompt(read):
    assert read('id, prompt\n1, a\n2, "b, c"', "p.csv") == ["a", "b, c"]
    assert read("id,prompt\n1, a", "p.csv") == [" a"]


def test_text_that_looks_like_a_table(read):
    assert read("prompt\nHello, world") == ["prompt", "Hello, world"]
    assert read("Be quick, prompt, and kind\nb", "prompts") == ["Be quick, prompt, and kind", "b"]
    assert read("one\ntwo", "prompts.csv") == ["one", "two"]
    assert read("a,b\nc", "prompts.csv", form="text") == ["a,b", "c"]


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        ("id,text\n1,a", "p.csv", "no column called prompt; .* --format text"),
        ("prompt,Prompt\na,b", "p.csv", "line 1: 2 columns are called prompt"),
        ("title\nid,prompt\n1,a\n2,Hello, world", "p.csv", "line 4: it has 3 cells.*double quotes"),
        ('id,prompt\n1,"a\n2,b', "p.csv", "line 2: its quotes are not closed"),
        ("id,prompt\n1,a\n2,", "p.csv", "line 3: the prompt is empty"),
        ('[\n"a",\n\n5\n]', "p.json", "line 4: a prompt must be a string"),
        ('[\n"a"\n"b"]', "p.json", "line 3: not valid JSON"),
        ('["a"]\n["b"]', "p.jsonl", "line 2: not valid JSON"),
    ],
)
def test_an_ambiguous_or_broken_file_is_named(read, data, name, cause):
    with pytest.raises(UsageError, match=cause):
        read(data, name)
