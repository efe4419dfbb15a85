import pytest

from genfix.engine.problems import UsageError
from genfix.verify.prompts import MAX_LINE_BYTES, open_prompts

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
