"""Reading the bAbI question-answering tasks (Weston et al. 2015)."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs.files import find_encoding, read_chunks

ANSWER = "-"  # the word at which an answer is due
_LINE = re.compile(r"\s*(\d{1,9})\s+(\S.*)")
_WORDS = re.compile(r"\w+|[.?]")
_REPLY = re.compile(r"\s*([^\W\d]+(?:,[^\W\d]+)*)((?:\s+\d{1,9})*)\s*")


class Sentence(NamedTuple):
    words: tuple[str, ...]
    answers: tuple[str, ...] = ()  # of a question, which ends with an ANSWER for each
    support: tuple[int, ...] = ()  # positions in the story


Story = list[Sentence]


def find_files(folder: Path, task: int) -> tuple[Path, Path]:
    """Returns the paths of a task's training file and test file."""
    if not folder.is_dir():
        raise JaxgtError(f"{folder} is not a folder; pass the one with qa{task}_…_train.txt")
    found = []
    for split in ("train", "test"):
        paths = sorted(folder.glob(pattern := f"qa{task}_*{split}.txt"))
        if len(paths) != 1:
            raise JaxgtError(
                f"{folder} has {len(paths)} files like {pattern}; pass a folder with one, such as "
                "bAbI's en-10k"
            )
        found += paths
    return found[0], found[1]


def read_stories(path: Path) -> list[Story]:
    """Returns the stories of a bAbI file that have a question. An error gives its position."""
    stories: list[Story] = []
    lines = (
        line for chunk in read_chunks(path, find_encoding(path)) for line in io.StringIO(chunk)
    )
    for number, line in enumerate(lines, 1):
        if line.strip():
            _parse_line(line.rstrip(), stories, f"{path}, line {number}")
    stories = [story for story in stories if any(sentence.answers for sentence in story)]
    if not stories:
        raise JaxgtError(f"{path} has no question; pass a bAbI file")
    return stories


def _parse_line(line: str, stories: list[Story], place: str) -> None:
    def refuse(index: int, problem: str) -> JaxgtError:
        return JaxgtError(f"{place}, column {index + 1}: {problem}")

    if not (match := _LINE.fullmatch(line)):
        raise refuse(0, "expected a number and then a sentence")
    expected = len(stories[-1]) + 1 if stories else 1
    if int(match[1]) not in (1, expected):
        raise refuse(match.start(1), f"expected sentence {expected}, or 1 for a new story")
    if int(match[1]) == 1:
        stories.append([])
    story, (text, asks, reply) = stories[-1], match[2].partition("?")
    words, end = tuple(_WORDS.findall((text + asks).lower())), len(line) - len(reply)
    if not asks:
        if not text.endswith("."):
            raise refuse(end, "expected a full stop, or a question mark and an answer")
        story.append(Sentence(words))
        return
    if not (parts := _REPLY.fullmatch(reply)):
        raise refuse(end, "expected an answer, and then the numbers of its supporting facts")
    answers, support = tuple(parts[1].lower().split(",")), [int(n) - 1 for n in parts[2].split()]
    for fact in support:
        if not 0 <= fact < len(story) or story[fact].answers:
            raise refuse(end + parts.start(2) + 1, f"{fact + 1} is no earlier fact of this story")
    story.append(Sentence(words + (ANSWER,) * len(answers), answers, tuple(support)))


def cut_short(story: Story) -> Iterator[Story]:
    """Yields each question that the two facts before it answer, with only those facts."""
    for index, sentence in enumerate(story):
        facts = [at for at in range(index) if not story[at].answers][-2:]
        if sentence.support and set(sentence.support) <= set(facts):
            yield [*(story[at] for at in facts), sentence]
